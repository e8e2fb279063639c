//! History in a real MariaDB.

use std::process::Command;

use crate::support::{Kafka, Process, Ran, eventually, free_port};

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
        GRANT CREATE, INSERT ON fresh.* TO lag; GRANT INSERT ON old.* TO lag"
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
        // The kill may have come between a commit and its answer, and that sample is then stored twice.
        [0.0, 2.0]
            .contains(&(stored.trim().parse::<f64>().unwrap() - written))
            .then_some(())
            .ok_or(format!("{stored} of {written}"))
    });
}
