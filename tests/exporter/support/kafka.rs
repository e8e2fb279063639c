use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use super::{Exporter, Ran, lagscope, repository};

pub const NEWEST: &str = "4.3.1";
pub const MIDDLE: &str = "3.9.1";
pub const OLDEST: &str = "2.8.2";

/// The first of ten free ports that no other test has been given, below those that the system hands out.
pub fn free_port() -> u16 {
    static GIVEN: AtomicU32 = AtomicU32::new(0);
    let blocks = std::iter::repeat_with(|| (std::process::id() * 97 + GIVEN.fetch_add(1, Ordering::Relaxed)) % 1000);
    let mut firsts = blocks.map(|block| 20_000 + 10 * block as u16);
    firsts.find(|&first| (first..first + 10).all(|port| TcpListener::bind(("127.0.0.1", port)).is_ok())).unwrap()
}

/// A real cluster, run by `dev/kafka`.
pub struct Kafka {
    pub port: u16,
    pub dir: PathBuf,
    version: &'static str,
    /// Stops the cluster when its input closes, so even if the tests are killed.
    guard: Option<Child>,
    driver: Mutex<Option<Child>>,
}

impl Kafka {
    /// One broker for all the tests that only add topics and groups, under names of their own.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Kafka> = OnceLock::new();
        SHARED.get_or_init(|| {
            let kafka = Self::start(NEWEST, 1, &[]);
            // No test should meet the coordinator while it first loads.
            kafka.run("topic first 1\ncommit first first 0 0\nwhole 1");
            kafka
        })
    }

    pub fn start(version: &'static str, brokers: u16, settings: &[&str]) -> Self {
        let kafka = Self::reserve(version);
        kafka.boot(brokers, settings);
        kafka
    }

    /// A cluster that has an address but is not running.
    pub fn reserve(version: &'static str) -> Self {
        let dir = tempfile::Builder::new().prefix("lagscope-kafka-").tempdir().unwrap().keep();
        let mut kafka = Self { port: free_port(), dir, version, guard: None, driver: Mutex::default() };
        let mut guard = kafka.command(&["guard"]);
        kafka.guard = Some(guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        kafka
    }

    pub fn boot(&self, brokers: u16, settings: &[&str]) {
        self.control(&[&["start", &brokers.to_string()], settings].concat());
        self.run(&format!("brokers {brokers}"));
    }

    /// Settings for one broker with ACLs, and a second port for the user `monitor`, who starts with no right.
    pub fn with_monitor_login(&self) -> String {
        let [plain, sasl, controller] = [0, 1, 9].map(|step| format!("127.0.0.1:{}", self.port + step));
        let module = "org.apache.kafka.common.security.plain.PlainLoginModule";
        format!(
            "listeners=PLAINTEXT://{plain},SASL_PLAINTEXT://{sasl},CONTROLLER://{controller}
            advertised.listeners=PLAINTEXT://{plain},SASL_PLAINTEXT://{sasl}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
            authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
            super.users=User:ANONYMOUS
            sasl.enabled.mechanisms=PLAIN
            listener.name.sasl_plaintext.plain.sasl.jaas.config={module} required user_monitor=secret;"
        )
    }

    pub fn monitor_flags(&self) -> String {
        format!(
            "--kafka.server=127.0.0.1:{} --sasl.enabled --sasl.username=monitor --sasl.password=secret",
            self.port + 1
        )
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(repository("dev/kafka"));
        command.args(arguments).env("KAFKA_VERSION", self.version).env("KAFKA_DIR", &self.dir);
        command.env("KAFKA_PORT", self.port.to_string()).env("KAFKA_TAP", "1");
        command
    }

    /// Runs `dev/kafka` and returns what it printed.
    pub fn control(&self, arguments: &[&str]) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "dev/kafka {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Gives each line to the Java driver, and returns the last answer.
    pub fn run(&self, script: &str) -> String {
        let mut last = String::new();
        for line in script.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let mut driver = self.driver.lock().unwrap_or_else(PoisonError::into_inner);
            let driver = driver.get_or_insert_with(|| {
                self.command(&["driver"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
            });
            writeln!(driver.stdin.as_mut().unwrap(), "{line}").unwrap();
            last.clear();
            BufReader::new(driver.stdout.as_mut().unwrap()).read_line(&mut last).unwrap();
            assert!(last.starts_with("ok "), "the driver said {last:?}");
        }
        last[3..].trim().to_owned()
    }

    /// Writes a settings file and returns the flag that names it.
    pub fn config_flag(&self, yaml: &str) -> String {
        let (mut file, path) = tempfile::NamedTempFile::new_in(&self.dir).unwrap().keep().unwrap();
        file.write_all(yaml.as_bytes()).unwrap();
        format!("--config.file={}", path.display())
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// A command of ours, run in the cluster's directory. A busy machine needs longer than the default timeout.
    pub fn lagscope(&self, line: &str) -> Command {
        let mut command = lagscope();
        command.current_dir(&self.dir).env("LAGSCOPE_COLLECT_TIMEOUT", "60s");
        command.args(line.split_whitespace()).args(["--bootstrap-server", &self.address()]);
        command
    }

    pub fn ours(&self, line: &str) -> Ran {
        Ran::of(&mut self.lagscope(line))
    }

    /// What one of Kafka's tools prints, such as `GetOffsetShell --topic a`. They share the driver's JVM.
    pub fn theirs(&self, line: &str) -> String {
        let words: Vec<String> =
            line.split_whitespace().map(|word| form_urlencoded::byte_serialize(word.as_bytes()).collect()).collect();
        let printed = self.run(&format!("tool {}", words.join(" ")));
        form_urlencoded::parse(printed.as_bytes()).map(|(text, _)| text).collect()
    }

    pub fn exporter(&self, flags: &[&str]) -> Exporter {
        Exporter::start(&[&["--kafka.server", &self.address()], flags].concat())
    }

    /// An exporter that sees only the groups and topics whose names start with `prefix`.
    pub fn exporter_for(&self, prefix: &str, flags: &[&str]) -> Exporter {
        let pattern = format!("^{prefix}");
        self.exporter(&[&["--group.filter", &pattern, "--topic.filter", &pattern], flags].concat())
    }
}

impl Drop for Kafka {
    fn drop(&mut self) {
        let driver = self.driver.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        // Waiting closes a child's input, which is what ends each of them.
        for mut child in driver.into_iter().chain(self.guard.take()) {
            drop(child.wait());
        }
    }
}
