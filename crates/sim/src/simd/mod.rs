//! The few vector operations that the kernels are written in, on each instruction set.

mod arithmetic;
mod isa;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::fmt;

#[cfg(target_arch = "x86_64")]
use pulp::x86::{V3, V4};
use pulp::{Scalar128b, Simd};

pub(super) use self::arithmetic::{Arithmetic, Bits, Several, Single};
pub(super) use self::isa::{Gather, Isa};

/// The vector instructions that a simulation runs on. Results differ between them by rounding.
#[derive(Clone, Copy, Debug)]
pub struct InstructionSet(Level);

#[derive(Clone, Copy, Debug)]
enum Level {
    Portable,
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
        let levels = [
            Some(Level::Portable),
            #[cfg(target_arch = "x86_64")]
            V3::try_new().map(Level::Avx2),
            #[cfg(target_arch = "x86_64")]
            V4::try_new().map(Level::Avx512),
        ];
        levels.into_iter().flatten().map(Self).collect()
    }

    /// The fastest that this processor has.
    pub fn best() -> Self {
        Self::available().pop().unwrap_or(Self::PORTABLE)
    }

    /// The number of `f64` in a vector.
    pub fn width(self) -> usize {
        self.describe().1
    }

    /// The vector registers.
    pub(super) fn registers(self) -> usize {
        self.describe().2
    }

    fn describe(self) -> (&'static str, usize, usize) {
        match self.0 {
            Level::Portable => ("portable", Scalar128b::WIDTH, Scalar128b::REGISTER_COUNT),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => ("AVX2", V3::WIDTH, V3::REGISTER_COUNT),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => ("AVX-512", V4::WIDTH, V4::REGISTER_COUNT),
        }
    }

    /// Runs `work`, compiled for these instructions.
    #[inline(never)]
    pub(super) fn run(self, work: impl Vectorised) {
        match self.0 {
            Level::Portable => work.run(Scalar128b),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(simd) => simd.vectorize(Call(simd, work)),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(simd) => simd.vectorize(Call(simd, work)),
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
pub(super) trait Vectorised {
    fn run<S: Isa>(self, simd: S);
}

#[cfg(target_arch = "x86_64")]
struct Call<S, W>(S, W);

#[cfg(target_arch = "x86_64")]
impl<S: Isa, W: Vectorised> pulp::NullaryFnOnce for Call<S, W> {
    type Output = ();

    #[inline(always)]
    fn call(self) {
        self.1.run(self.0);
    }
}

/// Repeats `body` for each `index` below a constant count of at most eight. The compiler would not
/// unroll a loop this long, and its arrays would then live in memory.
macro_rules! unrolled {
    ($index:ident < 4 => $body:block) => {
        unrolled!($index, 4, $body, 0 1 2 3)
    };
    ($index:ident < $count:expr => $body:block) => {
        unrolled!($index, $count, $body, 0 1 2 3 4 5 6 7)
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
pub(super) use unrolled;
