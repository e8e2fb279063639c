//! Makes a Java stack trace short, and safe to show.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::Fault;

/// Of each line that is kept.
const MAX_CHARS: usize = 300;

/// A shorter secret would be found in every text.
const LEAST_SECRET_BYTES: usize = 4;
/// A shorter part of a URL or a header is a word such as `services` or `Bearer`.
const LEAST_SECRET_PART_BYTES: usize = 9;

/// The login in a URL, and what follows a word such as `password`.
#[expect(clippy::expect_used, reason = "the pattern is constant, and tested")]
static SECRET: LazyLock<Regex> = LazyLock::new(|| {
    let words = "passw|pwd|secret|token|credential|api.?key|access.?key|signature";
    let value = r#""[^"]*"|'[^']*'|[^\s&;,]*"#;
    let pattern = format!(r#"(?i)(://)[^/ @]+(@)|((?:{words})[a-z._-]*["']? ?[=:] ?|bearer |basic )(?:{value})"#);
    Regex::new(&pattern).expect("a valid pattern")
});

/// Keeps the first line and the last cause. `secrets` are the values to hide wherever they stand.
pub fn fault(trace: &str, secrets: &[&str]) -> Fault {
    let exception = trace.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    let root = trace.lines().rev().find_map(|line| line.strip_prefix("Caused by: "));
    Fault { exception: shown(exception, secrets), root: root.map(|line| shown(line, secrets)), ..Fault::default() }
}

/// Servers repeat the path that they do not know, and the key that they do not take.
pub fn shown_reply<'a>(line: &str, url: &'a str, secrets: impl Iterator<Item = &'a str>) -> String {
    // The token after a word such as `Bearer` is one, however short.
    let whole: Vec<&str> = secrets.flat_map(|secret| [secret, secret.rsplit(' ').next().unwrap_or(secret)]).collect();
    let path = url.splitn(4, '/').nth(3).unwrap_or_default();
    let parts = whole.iter().chain([&url]).flat_map(|secret| secret.split(['/', '?', '&', '=', ':', '@', ' ']));
    let parts = parts.filter(|part| part.len() >= LEAST_SECRET_PART_BYTES);
    shown(line, &[url, path].into_iter().chain(whole.iter().copied()).chain(parts).collect::<Vec<_>>())
}

pub fn shown(line: &str, secrets: &[&str]) -> String {
    let mut line = line.trim().to_owned();
    for secret in secrets.iter().filter(|secret| secret.len() >= LEAST_SECRET_BYTES) {
        line = line.replace(secret, "***");
    }
    let line = SECRET.replace_all(&line, "$1$3***$2");
    let mut visible = line.chars().map(|it| if it.is_control() { ' ' } else { it });
    let kept: String = visible.by_ref().take(MAX_CHARS).collect();
    if visible.next().is_some() { kept + "…" } else { kept }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trace_gives_its_first_and_its_root_exception() {
        let trace = "a.Outer: first\r\n\tat a.B(B.java:1)\r\nCaused by: a.Middle\r\n\tSuppressed: a.Side\r\n\tCaused by: a.Other\r\n\
            Caused by: a.Root$Inner: the last\r\n\t... 3 more\r\n";
        let fault = fault(trace, &[]);
        assert_eq!((&*fault.exception, fault.root.as_deref()), ("a.Outer: first", Some("a.Root$Inner: the last")));
        assert_eq!((fault.class(), super::fault("<b>no class</b>", &[]).class()), ("a.Root$Inner", ""));
    }

    #[test]
    fn secrets_are_hidden_and_long_text_is_cut() {
        for (line, expected) in [
            (
                "cannot open jdbc:pg://db/x?user=a&password=hunter2&ssl=true",
                "cannot open jdbc:pg://db/x?user=a&password=***&ssl=true",
            ),
            ("mongodb://me:hunter2@db:27017 refused", "mongodb://***@db:27017 refused"),
            ("required username=\"a\" Password=\"two words\";", "required username=\"a\" Password=***;"),
            ("{\"api_key\": \"abc\"} and Bearer abc.def", "{\"api_key\": ***} and Bearer ***"),
            ("the login s3same was refused\x1b[2J", "the login *** was refused [2J"),
            ("Unrecognized token 'x': was expecting JSON", "Unrecognized token 'x': was expecting JSON"),
        ] {
            assert_eq!(shown(line, &["s3same", "a"]), expected);
        }
        assert_eq!(shown(&"é".repeat(9000), &[]).chars().count(), MAX_CHARS + 1);
    }
}
