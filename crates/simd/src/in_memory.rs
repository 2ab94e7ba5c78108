//! Numbers that the compiler may not move into registers.

/// A number that is read from memory at each use, so that it takes no register in between.
#[derive(Clone, Copy, Debug)]
pub struct InMemory(f64);

impl InMemory {
    /// Holds this value.
    #[inline(always)]
    pub fn new(value: f64) -> Self {
        Self(value)
    }

    /// Loads the value.
    #[inline(always)]
    pub fn get(&self) -> f64 {
        read(&self.0)
    }

    /// Stores a value.
    #[inline(always)]
    pub fn set(&mut self, value: f64) {
        self.0 = value;
    }
}

/// A load that the compiler neither leaves out nor splits.
#[inline(always)]
pub(crate) fn read<T: Copy>(value: &T) -> T {
    // SAFETY: a reference can always be read.
    unsafe { std::ptr::read_volatile(value) }
}
