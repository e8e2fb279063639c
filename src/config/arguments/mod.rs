//! kafka_exporter's command-line grammar on top of clap: `@file`, `--no-` switches, and the environment.

mod file;
mod grammar;
mod refusal;

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;

use clap::parser::ValueSource;
use clap::{Arg, Command, CommandFactory, FromArgMatches, Subcommand, ValueHint};

use self::file::Line;
use self::grammar::{Grammar, Takes};
use super::flags::Flags;
use super::{Error, read};

/// The names of the flags that were set.
#[derive(Clone, Debug)]
pub struct Given {
    /// On the command line or in the environment.
    all: HashSet<String>,
    /// On the command line.
    typed: HashSet<String>,
    /// About lines of `@` files.
    pub(super) warnings: Vec<String>,
}

impl Given {
    pub fn contains(&self, flag: &str) -> bool {
        self.all.contains(flag)
    }

    pub fn is_typed(&self, flag: &str) -> bool {
        self.typed.contains(flag)
    }

    /// `kind` is `group` or `topic`.
    pub fn has_typed_filter(&self, kind: &str) -> bool {
        self.is_typed(&format!("{kind}.filter")) || self.is_typed(&format!("{kind}.exclude"))
    }

    pub fn has_section(&self, section: &str) -> bool {
        self.all.iter().any(|flag| flag.split_once('.').is_some_and(|(first, _)| first == section))
    }
}

pub trait Commands: Subcommand {
    /// Whether one of the exporter's flags has an effect in a command. Its help hides the others.
    fn uses(command: &str, flag: &str) -> bool;
}

/// The flags of commands that have an environment variable. None of them says what to change, or to change it.
const FROM_ENVIRONMENT: [&str; 6] = ["output", "cluster", "backlog-threshold", "max-lag-seconds", "window", "limit"];

/// How the flags start that commands take too.
const SHARED: [&str; 28] = [
    "config.file",
    "kafka.server",
    "kafka.properties",
    "kafka.engine",
    "kafka.option",
    "tls.",
    "sasl.",
    "group.filter",
    "group.exclude",
    "group.name",
    "topic.",
    "collect.timeout",
    "records.",
    "log.level",
    "zookeeper.",
    "use.",
    "connect.",
    "mirror.",
    "flink.",
    "spark.",
    "mysql.url",
    "state.dir",
    "web.external-url",
    "web.listen-address",
    "web.telemetry-path",
    "web.config.file",
    "kafka.labels",
    "log.format",
];

struct Argument {
    text: OsString,
    /// `FILE:LINE`, if it came from an argument file.
    origin: Option<String>,
}

pub fn parse<C: Commands>(arguments: impl IntoIterator<Item = OsString>) -> Result<(Flags, Given, Option<C>), Error> {
    let command = command_line::<C>();
    let grammar = Grammar::of(&command);
    let mut warnings = Vec::new();
    let mut expanded = expand(arguments, &grammar, &mut warnings)?;
    expanded.retain(|argument| !argument.text.to_str().is_some_and(|text| names_nothing(text, &command)));
    for argument in &mut expanded {
        if let Some(rewritten) = argument.text.to_str().and_then(|text| rewrite(text, &command)) {
            argument.text = rewritten.into();
        }
    }
    let flags: Vec<String> = command.get_arguments().map(|arg| arg.get_id().to_string()).collect();
    let matches = command
        .try_get_matches_from(expanded.iter().map(|argument| &argument.text))
        .map_err(|error| refusal::explain(error, &expanded, &grammar))?;
    let chosen = matches.subcommand().map(|_| C::from_arg_matches(&matches)).transpose()?;
    let all: HashSet<String> = matches.ids().map(ToString::to_string).collect();
    // The matches also hold flags of commands, which cannot be looked up from here.
    let typed = flags.into_iter().filter(|id| matches.value_source(id) == Some(ValueSource::CommandLine)).collect();
    Ok((Flags::from_arg_matches(&matches)?, Given { all, typed, warnings }, chosen))
}

pub fn command_line<C: Commands>() -> Command {
    let exporter = command();
    let shared: Vec<Arg> = exporter.get_arguments().filter(|arg| arg.is_global_set()).cloned().collect();
    let with_commands = C::augment_subcommands(exporter).mut_subcommands(|command| finish::<C>(command, &shared));
    // Adding commands has replaced the summary with their own.
    with_commands.about(env!("CARGO_PKG_DESCRIPTION")).long_about(None).bin_name("lagscope")
}

/// Gives a command its defaults from the environment, and a help with only the flags that matter to it.
fn finish<C: Commands>(command: Command, shared: &[Arg]) -> Command {
    let name = command.get_name().to_owned();
    let mut variables = Vec::new();
    let command = command.mut_args(|arg| {
        let Some(variable) = arg.get_long().filter(|flag| FROM_ENVIRONMENT.contains(flag)).map(variable) else {
            return with_hint(arg);
        };
        let value = std::env::var_os(&variable).filter(|value| !value.is_empty());
        variables.push(variable);
        // As a default, it gives way to a flag that it would conflict with.
        value.into_iter().fold(with_hint(arg), Arg::default_value)
    });
    // A command's own flags would drown among the many for TLS and SASL.
    let notes = [
        C::uses(&name, "kafka.server")
            .then(|| "The --tls.* and --sasl.* flags of lagscope --help work here too.".into()),
        (!variables.is_empty()).then(|| format!("Defaults can come from the environment: {}.", variables.join(", "))),
    ];
    command
        .after_help(notes.into_iter().flatten().collect::<Vec<String>>().join("\n"))
        .args(shared.iter().map(|arg| arg.clone().hide(!C::uses(&name, arg.get_id().as_str()))))
        .mut_subcommands(|inner| finish::<C>(inner, shared))
}

fn variable(flag: &str) -> String {
    format!("LAGSCOPE_{}", flag.to_uppercase().replace(['.', '-'], "_"))
}

/// Shells offer file names for any value of which they know nothing.
fn with_hint(arg: Arg) -> Arg {
    let is_unknown = arg.get_action().takes_values() && arg.get_value_hint() == ValueHint::Unknown;
    if is_unknown { arg.value_hint(ValueHint::Other) } else { arg }
}

fn command() -> Command {
    Flags::command().no_binary_name(true).max_term_width(120).mut_args(|arg| {
        let variable = variable(arg.get_id().as_str());
        // Templates leave variables set but empty.
        let arg =
            if std::env::var_os(&variable).is_some_and(|value| value.is_empty()) { arg } else { arg.env(variable) };
        let shared = SHARED.iter().any(|start| arg.get_id().as_str().starts_with(start));
        let arg = with_hint(arg).hide_env(true).global(shared);
        if is_switch(&arg) { arg.num_args(0..=1).require_equals(true).default_missing_value("true") } else { arg }
    })
}

fn is_switch(arg: &Arg) -> bool {
    takes(arg, "BOOL")
}

fn takes(arg: &Arg, hint: &str) -> bool {
    arg.get_value_names().is_some_and(|names| names == [hint])
}

/// `--tls.ca-file=` spells out kafka_exporter's default, which is to have none.
fn names_nothing(text: &str, command: &Command) -> bool {
    let Some(name) = text.strip_prefix("--").and_then(|text| text.strip_suffix('=')) else { return false };
    command
        .get_arguments()
        .any(|arg| arg.get_long() == Some(name) && (["FILE", "DIR", "NAME"].iter().any(|hint| takes(arg, hint))))
}

fn rewrite(text: &str, command: &Command) -> Option<String> {
    if text == "--help-long" || text == "--help-man" {
        return Some("--help".into());
    }
    let name = text.strip_prefix("--no-")?;
    command.get_arguments().any(|arg| arg.get_long() == Some(name) && is_switch(arg)).then(|| format!("--{name}=false"))
}

/// Replaces each `@FILE` with the arguments in it.
fn expand(
    arguments: impl IntoIterator<Item = OsString>,
    grammar: &Grammar,
    warnings: &mut Vec<String>,
) -> Result<Vec<Argument>, Error> {
    let last = |arguments: &[Argument]| arguments.last().map(|it| it.text.to_string_lossy().into_owned());
    let mut expanded = Vec::new();
    for text in arguments {
        let Some(path) = text.to_str().and_then(|text| text.strip_prefix('@')) else {
            expanded.push(Argument { text, origin: None });
            continue;
        };
        let secret_flag = last(&expanded).filter(|flag| grammar.takes(flag) == Some(Takes::Secret));
        let content = read::text(Path::new(path))
            .map_err(|cause| Error::Invalid(secret_flag.as_deref().map_or(cause, refusal::stray_secret)))?;
        if content.trim().is_empty() {
            warnings.push(format!("{path} is empty, so no argument comes from it"));
        }
        for (text, number) in content.replace("\r\n", "\n").split(['\n', '\r']).zip(1..) {
            let origin = format!("{path}:{number}");
            let line = Line::read(text, &last(&expanded).unwrap_or_default(), grammar);
            warnings.extend(line.warnings.iter().map(|warning| format!("{origin}: {warning}")));
            for argument in line.arguments {
                expanded.push(Argument { text: argument.into(), origin: Some(origin.clone()) });
            }
        }
    }
    Ok(expanded)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_names_every_flag() {
        let manual = ["configuration.md", "from-kafka-exporter.md", "sources.md"]
            .map(|page| std::fs::read_to_string(format!("{}/docs/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap())
            .concat();
        for arg in super::command().get_arguments() {
            // Flink's flags are described once, as Connect's.
            let flag = arg.get_id().as_str().replace("flink.", "connect.");
            assert!(manual.contains(&format!("`--{flag}`")), "--{flag} is not documented");
        }
    }
}
