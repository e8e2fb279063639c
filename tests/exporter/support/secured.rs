use std::process::Command;
use std::sync::OnceLock;

use super::{Exporter, Kafka, NEWEST, lagscope, repository};

/// One broker with ACLs and a listener for each kind of login, and `dev/secrets` in its directory.
pub struct Secured(pub Kafka);

/// What a login with rights sees.
pub const SEES_LAG: &str = "group_lag{consumergroup=\"billing\"} 6\nlagscope_collection_complete 1";

impl Secured {
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Secured> = OnceLock::new();
        SHARED.get_or_init(Self::start)
    }

    fn start() -> Self {
        let kafka = Kafka::reserve(NEWEST);
        let (dir, port) = (kafka.dir.display(), kafka.port);
        let made =
            Command::new(repository("dev/secrets")).arg(&kafka.dir).arg((port + 8).to_string()).output().unwrap();
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        let pem = |file: &str| std::fs::read_to_string(kafka.dir.join(file)).unwrap().replace('\n', " ");
        let [mtls, sasl, clear, astray, closed, controller] = [1, 2, 3, 4, 5, 9].map(|step| port + step);
        let usual = format!("PLAINTEXT://127.0.0.1:{port},MTLS://127.0.0.1:{mtls},SASL://127.0.0.1:{sasl}");
        let (key, chain, ca) = (pem("broker.key"), pem("broker.crt"), pem("ca.crt"));
        let modules = "org.apache.kafka.common.security";
        let bearer =
            format!("{modules}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=broker;");
        kafka.boot(1, &[&format!(
            r#"listeners={usual},CLEAR://127.0.0.1:{clear},ASTRAY://127.0.0.1:{astray},CONTROLLER://127.0.0.1:{controller}
            advertised.listeners={usual},CLEAR://localhost:{clear},ASTRAY://127.0.0.1:{closed}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,ASTRAY:PLAINTEXT,CONTROLLER:PLAINTEXT,MTLS:SSL,SASL:SASL_SSL,CLEAR:SASL_PLAINTEXT
            authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
            super.users=User:ANONYMOUS
            ssl.keystore.type=PEM
            ssl.keystore.key={key}
            ssl.keystore.certificate.chain={chain}
            ssl.truststore.type=PEM
            ssl.truststore.certificates={ca}
            ssl.principal.mapping.rules=RULE:^CN=(.*)/$1/
            listener.name.mtls.ssl.client.auth=required
            listener.name.sasl.connections.max.reauth.ms=10000
            listener.name.sasl.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
            listener.name.sasl.plain.sasl.jaas.config={modules}.plain.PlainLoginModule required user_monitor=right-secret user_narrow=right-secret user_nobody=right-secret;
            listener.name.sasl.scram-sha-256.sasl.jaas.config={modules}.scram.ScramLoginModule required;
            listener.name.sasl.scram-sha-512.sasl.jaas.config={modules}.scram.ScramLoginModule required;
            listener.name.sasl.oauthbearer.sasl.jaas.config={bearer}
            listener.name.clear.connections.max.reauth.ms=10000
listener.name.clear.sasl.enabled.mechanisms=GSSAPI,OAUTHBEARER
            listener.name.clear.oauthbearer.sasl.jaas.config={bearer}
            listener.name.clear.gssapi.sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required isInitiator=false useKeyTab=true storeKey=true keyTab="{dir}/broker.keytab" principal="kafka/localhost@EXAMPLE.TEST";
            sasl.kerberos.service.name=kafka"#
        )]);
        kafka.run(
            "topic orders 1 retention.ms=86400000\nproduce orders 0 10 step=1000
            commit billing orders 0 4\ncommit team-a orders 0 7
            scram monitor right-secret\nscram rotating first-secret
            allow monitor describe topic *\nallow monitor describe group *
            allow rotating describe topic *\nallow rotating describe group *
            allow narrow describe cluster kafka-cluster\nallow narrow describe topic *\nallow narrow describe group team-",
        );
        Self(kafka)
    }

    /// Replaces MTLS_PORT, SASL_PORT (with TLS), CLEAR_PORT (SASL without), ASTRAY_PORT and PLAIN_PORT with addresses.
    pub fn fill(&self, text: &str) -> String {
        let ports =
            ["PLAIN_PORT", "MTLS_PORT", "SASL_PORT", "CLEAR_PORT", "ASTRAY_PORT"].into_iter().zip(self.0.port..);
        ports.fold(text.to_owned(), |text, (name, port)| {
            text.replace(name, &format!("{}:{port}", if name == "CLEAR_PORT" { "localhost" } else { "127.0.0.1" }))
        })
    }

    /// Replaces the file in one step, as Kubernetes does.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let file = tempfile::NamedTempFile::new_in(&self.0.dir).unwrap();
        std::fs::write(&file, content).unwrap();
        file.persist(self.0.dir.join(name)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.dir.join(name)).unwrap()
    }

    /// lagscope, run beside the secrets.
    pub fn command(&self, line: &str) -> Command {
        let mut command = lagscope();
        command.current_dir(&self.0.dir).args(self.fill(line).split_whitespace());
        command
    }

    pub fn exporter(&self, line: &str) -> Exporter {
        Exporter::with_test_defaults(self.command(line).arg("--log.level=trace"))
    }
}
