//! Regular expressions in Go's dialect, and the filters made of them.

use std::str::FromStr;

use regex::Regex;

/// Unanchored, as in kafka_exporter.
#[derive(Clone, Debug)]
pub struct Pattern(Regex);

impl Pattern {
    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }

    /// `capture` is a name or a number.
    pub fn has_capture(&self, capture: &str) -> bool {
        capture.parse().map_or_else(
            |_| self.0.capture_names().any(|name| name == Some(capture)),
            |index: usize| index < self.0.captures_len(),
        )
    }

    pub fn capture<'a>(&self, capture: &str, name: &'a str) -> Option<&'a str> {
        let captures = self.0.captures(name)?;
        Some(capture.parse().map_or_else(|_| captures.name(capture), |index| captures.get(index))?.as_str())
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Regex::new(&from_go(text)).map(Self).map_err(|error| {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("{text:?} is not a regular expression: {cause}")
        })
    }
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

#[derive(Clone, Debug, Default)]
pub struct Filter {
    allows_nothing: bool,
    include: Option<Pattern>,
    exclude: Option<Pattern>,
}

impl Filter {
    pub fn nothing() -> Self {
        Self { allows_nothing: true, ..Self::default() }
    }

    pub fn new(include: Option<Pattern>, exclude: Option<Pattern>) -> Self {
        // An empty pattern matches everything, but comes from a template with nothing to exclude.
        Self { allows_nothing: false, include, exclude: exclude.filter(|pattern| !pattern.0.as_str().is_empty()) }
    }

    pub fn allows_all(&self) -> bool {
        let includes_all = self.include.as_ref().is_none_or(|pattern| matches!(pattern.0.as_str(), "" | ".*"));
        !self.allows_nothing && includes_all && self.exclude.is_none()
    }

    pub fn allows(&self, name: &str) -> bool {
        !self.allows_nothing
            && self.include.as_ref().is_none_or(|include| include.matches(name))
            && !self.exclude.as_ref().is_some_and(|exclude| exclude.matches(name))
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
}
