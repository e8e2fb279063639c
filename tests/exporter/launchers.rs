//! The command lines that Strimzi and the community Helm chart give kafka_exporter, against a secured broker.

use crate::support::{SEES_LAG, Secured};

#[test]
fn strimzis_command_line_works_unchanged() {
    let line = "--group.filter=.* --topic.filter=.* --group.exclude=^console --topic.exclude=^__
        --tls.enabled --tls.ca-file=ca.crt --tls.cert-file=monitor.crt --tls.key-file=monitor.key
        --kafka.server=MTLS_PORT --log.enable-sarama --web.listen-address=127.0.0.1:0 --no-offset.show-all
        --verbosity=0 --kafka.version=4.3.1";
    Secured::shared().exporter(line).await_page(SEES_LAG);
}

/// The chart names a client certificate and server files even when there are none.
#[test]
fn the_community_charts_command_line_works_unchanged() {
    let line = "--verbosity=2 --log.enable-sarama --kafka.server=SASL_PORT --kafka.server=SASL_PORT
        --kafka.version=2.0.0 --kafka.labels=a=1,b=2
        --tls.enabled --tls.ca-file=ca.crt --tls.cert-file=tls.crt --tls.key-file=tls.key
        --tls.server-name=kafka.example.test --sasl.enabled --sasl.handshake=false
        --sasl.username=monitor --sasl.password=right-secret --sasl.mechanism=plain
        --server.tls.ca-file=web/ca.crt --server.tls.cert-file=web/tls.crt
        --server.tls.key-file=web/tls.key --server.tls.mutual-auth-enabled=false";
    Secured::shared().exporter(line).await_page("group_lag{a=\"1\",b=\"2\",consumergroup=\"billing\"} 6");
}
