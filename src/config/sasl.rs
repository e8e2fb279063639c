//! Logging in to brokers.

use std::path::PathBuf;

use super::connection::{first_secret, not_empty};
use super::values::{Extensions, Mechanism, Secret};
use super::{Problem, read, sections};

#[derive(Clone, Debug, PartialEq)]
pub enum Sasl {
    Password { mechanism: &'static str, username: String, password: Secret },
    Bearer { source: TokenSource, extensions: Extensions },
    Kerberos(Kerberos),
}

#[derive(Clone, Debug, PartialEq)]
pub enum TokenSource {
    Issuer {
        url: Secret,
        client_id: String,
        client_secret: Secret,
        scopes: Option<String>,
    },
    Given(Secret),
    /// Kafka's own tokens for development, which nobody signs.
    Unsigned {
        subject: String,
    },
    Aws {
        region: String,
        profile: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Kerberos {
    pub service_name: String,
    pub principal: Option<String>,
    /// `None` uses a ticket cache that someone else fills.
    pub proof: Option<Proof>,
    pub config: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Proof {
    Keytab(PathBuf),
    Password(Secret),
}

impl Sasl {
    pub(super) fn resolve(
        layers: &[sections::Sasl],
        unsigned_subject: Option<String>,
        servers: &[String],
    ) -> Result<Self, Problem> {
        let mut given = layers.iter().cloned().fold(sections::Sasl::default(), sections::Sasl::or);
        given.password = first_secret(layers.iter().map(|layer| (&layer.password, &layer.password_file)))
            .map_err(Problem::at("sasl.password-file", "sasl.password_file"))?
            .filter(|password| !password.reveal().is_empty());
        let implied = if given.keytab_path.is_some() { Mechanism::Gssapi } else { Mechanism::Plain };
        let mechanism = match given.mechanism.unwrap_or(implied) {
            Mechanism::Plain => "PLAIN",
            Mechanism::ScramSha256 => "SCRAM-SHA-256",
            Mechanism::ScramSha512 => "SCRAM-SHA-512",
            Mechanism::Gssapi => return kerberos(given).map(Self::Kerberos),
            Mechanism::AwsIam => {
                return Ok(Self::Bearer { source: aws(given, servers)?, extensions: Extensions::default() });
            }
            Mechanism::OauthBearer => {
                let extensions = given.oauthbearer_extensions.take().unwrap_or_default();
                return Ok(Self::Bearer { source: oauth(given, unsigned_subject)?, extensions });
            }
        };
        let (username, password) = user_and_password(given, mechanism, ["user name", "password"])?;
        Ok(Self::Password { mechanism, username, password })
    }

    pub fn mechanism(&self) -> &'static str {
        match self {
            Self::Password { mechanism, .. } => mechanism,
            Self::Bearer { .. } => "OAUTHBEARER",
            Self::Kerberos(_) => "GSSAPI",
        }
    }
}

fn user_and_password(
    given: sections::Sasl,
    login: &str,
    [user, password]: [&str; 2],
) -> Result<(String, Secret), Problem> {
    let missing = |flag: &'static str, what: &str| Problem::new(flag, flag, format!("{login} needs a {what}"));
    Ok((
        not_empty(given.username).ok_or_else(|| missing("sasl.username", user))?,
        given.password.ok_or_else(|| missing("sasl.password", password))?,
    ))
}

fn oauth(mut given: sections::Sasl, unsigned_subject: Option<String>) -> Result<TokenSource, Problem> {
    if let Some(path) = &given.oauthbearer_token_file {
        let at_file = Problem::at("sasl.oauthbearer-token-file", "sasl.oauthbearer_token_file");
        return match read::text(path).map_err(&at_file)?.trim() {
            token if token.is_empty() || token.contains(|c: char| !c.is_ascii_graphic()) => {
                Err(at_file(format!("{} should hold a token and nothing else", path.display())))
            }
            token => Ok(TokenSource::Given(token.into())),
        };
    }
    let at_url = Problem::at("sasl.oauthbearer-token-url", "sasl.oauthbearer_token_url");
    let Some(url) = given.oauthbearer_token_url.take().filter(|url| !url.reveal().is_empty()) else {
        let missing = || at_url("OAUTHBEARER needs the URL of a token issuer, or a token file".into());
        return unsigned_subject.map(|subject| TokenSource::Unsigned { subject }).ok_or_else(missing);
    };
    if !url.reveal().parse::<hyper::Uri>().is_ok_and(|url| matches!(url.scheme_str(), Some("http" | "https"))) {
        return Err(at_url("the token issuer's URL should look like https://HOST/PATH".into()));
    }
    let scopes = not_empty(given.oauthbearer_scopes.take())
        .map(|scopes| scopes.replace(',', " ").split_whitespace().collect::<Vec<_>>().join(" "));
    let (client_id, client_secret) = user_and_password(given, "OAUTHBEARER", ["client id", "client secret"])?;
    Ok(TokenSource::Issuer { url, client_id, client_secret, scopes })
}

fn aws(given: sections::Sasl, servers: &[String]) -> Result<TokenSource, Problem> {
    let variable = |name: &str| not_empty(std::env::var(name).ok());
    let in_name = |server: &String| Some(server.split_once(".amazonaws.com")?.0.rsplit_once('.')?.1.to_owned());
    let region = not_empty(given.aws_region)
        .or_else(|| variable("AWS_REGION"))
        .or_else(|| servers.iter().find_map(in_name))
        .or_else(|| variable("AWS_DEFAULT_REGION"))
        .map(|region| region.trim().to_ascii_lowercase())
        .filter(|region| region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'))
        .ok_or_else(|| {
            Problem::new("sasl.aws-region", "sasl.aws_region", "MSK IAM needs a region, such as eu-west-1")
        })?;
    Ok(TokenSource::Aws { region, profile: not_empty(given.aws_profile) })
}

fn kerberos(given: sections::Sasl) -> Result<Kerberos, Problem> {
    let wants_keytab = not_empty(given.kerberos_auth_type).is_none_or(|kind| kind.eq_ignore_ascii_case("keytabAuth"));
    let keytab = given.keytab_path.filter(|_| wants_keytab);
    for (path, blame) in [
        (&keytab, Problem::at("sasl.keytab-path", "sasl.keytab_path")),
        (&given.kerberos_config_path, Problem::at("sasl.kerberos-config-path", "sasl.kerberos_config_path")),
    ] {
        path.as_deref().map(read::bytes).transpose().map_err(blame)?;
    }
    let principal = not_empty(given.username).map(|user| match not_empty(given.realm) {
        Some(realm) if !user.contains('@') => format!("{user}@{realm}"),
        _ => user,
    });
    let proof = keytab.map(Proof::Keytab).or(given.password.map(Proof::Password));
    if matches!(proof, Some(Proof::Password(_))) && principal.is_none() {
        return Err(Problem::new("sasl.username", "sasl.username", "Kerberos with a password needs a principal"));
    }
    let service_name = not_empty(given.service_name).unwrap_or_else(|| "kafka".into());
    Ok(Kerberos { service_name, principal, proof, config: given.kerberos_config_path })
}
