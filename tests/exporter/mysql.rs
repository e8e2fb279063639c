//! History in a real MariaDB.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64};

use crate::support::{Kafka, Process, Ran, eventually, free_port, serve};

const TABLE: &str = "kafka_consumers_offset_monitor";

struct MariaDb {
    dir: tempfile::TempDir,
    port: u16,
}

impl MariaDb {
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin").arg("--no-defaults");
        command.arg(format!("--socket={}/socket", self.dir.path().display()));
        command
    }

    fn server(&self, program: &str) -> Command {
        let mut command = self.command(program);
        let user = Ran::of(Command::new("id").arg("-un")).out;
        command.args([format!("--datadir={}/data", self.dir.path().display()), format!("--user={}", user.trim())]);
        command.args(["--innodb-log-file-size=4M", "--bind-address=127.0.0.1", &format!("--port={}", self.port)]);
        command
    }

    fn install() -> Self {
        let database = Self { dir: tempfile::tempdir().unwrap(), port: free_port() };
        Ran::of(
            database.server("mariadb-install-db").args(["--auth-root-authentication-method=normal", "--skip-test-db"]),
        )
        .expect(0, &[]);
        database
    }

    fn start(&self) -> Process {
        let process = Process::spawn(self.server("mariadbd").arg("--default-time-zone=+09:00"));
        process.await_log("ready for connections");
        process
    }

    fn sql(&self, statements: &str) -> String {
        Ran::of(self.command("mariadb").args([
            "-uroot",
            "--default-character-set=utf8mb4",
            "--batch",
            "--raw",
            "-N",
            "-e",
            statements,
        ]))
        .expect(0, &[])
        .out
    }

    fn flag(&self, database: &str) -> String {
        format!("--mysql.url=mysql://lag:p%40ss-secret@127.0.0.1:{}/{database}", self.port)
    }
}

#[test]
fn rows_arrive_intact_and_outlast_a_restart_of_the_database() {
    let (kafka, database) = (Kafka::shared(), MariaDb::install());
    let server = database.start();
    database.sql(&format!(
        "CREATE DATABASE fresh CHARACTER SET latin1; CREATE DATABASE old; CREATE USER lag IDENTIFIED BY 'p@ss-secret';
        CREATE TABLE old.{TABLE} (id INT AUTO_INCREMENT PRIMARY KEY, topic_state TEXT, sys_time TIMESTAMP, kafka_topic TEXT,
            consumer_group_id VARCHAR(7), topic_offset TEXT, consumer_group_offset INT, difference INT);
        GRANT CREATE, INSERT, SELECT ON fresh.* TO lag; GRANT INSERT ON old.* TO lag"
    ));
    kafka.run(
        "topic sql 3\nproduce sql 0 600\nproduce sql 1 10\nproduce sql 2 99
        commit sql-500 sql 0 104\ncommit sql-500 sql 1 6\ncommit sql-%27%22%5C;--%F0%9F%9A%80 sql 0 99",
    );
    let exporter = kafka.exporter_for("sql", &[&database.flag("fresh"), "--mysql.interval=1s", "--log.level=trace"]);
    exporter.await_page("lagscope_mysql_written_rows_total >1");
    let columns = "kafka_topic, consumer_group_id, topic_offset, consumer_group_offset, difference, topic_state";
    assert_eq!(
        database.sql(&format!("SELECT DISTINCT {columns} FROM fresh.{TABLE} WHERE ABS(TIMESTAMPDIFF(MINUTE, sys_time, UTC_TIMESTAMP())) < 30 ORDER BY difference")),
        "sql\tsql-500\t610\t110\t500\tNOMAL\nsql\tsql-'\"\\;--🚀\t600\t99\t501\tOVERSTACK\n"
    );

    // One name does not fit the old table, which is left as it is.
    let shape = database.sql(&format!("SHOW COLUMNS FROM old.{TABLE}"));
    kafka
        .ours(&format!("check --group.filter=^sql --topic.filter=^sql --threshold 501 {}", database.flag("old")))
        .expect(3, &["Data too long"]);
    assert_eq!(
        database.sql(&format!("SELECT {columns}, ABS(TIMESTAMPDIFF(HOUR, sys_time, NOW())) FROM old.{TABLE}")),
        "sql\tsql-500\t610\t110\t500\tNOMAL\t0\n"
    );
    assert_eq!(database.sql(&format!("SHOW COLUMNS FROM old.{TABLE}")), shape);

    drop(server);
    let away = exporter.await_page("lagscope_mysql_queued_rows >6\ngroup_lag_sum x2");
    let sampled = away.value("lagscope_mysql_written_rows_total") + away.value("lagscope_mysql_queued_rows");
    let _server = database.start();
    exporter.await_page(&format!("lagscope_mysql_written_rows_total >{sampled}\nlagscope_mysql_dropped_rows_total 0"));
    let log = exporter.process.await_log("MySQL takes every row again");
    assert!(log.contains("cannot write to MySQL") && !log.contains("-secret"), "{log}");
    eventually(|| {
        let (stored, written) = (
            database.sql(&format!("SELECT COUNT(*) FROM fresh.{TABLE}")),
            exporter.scrape().value("lagscope_mysql_written_rows_total"),
        );
        (stored.trim().parse() == Ok(written)).then_some(()).ok_or(format!("{stored} of {written}"))
    });
}

/// Passes connections on to the database. While `swallowed` is above 0, it cuts one as soon as its COMMIT is answered.
fn relay(port: u16, swallowed: &Arc<AtomicI64>) -> String {
    let swallowed = Arc::clone(swallowed);
    let connection = move |mut client: TcpStream, _| {
        let Ok(mut server) = TcpStream::connect(("127.0.0.1", port)) else { return };
        let (mut answers, mut to_client, cut) =
            (server.try_clone().unwrap(), client.try_clone().unwrap(), AtomicBool::new(false));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut buffer = [0; 4096];
                while let Ok(size @ 1..) = answers.read(&mut buffer)
                    && !cut.load(SeqCst)
                    && to_client.write_all(&buffer[..size]).is_ok()
                {}
                drop(to_client.shutdown(Shutdown::Both));
            });
            let mut buffer = [0; 4096];
            while let Ok(size @ 1..) = client.read(&mut buffer) {
                cut.store(buffer[..size].ends_with(b"COMMIT") && swallowed.fetch_sub(1, SeqCst) > 0, SeqCst);
                drop(server.write_all(&buffer[..size]));
            }
            drop(server.shutdown(Shutdown::Both));
        });
    };
    serve(connection).0
}

#[test]
fn no_sample_is_stored_twice_and_the_queue_is_written_out_at_shutdown() {
    let (kafka, database) = (Kafka::shared(), MariaDb::install());
    let server = database.start();
    database.sql(
        "CREATE DATABASE seen; CREATE DATABASE unseen; CREATE USER lag IDENTIFIED BY 'p@ss-secret';
        GRANT CREATE, INSERT, SELECT ON seen.* TO lag; GRANT CREATE, INSERT ON unseen.* TO lag",
    );
    kafka.run("topic once 1\nproduce once 0 10\ncommit once once 0 4");
    let counts = |name: &str| database.sql(&format!("SELECT COUNT(*), COUNT(DISTINCT sys_time) FROM {name}.{TABLE}"));
    for (name, unsure) in [("seen", 0), ("unseen", 2)] {
        let swallowed = Arc::new(AtomicI64::new(2));
        let flag =
            database.flag(name).replace(&format!("127.0.0.1:{}", database.port), &relay(database.port, &swallowed));
        let mut exporter = kafka.exporter_for("once", &[&flag, "--mysql.interval=1s"]);
        exporter
            .await_page(&format!("lagscope_mysql_written_rows_total >3\nlagscope_mysql_dropped_rows_total {unsure}"));
        exporter.process.stop();
        let (rows, times) =
            counts(name).trim().split_once('\t').map(|(rows, times)| (rows.to_owned(), times.to_owned())).unwrap();
        assert!(swallowed.load(SeqCst) < 0 && rows == times, "{name}: {rows} rows for {times} samples");
    }

    database.sql(&format!("DELETE FROM seen.{TABLE}"));
    server.signal("STOP");
    let mut exporter = kafka.exporter_for("once", &[&database.flag("seen"), "--mysql.interval=1s"]);
    exporter.await_page("lagscope_mysql_queued_rows >2");
    exporter.process.terminate();
    exporter.process.await_log("stopping");
    server.signal("CONT");
    eventually(|| exporter.process.exited().ok_or("it is still running".into()));
    assert!(counts("seen").split('\t').next().unwrap().parse::<i64>().unwrap() >= 3);
}
