use std::io::{BufRead, BufReader, Read, Write};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::{eventually, now_ms, serve};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Behaviour {
    Answers(u16),
    /// With this body, as Protocol Buffers.
    Says(u16, &'static [u8]),
    /// It reads the request, and says nothing until the client gives up.
    Hangs,
    HangsUp,
    /// 429, with `Retry-After`.
    AsksToWait(u32),
    /// 200, and a body that never comes whole.
    Stutters,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub at_ms: i64,
    pub path: String,
    pub head: Vec<String>,
    pub bytes: Vec<u8>,
    /// Null unless it is JSON.
    pub body: Value,
    pub behaviour: Behaviour,
}

/// A webhook, or an OTLP receiver.
pub struct Receiver {
    pub address: String,
    behaviour: Arc<Mutex<Behaviour>>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Receiver {
    pub fn start() -> Self {
        let (behaviour, requests) =
            (Arc::new(Mutex::new(Behaviour::Answers(200))), Arc::<Mutex<Vec<Request>>>::default());
        let (current, log) = (Arc::clone(&behaviour), Arc::clone(&requests));
        let (address, _) = serve(move |stream, _| {
            let mut stream = BufReader::new(stream);
            let head: Vec<String> =
                (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let length =
                head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
            let mut bytes = vec![0; length.unwrap_or(0)];
            if length.is_none() || stream.read_exact(&mut bytes).is_err() {
                return;
            }
            let behaviour = *current.lock().unwrap();
            log.lock().unwrap().push(Request {
                at_ms: now_ms(),
                path: head[0].split(' ').nth(1).unwrap().into(),
                head,
                body: serde_json::from_slice(&bytes).unwrap_or_default(),
                bytes,
                behaviour,
            });
            match behaviour {
                Behaviour::Answers(code) => drop(write!(
                    stream.get_mut(),
                    "HTTP/1.1 {code} X\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
                )),
                Behaviour::Says(code, body) => {
                    let head = format!(
                        "HTTP/1.1 {code} X\r\nConnection: close\r\nContent-Type: application/x-protobuf\r\nContent-Length: {}\r\n\r\n",
                        body.len()
                    );
                    drop(stream.get_mut().write_all(&[head.as_bytes(), body].concat()));
                }
                Behaviour::Hangs => drop(stream.read(&mut [0])),
                Behaviour::HangsUp => {}
                Behaviour::AsksToWait(seconds) => drop(write!(
                    stream.get_mut(),
                    "HTTP/1.1 429 X\r\nRetry-After: {seconds}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
                )),
                Behaviour::Stutters => {
                    drop(write!(stream.get_mut(), "HTTP/1.1 200 OK\r\nContent-Length: 60000000\r\n\r\nx"));
                    drop(stream.read(&mut [0]));
                }
            }
        });
        Self { address, behaviour, requests }
    }

    pub fn behave(&self, behaviour: Behaviour) {
        *self.behaviour.lock().unwrap() = behaviour;
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// The bodies that it has taken at a path.
    pub fn taken(&self, path: &str) -> Vec<Value> {
        let taken = self.requests().into_iter().filter(|it| it.path == path && it.behaviour == Behaviour::Answers(200));
        taken.map(|request| request.body).collect()
    }

    #[track_caller]
    pub fn await_taken(&self, path: &str, count: usize) -> Vec<Value> {
        eventually(|| {
            Some(self.taken(path))
                .filter(|taken| taken.len() >= count)
                .ok_or(format!("{path} has {:#?}", self.taken(path)))
        })
    }
}
