//! Rows as an aligned table, JSON or CSV.

use clap::ValueEnum;
use serde_json::Value;

use super::terminal::{self, steers, visible};

/// Kafka's tools make columns at least this wide.
const LEAST_WIDTH: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Format {
    Table,
    Json,
    Csv,
}

/// For output that is no table.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum TextFormat {
    // So that one LAGSCOPE_OUTPUT suits every command.
    #[value(alias = "table")]
    Text,
    Json,
}

/// `row![a, b]` makes cells of anything that JSON can hold; `None` is unknown.
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$(serde_json::json!($cell)),*] };
}
pub(super) use row;

pub struct Table {
    columns: Vec<&'static str>,
    pub rows: Vec<Vec<Value>>,
    /// Starts with a blank line and the header whenever the first cell changes, as kafka-consumer-groups does.
    in_sections: bool,
}

impl Table {
    /// Cells beyond the last column are not shown.
    pub fn new(columns: &[&'static str]) -> Self {
        Self { columns: columns.into(), rows: Vec::new(), in_sections: false }
    }

    pub fn in_sections(columns: &[&'static str]) -> Self {
        Self { in_sections: true, ..Self::new(columns) }
    }

    pub fn print(&self, format: Format) -> Result<(), String> {
        match format {
            Format::Table => terminal::write(self.aligned().as_bytes()),
            Format::Json => print_json(&self.objects()),
            Format::Csv => terminal::write(&self.csv().map_err(|error| error.to_string())?),
        }
    }

    pub fn objects(&self) -> Value {
        let key = |column: &&str| {
            let words: Vec<&str> =
                column.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
            words.join("_").to_lowercase()
        };
        let keys: Vec<String> = self.columns.iter().map(key).collect();
        self.rows.iter().map(|row| Value::Object(keys.iter().cloned().zip(row.iter().cloned()).collect())).collect()
    }

    fn aligned(&self) -> String {
        let mut sections: Vec<&[Vec<Value>]> = self.rows.chunk_by(|a, b| !self.in_sections || a[0] == b[0]).collect();
        if sections.is_empty() {
            sections.push(&[]);
        }
        let mut out = String::new();
        for section in sections {
            let header = self.columns.iter().map(|&column| column.to_owned()).collect();
            let cells =
                section.iter().map(|row| row.iter().map(|cell| text(cell).unwrap_or_else(|| "-".into())).collect());
            let lines: Vec<Vec<String>> = [header].into_iter().chain(cells).collect();
            let width =
                |column: usize| lines.iter().map(|line| line[column].chars().count()).fold(LEAST_WIDTH, usize::max);
            let widths: Vec<usize> = (0..self.columns.len()).map(width).collect();
            out += if self.in_sections { "\n" } else { "" };
            for line in &lines {
                for (cell, width) in line.iter().zip(&widths) {
                    out.extend(cell.chars().chain(std::iter::repeat(' ')).take(width + 1));
                }
                out.truncate(out.trim_end_matches(' ').len());
                out.push('\n');
            }
        }
        out
    }

    fn csv(&self) -> csv::Result<Vec<u8>> {
        let mut out = Vec::new();
        let mut writer = csv::Writer::from_writer(&mut out);
        writer.write_record(&self.columns)?;
        for row in &self.rows {
            writer.write_record(row.iter().take(self.columns.len()).map(
                |cell| match text(cell).unwrap_or_default() {
                    // A spreadsheet would run it.
                    text if cell.is_string() && text.trim_start().starts_with(['=', '+', '-', '@']) => {
                        format!("'{text}")
                    }
                    text => text,
                },
            ))?;
        }
        writer.flush()?;
        drop(writer);
        Ok(out)
    }
}

fn text(cell: &Value) -> Option<String> {
    match cell {
        Value::Null => None,
        Value::String(text) => Some(visible(text).into_owned()).filter(|text| !text.is_empty()),
        other => Some(other.to_string()),
    }
}

/// One line. serde_json escapes only some of what steers a terminal.
pub fn print_json(value: &Value) -> Result<(), String> {
    let mut line = String::new();
    for c in value.to_string().chars() {
        if steers(c) { line += &format!("\\u{:04x}", u32::from(c)) } else { line.push(c) }
    }
    terminal::write((line + "\n").as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_and_unknown_stays_unknown_in_each_format() {
        let mut table = Table::new(&["GROUP", "#LAG (X)"]);
        table.rows = vec![row!["=1+1", -1, "hidden"], row!["a,\"b\"\n", None::<i64>]];
        assert_eq!(table.aligned(), "GROUP           #LAG (X)\n=1+1            -1\na,\"b\"\\n         -\n");
        assert_eq!(table.csv().unwrap(), b"GROUP,#LAG (X)\n'=1+1,-1\n\"a,\"\"b\"\"\\n\",\n");
        assert_eq!(table.objects().to_string(), r#"[{"group":"=1+1","lag_x":-1},{"group":"a,\"b\"\n","lag_x":null}]"#);
    }
}
