//! A value that takes memory only where it is not blank.

use std::ops::Deref;

pub trait Blank: Clone + PartialEq + 'static {
    const BLANK: &'static Self;
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sparse<T>(Option<Box<T>>);

impl<T: Blank> Sparse<T> {
    pub fn edit(&mut self, change: impl FnOnce(&mut T)) {
        if let Some(value) = &mut self.0 {
            return change(value);
        }
        let mut value = T::BLANK.clone();
        change(&mut value);
        self.0 = (value != *T::BLANK).then(|| Box::new(value));
    }
}

impl<T: Blank> Deref for Sparse<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or(T::BLANK)
    }
}
