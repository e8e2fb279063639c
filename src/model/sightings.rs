//! The latest commits of one group on one partition.

use std::sync::Arc;

use super::Millis;

/// A commit as it was first seen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sighting {
    pub at: Millis,
    pub offset: i64,
    pub lag: i64,
}

impl Sighting {
    /// How many are kept: the size of Burrow's window.
    pub const KEPT: usize = 10;
}

/// These would be the largest part of the history, so each is packed as its differences from the one after it, in
/// as few bytes as those need.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sightings(Arc<[u8]>);

impl Sightings {
    pub fn and(&self, latest: Sighting) -> Self {
        let (mut bytes, mut after) = (Vec::with_capacity(self.0.len() + 32), [0; 3]);
        for Sighting { at, offset, lag } in [latest].into_iter().chain(self.latest_first()).take(Sighting::KEPT) {
            for (field, after) in [at, offset, lag].into_iter().zip(&mut after) {
                pack(field.wrapping_sub(std::mem::replace(after, field)), &mut bytes);
            }
        }
        Self(bytes.into())
    }

    fn latest_first(&self) -> impl Iterator<Item = Sighting> {
        let mut differences = self.0.split_inclusive(|&byte| byte < 0x80).map(unpack);
        let mut fields = [0_i64; 3];
        std::iter::from_fn(move || {
            for field in &mut fields {
                *field = field.wrapping_add(differences.next()?);
            }
            let [at, offset, lag] = fields;
            Some(Sighting { at, offset, lag })
        })
    }

    pub fn latest(&self) -> Option<Sighting> {
        self.latest_first().next()
    }

    pub fn oldest_first(&self) -> Vec<Sighting> {
        let mut all: Vec<Sighting> = self.latest_first().collect();
        all.reverse();
        all
    }

    pub fn show_movement(&self) -> bool {
        self.latest_first().nth(1).is_some()
    }
}

/// The sign in the lowest bit, then seven bits to a byte; all but the last byte have the top bit set.
fn pack(number: i64, bytes: &mut Vec<u8>) {
    let mut rest = ((number << 1) ^ (number >> 63)) as u64;
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8);
}

fn unpack(bytes: &[u8]) -> i64 {
    let bits = bytes.iter().rfold(0, |bits, byte| bits << 7 | u64::from(byte & 0x7f));
    (bits >> 1) as i64 ^ -((bits & 1) as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_ten_come_back_exactly_whatever_their_size() {
        let mut random = fastrand::Rng::with_seed(3);
        let (mut packed, mut plain) = (Sightings::default(), Vec::new());
        for _ in 0..2000 {
            let [at, offset, lag] = [(); 3].map(|()| random.i64(..) >> random.u8(..64));
            plain.push(Sighting { at, offset, lag });
            packed = packed.and(Sighting { at, offset, lag });
            assert_eq!(packed.oldest_first(), plain[plain.len().saturating_sub(10)..]);
            assert_eq!(packed.show_movement(), plain.len() > 1);
        }
    }
}
