//! Items grouped by a small key, by counting sort.

use std::ops::Range;

#[derive(Clone, Debug)]
pub(crate) struct Groups<T> {
    pub starts: Vec<usize>,
    pub items: Vec<T>,
}

impl<T: Copy + Default> Groups<T> {
    /// Groups the pairs `(key, item)`, with keys below `keys`. Items keep their order.
    pub fn new(keys: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut starts = vec![0; keys + 2];
        pairs
            .clone()
            .for_each(|(key, _)| starts[key as usize + 2] += 1);
        for key in 2..starts.len() {
            starts[key] += starts[key - 1];
        }
        let mut items = vec![T::default(); starts[keys + 1]];
        pairs.for_each(|(key, item)| {
            let next = &mut starts[key as usize + 1];
            items[*next] = item;
            *next += 1;
        });
        starts.pop();
        Self { starts, items }
    }

    /// Where the items of a key lie.
    #[inline]
    pub fn range(&self, key: usize) -> Range<usize> {
        self.starts[key]..self.starts[key + 1]
    }

    #[inline]
    pub fn get(&self, key: usize) -> &[T] {
        &self.items[self.range(key)]
    }
}
