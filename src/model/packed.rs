//! Short series of numbers in few bytes. Unpacked, they would be most of the memory.

use std::fmt;
use std::marker::PhantomData;

use smallvec::SmallVec;
use triomphe::{Arc, ThinArc};

/// On the stack, for all but the longest series.
type Bytes = SmallVec<[u8; 1024]>;

/// The allocator gives out memory in such steps, so padding up to the next costs none.
const ALLOCATION_STEP: usize = 16;
const ALLOCATION_OVERHEAD: usize = 24;

/// What can be packed: up to eight numbers, each of which usually changes from row to row by about the same step.
pub trait Row: Copy {
    type Numbers: Default + Copy + AsMut<[i64]>;

    fn to_numbers(self) -> Self::Numbers;
    fn from_numbers(numbers: Self::Numbers) -> Self;
}

/// A row is a byte with a bit for each number that has not taken the same step as before, and then how far off those
/// are. After the rows comes padding, whose last byte is its length. Cheap to copy, so reports share it with the history.
#[derive(Clone, PartialEq)]
pub struct Packed<T>(Option<ThinArc<(), u8>>, PhantomData<T>);

/// The last row, and the step that each number took to it.
#[derive(Clone)]
struct Trail<T: Row> {
    last: T::Numbers,
    steps: T::Numbers,
    has_begun: bool,
}

impl<T: Row> Trail<T> {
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
    fn write(&mut self, row: T, bytes: &mut Bytes) {
        let (mut numbers, mut surprises) = (row.to_numbers(), 0);
        let each = numbers.as_mut().iter_mut().zip(self.last.as_mut()).zip(self.steps.as_mut());
        for (index, ((number, last), step)) in each.enumerate() {
            let taken = number.wrapping_sub(std::mem::replace(last, *number));
            *number = taken.wrapping_sub(std::mem::replace(step, taken));
            surprises |= u8::from(*number != 0) << index;
        }
        bytes.push(surprises);
        while surprises != 0 {
            pack(numbers.as_mut()[surprises.trailing_zeros() as usize], bytes);
            surprises &= surprises - 1;
        }
        self.end_row();
    }

    #[inline(always)]
    fn read(&mut self, bytes: &mut &[u8]) -> Option<T> {
        let surprises = *bytes.split_off_first()?;
        for (index, (last, step)) in self.last.as_mut().iter_mut().zip(self.steps.as_mut()).enumerate() {
            if surprises >> index & 1 == 1 {
                *step = step.wrapping_add(unpack(bytes)?);
            }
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
        let padded = self.0.as_ref().map_or(&[][..], |shared| &shared.slice);
        let padding = padded.last().map_or(0, |&length| usize::from(length));
        Rows { bytes: &padded[..padded.len() - padding], trail: Trail::new() }
    }

    /// In the same memory, if the rows fit it and no report shares it. Freeing would take longer than packing.
    #[inline]
    pub fn set(&mut self, rows: impl IntoIterator<Item = T>) {
        let (mut bytes, mut trail) = (Bytes::new(), Trail::<T>::new());
        for row in rows {
            trail.write(row, &mut bytes);
        }
        self.store(&mut bytes);
    }

    fn store(&mut self, bytes: &mut Bytes) {
        if bytes.is_empty() {
            self.0 = None;
            return;
        }
        let padding = ALLOCATION_STEP - (ALLOCATION_OVERHEAD + bytes.len()) % ALLOCATION_STEP;
        bytes.extend_from_slice(&[padding as u8; ALLOCATION_STEP][..padding]);
        let overwrite = |old: &mut ThinArc<(), u8>| {
            old.with_arc_mut(|old| Arc::get_mut(old).map(|old| old.slice_mut().copy_from_slice(bytes)))
        };
        if self.0.as_mut().filter(|old| old.slice.len() == bytes.len()).and_then(overwrite).is_none() {
            self.0 = Some(ThinArc::from_header_and_slice((), bytes));
        }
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
        Self(None, PhantomData)
    }
}

impl<T: Row + fmt::Debug> fmt::Debug for Packed<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

/// The sign in the lowest bit, then seven bits to a byte; all but the last byte have the top bit set.
#[inline(always)]
fn pack(number: i64, bytes: &mut Bytes) {
    let mut rest = ((number << 1) ^ (number >> 63)) as u64;
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8);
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
