//! How to reach a cluster.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::values::{EngineChoice, Secret, Switch};
use super::{Kerberos, Problem, Sasl, Tls, properties, sections};

#[derive(Clone, Debug)]
pub struct Connection {
    pub servers: Vec<String>,
    pub engine: EngineChoice,
    pub login: Login,
    /// librdkafka's own properties.
    pub options: BTreeMap<String, Secret>,
    /// No answer is of use after this long.
    pub timeout: Duration,
    pub(super) sources: Arc<Sources>,
}

/// Holds the contents of its files, so that a rotation makes it unequal to what it was.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Login {
    pub tls: Option<Tls>,
    pub sasl: Option<Sasl>,
}

/// Where a login comes from. Of the sections, the first that has a setting gives it; the properties come last.
#[derive(Debug)]
pub(super) struct Sources {
    pub tls: Vec<sections::Tls>,
    pub sasl: Vec<sections::Sasl>,
    pub properties: Option<PathBuf>,
}

impl Connection {
    /// Whether an engine that was made for `other` will do.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.servers, self.engine, &self.login, &self.options)
            == (&other.servers, other.engine, &other.login, &other.options)
            && format!("{:?}", self.sources) == format!("{:?}", other.sources)
    }

    pub fn client_id(&self) -> &str {
        self.options.get("client.id").map_or("lagscope", Secret::reveal)
    }

    /// Why the batched engine cannot be used, if it cannot.
    pub fn need_of_librdkafka(&self) -> Option<String> {
        self.options.keys().find(|&key| key != "client.id").map(|key| format!("the option {key} is set"))
    }

    pub fn kerberos(&self) -> Option<&Kerberos> {
        match &self.login.sasl {
            Some(Sasl::Kerberos(kerberos)) => Some(kerberos),
            _ => None,
        }
    }

    pub fn may_rotate(&self) -> bool {
        self.login != Login::default() || self.sources.properties.is_some()
    }

    /// Reads the login's files again. `None` if they are as they were.
    pub fn rotated(&self) -> Result<Option<Self>, String> {
        let login = self
            .sources
            .read(&self.servers, &mut Vec::new())
            .map_err(|problem| format!("{}: {}", problem.key, problem.message))?;
        let new = Self { login, ..self.clone() };
        self.refuse_weaker(&new)?;
        Ok((new.login != self.login).then_some(new))
    }

    /// A file that is being rewritten is empty or cut off for a moment, and must not switch security off.
    pub fn refuse_weaker(&self, new: &Self) -> Result<(), String> {
        let (old, new) = (&self.login, &new.login);
        let in_tls =
            old.tls.as_ref().and_then(|old| new.tls.as_ref().map_or(Some("switch TLS off"), |new| old.loss_in(new)));
        let in_sasl = || {
            old.sasl.as_ref().and_then(|old| new.sasl.as_ref().map_or(Some("drop the login"), |new| old.loss_in(new)))
        };
        match in_tls.or_else(in_sasl) {
            Some(loss) => Err(format!("the new settings would {loss}; if you want that, restart lagscope")),
            None => Ok(()),
        }
    }
}

impl Sources {
    pub fn properties(&self) -> Result<properties::Client, Problem> {
        let tls_enabled = self.tls.iter().find_map(|section| section.enabled);
        let read = self.properties.as_deref().map(|path| properties::Client::read(path, tls_enabled)).transpose();
        Ok(read.map_err(in_properties)?.unwrap_or_default())
    }

    pub fn read(&self, servers: &[String], warnings: &mut Vec<String>) -> Result<Login, Problem> {
        let java = self.properties()?;
        warnings.extend(java.warnings);
        // What only the properties switch on is theirs to mend.
        let blame = |own: Option<Switch>, problem: Problem| match (own, &self.properties) {
            (None, Some(path)) => in_properties(format!("{}: {}", path.display(), problem.message)),
            _ => problem,
        };
        let mut login = Login::default();
        let own = self.tls.iter().find_map(|section| section.enabled);
        if Switch::or(own.or(java.tls.enabled), false) {
            let layers = [&self.tls[..], &[java.tls]].concat();
            login.tls = Some(Tls::resolve(&layers, java.inline, warnings).map_err(|problem| blame(own, problem))?);
        }
        let own = self.sasl.iter().find_map(|section| section.enabled);
        if Switch::or(own.or(java.sasl.enabled), false) {
            let layers = [&self.sasl[..], &[java.sasl]].concat();
            let sasl = Sasl::resolve(&layers, java.oauth, servers);
            login.sasl = Some(sasl.map_err(|problem| blame(own, problem))?);
        }
        Ok(login)
    }
}

fn in_properties(message: String) -> Problem {
    Problem::new("kafka.properties", "properties", message)
}
