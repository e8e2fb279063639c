//! Short series of numbers in few bytes. Unpacked, they would be most of the memory.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// What can be packed: a few numbers, each usually close to the same one in the row before.
pub trait Row: Copy {
    type Numbers: Default + Copy + AsMut<[i64]> + IntoIterator<Item = i64>;

    fn to_numbers(self) -> Self::Numbers;
    fn from_numbers(numbers: Self::Numbers) -> Self;
}

/// Holds each row as its differences from the one before. Cheap to copy, so reports share it with the history.
#[derive(Clone, PartialEq)]
pub struct Packed<T>(Arc<[u8]>, PhantomData<T>);

impl<T: Row> Packed<T> {
    pub fn iter(&self) -> impl Iterator<Item = T> + Clone {
        let (mut bytes, mut numbers) = (&self.0[..], T::Numbers::default());
        std::iter::from_fn(move || {
            for number in numbers.as_mut() {
                *number = number.wrapping_add(unpack(&mut bytes)?);
            }
            Some(T::from_numbers(numbers))
        })
    }

    pub fn to_vec(&self) -> Vec<T> {
        self.iter().collect()
    }
}

impl<T: Row> FromIterator<T> for Packed<T> {
    fn from_iter<Rows: IntoIterator<Item = T>>(rows: Rows) -> Self {
        let (mut bytes, mut before) = (Vec::with_capacity(256), T::Numbers::default());
        for row in rows {
            for (number, before) in row.to_numbers().into_iter().zip(before.as_mut()) {
                pack(number.wrapping_sub(std::mem::replace(before, number)), &mut bytes);
            }
        }
        Self(bytes.into(), PhantomData)
    }
}

impl<T> Default for Packed<T> {
    fn default() -> Self {
        Self(Arc::default(), PhantomData)
    }
}

impl<T: Row + fmt::Debug> fmt::Debug for Packed<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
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

fn unpack(bytes: &mut &[u8]) -> Option<i64> {
    let own = bytes.split_off(..=bytes.iter().position(|&byte| byte < 0x80)?)?;
    let bits = own.iter().rfold(0, |bits, byte| bits << 7 | u64::from(byte & 0x7f));
    Some((bits >> 1) as i64 ^ -((bits & 1) as i64))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Moment, Point, Progress};

    #[test]
    fn rows_come_back_exactly_whatever_their_size() {
        let mut random = fastrand::Rng::with_seed(3);
        for length in 0..200 {
            let point = |_| {
                let [at, blind, written, read] = [(); 4].map(|()| random.i64(..) >> random.u8(..64));
                let lag = random.bool().then(|| random.i64(0..));
                Point { progress: Progress { at: Moment(at), blind, written, read }, lag }
            };
            let plain: Vec<Point> = (0..length).map(point).collect();
            assert_eq!(plain.iter().copied().collect::<Packed<_>>().to_vec(), plain);
        }
    }
}
