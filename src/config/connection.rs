//! How to reach and log in to a cluster.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::values::{EngineChoice, Mechanism, Secret, Switch};
use super::{Problem, file, sections};

#[derive(Clone, Debug)]
pub struct Connection {
    pub servers: Vec<String>,
    pub engine: EngineChoice,
    pub tls: Option<Tls>,
    pub sasl: Option<Sasl>,
    /// librdkafka's own properties.
    pub options: BTreeMap<String, Secret>,
    /// No answer is of use after this long.
    pub timeout: Duration,
}

impl Connection {
    pub fn client_id(&self) -> &str {
        self.options.get("client.id").map_or("lagscope", Secret::reveal)
    }

    /// Why the batched engine cannot be used, if it cannot.
    pub fn need_of_librdkafka(&self) -> Option<String> {
        if matches!(self.sasl, Some(Sasl::Kerberos { .. })) {
            return Some("the login is Kerberos".into());
        }
        self.options.keys().find(|&key| key != "client.id").map(|key| format!("the option {key} is set"))
    }

    pub(super) fn kerberos_config(&self) -> Option<&Path> {
        match &self.sasl {
            Some(Sasl::Kerberos { config, .. }) => config.as_deref(),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Tls {
    pub ca_file: Option<PathBuf>,
    /// The client's certificate file and key file.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub skip_verify: bool,
    pub server_name: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Sasl {
    Password { mechanism: &'static str, username: String, password: Secret },
    Kerberos { service_name: String, principal: Option<String>, keytab: Option<PathBuf>, config: Option<PathBuf> },
}

impl Tls {
    pub(super) fn resolve(given: sections::Tls, warnings: &mut Vec<String>) -> Result<Self, Problem> {
        if let Some(path) = &given.ca_file {
            readable(path).map_err(|cause| Problem::new("tls.ca-file", "tls.ca_file", cause))?;
        }
        let check = |path: Option<PathBuf>| path.map(|path| readable(&path).map(|()| path));
        let cert_problem = |cause: String| Problem::new("tls.cert-file", "tls.cert_file", cause);
        let key_problem = |cause: String| Problem::new("tls.key-file", "tls.key_file", cause);
        let identity = match (check(given.cert_file), check(given.key_file)) {
            (None, None) => None,
            (Some(Ok(cert)), Some(Ok(key))) => Some((cert, key)),
            // The community Helm chart names both files even when its secret holds only a CA.
            (Some(Err(cause)), Some(Err(_))) => {
                warnings.push(format!("connecting without a client certificate: {cause}"));
                None
            }
            (Some(Err(cause)), _) => return Err(cert_problem(cause)),
            (_, Some(Err(cause))) => return Err(key_problem(cause)),
            (None, _) => return Err(cert_problem("a client key needs its certificate".into())),
            (_, None) => return Err(key_problem("a client certificate needs its key".into())),
        };
        Ok(Self {
            ca_file: given.ca_file,
            identity,
            skip_verify: Switch::or(given.insecure_skip_tls_verify, false),
            server_name: not_empty(given.server_name),
        })
    }

    /// The name that every broker's certificate must bear, in place of its own.
    pub fn name_to_verify(&self) -> Option<&str> {
        self.server_name.as_deref().filter(|_| !self.skip_verify)
    }
}

impl Sasl {
    pub(super) fn resolve(given: sections::Sasl) -> Result<Self, Problem> {
        let implied = if given.keytab_path.is_some() { Mechanism::Gssapi } else { Mechanism::Plain };
        let mechanism = match given.mechanism.unwrap_or(implied) {
            Mechanism::Plain => "PLAIN",
            Mechanism::ScramSha256 => "SCRAM-SHA-256",
            Mechanism::ScramSha512 => "SCRAM-SHA-512",
            Mechanism::Gssapi => return Self::kerberos(given),
            Mechanism::OauthBearer | Mechanism::AwsIam => {
                let message =
                    "OAuth and MSK IAM logins are not supported; use plain, SCRAM, gssapi or a client certificate";
                return Err(Problem::new("sasl.mechanism", "sasl.mechanism", message));
            }
        };
        let missing = |what: &str| format!("{mechanism} needs a {what}");
        let username = not_empty(given.username)
            .ok_or_else(|| Problem::new("sasl.username", "sasl.username", missing("user name")))?;
        let password = match (given.password, given.password_file) {
            (Some(password), _) => password,
            (None, Some(path)) => file::read_text(&path)
                .map_err(|cause| Problem::new("sasl.password-file", "sasl.password_file", cause))?
                .trim_end_matches(['\r', '\n'])
                .into(),
            (None, None) => "".into(),
        };
        if password.reveal().is_empty() {
            return Err(Problem::new("sasl.password", "sasl.password", missing("password")));
        }
        Ok(Self::Password { mechanism, username, password })
    }

    fn kerberos(given: sections::Sasl) -> Result<Self, Problem> {
        let wants_keytab = given.kerberos_auth_type.is_none_or(|kind| kind.eq_ignore_ascii_case("keytabAuth"));
        let keytab = given.keytab_path.filter(|_| wants_keytab);
        match &keytab {
            Some(path) => {
                readable(path).map_err(|cause| Problem::new("sasl.keytab-path", "sasl.keytab_path", cause))?
            }
            None if given.password.is_some() => {
                let message = "Kerberos with a password is not supported; use a keytab, or run kinit beforehand";
                return Err(Problem::new("sasl.password", "sasl.password", message));
            }
            None => {}
        }
        if let Some(path) = &given.kerberos_config_path {
            readable(path)
                .map_err(|cause| Problem::new("sasl.kerberos-config-path", "sasl.kerberos_config_path", cause))?;
        }
        let principal = not_empty(given.username).map(|user| match not_empty(given.realm) {
            Some(realm) if !user.contains('@') => format!("{user}@{realm}"),
            _ => user,
        });
        let service_name = not_empty(given.service_name).unwrap_or_else(|| "kafka".into());
        Ok(Self::Kerberos { service_name, principal, keytab, config: given.kerberos_config_path })
    }
}

fn readable(path: &Path) -> Result<(), String> {
    std::fs::File::open(path).map(drop).map_err(|error| format!("cannot read {}: {error}", path.display()))
}

fn not_empty(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}
