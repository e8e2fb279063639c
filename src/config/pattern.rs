//! Regular expressions in Go's dialect, and the filters made of them.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use regex_automata::PatternID;
use regex_automata::meta::{BuildError, Regex};

use super::budget;
use super::secrecy::excerpt;

/// Unanchored, as in kafka_exporter.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// As it was written.
    text: Arc<str>,
    /// The engine of the `regex` crate, which does not tell its size itself.
    regex: Arc<Regex>,
}

impl Pattern {
    pub fn matches(&self, name: &str) -> bool {
        self.regex.is_match(name)
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// `capture` is a name or a number.
    pub fn has_capture(&self, capture: &str) -> bool {
        self.capture_index(capture).is_some()
    }

    pub fn capture<'a>(&self, capture: &str, name: &'a str) -> Option<&'a str> {
        let mut captures = self.regex.create_captures();
        self.regex.captures(name, &mut captures);
        name.get(captures.get_group(self.capture_index(capture)?)?.range())
    }

    fn capture_index(&self, capture: &str) -> Option<usize> {
        match capture.parse() {
            Ok(index) => (index < self.regex.captures_len()).then_some(index),
            Err(_) => self.regex.group_info().to_index(PatternID::ZERO, capture),
        }
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let regex = Regex::new(&from_go(text)).map_err(|error| format!("{:?} {}", excerpt(text), fault(&error)))?;
        budget::spend(regex.memory_usage())?;
        Ok(Self { text: text.into(), regex: Arc::new(regex) })
    }
}

/// It must match a whole name, as in Prometheus's relabelling.
#[derive(Clone, Debug)]
pub struct WholePattern(Pattern);

impl WholePattern {
    pub fn matches(&self, name: &str) -> bool {
        self.0.matches(name)
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }
}

impl FromStr for WholePattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Alone first, for a message about what was written.
        let Pattern { text, .. } = text.trim().parse()?;
        let anchored: Pattern = format!("^(?:{text})$").parse()?;
        Ok(Self(Pattern { text, ..anchored }))
    }
}

fn fault(error: &BuildError) -> String {
    if let Some(limit) = error.size_limit() {
        return format!("needs more than the limit of {} MiB for one pattern; use a simpler one", limit >> 20);
    }
    let message = error.syntax_error().map_or_else(|| error.to_string(), ToString::to_string);
    format!("is not a regular expression: {}", message.lines().last().unwrap_or_default().trim_start_matches("error: "))
}

/// Rewrites what Go and the `regex` crate read differently.
fn from_go(mut rest: &str) -> String {
    let mut out = String::new();
    let mut in_class = false;
    while let Some(first) = rest.chars().next() {
        let mut taken = first.len_utf8();
        let through = |end: &str| rest.find(end).map_or(rest.len(), |at| at + end.len());
        match (first, rest[taken..].chars().next()) {
            ('\\', Some('Q')) => {
                taken = through("\\E");
                out += &regex::escape(rest[2..taken].trim_end_matches("\\E"));
            }
            ('\\', Some('p' | 'P' | 'x')) if rest[2..].starts_with('{') => {
                taken = through("}");
                out += &rest[..taken];
            }
            ('\\', Some(escaped)) => {
                taken += escaped.len_utf8();
                out += ascii_escape(escaped).unwrap_or(&rest[..taken]);
            }
            ('[', Some(':')) if in_class && rest.contains(":]") => {
                taken = through(":]");
                out += &rest[..taken];
            }
            ('[', _) if !in_class => {
                in_class = true;
                // A bracket straight after the opening one is a member.
                taken = ["[^]", "[]", "["]
                    .iter()
                    .find(|opening| rest.starts_with(**opening))
                    .map_or(1, |opening| opening.len());
                out += &rest[..taken];
            }
            ('[' | '&' | '~', _) if in_class => out.extend(['\\', first]),
            ('{', _) if !in_class && !is_repetition(&rest[..through("}")]) => out += "\\{",
            _ => {
                in_class &= first != ']';
                out.push(first);
            }
        }
        rest = &rest[taken..];
    }
    out
}

fn ascii_escape(escaped: char) -> Option<&'static str> {
    Some(match escaped {
        'd' => "[0-9]",
        'D' => "[^0-9]",
        'w' => "[0-9A-Za-z_]",
        'W' => "[^0-9A-Za-z_]",
        's' => "[\\t\\n\\f\\r ]",
        'S' => "[^\\t\\n\\f\\r ]",
        'b' => "(?-u:\\b)",
        '<' => "<",
        '>' => ">",
        _ => return None,
    })
}

fn is_repetition(braces: &str) -> bool {
    let Some(inner) = braces.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) else { return false };
    let (least, most) = inner.split_once(',').unwrap_or((inner, ""));
    !least.is_empty() && least.chars().chain(most.chars()).all(|c| c.is_ascii_digit())
}

/// Allows a name that matches any of `include`, if there are any, and none of `exclude`.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    allows_nothing: bool,
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
}

impl Filter {
    pub fn nothing() -> Self {
        Self { allows_nothing: true, ..Self::default() }
    }

    pub fn new(include: impl IntoIterator<Item = Pattern>, exclude: impl IntoIterator<Item = Pattern>) -> Self {
        // An empty pattern matches everything, but comes from a template with nothing to fill in.
        let is_set = |pattern: &Pattern| !pattern.text.is_empty();
        Self {
            allows_nothing: false,
            include: include.into_iter().filter(is_set).collect(),
            exclude: exclude.into_iter().filter(is_set).collect(),
        }
    }

    /// As for a command that needs no groups, or no topics.
    pub fn is_nothing(&self) -> bool {
        self.allows_nothing
    }

    pub fn allows_all(&self) -> bool {
        let includes_all = self.include.is_empty() || self.include.iter().any(|pattern| &*pattern.text == ".*");
        !self.allows_nothing && includes_all && self.exclude.is_empty()
    }

    pub fn allows(&self, name: &str) -> bool {
        let matches = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(name));
        !self.allows_nothing && (self.include.is_empty() || matches(&self.include)) && !matches(&self.exclude)
    }

    /// The patterns that are written as kminion marks a regular expression.
    pub(super) fn between_slashes(&self) -> impl Iterator<Item = &str> {
        let texts = self.include.iter().chain(&self.exclude).map(|pattern| &*pattern.text);
        texts.filter(|text| text.len() > 2 && text.starts_with('/') && text.ends_with('/'))
    }
}

/// Such as `include "a", "b" and exclude "c"`. Backslashes stay as they were written.
impl fmt::Display for Filter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |patterns: &[Pattern]| {
            let quoted: Vec<String> = patterns.iter().map(|pattern| format!("\"{}\"", pattern.text)).collect();
            quoted.join(", ").replace('\n', "\\n")
        };
        match (self.include.as_slice(), self.exclude.as_slice()) {
            _ if self.allows_nothing => out.write_str("include nothing"),
            ([], []) => out.write_str("include everything"),
            (include, []) => write!(out, "include {}", list(include)),
            ([], exclude) => write!(out, "exclude {}", list(exclude)),
            (include, exclude) => write!(out, "include {} and exclude {}", list(include), list(exclude)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_go() {
        for (pattern, name, expected) in [
            ("orders", "old-orders-dlq", true),
            ("^orders$", "old-orders", false),
            (r"^\d+$", "42", true),
            (r"^\d+$", "٤٢", false),
            (r"^[\w.]+$", "a.b_1", true),
            (r"^\w+$", "주문", false),
            (r"^\Qa.b*\E$", "a.b*", true),
            (r"^\Qa.b", "axb", false),
            ("^a{2}$", "aa", true),
            ("^a{b}$", "a{b}", true),
            ("^a{$", "a{", true),
            ("^[[]$", "[", true),
            ("^[]a]+$", "]a", true),
            ("^[a&&b]+$", "a&b", true),
            ("^[[:digit:]x]+$", "1x", true),
            (r"^\p{Hangul}+$", "주문", true),
            (r"^\<b\>$", "<b>", true),
            ("(?i)^ORDERS", "orders", true),
        ] {
            assert_eq!(pattern.parse::<Pattern>().unwrap().matches(name), expected, "{pattern} on {name}");
        }
    }

    #[test]
    fn a_broken_pattern_is_explained() {
        assert_eq!("a(".parse::<Pattern>().unwrap_err(), "\"a(\" is not a regular expression: unclosed group");
    }

    #[test]
    fn plain_text_in_any_pattern_survives_translation() {
        let mut random = fastrand::Rng::with_seed(2);
        let pieces = ["\\", "Q", "E", "[", "]", ":", "^", "{", "}", "p", "é", ",", "1"];
        for _ in 0..20_000 {
            let pattern: String = (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert_eq!(from_go(&pattern).matches('é').count(), pattern.matches('é').count(), "{pattern}");
        }
    }

    #[test]
    fn exclusion_wins_unless_it_is_empty() {
        let filter = |include: &str, exclude: &str| Filter::new(include.parse().ok(), exclude.parse().ok());
        assert!(filter("^a", "b$").allows("ac"));
        assert!(!filter("^a", "b$").allows("ab"));
        assert!(!filter("^a", "b$").allows("c"));
        assert!(filter("", "").allows("anything"));
    }

    fn lists(include: &[&str], exclude: &[&str]) -> Filter {
        let parse = |text: &&str| text.parse().unwrap();
        Filter::new(include.iter().map(parse), exclude.iter().map(parse))
    }

    #[test]
    fn any_pattern_of_a_list_counts() {
        let filter = lists(&["^a", "", "^b"], &["x$", "y$"]);
        assert_eq!(["a", "b", "c", "ax", "by"].map(|name| filter.allows(name)), [true, true, false, false, false]);
    }

    #[test]
    fn a_filter_is_shown_as_it_was_written() {
        for (filter, shown) in [
            (lists(&["/internal-.*/"], &[""]), r#"include "/internal-.*/""#),
            (lists(&["a", r"^\d"], &["c"]), r#"include "a", "^\d" and exclude "c""#),
            (lists(&[], &[".*"]), r#"exclude ".*""#),
        ] {
            assert_eq!(filter.to_string(), shown);
        }
    }
}
