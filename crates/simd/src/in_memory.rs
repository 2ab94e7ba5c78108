//! Loads that the compiler may not rearrange.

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
        // SAFETY: a reference can always be read.
        unsafe { std::ptr::read_volatile(&self.0) }
    }

    /// Stores a value.
    #[inline(always)]
    pub fn set(&mut self, value: f64) {
        self.0 = value;
    }
}

/// The same pair, as indices. If it has just been read, one load fetches both halves, where the compiler would
/// use two. A processor starts only two loads a cycle once any is of a wide vector.
#[inline(always)]
pub fn in_one_load(pair: [u32; 2]) -> [usize; 2] {
    #[cfg(target_arch = "x86_64")]
    {
        let low;
        let mut high = pair[0] as usize | (pair[1] as usize) << 32;
        // SAFETY: it touches only its two registers and the flags.
        unsafe {
            std::arch::asm!(
                "mov {low:e}, {high:e}",
                "shr {high}, 32",
                low = out(reg) low,
                high = inout(reg) high,
                options(pure, nomem, nostack),
            );
        }
        [low, high]
    }
    #[cfg(not(target_arch = "x86_64"))]
    pair.map(|half| half as usize)
}
