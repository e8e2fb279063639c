//! The command lines that Strimzi and the community Helm chart give kafka_exporter, against a secured broker.

use std::path::Path;
use std::process::Command;

use crate::support::{Exporter, Kafka, NEWEST};

const SERVER_NAME: &str = "kafka.example.test";

fn certificate(dir: &Path, name: &str, extra: &str) {
    let arguments = format!(
        "req -x509 -newkey rsa:2048 -nodes -days 2 -keyout {name}.key -out {name}.crt -subj /CN={name} {extra}"
    );
    let output = Command::new("openssl").current_dir(dir).args(arguments.split_whitespace()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// Mutual TLS one port up from the plain one, and SASL over TLS two up.
fn secured_kafka() -> Kafka {
    let kafka = Kafka::reserve(NEWEST);
    let signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
    certificate(&kafka.dir, "ca", "");
    certificate(&kafka.dir, "other-ca", "");
    certificate(&kafka.dir, "client", signed);
    certificate(&kafka.dir, "broker", &format!("{signed} -addext subjectAltName=IP:127.0.0.1,DNS:{SERVER_NAME}"));
    let pem = |file: &str| std::fs::read_to_string(kafka.dir.join(file)).unwrap().replace('\n', " ");
    let port = kafka.port;
    let listeners =
        format!("PLAINTEXT://127.0.0.1:{port},SSL://127.0.0.1:{},SASL_SSL://127.0.0.1:{}", port + 1, port + 2);
    let settings = format!(
        "listeners={listeners},CONTROLLER://127.0.0.1:{}
        advertised.listeners={listeners}
        listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
        ssl.keystore.type=PEM
        ssl.keystore.key={}
        ssl.keystore.certificate.chain={}
        ssl.truststore.type=PEM
        ssl.truststore.certificates={}
        listener.name.ssl.ssl.client.auth=required
        sasl.enabled.mechanisms=PLAIN
        listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_monitor=\"right-secret\";",
        port + 9,
        pem("broker.key"),
        pem("broker.crt"),
        pem("ca.crt"),
    );
    kafka.boot(1, &[&settings]);
    kafka.run("topic orders 1\nproduce orders 0 10\ncommit billing orders 0 4");
    kafka
}

#[test]
fn their_command_lines_work_unchanged() {
    let kafka = secured_kafka();
    let start = |line: &str| {
        let line = line.replace("DIR", kafka.dir.to_str().unwrap());
        Exporter::start(&line.split_whitespace().collect::<Vec<_>>())
    };

    let strimzi = format!(
        "--group.filter=.* --topic.filter=.* --group.exclude=^console --topic.exclude=^__
        --tls.enabled --tls.ca-file=DIR/ca.crt --tls.cert-file=DIR/client.crt --tls.key-file=DIR/client.key
        --kafka.server=127.0.0.1:{} --log.enable-sarama --web.listen-address=127.0.0.1:0 --no-offset.show-all
        --verbosity=0 --kafka.version=4.3.1",
        kafka.port + 1,
    );
    start(&strimzi).await_page("group_lag 6");

    // The chart names a client certificate and server files even when there are none.
    let helm = format!(
        "--verbosity=2 --log.enable-sarama --kafka.server=127.0.0.1:{0} --kafka.server=127.0.0.1:{0}
        --kafka.version=2.0.0 --kafka.labels=a=1,b=2
        --tls.enabled --tls.ca-file=DIR/ca.crt --tls.cert-file=DIR/tls.crt --tls.key-file=DIR/tls.key
        --tls.server-name={SERVER_NAME} --sasl.enabled --sasl.handshake=false
        --sasl.username=monitor --sasl.password=right-secret --sasl.mechanism=plain
        --server.tls.ca-file=DIR/web/ca.crt --server.tls.cert-file=DIR/web/tls.crt
        --server.tls.key-file=DIR/web/tls.key --server.tls.mutual-auth-enabled=false",
        kafka.port + 2,
    );
    let exporter = start(&helm);
    let page = exporter.await_page("group_lag{a=\"1\",b=\"2\"} 6");
    assert!(!(page.text + &exporter.process.log()).contains("right-secret"));

    let helm = helm + " --collect.timeout=8s";
    for (right, wrong, cause) in [
        (SERVER_NAME, "other.example.test", "certificate verify failed"),
        ("ca-file=DIR/ca.crt", "ca-file=DIR/other-ca.crt", "certificate verify failed"),
        ("right-secret", "wrong-secret", "Invalid username or password"),
    ] {
        let exporter = start(&helm.replace(right, wrong));
        exporter.scrape().assert("kafka_up 0");
        assert!(!exporter.process.await_log(cause).contains("-secret"));
    }
    let trusting = helm.replace("ca-file=DIR/ca.crt", "ca-file=DIR/other-ca.crt --tls.insecure-skip-tls-verify");
    start(&trusting).await_page("group_lag 6");
}
