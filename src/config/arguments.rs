//! kafka_exporter's command-line grammar on top of clap: `@file`, `--no-` switches, and the environment.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;

use clap::error::ContextKind;
use clap::{Arg, Command, CommandFactory, FromArgMatches, Subcommand};

use super::flags::Flags;
use super::{Error, read};

/// The names of the flags that were set, on the command line or in the environment.
pub type Given = HashSet<String>;

/// How the flags start that commands take too.
const SHARED: [&str; 20] = [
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
    "topic.filter",
    "topic.exclude",
    "collect.timeout",
    "records.",
    "log.level",
    "zookeeper.",
    "use.",
    "mysql.url",
    "state.dir",
    "web.external-url",
];

struct Argument {
    text: OsString,
    /// `FILE:LINE`, if it came from an argument file.
    origin: Option<String>,
}

pub fn parse<C: Subcommand>(arguments: impl IntoIterator<Item = OsString>) -> Result<(Flags, Given, Option<C>), Error> {
    let command = command_line::<C>();
    let mut expanded = Vec::new();
    for text in arguments {
        match text.to_str().and_then(|text| text.strip_prefix('@')) {
            Some(path) => expanded.extend(read_file(path)?),
            None => expanded.push(Argument { text, origin: None }),
        }
    }
    expanded.retain(|argument| !argument.text.to_str().is_some_and(|text| names_nothing(text, &command)));
    for argument in &mut expanded {
        if let Some(rewritten) = argument.text.to_str().and_then(|text| rewrite(text, &command)) {
            argument.text = rewritten.into();
        }
    }
    let matches = command
        .try_get_matches_from(expanded.iter().map(|argument| &argument.text))
        .map_err(|error| with_origin(error, &expanded))?;
    let chosen = matches.subcommand().map(|_| C::from_arg_matches(&matches)).transpose()?;
    Ok((Flags::from_arg_matches(&matches)?, matches.ids().map(ToString::to_string).collect(), chosen))
}

pub fn command_line<C: Subcommand>() -> Command {
    let exporter = command();
    // A command's own flags would drown among these.
    let is_login = |arg: &&Arg| ["tls.", "sasl."].iter().any(|start| arg.get_id().as_str().starts_with(start));
    let hidden: Vec<Arg> = exporter.get_arguments().filter(is_login).map(|arg| arg.clone().hide(true)).collect();
    let note = "The --tls.* and --sasl.* flags of lagscope --help work here too.";
    let with_commands = C::augment_subcommands(exporter).mut_subcommands(|command| {
        command.args(&hidden).after_help(note).mut_subcommands(|inner| inner.after_help(note))
    });
    // Adding commands has replaced the summary with their own.
    with_commands.about(env!("CARGO_PKG_DESCRIPTION")).long_about(None).bin_name("lagscope")
}

fn command() -> Command {
    Flags::command().no_binary_name(true).max_term_width(120).mut_args(|arg| {
        let variable = format!("LAGSCOPE_{}", arg.get_id().as_str().to_uppercase().replace(['.', '-'], "_"));
        // Templates leave variables set but empty.
        let arg =
            if std::env::var_os(&variable).is_some_and(|value| value.is_empty()) { arg } else { arg.env(variable) };
        let shared = SHARED.iter().any(|start| arg.get_id().as_str().starts_with(start));
        let arg = arg.hide_env(true).global(shared);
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

fn read_file(path: &str) -> Result<Vec<Argument>, Error> {
    let text = read::text(Path::new(path)).map_err(Error::Invalid)?;
    let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    Ok(lines.map(|(line, number)| Argument { text: line.into(), origin: Some(format!("{path}:{number}")) }).collect())
}

fn with_origin(error: clap::Error, arguments: &[Argument]) -> Error {
    let Some(blamed) = error.get(ContextKind::InvalidArg).map(ToString::to_string) else { return error.into() };
    let flag = |text: &str| text.split([' ', '=', '[']).next().unwrap_or_default().to_owned();
    let Some(argument) = arguments.iter().rfind(|argument| flag(&argument.text.to_string_lossy()) == flag(&blamed))
    else {
        return error.into();
    };
    let Some(origin) = &argument.origin else { return error.into() };
    let text = argument.text.to_string_lossy();
    // clap would repeat the whole line, and the value may be a password.
    if text.split('=').next().is_some_and(|name| name.contains(' ')) {
        return Error::Invalid(format!("{origin}: a line holds one argument; write {}=VALUE", flag(&text)));
    }
    Error::Invalid(format!("{origin}: {}", error.to_string().trim_start_matches("error: ").trim_end()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_names_every_flag() {
        let manual = ["configuration.md", "from-kafka-exporter.md"]
            .map(|page| std::fs::read_to_string(format!("{}/docs/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap())
            .concat();
        for arg in super::command().get_arguments() {
            assert!(manual.contains(&format!("`--{}`", arg.get_id())), "--{} is not documented", arg.get_id());
        }
    }
}
