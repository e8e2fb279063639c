use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub type Heard = Arc<Mutex<String>>;

/// A server on loopback, and all that its connections have recorded.
pub fn serve(connection: impl Fn(TcpStream, Heard) + Send + Clone + 'static) -> (String, Heard) {
    let (listener, heard) = (TcpListener::bind("127.0.0.1:0").unwrap(), Heard::default());
    let (address, shared) = (listener.local_addr().unwrap().to_string(), Arc::clone(&heard));
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (connection, heard) = (connection.clone(), Arc::clone(&shared));
            std::thread::spawn(move || connection(stream, heard));
        }
    });
    (address, heard)
}
