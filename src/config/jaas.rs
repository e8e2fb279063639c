//! The value of `sasl.jaas.config`: `MODULE FLAG KEY=VALUE ...;`. No message repeats any of it.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

/// Kafka's, and Strimzi's.
pub const EXTENSION_PREFIXES: [&str; 2] = ["extension_", "oauth.sasl.extension."];

#[derive(Default)]
pub struct Jaas {
    /// Keys are in lower case.
    pub options: BTreeMap<String, String>,
    /// The SASL extensions among the options, whose letter case matters to the broker.
    pub extensions: Vec<(String, String)>,
}

enum Token {
    Text(String),
    Equals,
    End,
}

pub fn parse(text: &str) -> Result<Jaas, &'static str> {
    let mut tokens = tokens(text)?.into_iter();
    let (Some(Token::Text(_module)), Some(Token::Text(flag))) = (tokens.next(), tokens.next()) else {
        return Err("it should start with a login module and the word required");
    };
    if !["required", "requisite", "sufficient", "optional"].iter().any(|known| flag.eq_ignore_ascii_case(known)) {
        return Err("the word required should follow the login module");
    }
    let mut jaas = Jaas::default();
    loop {
        match [(); 3].map(|()| tokens.next()) {
            [Some(Token::Text(key)), Some(Token::Equals), Some(Token::Text(value))] => {
                let extension = EXTENSION_PREFIXES.iter().find_map(|prefix| key.strip_prefix(prefix));
                jaas.extensions.extend(extension.map(|name| (name.to_owned(), value.clone())));
                jaas.options.insert(key.to_lowercase(), value);
            }
            [Some(Token::End), None, None] => return Ok(jaas),
            [Some(Token::End), ..] => return Err("it should hold one login module, and end at the semicolon"),
            [None, ..] => {
                return Err(
                    "it should end with a semicolon; a line that goes on must end with a backslash, and no space after it",
                );
            }
            _ => return Err("an option should look like name=\"value\""),
        }
    }
}

fn tokens(text: &str) -> Result<Vec<Token>, &'static str> {
    let (mut chars, mut tokens) = (text.chars().peekable(), Vec::new());
    while let Some(first) = chars.next() {
        tokens.push(match first {
            '=' => Token::Equals,
            ';' => Token::End,
            '"' | '\'' => Token::Text(quoted(&mut chars, first)?),
            _ if first.is_whitespace() => continue,
            _ => {
                let rest = std::iter::from_fn(|| chars.next_if(|&c| !c.is_whitespace() && !"=;\"'".contains(c)));
                Token::Text([first].into_iter().chain(rest).collect())
            }
        });
    }
    Ok(tokens)
}

/// With the escapes of Java's StreamTokenizer.
fn quoted(chars: &mut Peekable<Chars<'_>>, quote: char) -> Result<String, &'static str> {
    let unclosed = "a quote is not closed";
    let mut text = String::new();
    loop {
        text.push(match chars.next().ok_or(unclosed)? {
            end if end == quote => return Ok(text),
            '\\' => match chars.next().ok_or(unclosed)? {
                first @ '0'..='7' => {
                    let more =
                        std::iter::from_fn(|| chars.next_if(|c| c.is_digit(8))).take(if first < '4' { 2 } else { 1 });
                    char::from([first].into_iter().chain(more).fold(0, |code, digit| code * 8 + (digit as u8 - b'0')))
                }
                letter => "abfnrtv".find(letter).map_or(letter, |index| b"\x07\x08\x0c\n\r\t\x0b"[index].into()),
            },
            plain => plain,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_read_as_java_reads_them() {
        for (written, value) in [
            (r#"password="a b;c=d""#, "a b;c=d"),
            (r#"Password = 'say "hi"'"#, "say \"hi\""),
            (r#"password="\"\\\t\101\77x""#, "\"\\\tA?x"),
            ("password=bare-word", "bare-word"),
            (r#"password="""#, ""),
        ] {
            let jaas = parse(&format!(" a.Module Required user=\"u\"\t{written} ; ")).unwrap();
            assert_eq!((&*jaas.options["password"], &*jaas.options["user"]), (value, "u"));
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (text, cause) in [
            ("", "start with"),
            ("a.Module password=\"x\";", "should follow"),
            ("a.Module required password=\"x\"", "semicolon"),
            ("a.Module required password=\"x;", "quote"),
            ("a.Module required password;", "name="),
            ("a.Module required; b.Module required;", "one login module"),
        ] {
            assert!(parse(text).err().unwrap().contains(cause), "{text}");
        }
    }

    #[test]
    fn any_value_survives_quoting_and_no_text_panics() {
        let mut random = fastrand::Rng::with_seed(7);
        let alphabet: Vec<char> = "a=;\"'\\ \n037é😀".chars().collect();
        for _ in 0..20_000 {
            let value: String = (0..random.usize(..12)).map(|_| *random.choice(&alphabet).unwrap()).collect();
            drop(parse(&format!("m required k={value}")));
            let escaped = value.replace('\\', "\\\\").replace('"', "\\\"");
            assert_eq!(parse(&format!("m required k=\"{escaped}\";")).unwrap().options["k"], value);
        }
    }
}
