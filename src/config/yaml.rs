//! Reading YAML so that every mistake has a line, a key and a suggestion.

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::values::nearest;

/// A scalar, read as text with `${VAR}` filled in. Failing inside the visitor gives the error the scalar's own line.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Text<T>(pub T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Text<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Scalar<T>(PhantomData<T>);

        impl<T: FromStr<Err: Display>> Visitor<'_> for Scalar<T> {
            type Value = Text<T>;

            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("a single value (quote it if it starts with [ or {)")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Text<T>, E> {
                parse(text).map(Text)
            }
        }

        deserializer.deserialize_str(Scalar(PhantomData))
    }
}

fn parse<T: FromStr<Err: Display>, E: de::Error>(text: &str) -> Result<T, E> {
    fill_variables(text, |name| std::env::var(name).ok()).map_err(E::custom)?.parse().map_err(E::custom)
}

/// For `deserialize_with`. A key without a value is as good as no key.
pub fn text<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(deserializer: D) -> Result<Option<T>, D::Error> {
    Ok(Option::<Text<T>>::deserialize(deserializer)?.map(|text| text.0))
}

/// For `deserialize_with`: a list of scalars, or just one.
pub fn texts<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    struct OneOrMore<T>(PhantomData<T>);

    impl<'de, T: FromStr<Err: Display>> Visitor<'de> for OneOrMore<T> {
        type Value = Vec<T>;

        fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.write_str("a list")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
            Ok(vec![parse(text)?])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
            std::iter::from_fn(|| items.next_element::<Text<T>>().transpose()).map(|item| Ok(item?.0)).collect()
        }
    }

    deserializer.deserialize_any(OneOrMore(PhantomData))
}

/// Replaces `${NAME}` and `${NAME:-default}`; `$${` is a literal `${`. What is filled in is not read again.
fn fill_variables(mut rest: &str, lookup: impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let mut out = String::new();
    while let Some((before, after)) = rest.split_once("${") {
        out += before;
        if before.ends_with('$') {
            out.push('{');
            rest = after;
            continue;
        }
        let malformed = "\"${\" starts a variable such as ${NAME}; write \"$${\" for the characters themselves";
        let (variable, after) = after.split_once('}').ok_or(malformed)?;
        let (name, default) =
            variable.split_once(":-").map_or((variable, None), |(name, default)| (name, Some(default)));
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(malformed.into());
        }
        let value = lookup(name).filter(|value| default.is_none() || !value.is_empty());
        out += value.as_deref().or(default).ok_or_else(|| format!("the environment variable {name} is not set"))?;
        rest = after;
    }
    Ok(out + rest)
}

/// serde_yaml's message in the manual's terms, with a suggestion, and without any value that it quotes.
pub fn explain(error: &serde_yaml::Error) -> String {
    let mut message = error.to_string();
    if let Some(place) = error.location() {
        message = message.replacen(&format!(" at line {} column {}", place.line(), place.column()), "", 1);
    }
    if let Some((path, rest)) = message.split_once("unknown field `")
        && let Some((key, expected)) = rest.rsplit_once("`, expected ")
    {
        // `password:secret` without a space is one key to YAML.
        let (key, hint) =
            key.split_once([':', '=', ' ']).map_or((key, ""), |(key, _)| (key, " (write key: value, with a space)"));
        let known: Vec<&str> = expected.split('`').skip(1).step_by(2).collect();
        let likely = nearest(key, known.iter().copied()).unwrap_or_default();
        return format!(
            "{path}unknown key {key:?}{hint}; did you mean \"{likely}\"? The keys here are: {}",
            known.join(", ")
        );
    }
    if let Some((path, rest)) = message.split_once("invalid type: ")
        && let Some((_, expected)) = rest.rsplit_once(", expected ")
    {
        return format!("{path}expected {}", expected.replace("a sequence", "a list, with a dash before each item"));
    }
    message.replace("duplicate field", "repeated key").replace("missing field", "missing key")
}

/// The line of the value at a path such as `clusters.0.name`. serde_yaml tells places only in errors, so this
/// walks to the value and fails there.
pub fn line_of(yaml: &str, path: &[&str]) -> Option<usize> {
    struct Walk<'a>(&'a [&'a str]);

    impl<'de> DeserializeSeed<'de> for Walk<'_> {
        type Value = ();

        fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
            deserializer.deserialize_any(self)
        }
    }

    impl<'de> Visitor<'de> for Walk<'_> {
        type Value = ();

        fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.write_str("the end of the path")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
            let (step, rest) = self.0.split_first().ok_or_else(|| de::Error::custom("here"))?;
            while let Some(key) = entries.next_key::<String>()? {
                if key == *step {
                    entries.next_value_seed(Walk(rest))?;
                } else {
                    entries.next_value::<IgnoredAny>()?;
                }
            }
            Ok(())
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
            let (step, rest) = self.0.split_first().ok_or_else(|| de::Error::custom("here"))?;
            for _ in 0..step.parse().unwrap_or(0) {
                items.next_element::<IgnoredAny>()?;
            }
            items.next_element_seed(Walk(rest))?;
            while items.next_element::<IgnoredAny>()?.is_some() {}
            Ok(())
        }
    }

    Some(Walk(path).deserialize(serde_yaml::Deserializer::from_str(yaml)).err()?.location()?.line())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_filled_in_once() {
        let lookup = |name: &str| match name {
            "A" => Some("${B}".to_owned()),
            "EMPTY" => Some(String::new()),
            _ => None,
        };
        for (text, expected) in [
            ("x${A}y", Ok("x${B}y")),
            ("^orders$", Ok("^orders$")),
            ("$${A}", Ok("${A}")),
            ("${B:-5s}", Ok("5s")),
            ("${EMPTY:-5s}", Ok("5s")),
            ("${EMPTY}", Ok("")),
            ("${B}", Err("B is not set")),
            ("${A", Err("starts a variable")),
        ] {
            match (fill_variables(text, lookup), expected) {
                (Err(error), Err(part)) => assert!(error.contains(part), "{error}"),
                (outcome, expected) => assert_eq!(outcome.as_deref().ok(), expected.ok(), "{text}"),
            }
        }
    }

    #[test]
    fn a_path_leads_to_its_line() {
        let yaml = "clusters:\n  - name: a\n  - name: b\n    tls:\n      ca_file: x\n  - name: c\n";
        assert_eq!(line_of(yaml, &["clusters", "1", "tls", "ca_file"]), Some(5));
        assert_eq!(line_of(yaml, &["clusters", "2"]), Some(6));
        assert_eq!(line_of(yaml, &["clusters", "0", "tls"]), None);
    }
}
