//! Flags, the environment and files, through `--config.check`, which contacts nothing.

use crate::support::{lagscope, repository};

/// Standard output if the settings are accepted, else standard error.
fn check(arguments: &str, files: &[(&str, &[u8])], environment: &[(&str, &str)]) -> Result<String, String> {
    let dir = tempfile::tempdir().unwrap();
    for (name, content) in files {
        std::fs::write(dir.path().join(name), content).unwrap();
    }
    let mut command = lagscope();
    command
        .current_dir(&dir)
        .envs(environment.iter().copied())
        .arg("--config.check")
        .args(arguments.split_whitespace());
    let output = command.output().unwrap();
    match output.status.code() {
        Some(0) => Ok(String::from_utf8(output.stdout).unwrap()),
        Some(1) => Err(String::from_utf8(output.stderr).unwrap()),
        _ => panic!("{output:?}"),
    }
}

fn check_yaml(yaml: &str) -> Result<String, String> {
    check("--config.file=a.yaml", &[("a.yaml", yaml.as_bytes())], &[("HOST", "127.0.0.1")])
}

#[track_caller]
fn assert_refused(outcome: Result<String, String>, parts: &[&str]) {
    let message = outcome.expect_err(parts[0]);
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} are not all in: {message}");
    assert!(!message.contains("hunter2"), "{message}");
}

#[test]
fn every_flag_of_kafka_exporter_is_accepted() {
    let flags = "--kafka.server=127.0.0.1:1 --kafka.server 127.0.0.1:2 --kafka.version=0.10.2.0 --kafka.labels=a=1,b
        --no-kafka.allow-auto-topic-creation --refresh.metadata=1m30s --topic.filter=.* --topic.exclude=^$
        --group.filter=.* --group.exclude= --offset.show-all --concurrent.enable --topic.workers=100
        --group.workers=100 --group.metrics.timeout=5m --web.listen-address=:9404 --web.telemetry-path=/metrics
        --no-server.tls.enabled --server.tls.mutual-auth-enabled --server.tls.ca-file= --server.tls.cert-file=x
        --server.tls.key-file=x --no-tls.enabled --tls.ca-file= --tls.cert-file=x --tls.key-file=x
        --tls.server-name=x --tls.insecure-skip-tls-verify --sasl.enabled --sasl.mechanism=GSSAPI
        --no-sasl.handshake --sasl.username=monitor --sasl.password= --sasl.aws-region=x --sasl.oauthbearer-token-url=x
        --sasl.oauthbearer-scopes=a,b --sasl.service-name=kafka --sasl.realm=EXAMPLE.TEST
        --sasl.kerberos-config-path=krb5.conf --sasl.kerberos-auth-type=keytabAuth --sasl.keytab-path=keytab
        --sasl.disable-PA-FX-FAST --no-use.consumelag.zookeeper --zookeeper.server=a:1 --zookeeper.server=b:1
        --verbosity=1 --log.enable-sarama --log.level=info --log.format=logfmt";
    let summary = check(flags, &[("krb5.conf", b""), ("keytab", b"")], &[]).unwrap();
    assert!(summary.contains("local: 127.0.0.1:1, 127.0.0.1:2"), "{summary}");
}

#[test]
fn bad_flags_are_explained() {
    for (flags, parts) in [
        ("--kafka.sever=a:1", &["--kafka.server"][..]),
        ("--kafka.server=a", &["HOST:PORT"]),
        ("--topic.filter=a --topic.filter=b", &["--topic.filter", "multiple times"]),
        ("--group.filter=a(", &["--group.filter", "unclosed group"]),
        ("--cache.ttl=5", &["--cache.ttl", "30s"]),
        ("--collect.timeout=0s", &["collect.timeout", "100ms"]),
        ("--log.level=wran", &["did you mean \"warn\""]),
        ("--kafka.labels=topic=x", &["already use the label"]),
        ("--kafka.option=hunter2", &["--kafka.option", "KEY=VALUE"]),
        ("--kafka.option=sasl.pasword=hunter2", &["sasl.pasword", "No such"]),
        ("--sasl.pasword=hunter2", &["--sasl.password"]),
        ("--sasl.enabled --sasl.username=a", &["--sasl.password", "needs a password"]),
        ("--tls.enabled --tls.ca-file=gone.pem", &["--tls.ca-file", "gone.pem"]),
        ("--tls.enabled --tls.ca-file=text", &["text", "not PEM, PKCS12 or JKS"]),
        ("--tls.enabled --tls.cert-file=text --tls.key-file=gone", &["--tls.key-file", "gone"]),
        ("--zookeeper.server=a:b", &["--zookeeper.server", "HOST:PORT/CHROOT"]),
        ("--mysql.url=mysql://u:hunter2@a:b/c", &["mysql.url", "mysql://USER"]),
        ("--server.tls.enabled", &["--server.tls.cert-file"]),
        ("--sasl.enabled --sasl.mechanism=awsiam", &["--sasl.aws-region"]),
        ("--sasl.enabled --sasl.mechanism=oauthbearer", &["--sasl.oauthbearer-token-url"]),
        ("--config.file=gone.yaml", &["gone.yaml", "No such file"]),
    ] {
        assert_refused(check(flags, &[("text", b"not a certificate")], &[]), parts);
    }
}

#[test]
fn argument_files_work_as_people_save_them_and_name_the_line_at_fault() {
    let saved = "\u{feff}# brokers\r\n--kafka.server\r\n127.0.0.1:7  \r\n\r\n--no-offset.show-all\r\n";
    assert!(check("@args", &[("args", saved.as_bytes())], &[]).unwrap().contains("local: 127.0.0.1:7\n"));
    assert_refused(check("@args", &[("args", b"\n--metrics.detail=ful\n")], &[]), &["args:2", "\"full\""]);
    assert_refused(
        check("@args", &[("args", b"--sasl.password hunter2\n")], &[]),
        &["args:1", "--sasl.password=VALUE"],
    );
}

#[test]
fn a_flag_beats_the_environment_which_beats_the_file() {
    let file: &[(&str, &[u8])] = &[("a.yaml", b"clusters: [{name: prod, servers: ['file:1']}]")];
    for (flags, variable, winner) in
        [("--kafka.server=flag:1", "env:1", "flag:1"), ("", "env:1", "env:1"), ("", "", "file:1")]
    {
        let summary =
            check(flags, file, &[("LAGSCOPE_CONFIG_FILE", "a.yaml"), ("LAGSCOPE_KAFKA_SERVER", variable)]).unwrap();
        assert!(summary.contains(&format!("prod: {winner}\n")), "{summary}");
    }
    assert!(check("--sasl.enabled --sasl.username=a", &[], &[("SASL_USER_PASSWORD", "hunter2")]).is_ok());
}

#[test]
fn a_bad_file_is_explained_with_its_line_and_key() {
    let cluster = "clusters:\n  - name: a\n    servers: [a:1]\n";
    for (rest, parts) in [
        ("    lables: {}\n", &["a.yaml:4", "clusters[0]", "\"lables\"", "did you mean \"labels\""][..]),
        ("Rules: []\n", &["a.yaml:4", "did you mean \"rules\""]),
        (
            "    sasl:\n      mechanism: scram-512\n",
            &["a.yaml:5", "clusters[0].sasl.mechanism", "did you mean \"scram-sha"],
        ),
        ("    sasl: {password:hunter2}\n", &["a.yaml:4", "with a space"]),
        ("    sasl: hunter2\n", &["a.yaml:4", "clusters[0].sasl"]),
        ("    sasl:\n      username: u\n      password_file: gone\n", &["a.yaml:6", "sasl.password_file", "gone"]),
        ("    groups: {exclude: '(x'}\n", &["a.yaml:4", "groups.exclude", "unclosed group"]),
        ("    labels:\n      a: ${UNSET}\n", &["a.yaml:5", "UNSET is not set"]),
        ("    labels:\n      a-b: c\n", &["a.yaml:5", "not a label name"]),
        ("  - name: a\n    servers: [b:1]\n", &["a.yaml:4", "clusters[1].name", "already called"]),
        ("  - name: b\n", &["a.yaml:4", "clusters[1].servers"]),
        ("  - name: b\n    servers: [b]\n", &["a.yaml:5", "HOST:PORT"]),
        ("rules:\n  - backlog_threshold: -1\n", &["a.yaml:5", "rules[0].backlog_threshold"]),
        ("rules:\n  group: a\n", &["a.yaml:5", "a list"]),
        ("\tcache: {}\n", &["a.yaml:4", "a tab"]),
    ] {
        assert_refused(check_yaml(&format!("{cluster}{rest}")), parts);
    }
}

#[test]
fn files_work_as_people_save_them() {
    let clean = "clusters:\n  - name: 1\n    servers:\n      - ${HOST}:9092 # ${NOT_READ}\n    labels:\nrules:\nlog:\n  level: info\n";
    let expected = check_yaml(clean).unwrap();
    assert!(expected.contains("1: 127.0.0.1:9092\n"));
    for saved in [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}---\n{clean}"),
        clean.replace('\n', "  \n\n"),
        clean.replace("info", "INFO"),
    ] {
        assert_eq!(check_yaml(&saved).unwrap(), expected, "{saved:?}");
    }
    assert!(check_yaml("# nothing yet\n").is_ok());
    assert_refused(check("--config.file=a", &[("a", b"\xff\xfec\0")], &[]), &["UTF-8"]);
}

#[test]
fn properties_work_as_people_save_them_or_the_message_names_the_cause() {
    let check = |text: &[u8]| check("--kafka.properties=c.properties", &[("c.properties", text)], &[]);
    let clean = "bootstrap.servers=127.0.0.1:1,\\\n  127.0.0.1:2\nsecurity.protocol=SASL_SSL\nsasl.mechanism=PLAIN
        sasl.jaas.config=a.Module required \\\n  username=\"u\" password=\"hunter2\";\n";
    let expected = check(clean.as_bytes()).unwrap();
    assert!(expected.contains("127.0.0.1:1, 127.0.0.1:2"), "{expected}");
    for saved in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.to_uppercase(),
        clean.replace("PLAIN\n", "plain \t\n\n! note\n"),
        clean.replace("security.protocol=", "security.protocol  "),
    ] {
        assert_eq!(check(saved.as_bytes()).unwrap(), expected, "{saved:?}");
    }
    for (saved, parts) in [
        (clean.replace("required \\", "required \\ "), &["c.properties:5", "no space after it"][..]),
        (clean.replace("SASL_SSL", "SASL-SSL"), &["c.properties:3", "did you mean \"sasl_ssl\""]),
        (clean.replace("security.protocol", "security.protocal"), &["c.properties:3", "\"security.protocol\""]),
        (clean.replace("hunter2\"", "hunter2"), &["sasl.jaas.config", "quote"]),
        (clean.replace("hunter2", "hunter2\\u12"), &["c.properties:5", "escape"]),
        (clean.replace("password", "pass"), &["c.properties", "needs a password"]),
        (clean.replace("hunter2", "${file:/a:b}"), &["config providers"]),
        (format!("{clean}ssl.truststore.location=gone.jks"), &["c.properties", "gone.jks"]),
    ] {
        assert_refused(check(saved.as_bytes()), parts);
    }
    assert_refused(check(b"\xff\xfea\0=\0b\0"), &["UTF-16"]);
}

#[test]
fn an_empty_file_is_accepted_with_a_warning() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\r\n").unwrap();
    for (flag, warning) in [("--config.file", "is empty"), ("--kafka.properties", "has no settings")] {
        let output =
            lagscope().args(["--config.check", "--kafka.server=127.0.0.1:1", flag]).arg(file.path()).output().unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success() && log.contains(warning), "{flag}: {log}");
    }
}

#[test]
fn files_past_the_limits_are_refused() {
    assert_refused(check_yaml(&"# padding\n".repeat(110_000)), &["1 MiB"]);
    assert_refused(check_yaml(&"[".repeat(500_000)), &["nested"]);
}

#[test]
fn the_manuals_example_is_valid() {
    let manual = std::fs::read_to_string(repository("docs/configuration.md")).unwrap();
    let example = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let summary =
        check("--config.file=a.yaml", &[("a.yaml", example.as_bytes())], &[("KAFKA_PASSWORD", "hunter2")]).unwrap();
    assert!(summary.contains("prod: ") && summary.contains("staging: "), "{summary}");
}

#[test]
fn help_is_grouped_by_subject_and_shows_no_secret() {
    let output = lagscope().arg("--help").env("LAGSCOPE_SASL_PASSWORD", "hunter2").output().unwrap();
    let help = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && help.contains("\nTLS to brokers:\n") && !help.contains("hunter2"), "{help}");
}
