//! The labels of states, numbered in the order in which they appear.

use indexmap::IndexSet;

use super::table::canonical;
use super::{Cause, Error, Hint, Place, Quoted, limits};

/// Distinct labels, each with its number.
#[derive(Default)]
pub(super) struct Labels {
    names: IndexSet<String>,
    /// A cache for labels that are small whole numbers, as those of most long logs are.
    numeric: Vec<Option<u32>>,
}

impl Labels {
    /// The number of `label`, which is given one if it is new.
    #[inline]
    pub fn insert(&mut self, label: &str, place: impl FnOnce() -> Place) -> Result<usize, Error> {
        match small_number(label.as_bytes()) {
            Some(small) => self.insert_small(small, place),
            None => self.insert_text(label, place),
        }
    }

    /// The same for the label that has been set aside as `mark`.
    #[inline(always)]
    pub fn insert_marked(
        &mut self,
        mark: Mark,
        pending: &Pending,
        place: impl FnOnce() -> Place,
    ) -> Result<usize, Error> {
        match mark {
            Mark::Small(small) => self.insert_small(small, place),
            Mark::Text(start, end) => {
                self.insert_text(&pending.0[start as usize..end as usize], place)
            }
        }
    }

    #[inline]
    fn insert_small(&mut self, small: u32, place: impl FnOnce() -> Place) -> Result<usize, Error> {
        match self.numeric.get(small as usize) {
            Some(&Some(known)) => Ok(known as usize),
            _ => self.remember_small(small as usize, place),
        }
    }

    #[cold]
    fn remember_small(
        &mut self,
        small: usize,
        place: impl FnOnce() -> Place,
    ) -> Result<usize, Error> {
        let number = self.insert_text(&small.to_string(), place)?;
        self.numeric.resize(self.numeric.len().max(small + 1), None);
        self.numeric[small] = Some(number as u32);
        Ok(number)
    }

    fn insert_text(&mut self, label: &str, place: impl FnOnce() -> Place) -> Result<usize, Error> {
        let label = canonical(label);
        let known = self.names.get_index_of(label.as_ref());
        let number = known.unwrap_or_else(|| self.names.insert_full(label.into_owned()).0);
        limits::STATES.check(self.names.len(), place)?;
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
            numeric: Vec::new(),
        }
    }

    pub fn to_vec(&self) -> Vec<String> {
        self.names.iter().cloned().collect()
    }
}

/// The labels of one batch of rows, set aside until it is their turn to be numbered.
#[derive(Default)]
pub(super) struct Pending(String);

/// A label among the [`Pending`] ones.
#[derive(Clone, Copy)]
pub(super) enum Mark {
    Small(u32),
    Text(u32, u32),
}

impl Mark {
    /// The mark of a small whole number, which needs no text set aside.
    #[inline(always)]
    pub fn small(label: &[u8]) -> Option<Self> {
        small_number(label).map(Self::Small)
    }
}

impl Pending {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub fn push(&mut self, label: &str) -> Mark {
        Mark::small(label.as_bytes()).unwrap_or_else(|| {
            let start = self.0.len() as u32;
            self.0.push_str(label);
            Mark::Text(start, self.0.len() as u32)
        })
    }
}

/// Up to six digits with no leading zero, and perhaps `.0`.
#[inline(always)]
fn small_number(label: &[u8]) -> Option<u32> {
    let ([digits @ .., b'.', b'0'] | digits) = label;
    if !matches!(digits, [b'0'] | [b'1'..=b'9', ..]) || digits.len() > 6 {
        return None;
    }
    let mut number = 0;
    for digit in digits {
        number = 10 * number + char::from(*digit).to_digit(10)?;
    }
    Some(number)
}
