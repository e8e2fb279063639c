//! Writing Kafka's wire format.

pub struct Writer {
    bytes: Vec<u8>,
    /// See [`Reader`](crate::kafka::wire::Reader).
    flexible: bool,
    has_overflowed: bool,
}

impl Writer {
    pub fn new(flexible: bool) -> Self {
        Self { bytes: Vec::new(), flexible, has_overflowed: false }
    }

    pub fn fixed<const N: usize>(&mut self, bytes: [u8; N]) {
        self.bytes.extend_from_slice(&bytes);
    }

    /// Of the items of the array that follows.
    pub fn count(&mut self, count: usize) {
        self.size(count, i32::try_from(count).ok().map(i32::to_be_bytes));
    }

    pub fn text(&mut self, text: &str) {
        self.size(text.len(), i16::try_from(text.len()).ok().map(i16::to_be_bytes));
        self.bytes.extend_from_slice(text.as_bytes());
    }

    /// `classic` is the size in its fixed width, if it fits.
    fn size<const N: usize>(&mut self, size: usize, classic: Option<[u8; N]>) {
        match classic {
            None => self.has_overflowed = true,
            Some(_) if self.flexible => self.varint(size + 1),
            Some(bytes) => self.fixed(bytes),
        }
    }

    fn varint(&mut self, mut number: usize) {
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8);
    }

    /// It has no tagged fields.
    pub fn end_structure(&mut self) {
        if self.flexible {
            self.bytes.push(0);
        }
    }

    /// `None` if a size did not fit.
    pub fn finish(self) -> Option<Vec<u8>> {
        (!self.has_overflowed).then_some(self.bytes)
    }
}
