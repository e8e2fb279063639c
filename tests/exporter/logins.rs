//! Each kind of login against its real listener: right, wrong, rotated and expiring.

use std::io::{Read, Write};
use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};

use crate::support::{Exporter, Heard, Ran, SEES_LAG, Secured, engine, eventually, now_ms, serve};

const MTLS: &str = "--kafka.server=MTLS_PORT --tls.enabled";
const SASL: &str = "--kafka.server=SASL_PORT --tls.enabled --tls.ca-file=ca.crt --sasl.enabled";
const KERBEROS: &str =
    "--kafka.server=CLEAR_PORT --sasl.enabled --sasl.mechanism=gssapi --sasl.kerberos-config-path=krb5.conf";

/// Every password here ends in -secret, and every token starts with the same header.
#[track_caller]
fn assert_no_secret(text: &str) {
    for secret in
        ["-secret", "PRIVATE KEY", "eyJhbGciOiJub25lIn0", &BASE64_STANDARD.encode("monitor:right-secret")[..24]]
    {
        assert!(!text.contains(secret), "{secret} is in {text}");
    }
}

#[track_caller]
pub fn assert_discreet(exporter: &Exporter) {
    for path in
        ["/metrics", "/", "/v3/kafka/local", "/v3/config", "/v3/config/cluster/local", "/v3/config/consumer/local"]
    {
        assert_no_secret(str::from_utf8(exporter.get(path, &[]).body()).unwrap());
    }
    assert_no_secret(&exporter.process.log());
}

pub fn token(user: &str, seconds: i64) -> String {
    let claims = format!(r#"{{"sub":"{user}","exp":{}}}"#, (now_ms() + 1000 * seconds) as f64 / 1000.0);
    format!("eyJhbGciOiJub25lIn0.{}.", BASE64_URL_SAFE_NO_PAD.encode(claims))
}

/// An issuer of tokens that last twelve seconds, for the client monitor.
pub fn issuer() -> (String, Heard) {
    serve(|mut stream, heard| {
        let (mut request, mut buffer) = (String::new(), [0; 4096]);
        while !request.contains("grant_type=client_credentials") {
            let count = stream.read(&mut buffer).unwrap();
            request += str::from_utf8(&buffer[..count]).unwrap();
        }
        *heard.lock().unwrap() += &request;
        let (status, body) = match request.contains(&BASE64_STANDARD.encode("monitor:right-secret")) {
            true => (200, format!(r#"{{"access_token":"{}","expires_in":12}}"#, token("monitor", 12))),
            false => (401, r#"{"error":"invalid_client","error_description":"not wrong-secret"}"#.into()),
        };
        write!(stream, "HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    })
}

/// A relay to the listener without TLS, to see what a login sends.
pub fn wiretap() -> (String, Heard) {
    serve(|mut client, heard| {
        let mut broker = TcpStream::connect(Secured::shared().fill("CLEAR_PORT")).unwrap();
        let (mut replies, mut back) = (broker.try_clone().unwrap(), client.try_clone().unwrap());
        std::thread::spawn(move || std::io::copy(&mut replies, &mut back));
        let mut buffer = [0; 4096];
        while let Ok(count @ 1..) = client.read(&mut buffer) {
            *heard.lock().unwrap() += &String::from_utf8_lossy(&buffer[..count]);
            drop(broker.write_all(&buffer[..count]));
        }
    })
}

#[test]
fn each_login_works_and_shows_no_secret() {
    let lab = Secured::shared();
    lab.write("password", "right-secret\r\n");
    lab.write("token", token("monitor", 3600) + "\n");
    lab.write(
        "both.pem",
        (lab.read("ca.crt") + &lab.read("monitor.crt") + &lab.read("monitor.key")).replace('\n', "\r\n"),
    );
    let monitor = "--sasl.username=monitor --sasl.password-file=password";
    let stored = "--tls.keystore-password=store-secret";
    for flags in [
        format!(
            "{MTLS} --tls.ca-file=ca.crt --tls.cert-file=monitor.crt --tls.key-file=encrypted.key --tls.key-password=key-secret"
        ),
        format!(
            "{MTLS} --tls.ca-file=trust.jks --tls.keystore-file=monitor.jks {stored} --tls.key-password=key-secret"
        ),
        format!(
            "{MTLS} --tls.ca-file=trust.p12 --tls.ca-password=trust-secret --tls.keystore-file=monitor.p12 {stored}"
        ),
        format!("{MTLS} --tls.insecure-skip-tls-verify --tls.keystore-file=legacy.p12 {stored}"),
        format!(
            "{MTLS} --tls.ca-file=ca.crt --tls.keystore-file=both.pem --tls.server-name=other --tls.skip-hostname-check"
        ),
        format!("{SASL} {monitor} --tls.server-name=kafka.example.test"),
        format!("{SASL} {monitor} --sasl.mechanism=scram-sha256"),
        format!("{SASL} {monitor} --sasl.mechanism=SCRAM-SHA-512"),
        format!("{SASL} --sasl.mechanism=oauthbearer --sasl.oauthbearer-token-file=token"),
        format!("{KERBEROS} --sasl.keytab-path=monitor.keytab"),
        format!("{KERBEROS} {monitor} --sasl.realm=EXAMPLE.TEST --sasl.kerberos-auth-type=userAuth"),
    ] {
        let exporter = lab.exporter(&flags);
        exporter.await_page(SEES_LAG);
        assert_discreet(&exporter);
    }
}

#[test]
fn each_wrong_login_names_its_cause() {
    let lab = Secured::shared();
    let (issuer, _) = issuer();
    lab.write("expired", token("monitor", -60));
    let wrong = "--sasl.username=monitor --sasl.password=wrong-secret";
    let oauth = "--sasl.mechanism=oauthbearer --sasl.oauthbearer-token";
    let identity = "--tls.cert-file=monitor.crt --tls.key-file=monitor.key";
    for (flags, causes) in [
        (format!("{SASL} {wrong}"), &["Invalid username or password"][..]),
        (format!("{SASL} {wrong} --sasl.mechanism=scram-sha512"), &["invalid credentials"]),
        (format!("{SASL} {wrong} {oauth}-url=http://{issuer}/token"), &["401 Unauthorized (invalid_client)"]),
        (format!("{SASL} {oauth}-file=expired"), &["invalid_token"]),
        (format!("{MTLS} {identity} --tls.ca-file=other-ca.crt"), &["certificate verify failed"]),
        (format!("{MTLS} {identity} --tls.ca-file=ca.crt --tls.server-name=other"), &["hostname mismatch"]),
        (format!("{MTLS} --tls.ca-file=ca.crt"), &["certificate"]),
        (format!("--kafka.server=CLEAR_PORT --sasl.enabled {wrong}"), &["GSSAPI"]),
        (format!("{KERBEROS} {wrong}"), &["Password incorrect"]),
        (
            "--kafka.server=CLEAR_PORT --sasl.enabled --sasl.mechanism=awsiam --sasl.aws-region=eu-west-1".into(),
            &["no AWS credentials"],
        ),
    ] {
        let flags = flags + " --collect.timeout=6s";
        let exporter = lab.exporter(&flags);
        eventually(|| {
            exporter.scrape().assert("kafka_up 0");
            let log = exporter.process.log();
            let warnings: Vec<&str> = log.lines().filter(|line| line.contains("cannot read metadata")).collect();
            let named = warnings.iter().any(|line| causes.iter().all(|cause| line.contains(cause)));
            named.then_some(()).ok_or(format!("{flags}: {warnings:?}"))
        });
        assert_discreet(&exporter);
        let doctor =
            Ran::of(lab.command(&format!("doctor {flags}")).env_remove("LAGSCOPE_KAFKA_ENGINE")).expect(1, causes);
        assert_no_secret(&(doctor.out + &doctor.err));
    }
}

#[test]
fn stores_that_cannot_be_opened_are_refused_at_the_start() {
    for (flags, cause) in [
        (
            "--tls.ca-file=trust.jks --tls.ca-password=wrong-secret",
            "trust.jks: the password of this JKS store is wrong",
        ),
        ("--tls.ca-file=trust.p12", "trust.p12: the password of this PKCS12 store is wrong or missing"),
        ("--tls.keystore-file=monitor.jks --tls.keystore-password=store-secret", "monitor.jks: the key's password"),
        ("--tls.keystore-file=trust.jks", "holds no private key"),
        ("--tls.cert-file=monitor.crt --tls.key-file=encrypted.key", "encrypted.key: the key is encrypted"),
        (
            "--tls.cert-file=monitor.crt --tls.key-file=nobody.key",
            "monitor.crt has no certificate for the key in nobody.key",
        ),
    ] {
        assert_no_secret(
            &Ran::of(&mut Secured::shared().command(&format!("{MTLS} {flags} --config.check"))).expect(1, &[cause]).err,
        );
    }
}

#[test]
fn logins_and_tokens_that_expire_leave_no_gap() {
    let lab = Secured::shared();
    let (issuer, requests) = issuer();
    let monitor = "--sasl.username=monitor --sasl.password=right-secret";
    let exporters = [
        lab.exporter(&format!("{SASL} {monitor} --sasl.mechanism=scram-sha512")),
        lab.exporter(&format!("{SASL} {monitor} --sasl.mechanism=oauthbearer --sasl.oauthbearer-token-url=http://{issuer}/ --sasl.oauthbearer-scopes=a,b")),
    ];
    exporters.iter().for_each(|exporter| drop(exporter.await_page(SEES_LAG)));
    eventually(|| {
        for exporter in &exporters {
            exporter.scrape().check(SEES_LAG).unwrap_or_else(|miss| panic!("{miss}\n{}", exporter.process.log()));
        }
        let issued = requests.lock().unwrap().matches("&scope=a+b").count();
        if issued >= 3 { Ok(()) } else { Err(format!("{issued} tokens")) }
    });
    exporters.iter().for_each(assert_discreet);
}

#[test]
fn kerberos_tickets_that_expire_leave_no_gap_and_the_batched_engine_uses_them() {
    let lab = Secured::shared();
    // Its tickets last ten seconds, and so does a login on this listener.
    let exporter = lab.exporter(&format!("{KERBEROS} --sasl.keytab-path=brief.keytab"));
    exporter.await_page(SEES_LAG);
    assert_eq!(exporter.process.log().contains("using the batched engine"), engine() != "librdkafka");
    let first = now_ms();
    eventually(|| {
        exporter.scrape().check(SEES_LAG).unwrap_or_else(|miss| panic!("{miss}\n{}", exporter.process.log()));
        (now_ms() - first > 22_000).then_some(()).ok_or("two tickets have yet to expire".into())
    });
}

#[test]
fn rotated_certificates_passwords_and_tokens_are_picked_up() {
    let lab = Secured::shared();
    let sees_nothing = "kafka_up 1\nkafka_topic_partitions absent";
    lab.write("rotating.crt", lab.read("nobody.crt"));
    lab.write("rotating.key", lab.read("nobody.key"));
    let exporter =
        lab.exporter(&format!("{MTLS} --tls.ca-file=ca.crt --tls.cert-file=rotating.crt --tls.key-file=rotating.key"));
    exporter.await_page(sees_nothing);
    lab.write("rotating.crt", lab.read("monitor.crt"));
    exporter.scrape().assert(sees_nothing);
    exporter.process.await_log("keeping the old credentials: rotating.crt has no certificate for the key");
    lab.write("rotating.key", lab.read("monitor.key"));
    exporter.scrape().assert(SEES_LAG);

    lab.write("rotating.token", token("nobody", 3600));
    let exporter =
        lab.exporter(&format!("{SASL} --sasl.mechanism=oauthbearer --sasl.oauthbearer-token-file=rotating.token"));
    exporter.await_page(sees_nothing);
    lab.write("rotating.token", token("monitor", 3600));
    exporter.scrape().assert(SEES_LAG);

    lab.write("rotating.password", "first-secret");
    let exporter = lab.exporter(&format!(
        "{SASL} --sasl.mechanism=scram-sha256 --sasl.username=rotating --sasl.password-file=rotating.password --collect.timeout=6s"
    ));
    exporter.await_page(SEES_LAG);
    lab.0.run("scram rotating second-secret");
    exporter.await_page("kafka_up 0");
    lab.write("rotating.password", "second-secret");
    exporter.await_page(SEES_LAG);
}

#[test]
fn extensions_go_with_the_token() {
    let lab = Secured::shared();
    let (relay, heard) = wiretap();
    lab.write("extended", token("monitor", 3600));
    let flags = "--sasl.enabled --sasl.mechanism=oauthbearer --sasl.oauthbearer-token-file=extended";
    lab.exporter(&format!("--kafka.server={relay} {flags} --sasl.oauthbearer-extensions=logicalCluster=lkc-1,pool=p"))
        .await_page(SEES_LAG);
    assert!(heard.lock().unwrap().contains(".\x01logicalCluster=lkc-1\x01pool=p\x01\x01"));
}

#[test]
fn the_token_for_msk_is_a_url_signed_with_the_chains_credentials() {
    let lab = Secured::shared();
    lab.write("aws-credentials", "[lag]\naws_access_key_id = PROFILEKEY\naws_secret_access_key = dummy-secret\n");
    let (container, _) = serve(|mut stream, _| {
        let body = r#"{"AccessKeyId":"PODKEY","SecretAccessKey":"dummy-secret","Token":"t","Expiration":"2999-01-01T00:00:00Z"}"#;
        assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    });
    let container = format!("http://{container}/");
    for (key, environment) in [
        ("DUMMYKEY", &[("AWS_ACCESS_KEY_ID", "DUMMYKEY"), ("AWS_SECRET_ACCESS_KEY", "dummy-secret")][..]),
        ("PROFILEKEY", &[("AWS_SHARED_CREDENTIALS_FILE", "aws-credentials"), ("LAGSCOPE_SASL_AWS_PROFILE", "lag")]),
        (
            "PROFILEKEY",
            &[
                ("AWS_SHARED_CREDENTIALS_FILE", "aws-credentials"),
                ("LAGSCOPE_SASL_AWS_PROFILE", "lag"),
                ("AWS_ACCESS_KEY_ID", "DUMMYKEY"),
                ("AWS_SECRET_ACCESS_KEY", "dummy-secret"),
            ],
        ),
        ("PODKEY", &[("AWS_CONTAINER_CREDENTIALS_FULL_URI", &container)]),
    ] {
        let (relay, heard) = wiretap();
        let mut command = lab.command(&format!(
            "--kafka.server={relay} --sasl.enabled --sasl.mechanism=awsiam --collect.max-idle=1s --log.level=trace"
        ));
        let exporter = Exporter::with_test_defaults(
            command
                .envs([("AWS_REGION", "eu-west-1"), ("HTTPS_PROXY", "http://127.0.0.1:1")])
                .envs(environment.iter().copied()),
        );
        let token = eventually(|| {
            let heard = heard.lock().unwrap();
            let token = heard.split("auth=Bearer ").nth(1).and_then(|rest| rest.split_once('\x01'));
            token.map(|(token, _)| token.to_owned()).ok_or_else(|| exporter.process.log())
        });
        let url = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(&token).unwrap()).unwrap();
        assert!(url.starts_with("https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect&"), "{url}");
        assert!(url.contains(&format!("X-Amz-Credential={key}%2F")) && url.contains("X-Amz-Signature="), "{url}");
        assert!(!exporter.process.log().contains(&token[..100]));
        assert_no_secret(&exporter.process.log());
    }
}

#[test]
#[ignore = "needs a mount namespace, which some systems give only to root; .ci/run runs it"]
fn the_systems_cas_are_found_where_red_hat_keeps_them() {
    let lab = Secured::shared();
    let etc = tempfile::tempdir().unwrap();
    let certificates = etc.path().join("pki/tls/certs");
    std::fs::create_dir_all(&certificates).unwrap();
    let list_groups = |engine: &str| {
        let flags = SASL.replace(" --tls.ca-file=ca.crt", "") + " --sasl.username=monitor --sasl.password=right-secret";
        let mut command = std::process::Command::new("unshare");
        command.env_remove("SSL_CERT_FILE").env_remove("SSL_CERT_DIR");
        command.args(["--map-root-user", "--mount", "sh", "-c", r#"mount --bind "$0" /etc && exec "$@""#]);
        command.arg(etc.path()).args([env!("CARGO_BIN_EXE_lagscope"), "groups", "list", "--collect.timeout=30s"]);
        Ran::of(command.args(["--kafka.engine", engine]).args(lab.fill(&flags).split(' ')))
    };
    list_groups("batched").expect(1, &["certificate verify failed"]);
    std::fs::write(certificates.join("ca-bundle.crt"), lab.read("ca.crt")).unwrap();
    for engine in ["batched", "librdkafka"] {
        list_groups(engine).expect(0, &["billing"]);
    }
}
