//! An optional number in eight bytes, for what is kept of each commit.

/// An offset or a count. Negative if unknown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OptionalNumber(i64);

impl OptionalNumber {
    pub fn new(number: Option<i64>) -> Self {
        Self(number.filter(|&number| number >= 0).unwrap_or(-1))
    }

    pub fn get(self) -> Option<i64> {
        (self.0 >= 0).then_some(self.0)
    }
}
