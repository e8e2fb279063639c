//! Which series of one metric were in a push, in a few bytes for each.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashSet;
use foldhash::quality::FixedState;

const BLOCK_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Roll {
    blocks: Vec<Block>,
    /// Each series is its length, and then its encoded attributes.
    open: Vec<u8>,
}

/// In most pushes no series comes or goes. A block is then shared with the push before, and never opened.
#[derive(Clone)]
struct Block {
    digest: u64,
    compressed: Arc<[u8]>,
}

fn digest(bytes: &[u8]) -> u64 {
    FixedState::default().hash_one(bytes)
}

impl Block {
    fn for_each(&self, mut visit: impl FnMut(&[u8])) {
        let bytes = lz4_flex::block::decompress_size_prepended(&self.compressed).unwrap_or_default();
        let mut rest = &bytes[..];
        while let Some((length, after)) = rest.split_first_chunk()
            && let Some((series, after)) = after.split_at_checked(u32::from_ne_bytes(*length) as usize)
        {
            visit(series);
            rest = after;
        }
    }
}

impl Roll {
    pub fn add(&mut self, series: &[u8], earlier: &[&Self]) {
        self.open.extend_from_slice(&(series.len() as u32).to_ne_bytes());
        self.open.extend_from_slice(series);
        if self.open.len() >= BLOCK_BYTES {
            self.seal(earlier);
        }
    }

    /// Call it after the last series.
    pub fn close(&mut self, earlier: &[&Self]) {
        if !self.open.is_empty() {
            self.seal(earlier);
        }
        self.open = Vec::new();
    }

    fn seal(&mut self, earlier: &[&Self]) {
        let digest = digest(&self.open);
        let same = earlier.iter().filter_map(|roll| roll.blocks.get(self.blocks.len())).find(|it| it.digest == digest);
        let new = || Block { digest, compressed: lz4_flex::block::compress_prepend_size(&self.open).into() };
        let block = same.cloned().unwrap_or_else(new);
        self.blocks.push(block);
        self.open.clear();
    }

    /// Visits, once, each series of the earlier rolls that this one lacks.
    pub fn for_each_missing(&self, earlier: &[&Self], mut visit: impl FnMut(&[u8])) {
        let kept: HashSet<u64> = self.blocks.iter().map(|block| block.digest).collect();
        let blocks = earlier.iter().flat_map(|roll| &roll.blocks);
        let changed: Vec<&Block> = blocks.filter(|block| !kept.contains(&block.digest)).collect();
        if changed.is_empty() {
            return;
        }
        let mut seen = HashSet::default();
        self.blocks.iter().for_each(|block| block.for_each(|series| _ = seen.insert(digest(series))));
        for block in changed {
            block.for_each(|series| {
                if seen.insert(digest(series)) {
                    visit(series);
                }
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn what_is_missing_is_the_difference_of_the_sets() {
        let mut random = fastrand::Rng::with_seed(1);
        let name = |number: u32| format!("a series with a name that fills a block soon, number {number}").into_bytes();
        for _ in 0..20 {
            let (mut rolls, mut sets) = (Vec::<Roll>::new(), Vec::<BTreeSet<_>>::new());
            for _ in 0..3 {
                let (count, rarity) = (random.u32(..4000), random.u32(1..6000));
                let set: Vec<_> = (0..count).filter(|_| random.u32(..rarity) > 0).map(name).collect();
                let (mut roll, earlier) = (Roll::default(), Vec::from_iter(&rolls));
                set.iter().for_each(|series| roll.add(series, &earlier));
                roll.close(&earlier);
                rolls.push(roll);
                sets.push(set.into_iter().collect());
            }
            let mut missing = Vec::new();
            rolls[2].for_each_missing(&[&rolls[0], &rolls[1]], |series| missing.push(series.to_vec()));
            missing.sort();
            assert_eq!(missing, Vec::from_iter(&(&sets[0] | &sets[1]) - &sets[2]));
        }
    }
}
