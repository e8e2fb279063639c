//! Reading Kafka's wire format from bytes that may be anything.
//!
//! Nothing is allocated on the word of a declared length: text is borrowed, and an array grows only as its items are
//! actually read.

use smallvec::{Array, SmallVec};

#[derive(Debug, PartialEq)]
pub struct Malformed;

pub type Decoded<T> = Result<T, Malformed>;

pub struct Reader<'a> {
    rest: &'a [u8],
    /// Newer versions of a message have variable-length sizes, and tagged fields at the end of each structure.
    flexible: bool,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8], flexible: bool) -> Self {
        Self { rest: bytes, flexible }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub fn skip(&mut self, count: usize) -> Decoded<&'a [u8]> {
        self.rest.split_off(..count).ok_or(Malformed)
    }

    pub fn fixed<const N: usize>(&mut self) -> Decoded<[u8; N]> {
        self.skip(N)?.try_into().or(Err(Malformed))
    }

    pub fn i16(&mut self) -> Decoded<i16> {
        self.fixed().map(i16::from_be_bytes)
    }

    pub fn i32(&mut self) -> Decoded<i32> {
        self.fixed().map(i32::from_be_bytes)
    }

    pub fn i64(&mut self) -> Decoded<i64> {
        self.fixed().map(i64::from_be_bytes)
    }

    #[inline(always)]
    fn varint(&mut self) -> Decoded<usize> {
        // Nearly all are one byte.
        if let [byte @ ..0x80, rest @ ..] = self.rest {
            self.rest = rest;
            return Ok(usize::from(*byte));
        }
        Ok(u32::try_from(self.long_varint()?).or(Err(Malformed))? as usize)
    }

    /// With the sign in the lowest bit, as in records.
    pub fn signed_varint(&mut self) -> Decoded<i64> {
        self.long_varint().map(|bits| (bits >> 1) as i64 ^ -((bits & 1) as i64))
    }

    fn long_varint(&mut self) -> Decoded<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let [byte] = self.fixed()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Malformed)
    }

    /// Null counts as empty. `classic` reads the size where it has a fixed width.
    fn size(&mut self, classic: fn(&mut Self) -> Decoded<i32>) -> Decoded<usize> {
        if self.flexible {
            Ok(self.varint()?.saturating_sub(1))
        } else {
            Ok(usize::try_from(classic(self)?).unwrap_or(0))
        }
    }

    #[inline]
    pub fn text(&mut self) -> Decoded<&'a str> {
        let size = self.size(|reader| reader.i16().map(i32::from))?;
        if size == 0 { Ok("") } else { str::from_utf8(self.skip(size)?).or(Err(Malformed)) }
    }

    pub fn bytes(&mut self) -> Decoded<&'a [u8]> {
        let size = self.size(Self::i32)?;
        self.skip(size)
    }

    /// An array of plain values. `item` must read at least a byte.
    pub fn values<T>(&mut self, mut item: impl FnMut(&mut Self) -> Decoded<T>) -> Decoded<Vec<T>> {
        let count = self.size(Self::i32)?;
        let mut items = Vec::with_capacity(self.room_for::<T>(count));
        for _ in 0..count {
            items.push(item(self)?);
        }
        items.shrink_to_fit();
        Ok(items)
    }

    /// An array of structures, whose fields `item` reads.
    pub fn structures<T>(&mut self, mut item: impl FnMut(&mut Self) -> Decoded<T>) -> Decoded<Vec<T>> {
        self.values(|reader| reader.structure(&mut item))
    }

    /// The same, without the items that are `None`.
    pub fn some_structures<A: Array>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Decoded<Option<A::Item>>,
    ) -> Decoded<SmallVec<A>> {
        let count = self.size(Self::i32)?;
        let mut items = SmallVec::with_capacity(self.room_for::<A::Item>(count));
        for _ in 0..count {
            self.structure(&mut item)?.into_iter().for_each(|item| items.push(item));
        }
        Ok(items)
    }

    fn room_for<T>(&self, count: usize) -> usize {
        count.min(self.rest.len() / size_of::<T>().max(1))
    }

    pub fn structure<T>(&mut self, fields: impl FnOnce(&mut Self) -> Decoded<T>) -> Decoded<T> {
        let value = fields(self)?;
        self.tagged_fields()?;
        Ok(value)
    }

    /// A structure that may be null.
    pub fn optional<T>(&mut self, fields: impl FnOnce(&mut Self) -> Decoded<T>) -> Decoded<Option<T>> {
        if i8::from_be_bytes(self.fixed()?) < 0 { Ok(None) } else { self.structure(fields).map(Some) }
    }

    pub fn tagged_fields(&mut self) -> Decoded<()> {
        for _ in 0..if self.flexible { self.varint()? } else { 0 } {
            self.varint()?;
            let size = self.varint()?;
            self.skip(size)?;
        }
        Ok(())
    }

    /// The first of an array of 32-bit numbers, and how many there are.
    pub fn first_and_count(&mut self) -> Decoded<(Option<i32>, usize)> {
        let count = self.size(Self::i32)?;
        let all = self.skip(count.checked_mul(4).ok_or(Malformed)?)?;
        Ok((all.first_chunk().copied().map(i32::from_be_bytes), count))
    }
}
