//! Short series of numbers in few bytes. Unpacked, they would be most of the memory.

use std::fmt;
use std::marker::PhantomData;

use smallvec::SmallVec;
use triomphe::ThinArc;

const USUAL_MOST_ROWS: usize = 64;

/// On the stack, for all but the longest series.
type Bytes = SmallVec<[u8; 1024]>;

/// What can be packed: up to eight numbers, each of which usually changes from row to row by about the same step.
pub trait Row: Copy {
    type Numbers: Default + Copy + AsMut<[i64]> + IntoIterator<Item = i64>;

    fn to_numbers(self) -> Self::Numbers;
    fn from_numbers(numbers: Self::Numbers) -> Self;
}

/// A row is a byte with a bit for each number that is not the expected one, and then how far off those are. Cheap to
/// copy, so reports share it with the history.
#[derive(Clone, PartialEq)]
pub struct Packed<T>(Option<ThinArc<(), u8>>, PhantomData<T>);

/// Expects each number to take the same step as it did last.
#[derive(Clone)]
struct Forecast<T: Row> {
    last: T::Numbers,
    expected: T::Numbers,
    is_first: bool,
}

impl<T: Row> Forecast<T> {
    fn new() -> Self {
        Self { last: T::Numbers::default(), expected: T::Numbers::default(), is_first: true }
    }

    fn learn(&mut self, numbers: T::Numbers) {
        let last = if std::mem::take(&mut self.is_first) { numbers } else { self.last };
        for ((expected, number), last) in self.expected.as_mut().iter_mut().zip(numbers).zip(last) {
            *expected = number.wrapping_add(number.wrapping_sub(last));
        }
        self.last = numbers;
    }
}

impl<T: Row> Packed<T> {
    fn bytes(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], |shared| &shared.slice)
    }

    pub fn iter(&self) -> impl Iterator<Item = T> + Clone {
        let (mut bytes, mut forecast) = (self.bytes(), Forecast::<T>::new());
        std::iter::from_fn(move || {
            let (mut numbers, surprises) = (forecast.expected, *bytes.split_off_first()?);
            for (index, number) in numbers.as_mut().iter_mut().enumerate() {
                if surprises >> index & 1 == 1 {
                    *number = number.wrapping_add(unpack(&mut bytes)?);
                }
            }
            forecast.learn(numbers);
            Some(T::from_numbers(numbers))
        })
    }

    /// With room for a row more, since that is what most callers add.
    pub fn to_vec(&self) -> Vec<T> {
        let mut rows = Vec::with_capacity(self.bytes().len().min(USUAL_MOST_ROWS) + 1);
        rows.extend(self.iter());
        rows
    }
}

impl<T: Row> FromIterator<T> for Packed<T> {
    fn from_iter<Rows: IntoIterator<Item = T>>(rows: Rows) -> Self {
        let (mut bytes, mut forecast) = (Bytes::new(), Forecast::<T>::new());
        for numbers in rows.into_iter().map(T::to_numbers) {
            let surprises_at = bytes.len();
            bytes.push(0);
            for (index, (number, expected)) in numbers.into_iter().zip(forecast.expected).enumerate() {
                if number != expected {
                    bytes[surprises_at] |= 1 << index;
                    pack(number.wrapping_sub(expected), &mut bytes);
                }
            }
            forecast.learn(numbers);
        }
        Self((!bytes.is_empty()).then(|| ThinArc::from_header_and_slice((), &bytes)), PhantomData)
    }
}

impl<T> Default for Packed<T> {
    fn default() -> Self {
        Self(None, PhantomData)
    }
}

impl<T: Row + fmt::Debug> fmt::Debug for Packed<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

/// The sign in the lowest bit, then seven bits to a byte; all but the last byte have the top bit set.
#[inline]
fn pack(number: i64, bytes: &mut Bytes) {
    let mut rest = ((number << 1) ^ (number >> 63)) as u64;
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8);
}

#[inline]
fn unpack(bytes: &mut &[u8]) -> Option<i64> {
    let (mut bits, mut shift) = (0, 0);
    loop {
        let byte = *bytes.split_off_first()?;
        bits |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some((bits >> 1) as i64 ^ -((bits & 1) as i64));
        }
        shift += 7;
    }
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
