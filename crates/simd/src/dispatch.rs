//! The choice of an instruction set at run time.

use std::fmt;

#[cfg(target_arch = "aarch64")]
use pulp::aarch64::Neon;
#[cfg(target_arch = "x86_64")]
use pulp::x86::{V3, V4};
use pulp::{Scalar128b, Simd};

use crate::arithmetic::Arithmetic;
use crate::isa::Isa;

/// Vector instructions that this processor has. Results differ between them by rounding.
#[derive(Clone, Copy, Debug)]
pub struct InstructionSet(Level);

#[derive(Clone, Copy, Debug)]
enum Level {
    Portable,
    #[cfg(target_arch = "aarch64")]
    Neon(Neon),
    #[cfg(target_arch = "x86_64")]
    Avx2(V3),
    #[cfg(target_arch = "x86_64")]
    Avx512(V4),
}

impl InstructionSet {
    /// Plain Rust, which runs everywhere.
    pub const PORTABLE: Self = Self(Level::Portable);

    /// Those that this processor has, slowest first.
    pub fn available() -> Vec<Self> {
        Self::detected().collect()
    }

    fn detected() -> impl Iterator<Item = Self> {
        let levels = [
            Some(Level::Portable),
            #[cfg(target_arch = "aarch64")]
            Neon::try_new().map(Level::Neon),
            #[cfg(target_arch = "x86_64")]
            V3::try_new().map(Level::Avx2),
            #[cfg(target_arch = "x86_64")]
            V4::try_new().map(Level::Avx512),
        ];
        levels.into_iter().flatten().map(Self)
    }

    /// The fastest that this processor has.
    pub fn best() -> Self {
        Self::detected().last().unwrap_or(Self::PORTABLE)
    }

    /// Whether it is [`PORTABLE`](Self::PORTABLE).
    pub fn is_portable(self) -> bool {
        matches!(self.0, Level::Portable)
    }

    /// The number of `f64` in a vector.
    pub fn width(self) -> usize {
        self.describe().1
    }

    /// The number of vector registers.
    pub fn registers(self) -> usize {
        self.describe().2
    }

    fn describe(self) -> (&'static str, usize, usize) {
        match self.0 {
            Level::Portable => ("portable", Scalar128b::WIDTH, Scalar128b::REGISTER_COUNT),
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => ("NEON", Neon::WIDTH, Neon::REGISTER_COUNT),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => ("AVX2", V3::WIDTH, V3::REGISTER_COUNT),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => ("AVX-512", V4::WIDTH, V4::REGISTER_COUNT),
        }
    }

    /// Runs `work`, compiled for these instructions.
    #[inline(never)]
    pub fn run<R>(self, work: impl Vectorised<R>) -> R {
        match self.0 {
            Level::Portable => work.run(Scalar128b),
            // Every target of this architecture with a standard library is compiled with NEON.
            #[cfg(target_arch = "aarch64")]
            Level::Neon(simd) => work.run(simd),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(simd) => simd.vectorize(
                #[inline(always)]
                || work.run(simd),
            ),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(simd) => simd.vectorize(
                #[inline(always)]
                || work.run(simd),
            ),
        }
    }
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.describe().0)
    }
}

/// Work that is compiled once for each instruction set. `run`, and every function or closure under
/// it that touches a vector, must be `#[inline(always)]` to be compiled with those instructions.
pub trait Vectorised<R = ()> {
    /// Does the work on these instructions.
    fn run<S: Isa>(self, simd: S) -> R;
}

/// Repeats `body` for each `index` below a constant count of at most eight. The compiler would not
/// unroll a loop this long, and its arrays would then live in memory.
#[macro_export]
macro_rules! unrolled {
    ($index:ident < 4 => $body:block) => {
        $crate::unrolled!($index, 4, $body, 0 1 2 3)
    };
    ($index:ident < $count:expr => $body:block) => {
        $crate::unrolled!($index, $count, $body, 0 1 2 3 4 5 6 7)
    };
    ($index:ident, $count:expr, $body:block, $($value:literal)*) => {{
        $({
            #[allow(non_upper_case_globals)]
            const $index: usize = $value;
            #[allow(unconditional_panic, clippy::out_of_bounds_indexing, reason = "the count guards the index")]
            if const { $index < $count } $body
        })*
    }};
}
