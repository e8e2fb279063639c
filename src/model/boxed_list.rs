//! A list of large items that is made anew again and again.

/// Each item has an allocation of its own. One large block may find no gap in the heap, which then grows by its size.
#[derive(Debug)]
pub struct BoxedList<T>(Vec<Box<T>>);

impl<T> BoxedList<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, index: usize) -> Option<&T> {
        self.0.get(index).map(Box::as_ref)
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(Box::as_ref)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().map(Box::as_mut)
    }
}

impl<T> Default for BoxedList<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> FromIterator<T> for BoxedList<T> {
    fn from_iter<Items: IntoIterator<Item = T>>(items: Items) -> Self {
        Self(items.into_iter().map(Box::new).collect())
    }
}
