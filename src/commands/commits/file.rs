//! Files of offsets: those that Kafka's tool exports, and those that are saved before a reset.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::Change;
use super::target::{Entry, Target};
use crate::commands::terminal::print_stderr;
use crate::config::read;
use crate::export::words::some_of;
use crate::model::Name;

/// Marks a file whose offsets are restored exactly, even if they are outside the log by then.
const SAVED: &str = "# Saved by lagscope before a reset; -1 is no commit";

/// As Kafka's tool does, it names the groups only if there are several.
pub(super) fn export(changes: &[Change]) -> Result<Vec<u8>, String> {
    let several = changes.iter().any(|change| change.group != changes[0].group);
    lines(changes, |change| several.then(|| change.group.to_string()), |change| change.new)
}

fn lines(
    changes: &[Change],
    group: impl Fn(&Change) -> Option<String>,
    offset: fn(&Change) -> Option<i64>,
) -> Result<Vec<u8>, String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for change in changes {
        let rest = [change.topic.to_string(), change.partition.to_string(), offset(change).unwrap_or(-1).to_string()];
        writer.write_record(group(change).into_iter().chain(rest)).map_err(|error| error.to_string())?;
    }
    writer.into_inner().map_err(|error| error.to_string())
}

/// A name that would not come back whole, or that a spreadsheet would run, is a JSON string after an apostrophe.
fn escape(group: &str) -> String {
    let is_plain = group == group.trim()
        && !group.contains(char::is_control)
        && !group.starts_with(['=', '+', '-', '@', '#', '\'']);
    if is_plain { group.into() } else { format!("'{}", serde_json::json!(group)) }
}

fn unescape(field: &str) -> Name {
    let escaped = field.strip_prefix('\'').and_then(|json| serde_json::from_str::<String>(json).ok());
    escaped.as_deref().unwrap_or(field).into()
}

fn saved_form(changes: &[Change]) -> Result<Vec<u8>, String> {
    let lines = lines(changes, |change| Some(escape(&change.group)), |change| change.old)?;
    Ok([SAVED.as_bytes(), b"\n", &lines].concat())
}

/// Never overwrites a file.
pub(super) fn save(path: Option<PathBuf>, changes: &[Change]) -> Result<PathBuf, String> {
    let path = path.unwrap_or_else(|| {
        let only = changes.first().filter(|first| changes.iter().all(|change| change.group == first.group));
        let name = only.map_or("groups", |change| &change.group).chars().take(100);
        let name: String = name.map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        format!("{name}-offsets-{}.csv", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ")).into()
    });
    let text = saved_form(changes)?;
    let written =
        std::fs::File::create_new(&path).and_then(|mut file| file.write_all(&text).and_then(|()| file.sync_all()));
    written.map_err(|error| {
        format!(
            "cannot save the old offsets in {}, so none was changed: {error}; choose a file with --save-to",
            path.display()
        )
    })?;
    Ok(path)
}

/// The offsets of these groups; or, if none is given, of all that the file names.
pub fn read(path: &Path, groups: &[Name]) -> Result<Vec<Entry>, String> {
    let parsed = parse(&read::input(path)?, groups).map_err(|cause| format!("{}{cause}", path.display()))?;
    if parsed.is_saved_without_group {
        print_stderr(
            "warning: this file is from an older lagscope, and names no group; check that it is the right one",
        );
    }
    Ok(parsed.entries)
}

struct Parsed {
    entries: Vec<Entry>,
    is_saved_without_group: bool,
}

/// Lines of `TOPIC,PARTITION,OFFSET`, or with the group in front.
fn parse(text: &str, groups: &[Name]) -> Result<Parsed, String> {
    let is_saved = text.trim_start_matches('"').starts_with(SAVED);
    let target = if is_saved { Target::Exactly } else { Target::Near };
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).trim(csv::Trim::All);
    let (mut entries, mut others, mut is_saved_without_group) = (BTreeMap::new(), BTreeSet::new(), false);
    for (line, number) in text.replace("\r\n", "\n").split(['\n', '\r']).zip(1..) {
        let record = reader.from_reader(line.as_bytes()).records().next().and_then(Result::ok).unwrap_or_default();
        let mut fields: Vec<&str> = record.iter().collect();
        // Spreadsheets pad short rows.
        fields.truncate(fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1));
        let (group, topic, partition, offset) = match (&fields[..], groups) {
            ([], _) => continue,
            ([first, ..], _) if first.starts_with('#') && !groups.iter().any(|group| **group == **first) => continue,
            ([.., partition, _], _) if partition.eq_ignore_ascii_case("partition") && entries.is_empty() => continue,
            (&[group, topic, partition, offset], _) => (unescape(group), topic, partition, offset),
            (&[topic, partition, offset], [only]) => (only.clone(), topic, partition, offset),
            ([_, _, _], _) => return Err(format!(":{number}: the line names no group; give one --group")),
            _ => {
                return Err(format!(":{number}: a line should be [GROUP,]TOPIC,PARTITION,OFFSET, separated by commas"));
            }
        };
        if !groups.is_empty() && !groups.contains(&group) {
            others.insert(format!("{group:?}"));
            continue;
        }
        is_saved_without_group |= is_saved && fields.len() == 3;
        let whole = |text: &str| format!(":{number}: {text:?} is not a whole number");
        let key = (group, Name::from(topic), partition.parse::<i32>().map_err(|_| whole(partition))?);
        if entries.insert(key, target(offset.parse().map_err(|_| whole(offset))?)).is_some() {
            return Err(format!(":{number}: {topic}-{partition} is named twice"));
        }
    }
    let entries: Vec<Entry> = entries
        .into_iter()
        .map(|((group, topic, partition), target)| Entry { group, topic, partition, target })
        .collect();
    let owners = if others.is_empty() { String::new() } else { format!("; it is for {}", some_of(others)) };
    match groups.iter().find(|&group| entries.iter().all(|entry| entry.group != *group)) {
        Some(group) => Err(format!(": it has no offsets for the group {group:?}{owners}")),
        None if entries.is_empty() => Err(": it has no offsets".into()),
        None => Ok(Parsed { entries, is_saved_without_group }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offsets(text: &str, group: &str) -> Result<Vec<(Name, i32, Target)>, String> {
        Ok(parse(text, &[group.into()])?.entries.into_iter().map(|it| (it.topic, it.partition, it.target)).collect())
    }

    #[test]
    fn a_saved_file_gives_back_every_name_and_holds_no_formula() {
        let mut names = ["g", "=1+1", " a,\"b\"\r\n", "#x", "'\"y\"", "주문"];
        names.sort();
        let change =
            |name: &str| Change { group: name.into(), topic: "a".into(), partition: 0, old: Some(7), new: None };
        let text = String::from_utf8(saved_form(&names.map(change)).unwrap()).unwrap();
        let parsed = parse(&text, &[]).unwrap();
        assert_eq!(parsed.entries.iter().map(|entry| &*entry.group).collect::<Vec<_>>(), names);
        assert!(!text.contains("\n=") && !parsed.is_saved_without_group);
        assert_eq!(offsets(&text, "=1+1"), Ok(vec![("a".into(), 0, Target::Exactly(7))]));
    }

    #[test]
    fn files_work_as_people_save_them_or_the_message_names_the_cause() {
        let expected = Ok(vec![("a".into(), 0, Target::Near(5)), ("a".into(), 1, Target::Near(6))]);
        for text in [
            "a,0,5\na,1,6",
            "a,0,5\ra,1,6\r",
            "Topic,Partition,Offset\r\n\"a\",\"1\",\"6\",\r\n\r\n,,\r\n a , 0 , 5 \r\n",
            "g,a,0,5\nh,a,0,9\n# note\ng,a,1,6\n",
        ] {
            assert_eq!(offsets(text, "g"), expected, "{text:?}");
        }
        for (text, cause) in [
            ("a;0;5", ":1: a line should be"),
            ("\na,0,1E+06", ":2: \"1E+06\" is not"),
            ("a,0,1\na,0,2", ":2: a-0 is named twice"),
            ("h,a,0,1", "no offsets for the group \"g\"; it is for \"h\""),
        ] {
            assert!(offsets(text, "g").unwrap_err().contains(cause), "{text:?}");
        }
        assert_eq!(offsets(&format!("{SAVED},,\r\na,0,-1"), "g"), Ok(vec![("a".into(), 0, Target::Exactly(-1))]));
    }
}
