//! The labels of states, numbered in the order in which they appear.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::table::{canonical, trim};
use super::{Cause, Error, Hint, Place, Quoted, limits};

/// Distinct labels, each with its number.
#[derive(Default)]
pub(super) struct Labels {
    names: IndexSet<String, RandomState>,
    /// A cache of short spellings, as those of most long logs are.
    known: HashMap<Mark, u32>,
}

impl Labels {
    /// The number of `label`, which is given one if it is new.
    pub fn insert(&mut self, label: &str, place: impl FnOnce() -> Place) -> Result<usize, Error> {
        if let Some(known) = self.names.get_index_of(label) {
            return Ok(known);
        }
        let number = self.names.insert_full(canonical(label).into_owned()).0;
        limits::STATES.check(self.names.len(), place)?;
        Ok(number)
    }

    /// The same for the label that has been set aside as `mark`.
    #[inline(always)]
    pub fn insert_marked(
        &mut self,
        mark: Mark,
        pending: &Pending,
        place: impl FnOnce() -> Place,
    ) -> Result<usize, Error> {
        match self.known.get(&mark) {
            Some(&known) => Ok(known as usize),
            None => self.insert_uncached(mark, pending, place),
        }
    }

    #[inline(never)]
    fn insert_uncached(
        &mut self,
        mark: Mark,
        pending: &Pending,
        place: impl FnOnce() -> Place,
    ) -> Result<usize, Error> {
        if mark.length() == 0 {
            return self.insert(pending.get(mark), place);
        }
        let bytes = mark.0.to_le_bytes();
        let number = self.insert(
            trim(&String::from_utf8_lossy(&bytes[..mark.length()])),
            place,
        )?;
        if self.known.len() < 2 * limits::STATES.most {
            self.known.insert(mark, number as u32);
        }
        Ok(number)
    }

    pub fn find(&self, label: &str) -> Option<usize> {
        self.names.get_index_of(canonical(label).as_ref())
    }

    /// The number of a label that must be known.
    pub fn require(&self, label: &str) -> Result<usize, Cause> {
        self.find(label).ok_or_else(|| Cause::UnknownState {
            state: Quoted::new(label),
            hint: Hint::new(label, self.names.iter().map(String::as_str)),
        })
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn name(&self, state: usize) -> &str {
        self.names.get_index(state).map_or("?", String::as_str)
    }

    pub fn quoted(&self, state: usize) -> Quoted {
        Quoted::new(self.name(state))
    }

    /// The labels with the numbers in `order`, numbered afresh.
    pub fn reordered(&self, order: impl IntoIterator<Item = usize>) -> Self {
        let names = order
            .into_iter()
            .map(|state| self.name(state).to_owned())
            .collect();
        Self {
            names,
            ..Self::default()
        }
    }

    pub fn to_vec(&self) -> Vec<String> {
        self.names.iter().cloned().collect()
    }
}

/// The labels of one batch of rows, set aside until it is their turn to be numbered.
#[derive(Default)]
pub(super) struct Pending(String);

/// A cell of up to 15 bytes with its length in the 16th, or else the ends of a [`Pending`] label.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Mark(u128);

impl Mark {
    /// The mark of the first `length` bytes of `text`, if they are few enough to need no text set aside.
    #[inline(always)]
    pub fn short(text: &[u8], length: usize) -> Option<Self> {
        const MASKS: [u128; 15] = {
            let (mut masks, mut k) = ([0; 15], 0);
            while k < 15 {
                masks[k] = (256 << (8 * k)) - 1;
                k += 1;
            }
            masks
        };
        let bytes =
            u128::from_le_bytes(*text.first_chunk()?) & MASKS.get(length.wrapping_sub(1))?;
        Some(Self(bytes | (length as u128) << 120))
    }

    #[inline(always)]
    fn length(self) -> usize {
        (self.0 >> 120) as usize
    }
}

impl Pending {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The label is not empty.
    pub fn push(&mut self, label: &str) -> Mark {
        let start = self.0.len() as u128;
        self.0.push_str(label);
        Mark(start << 64 | self.0.len() as u128)
    }

    fn get(&self, mark: Mark) -> &str {
        &self.0[(mark.0 >> 64) as usize..mark.0 as u64 as usize]
    }
}
