use std::process::Command;

use ureq::http::{Request, Response};

use super::{Page, Process, eventually};

/// The engine under test; `dev/test` runs these tests once with each.
pub fn engine() -> String {
    std::env::var("TEST_ENGINE").unwrap_or_else(|_| "auto".into())
}

pub fn lagscope() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lagscope"));
    command.env_clear().env("LAGSCOPE_KAFKA_ENGINE", engine()).env("AWS_EC2_METADATA_DISABLED", "true");
    command.env("PATH", std::env::var_os("PATH").unwrap());
    command
}

/// What a command did.
#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().unwrap(), out, err }
    }

    /// Expects the status, and each of the parts in what it printed.
    #[track_caller]
    pub fn expect(self, status: i32, parts: &[&str]) -> Self {
        let missing = parts.iter().find(|&part| !self.out.contains(part) && !self.err.contains(part));
        assert!(
            self.status == status && missing.is_none(),
            "status {}, lacking {missing:?}:\n{}\n{}",
            self.status,
            self.out,
            self.err
        );
        self
    }
}

pub fn get(url: &str, headers: &[(&str, &str)]) -> Result<Response<Vec<u8>>, ureq::Error> {
    request("GET", url, headers, "")
}

pub fn request(
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: &str,
) -> Result<Response<Vec<u8>>, ureq::Error> {
    let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
    let request = Request::builder().method(method).uri(url);
    let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
    let response = if body.is_empty() { agent.run(request.body(())?) } else { agent.run(request.body(body)?) };
    let (head, mut body) = response?.into_parts();
    Ok(Response::from_parts(head, body.with_config().limit(1 << 30).read_to_vec()?))
}

pub struct Exporter {
    pub process: Process,
    pub address: String,
}

impl Exporter {
    /// Collects on every scrape and only then, with time to spare on a busy machine, unless `flags` say otherwise.
    pub fn start(flags: &[&str]) -> Self {
        Self::with_test_defaults(lagscope().args(flags))
    }

    pub fn with_test_defaults(command: &mut Command) -> Self {
        command.envs([
            ("LAGSCOPE_WEB_LISTEN_ADDRESS", "127.0.0.1:0"),
            ("LAGSCOPE_CACHE_TTL", "0s"),
            ("LAGSCOPE_COLLECT_MAX_IDLE", "0s"),
            ("LAGSCOPE_COLLECT_TIMEOUT", "60s"),
        ]);
        Self::from_command(command)
    }

    pub fn from_command(command: &mut Command) -> Self {
        let mut process = Process::spawn(command);
        let address = eventually(|| {
            let log = process.log();
            assert!(process.exited().is_none() || log.is_empty(), "lagscope exited:\n{log}");
            let (_, url) = log
                .split_once("serving http")
                .and_then(|(_, url)| url.split_once("://"))
                .ok_or("lagscope is not serving")?;
            Ok(url.split('/').next().unwrap().to_owned())
        });
        Self { process, address }
    }

    pub fn get(&self, path: &str, headers: &[(&str, &str)]) -> Response<Vec<u8>> {
        get(&format!("http://{}{path}", self.address), headers)
            .unwrap_or_else(|error| panic!("{path}: {error}\n{}", self.process.log()))
    }

    /// The status code and the JSON of a request such as `GET /v3/kafka`.
    pub fn json(&self, line: &str, body: &str) -> (u16, serde_json::Value) {
        let (method, path) = line.split_once(' ').unwrap();
        let response = request(method, &format!("http://{}{path}", self.address), &[], body).unwrap();
        (response.status().as_u16(), serde_json::from_slice(response.body()).unwrap_or_default())
    }

    /// What `lagscope explain` prints when it asks this exporter, on one line.
    pub fn explain(&self, group: &str) -> Ran {
        let ran = Ran::of(lagscope().args(["explain", group, "--url", &self.address]));
        Ran { out: ran.out.split_whitespace().collect::<Vec<_>>().join(" "), ..ran }
    }

    pub fn page(&self, path: &str) -> Page {
        let response = self.get(path, &[]);
        assert_eq!(response.status(), 200);
        Page::parse(String::from_utf8(response.into_body()).unwrap())
    }

    pub fn scrape(&self) -> Page {
        self.page("/metrics")
    }

    /// Scrapes until the page meets the expectations of [`Page::check`].
    #[track_caller]
    pub fn await_page(&self, expectations: &str) -> Page {
        eventually(|| {
            let page = self.scrape();
            page.check(expectations).map(|()| page).map_err(|miss| format!("{miss}\n{}", self.process.log()))
        })
    }
}
