//! The `client.properties` of Kafka's Java tools, as our own settings.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use java_properties::{LineContent, PropertiesIter};

use super::addresses::Servers;
use super::jaas::{self, Jaas};
use super::values::{Extensions, Mechanism, Secret, Switch, choose, nearest};
use super::{Store, read, sections};

/// Keys whose misspelling would otherwise show only as a connection that fails.
const VITAL: [&str; 8] = [
    "security.protocol",
    "sasl.mechanism",
    "sasl.jaas.config",
    "ssl.truststore.location",
    "ssl.truststore.password",
    "ssl.keystore.location",
    "ssl.keystore.password",
    "ssl.key.password",
];

/// A file of Java properties. Keys are in lower case, and have the line that they are on.
pub struct Properties {
    path: PathBuf,
    entries: HashMap<String, (usize, String)>,
}

impl Properties {
    pub fn read(path: &Path) -> Result<Self, String> {
        let bytes = read::bytes(path)?;
        if bytes.contains(&0) {
            return Err(format!("{} is not plain text; if it is UTF-16, save it as UTF-8", path.display()));
        }
        let mut entries = HashMap::new();
        for line in PropertiesIter::new(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes)) {
            // The library's own message may quote the line.
            let line = line.map_err(|error| {
                format!(
                    "{}:{}: a \\u escape is malformed; write \\\\ for a backslash",
                    path.display(),
                    error.line_number().unwrap_or(1)
                )
            })?;
            if let LineContent::KVPair(key, value) = line.content() {
                // Kafka trims values too.
                entries.insert(key.to_lowercase(), (line.line_number(), value.trim().to_owned()));
            }
        }
        Ok(Self { path: path.to_owned(), entries })
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.entries.get(key).map(|(_, value)| value.as_str())
    }

    fn at(&self, key: &str, message: impl Display) -> String {
        format!("{}:{}: {key}: {message}", self.path.display(), self.entries.get(key).map_or(1, |&(line, _)| line))
    }

    fn with<T, E: Display>(&self, key: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<Option<T>, String> {
        self.text(key).filter(|text| !text.is_empty()).map(parse).transpose().map_err(|error| self.at(key, error))
    }

    pub fn get<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>, String> {
        self.with(key, |text| {
            if text.starts_with("${") && text.contains(':') {
                return Err("config providers are not supported; give the value itself".to_owned());
            }
            text.parse().map_err(|error: T::Err| error.to_string())
        })
    }

    /// Certificates and keys that were written in place have lost their line ends.
    fn pem(&self, key: &str) -> Option<Store> {
        let parts = self.text(key).filter(|text| !text.is_empty())?.split("-----").map(str::trim);
        let lines = parts.filter(|part| !part.is_empty()).map(|part| {
            if part.starts_with("BEGIN ") || part.starts_with("END ") {
                return format!("-----{part}-----\n").into_bytes();
            }
            let body: Vec<u8> = part.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
            body.chunks(64).flat_map(|line| [line, b"\n"].concat()).collect()
        });
        Some(Store::new(&format!("{key} in {}", self.path.display()), lines.flatten().collect::<Vec<u8>>()))
    }

    fn refuse_misspelling(&self) -> Result<(), String> {
        for key in self.entries.keys().filter(|key| key.len() < 100) {
            let likely = nearest(key, VITAL)
                .filter(|likely| self.text(likely).is_none() && strsim::osa_distance(key, likely) <= 2);
            if let Some(likely) = likely {
                return Err(self.at(key, format!("Kafka has no such key; did you mean \"{likely}\"?")));
            }
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Inline {
    pub trust: Option<Store>,
    pub chain: Option<Store>,
    pub key: Option<Store>,
}

/// What the properties say about connecting. Other keys are ignored, as by Kafka's own admin client.
#[derive(Default)]
pub struct Client {
    pub servers: Option<Servers>,
    pub client_id: Option<Secret>,
    pub tls: sections::Tls,
    pub inline: Inline,
    pub sasl: sections::Sasl,
    pub unsigned_subject: Option<String>,
}

impl Client {
    pub fn read(path: &Path) -> Result<Self, String> {
        let file = Properties::read(path)?;
        file.refuse_misspelling()?;
        let protocols = [
            ("plaintext", (false, false)),
            ("ssl", (true, false)),
            ("sasl_plaintext", (false, true)),
            ("sasl_ssl", (true, true)),
        ];
        let (tls, sasl) = file.with("security.protocol", |text| choose(text, &protocols))?.unwrap_or_default();
        let jaas = file.with("sasl.jaas.config", jaas::parse)?.unwrap_or_default();
        // Java allows the name of a protocol before each address.
        let servers = |text: &str| {
            let addresses: Vec<&str> = text.split(',').filter_map(|address| address.rsplit("://").next()).collect();
            addresses.join(",").parse()
        };
        Ok(Self {
            servers: file.with("bootstrap.servers", servers)?,
            client_id: file.get("client.id")?,
            tls: sections::Tls {
                enabled: tls.then_some(Switch(true)),
                ca_file: file.get("ssl.truststore.location")?,
                ca_password: file.get("ssl.truststore.password")?,
                keystore_file: file.get("ssl.keystore.location")?,
                keystore_password: file.get("ssl.keystore.password")?,
                key_password: file.get("ssl.key.password")?,
                skip_hostname_check: file
                    .text("ssl.endpoint.identification.algorithm")
                    .map(|name| Switch(name.is_empty())),
                ..sections::Tls::default()
            },
            inline: Inline {
                trust: file.pem("ssl.truststore.certificates"),
                chain: file.pem("ssl.keystore.certificate.chain"),
                key: file.pem("ssl.keystore.key"),
            },
            sasl: if sasl { login(&file, &jaas)? } else { sections::Sasl::default() },
            unsigned_subject: jaas.options.get("unsecuredloginstringclaim_sub").cloned(),
        })
    }
}

fn login(file: &Properties, jaas: &Jaas) -> Result<sections::Sasl, String> {
    let in_jaas = |message: String| file.at("sasl.jaas.config", message);
    let option = |keys: &[&str]| keys.iter().find_map(|&key| jaas.options.get(key)).cloned();
    if option(&["awsrolearn"]).is_some() {
        return Err(in_jaas(
            "awsRoleArn is not supported; name a profile that has role_arn, with awsProfileName".into(),
        ));
    }
    if jaas.options.values().any(|value| value.starts_with("${") && value.contains(':')) {
        return Err(in_jaas("config providers are not supported; give the value itself".into()));
    }
    let msk =
        file.text("sasl.login.callback.handler.class").is_some_and(|class| class.starts_with("software.amazon.msk"));
    let url = file.get("sasl.oauthbearer.token.endpoint.url")?.or(option(&["oauth.token.endpoint.uri"]));
    let token_file =
        url.as_deref().and_then(|url| url.strip_prefix("file:")).map(|path| path.strip_prefix("//").unwrap_or(path));
    let client = |key: &str| file.get::<String>(&format!("sasl.oauthbearer.client.credentials.client.{key}"));
    let extensions = jaas.extensions.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    Ok(sections::Sasl {
        enabled: Some(Switch(true)),
        mechanism: Some(if msk { Mechanism::AwsIam } else { file.get("sasl.mechanism")?.unwrap_or(Mechanism::Gssapi) }),
        username: client("id")?.or(option(&["username", "clientid", "oauth.client.id", "principal"])),
        password: client("secret")?
            .or(option(&["password", "clientsecret", "oauth.client.secret"]))
            .as_deref()
            .map(Secret::from),
        oauthbearer_token_file: token_file
            .map(PathBuf::from)
            .or(option(&["oauth.access.token.location"]).map(PathBuf::from)),
        oauthbearer_token_url: url.as_deref().map(Secret::from),
        oauthbearer_scopes: file.get("sasl.oauthbearer.scope")?.or(option(&["scope", "oauth.scope"])),
        oauthbearer_extensions: Some(Extensions::new(extensions).map_err(in_jaas)?),
        aws_profile: option(&["awsprofilename"]),
        service_name: file.get("sasl.kerberos.service.name")?.or(option(&["servicename"])),
        keytab_path: option(&["keytab"]).map(PathBuf::from),
        ..sections::Sasl::default()
    })
}
