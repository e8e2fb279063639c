//! Short series of numbers in few bytes. Unpacked, they would be most of the memory.

use std::fmt;
use std::marker::PhantomData;

use super::shared_bytes::SharedBytes;

/// What can be packed: up to 16 numbers, each of which usually changes from row to row by about the same step.
pub trait Row: Copy {
    type Numbers: Default + Copy + AsMut<[i64]>;

    fn to_numbers(self) -> Self::Numbers;
    fn from_numbers(numbers: Self::Numbers) -> Self;
}

/// A row has a bit for each number that has not taken the same step as before, and then how far off those are. Cheap to
/// copy, so reports share it with the history.
#[derive(Clone, PartialEq)]
pub struct Packed<T>(SharedBytes, PhantomData<T>);

/// The most bytes that a row of so many numbers takes.
pub const fn most_bytes(numbers: usize) -> usize {
    numbers.div_ceil(8) + 10 * numbers
}

/// Packs rows into the start of some bytes.
pub struct RowWriter<'a, T: Row> {
    room: &'a mut [u8],
    pub length: usize,
    trail: Trail<T>,
}

impl<'a, T: Row> RowWriter<'a, T> {
    /// It must have [`most_bytes`] for each row.
    #[inline(always)]
    pub fn new(room: &'a mut [u8]) -> Self {
        Self { room, length: 0, trail: Trail::new() }
    }

    #[inline(always)]
    pub fn write(&mut self, row: T) {
        self.trail.write(row, |byte| {
            self.room[self.length] = byte;
            self.length += 1;
        });
    }
}

/// The last row, and the step that each number took to it.
#[derive(Clone)]
struct Trail<T: Row> {
    last: T::Numbers,
    steps: T::Numbers,
    has_begun: bool,
}

impl<T: Row> Trail<T> {
    const MASK_BYTES: usize = (size_of::<T::Numbers>() / size_of::<i64>()).div_ceil(8);

    fn new() -> Self {
        Self { last: T::Numbers::default(), steps: T::Numbers::default(), has_begun: false }
    }

    /// The way from 0 to the first row says nothing of the second.
    #[inline(always)]
    fn end_row(&mut self) {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.steps = T::Numbers::default();
        }
    }

    #[inline(always)]
    fn write(&mut self, row: T, mut push: impl FnMut(u8)) {
        let (mut numbers, mut surprises) = (row.to_numbers(), 0);
        let each = numbers.as_mut().iter_mut().zip(self.last.as_mut()).zip(self.steps.as_mut());
        for (index, ((number, last), step)) in each.enumerate() {
            let taken = number.wrapping_sub(std::mem::replace(last, *number));
            *number = taken.wrapping_sub(std::mem::replace(step, taken));
            surprises |= u16::from(*number != 0) << index;
        }
        surprises.to_le_bytes().into_iter().take(Self::MASK_BYTES).for_each(&mut push);
        while surprises != 0 {
            pack(numbers.as_mut()[surprises.trailing_zeros() as usize], &mut push);
            surprises &= surprises - 1;
        }
        self.end_row();
    }

    #[inline(always)]
    fn read_surprises(bytes: &mut &[u8]) -> Option<u16> {
        Some(bytes.split_off(..Self::MASK_BYTES)?.iter().rfold(0, |high, &low| high << 8 | u16::from(low)))
    }

    #[inline(always)]
    fn read(&mut self, bytes: &mut &[u8]) -> Option<T> {
        let surprises = Self::read_surprises(bytes)?;
        if surprises != 0 {
            for (index, step) in self.steps.as_mut().iter_mut().enumerate() {
                if surprises >> index & 1 == 1 {
                    *step = step.wrapping_add(unpack(bytes)?);
                }
            }
        }
        for (last, step) in self.last.as_mut().iter_mut().zip(self.steps.as_mut()) {
            *last = last.wrapping_add(*step);
        }
        self.end_row();
        Some(T::from_numbers(self.last))
    }
}

#[derive(Clone)]
pub struct Rows<'a, T: Row> {
    bytes: &'a [u8],
    trail: Trail<T>,
}

impl<'a, T: Row> Rows<'a, T> {
    #[inline(always)]
    pub fn of(bytes: &'a [u8]) -> Self {
        Self { bytes, trail: Trail::new() }
    }

    /// Those can follow any rows that end with the same two as those that were read.
    pub fn bytes_left(&self) -> usize {
        self.bytes.len()
    }

    pub fn is_done(&self) -> bool {
        self.bytes.is_empty()
    }
}

impl<T: Row> Iterator for Rows<'_, T> {
    type Item = T;

    /// Inlined, the trail stays in registers.
    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        self.trail.read(&mut self.bytes)
    }
}

impl<T: Row> Packed<T> {
    #[inline]
    pub fn iter(&self) -> Rows<'_, T> {
        Rows::of(self.0.get())
    }

    pub fn prefetch(&self) {
        self.0.prefetch();
    }

    #[inline]
    pub fn set(&mut self, rows: impl IntoIterator<Item = T>) {
        self.0.set(|bytes| {
            let mut trail = Trail::<T>::new();
            for row in rows {
                trail.write(row, |byte| bytes.push(byte));
            }
        });
    }
}

impl<T: Row> FromIterator<T> for Packed<T> {
    fn from_iter<Each: IntoIterator<Item = T>>(rows: Each) -> Self {
        let mut packed = Self::default();
        packed.set(rows);
        packed
    }
}

impl<T> Default for Packed<T> {
    fn default() -> Self {
        Self(SharedBytes::default(), PhantomData)
    }
}

impl<T: Row + fmt::Debug> fmt::Debug for Packed<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

/// The sign in the lowest bit, then seven bits to a byte; all but the last byte have the top bit set.
#[inline(always)]
fn pack(number: i64, push: &mut impl FnMut(u8)) {
    let mut rest = ((number << 1) ^ (number >> 63)) as u64;
    while rest >= 0x80 {
        push(rest as u8 | 0x80);
        rest >>= 7;
    }
    push(rest as u8);
}

#[inline(always)]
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
    use crate::model::{CommitSample, Moment, Point, Progress};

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
            assert_eq!(plain.iter().copied().collect::<Packed<_>>().iter().collect::<Vec<_>>(), plain);
        }
    }

    #[test]
    fn new_rows_change_no_copy() {
        let sample = |offset| CommitSample { offset, ..CommitSample::default() };
        let mut packed: Packed<_> = [sample(1)].into_iter().collect();
        let copy = packed.clone();
        for offsets in [vec![2], vec![3], vec![4, 5], vec![]] {
            packed.set(offsets.iter().copied().map(sample));
            assert_eq!(Vec::from_iter(packed.iter().map(|it| it.offset)), offsets);
            assert_eq!(Vec::from_iter(copy.iter()), [sample(1)]);
        }
    }
}
