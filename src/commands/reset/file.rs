//! Files of offsets: those that Kafka's tool exports, and those that are saved before a reset.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::Change;
use super::target::Target;
use crate::config::read;
use crate::model::Name;

/// Marks a file whose offsets are restored exactly, even if they are outside the log by then.
const SAVED: &str = "# Saved by lagscope before a reset; -1 is no commit";

/// Topics have no character that CSV would quote.
pub(super) fn lines<'a>(offsets: impl Iterator<Item = (&'a Change, Option<i64>)>) -> String {
    offsets
        .map(|(change, offset)| format!("{},{},{}\n", change.topic, change.partition, offset.unwrap_or(-1)))
        .collect()
}

/// Never overwrites a file.
pub(super) fn save(path: Option<PathBuf>, group: &str, changes: &[Change]) -> Result<PathBuf, String> {
    let path = path.unwrap_or_else(|| {
        let name: String = group.chars().take(100).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        format!("{name}-offsets-{}.csv", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ")).into()
    });
    let text = format!("{SAVED}\n{}", lines(changes.iter().map(|change| (change, change.old))));
    let written = std::fs::File::create_new(&path)
        .and_then(|mut file| file.write_all(text.as_bytes()).and_then(|()| file.sync_all()));
    written.map_err(|error| {
        format!(
            "cannot save the old offsets in {}, so none was changed: {error}; choose a file with --save-to",
            path.display()
        )
    })?;
    Ok(path)
}

pub fn read(path: &Path, group: &str) -> Result<Vec<(Name, i32, Target)>, String> {
    parse(&read::input(path)?, group).map_err(|cause| format!("{}{cause}", path.display()))
}

/// Lines of `TOPIC,PARTITION,OFFSET`, or with the group in front.
fn parse(text: &str, group: &str) -> Result<Vec<(Name, i32, Target)>, String> {
    let target = if text.trim_start_matches('"').starts_with(SAVED) { Target::Exactly } else { Target::Near };
    let mut reader = csv::ReaderBuilder::new();
    let mut offsets = BTreeMap::new();
    reader.has_headers(false).flexible(true).trim(csv::Trim::All);
    for (line, number) in text.replace("\r\n", "\n").split(['\n', '\r']).zip(1..) {
        let record = reader.from_reader(line.as_bytes()).records().next().and_then(Result::ok).unwrap_or_default();
        let mut fields: Vec<&str> = record.iter().collect();
        // Spreadsheets pad short rows.
        fields.truncate(fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1));
        let (topic, partition, offset) = match fields[..] {
            [] => continue,
            [first, ..] if first.starts_with('#') && first != group => continue,
            [.., partition, _] if partition.eq_ignore_ascii_case("partition") && offsets.is_empty() => continue,
            [other, _, _, _] if other != group => continue,
            [topic, partition, offset] | [_, topic, partition, offset] => (topic, partition, offset),
            _ => return Err(format!(":{number}: a line should be TOPIC,PARTITION,OFFSET, separated by commas")),
        };
        let whole = |text: &str| format!(":{number}: {text:?} is not a whole number");
        let place = (Name::from(topic), partition.parse().map_err(|_| whole(partition))?);
        if offsets.insert(place, target(offset.parse().map_err(|_| whole(offset))?)).is_some() {
            return Err(format!(":{number}: {topic}-{partition} is named twice"));
        }
    }
    if offsets.is_empty() {
        return Err(format!(": it has no offsets for the group {group:?}"));
    }
    Ok(offsets.into_iter().map(|((topic, partition), target)| (topic, partition, target)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_work_as_people_save_them_or_the_message_names_the_cause() {
        let expected = Ok(vec![("a".into(), 0, Target::Near(5)), ("a".into(), 1, Target::Near(6))]);
        for text in [
            "a,0,5\na,1,6",
            "a,0,5\ra,1,6\r",
            "Topic,Partition,Offset\r\n\"a\",\"1\",\"6\",\r\n\r\n,,\r\n a , 0 , 5 \r\n",
            "g,a,0,5\nh,a,0,9\n# note\ng,a,1,6\n",
        ] {
            assert_eq!(parse(text, "g"), expected, "{text:?}");
        }
        for (text, cause) in [
            ("a;0;5", ":1: a line should be"),
            ("\na,0,1E+06", ":2: \"1E+06\" is not"),
            ("a,0,1\na,0,2", ":2: a-0 is named twice"),
            ("h,a,0,1", "no offsets"),
        ] {
            assert!(parse(text, "g").unwrap_err().contains(cause), "{text:?}");
        }
        assert_eq!(parse(&format!("{SAVED},,\r\na,0,-1"), "g"), Ok(vec![("a".into(), 0, Target::Exactly(-1))]));
    }
}
