//! Names and numbers as the text format spells them. A large page has millions, and they are short. So they are copied
//! in blocks of a fixed size, which is quicker than a call.

use super::series::Value;

/// What the format escapes in the value of a label.
const SPECIAL: [u8; 3] = *b"\\\"\n";

/// Text that is written many times.
#[derive(Default)]
pub struct Snippet {
    /// Up to a whole block, at least.
    padded: Vec<u8>,
    length: usize,
}

impl Snippet {
    const BLOCK: usize = 32;

    #[inline(always)]
    pub fn set(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.padded.clear();
        write(&mut self.padded);
        self.length = self.padded.len();
        self.padded.extend_from_slice(&[0; Self::BLOCK - 1]);
    }

    #[inline(always)]
    pub fn write(&self, out: &mut Vec<u8>) {
        let end = out.len() + self.length;
        for block in self.padded.as_chunks::<{ Self::BLOCK }>().0 {
            out.extend_from_slice(block);
        }
        out.truncate(end);
    }
}

/// The end of a line.
#[inline(always)]
pub fn write_value(out: &mut Vec<u8>, value: Value) {
    match value {
        // Most are.
        Value::Whole(digit @ 0..=9) | Value::Thousandths(digit @ 0) => {
            out.extend_from_slice(&[b' ', b'0' + digit as u8, b'\n']);
        }
        value => write_longer_value(out, value),
    }
}

fn write_longer_value(out: &mut Vec<u8>, value: Value) {
    out.push(b' ');
    match value {
        Value::Whole(number) => write_number(out, number),
        Value::Thousandths(number) if number % 1000 == 0 => write_number(out, number / 1000),
        Value::Thousandths(number) => write_fraction(out, number),
    }
    out.push(b'\n');
}

#[inline(always)]
pub fn write_number(out: &mut Vec<u8>, number: i64) {
    match number {
        // Most are.
        0..=9 => out.push(b'0' + number as u8),
        _ => write_bytes(out, itoa::Buffer::new().format(number).as_bytes()),
    }
}

/// Formatting a float is slow.
fn write_fraction(out: &mut Vec<u8>, thousandths: i64) {
    if (-999..0).contains(&thousandths) {
        out.push(b'-');
    }
    write_number(out, thousandths / 1000);
    out.push(b'.');
    let mut digits = itoa::Buffer::new();
    write_bytes(out, &digits.format(1000 + (thousandths % 1000).abs()).trim_end_matches('0').as_bytes()[1..]);
}

#[inline(always)]
pub fn write_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    if !copy_in_blocks::<4>(out, bytes, |_| true) {
        bytes.iter().for_each(|&byte| out.push(byte));
    }
}

/// The value of a label.
#[inline(always)]
pub fn write_text(out: &mut Vec<u8>, text: &str) {
    if !copy_in_blocks::<16>(out, text.as_bytes(), is_plain) {
        write_other_text(out, text.as_bytes());
    }
}

fn write_other_text(out: &mut Vec<u8>, text: &[u8]) {
    if copy_in_blocks::<8>(out, text, is_plain) {
        return;
    }
    for &byte in text {
        match byte {
            b'\n' => out.extend_from_slice(b"\\n"),
            _ if SPECIAL.contains(&byte) => out.extend_from_slice(&[b'\\', byte]),
            _ => out.push(byte),
        }
    }
}

/// False, and nothing is written, unless there is a whole block and each is `allowed`. The last overlaps the one before.
#[inline(always)]
fn copy_in_blocks<const BLOCK: usize>(out: &mut Vec<u8>, bytes: &[u8], allowed: fn(&[u8; BLOCK]) -> bool) -> bool {
    let Some(last) = bytes.last_chunk::<BLOCK>().filter(|last| allowed(last)) else { return false };
    let start = out.len();
    for block in bytes[..bytes.len() - 1].as_chunks::<BLOCK>().0 {
        if !allowed(block) {
            out.truncate(start);
            return false;
        }
        out.extend_from_slice(block);
    }
    out.truncate(start + bytes.len() - BLOCK);
    out.extend_from_slice(last);
    true
}

/// In this form, the compiler turns it into a few vector instructions.
#[inline(always)]
fn is_plain<const BLOCK: usize>(block: &[u8; BLOCK]) -> bool {
    let has = |special: u8| block.iter().fold(false, |found, &byte| found | (byte == special));
    !SPECIAL.iter().fold(false, |found, &special| found | has(special))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_of_any_length_is_escaped_wherever_it_must_be() {
        let letters = |count| ('A'..='Z').cycle().take(count).collect::<String>();
        for (before, after) in (0..40).flat_map(|before| (0..40).map(move |after| (letters(before), letters(after)))) {
            for (middle, escaped) in [("", ""), ("é", "é"), ("\"", "\\\""), ("\\", "\\\\"), ("\n", "\\n")] {
                let (mut out, mut snippet) = (b">".to_vec(), Snippet::default());
                snippet.set(|text| write_text(text, &format!("{before}{middle}{after}")));
                snippet.write(&mut out);
                assert_eq!(out, format!(">{before}{escaped}{after}").into_bytes());
            }
        }
    }

    #[test]
    fn numbers_are_written_as_the_standard_library_would() {
        let written = |value| {
            let mut out = Vec::new();
            write_value(&mut out, value);
            String::from_utf8(out).unwrap()
        };
        for number in (-2100..2100).chain([1_800_000_000_010, -1_800_000_000_001]) {
            assert_eq!(written(Value::Thousandths(number)), format!(" {}\n", number as f64 / 1000.0));
        }
        for number in (0..63).flat_map(|shift| [i64::MAX >> shift, i64::MIN >> shift]) {
            assert_eq!(written(Value::Whole(number)), format!(" {number}\n"));
        }
    }
}
