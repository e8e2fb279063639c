//! The latest commits of one group on one partition, and on each of a topic's.

use std::fmt;
use std::ops::Deref;

use smallvec::SmallVec;

use super::packed::{RowWriter, Rows, most_bytes};
use super::shared_bytes::SharedBytes;
use super::{Moment, Progress, Row};

/// A commit as it was first seen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CommitSample {
    pub at: Moment,
    pub offset: i64,
    pub lag: i64,
}

impl CommitSample {
    /// How many are kept: the size of Burrow's window.
    pub const KEPT: usize = 10;

    /// The partition's totals at this commit, with no time taken for blind.
    pub fn progress(&self) -> Progress {
        Progress { at: self.at, blind: 0, written: self.offset.saturating_add(self.lag), read: self.offset }
    }
}

impl Row for CommitSample {
    type Numbers = [i64; 3];

    fn to_numbers(self) -> [i64; 3] {
        [self.at.0, self.offset, self.lag]
    }

    fn from_numbers([at, offset, lag]: [i64; 3]) -> Self {
        Self { at: Moment(at), offset, lag }
    }
}

/// Samples that are unpacked, oldest first. There is one for each commit that moves, so it does not allocate.
#[derive(Default)]
pub struct Window {
    /// It fills from the end.
    room: [CommitSample; CommitSample::KEPT + 1],
    count: usize,
}

impl Window {
    #[inline(always)]
    fn add_earlier(&mut self, sample: CommitSample) {
        self.count += 1;
        self.room[self.room.len() - self.count] = sample;
    }
}

impl Deref for Window {
    type Target = [CommitSample];

    #[inline(always)]
    fn deref(&self) -> &[CommitSample] {
        &self.room[self.room.len() - self.count..]
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CommitSamples {
    /// The latest first. In place, unless the commits are very uneven.
    packed: SmallVec<[u8; 64]>,
    /// These two are asked for many times.
    latest: Option<CommitSample>,
    show_movement: bool,
}

impl CommitSamples {
    pub fn of(oldest_first: &[CommitSample]) -> Self {
        let mut samples = Self::default();
        oldest_first.iter().for_each(|&sample| _ = samples.push(sample));
        samples
    }

    /// Only the first three rows change. Returns all that it had, and then the new one.
    #[inline]
    pub fn push(&mut self, sample: CommitSample) -> Window {
        let mut window = Window::default();
        window.add_earlier(sample);
        let mut rows = Rows::of(&self.packed);
        // The first two rows are written anew, and the last one goes.
        let mut unchanged = 0..0;
        while let Some(earlier) = rows.next() {
            window.add_earlier(earlier);
            let end = self.packed.len() - rows.bytes_left();
            match window.len() {
                ..=3 => unchanged = end..end,
                4..=CommitSample::KEPT => unchanged.end = end,
                _ => {}
            }
        }
        let mut room = [0; 3 * most_bytes(3)];
        let mut writer = RowWriter::new(&mut room);
        window.iter().rev().take(3).for_each(|&row| writer.write(row));
        let length = writer.length;
        let mut packed = SmallVec::from_slice(&room[..length]);
        packed.extend_from_slice(&self.packed[unchanged]);
        *self = Self { packed, latest: Some(sample), show_movement: self.latest.is_some() };
        window
    }

    #[inline]
    fn from_packed(packed: &[u8]) -> Self {
        let mut rows = Rows::of(packed);
        Self { latest: rows.next(), show_movement: !rows.is_done(), packed: SmallVec::from_slice(packed) }
    }

    pub fn latest(&self) -> Option<CommitSample> {
        self.latest
    }

    /// Of a commit that has never been seen to move.
    pub fn only(&self) -> Option<CommitSample> {
        self.latest.filter(|_| !self.show_movement)
    }

    pub fn oldest_first(&self) -> Window {
        let mut window = Window::default();
        Rows::of(&self.packed).for_each(|sample| window.add_earlier(sample));
        window
    }

    pub fn show_movement(&self) -> bool {
        self.show_movement
    }
}

/// Those of all partitions in one block, since an allocation for each would be half of their memory. It has their
/// count, then each one's number and where its samples end, and then the samples.
#[derive(Clone, Default, PartialEq)]
pub struct TopicSamples(SharedBytes);

/// A partition's number, and where its samples end.
type Entry = [[u8; 4]; 2];

impl TopicSamples {
    /// They must be sorted by partition.
    pub fn set<'a>(&mut self, each: impl ExactSizeIterator<Item = (i32, &'a CommitSamples)> + Clone) {
        self.0.set(|bytes| {
            bytes.extend_from_slice(&(each.len() as u32).to_le_bytes());
            let mut end = 0;
            for (partition, samples) in each.clone() {
                end += samples.packed.len() as u32;
                let entry: Entry = [partition.to_le_bytes(), end.to_le_bytes()];
                bytes.extend_from_slice(entry.as_flattened());
            }
            each.for_each(|(_, samples)| bytes.extend_from_slice(&samples.packed));
        });
    }

    pub fn prefetch(&self) {
        self.0.prefetch();
    }

    fn parts(&self) -> (&[Entry], &[u8]) {
        let Some((&count, rest)) = self.0.get().split_first_chunk() else { return (&[], &[]) };
        let (entries, samples) = rest.split_at(u32::from_le_bytes(count) as usize * size_of::<Entry>());
        (entries.as_chunks().0.as_chunks().0, samples)
    }

    /// With the partitions' numbers.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (i32, CommitSamples)> {
        let (entries, samples) = self.parts();
        let mut start = 0;
        entries.iter().map(move |&[partition, end]| {
            let end = u32::from_le_bytes(end) as usize;
            let packed = &samples[std::mem::replace(&mut start, end)..end];
            (i32::from_le_bytes(partition), CommitSamples::from_packed(packed))
        })
    }

    fn packed(&self, partition: i32) -> Option<&[u8]> {
        let (entries, samples) = self.parts();
        let index = entries.binary_search_by_key(&partition, |&[number, _]| i32::from_le_bytes(number)).ok()?;
        let end_of = |index: usize| u32::from_le_bytes(entries[index][1]) as usize;
        Some(&samples[index.checked_sub(1).map_or(0, end_of)..end_of(index)])
    }

    pub fn of(&self, partition: i32) -> CommitSamples {
        self.packed(partition).map(CommitSamples::from_packed).unwrap_or_default()
    }

    /// When its commit was last seen to move, if it ever was.
    pub fn last_move_at(&self, partition: i32) -> Option<Moment> {
        let mut rows = Rows::<CommitSample>::of(self.packed(partition)?);
        Some(rows.next().filter(|_| !rows.is_done())?.at)
    }
}

impl fmt::Debug for TopicSamples {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_map().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_ten_are_kept() {
        let (mut kept, mut all) = (CommitSamples::default(), Vec::new());
        for step in 0..15 {
            let sample = CommitSample { at: Moment(1000 * step), offset: step.pow(9), lag: step % 3 };
            all.push(sample);
            assert_eq!(kept.push(sample)[..], all[all.len().saturating_sub(11)..]);
            assert_eq!(kept.oldest_first()[..], all[all.len().saturating_sub(10)..]);
            assert_eq!((kept.latest(), kept.show_movement()), (Some(sample), step > 0));
        }
    }

    #[test]
    fn each_partition_gets_its_own_samples_back() {
        let mut random = fastrand::Rng::with_seed(15);
        let mut block = TopicSamples::default();
        for count in (0..40).chain([3000, 0]) {
            let samples = |index: i32| {
                let length = random.usize(..12);
                let sample = |_| CommitSample::from_numbers([(); 3].map(|()| random.i64(..) >> random.u8(..64)));
                (2 * index, CommitSamples::of(&Vec::from_iter((0..length).map(sample))))
            };
            let each: Vec<_> = (0..count).map(samples).collect();
            block.set(each.iter().map(|(partition, samples)| (*partition, samples)));
            assert_eq!(Vec::from_iter(block.iter()), each);
            for (partition, samples) in each {
                let last_move = samples.oldest_first().iter().skip(1).next_back().map(|last| last.at);
                assert_eq!((block.of(partition), block.last_move_at(partition)), (samples, last_move));
                assert_eq!(block.of(partition + 1), CommitSamples::default());
            }
        }
    }
}
