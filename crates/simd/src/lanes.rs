//! Formulas that are written once, and run on one number or on several side by side.

use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable};

use crate::arithmetic::{Arithmetic, Bits, operations};
use crate::elementary::{self, Logarithm};

/// Runs `work`, compiled for the widest vectors that the processor has.
///
/// That covers only what is inlined, so mark the closure and what it calls `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// An `f64`, or [`Lanes`] of them.
pub trait Real:
    Pod
    + From<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Mul<f64, Output = Self>
{
    /// Applies `function` to each lane of both. One without calls becomes vector code.
    fn zip(self, other: Self, function: impl Fn(f64, f64) -> f64) -> Self;

    /// Applies `function` to each lane.
    fn map(self, function: impl Fn(f64) -> f64) -> Self;

    /// `e^x`. Lanes give 0 below `e^−707`, which is about the least normal number.
    fn exp(self) -> Self;

    /// The natural logarithm.
    fn ln(self) -> Self;

    /// The sine and the cosine.
    fn sin_cos(self) -> (Self, Self);

    /// `|x|^exponent`, for a positive exponent. Lanes take the [`exp`](Self::exp) of its logarithm, so
    /// their relative error is a few roundings of that.
    fn abs_pow(self, exponent: f64) -> Self;
}

impl Real for f64 {
    #[inline(always)]
    fn zip(self, other: Self, function: impl Fn(f64, f64) -> f64) -> Self {
        function(self, other)
    }

    #[inline(always)]
    fn map(self, function: impl Fn(f64) -> f64) -> Self {
        function(self)
    }

    #[inline(always)]
    fn exp(self) -> Self {
        self.exp()
    }

    #[inline(always)]
    fn ln(self) -> Self {
        self.ln()
    }

    #[inline(always)]
    fn sin_cos(self) -> (Self, Self) {
        self.sin_cos()
    }

    #[inline(always)]
    fn abs_pow(self, exponent: f64) -> Self {
        self.abs().powf(exponent)
    }
}

/// Two of the widest vectors, so that one hides the latency of the other.
pub type Lanes = Pack<16>;

/// Numbers side by side, none of which affects another. `N` is 8 or 16.
///
/// Their operations become vector instructions within [`vectorised`]. None is fused, so every
/// processor gives the same bits.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, align(64))]
pub struct Pack<const N: usize>(pub [f64; N]);

// SAFETY: any bits are `f64`, and these sizes leave no padding.
unsafe impl Zeroable for Pack<8> {}
// SAFETY: as above.
unsafe impl Zeroable for Pack<16> {}
// SAFETY: as above.
unsafe impl Pod for Pack<8> {}
// SAFETY: as above.
unsafe impl Pod for Pack<16> {}

impl<const N: usize> Pack<N> {
    /// The number of lanes.
    pub const COUNT: usize = N;

    /// Applies `function` to each lane of both.
    #[inline(always)]
    pub fn zip_with(mut self, other: Self, function: impl Fn(f64, f64) -> f64) -> Self {
        keep_outer_loops_scalar();
        for lane in 0..N {
            self.0[lane] = function(self.0[lane], other.0[lane]);
        }
        self
    }

    /// The sum of the lanes.
    #[inline(always)]
    pub fn sum(self) -> f64 {
        let mut sums = Pack([-0.0; 8]);
        for &eight in self.0.as_chunks().0 {
            sums = sums + Pack(eight);
        }
        let [a, b, c, d, e, f, g, h] = sums.0;
        ((a + e) + (c + g)) + ((b + f) + (d + h))
    }

    /// Applies `function` to `values`, a pack at a time, within [`vectorised`].
    #[inline(always)]
    pub fn apply(values: &mut [f64], function: impl Fn(Self) -> Self) {
        vectorised(
            #[inline(always)]
            || {
                let (whole, rest) = values.as_chunks_mut();
                let mut last = [1.0; N];
                last[..rest.len()].copy_from_slice(rest);
                for chunk in whole.iter_mut().chain([&mut last]) {
                    *chunk = function(Self(*chunk)).0;
                }
                rest.copy_from_slice(&last[..rest.len()]);
            },
        );
    }
}

impl<const N: usize> Default for Pack<N> {
    #[inline(always)]
    fn default() -> Self {
        Self::from(0.0)
    }
}

impl<const N: usize> From<f64> for Pack<N> {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self([value; N])
    }
}

impl Real for Lanes {
    #[inline(always)]
    fn zip(self, other: Self, function: impl Fn(f64, f64) -> f64) -> Self {
        self.zip_with(other, function)
    }

    #[inline(always)]
    fn map(self, function: impl Fn(f64) -> f64) -> Self {
        self.zip(self, |x, _| function(x))
    }

    #[inline(always)]
    fn exp(self) -> Self {
        let result = elementary::exp(Unfused, self.map(|x| x.clamp(-707.0, 710.0)));
        result.zip(self, |result, x| if x < -707.0 { 0.0 } else { result })
    }

    #[inline(always)]
    fn ln(self) -> Self {
        let result = Logarithm::times(1.0).of_parts(Unfused, Logarithm::parts(Unfused, self));
        mend(
            result,
            self,
            |x| (f64::MIN_POSITIVE..=f64::MAX).contains(&x),
            f64::ln,
        )
    }

    #[inline(always)]
    fn sin_cos(self) -> (Self, Self) {
        let (sine, cosine) = elementary::sin_cos(Unfused, self);
        let usual = |x: f64| x.abs() < 1e6;
        (
            mend(sine, self, usual, f64::sin),
            mend(cosine, self, usual, f64::cos),
        )
    }

    #[inline(always)]
    fn abs_pow(self, exponent: f64) -> Self {
        (self.map(f64::abs).ln() * exponent).exp()
    }
}

/// Leaves the rare lanes of `input` that are not `usual` to the standard library.
#[inline(always)]
fn mend(
    mut result: Lanes,
    input: Lanes,
    usual: fn(f64) -> bool,
    exact: impl Fn(f64) -> f64,
) -> Lanes {
    #[cold]
    #[inline(never)]
    fn replace(
        result: &mut Lanes,
        input: &Lanes,
        usual: fn(f64) -> bool,
        exact: &dyn Fn(f64) -> f64,
    ) {
        *result = result.zip(*input, |found, x| if usual(x) { found } else { exact(x) });
    }
    if !input.0.iter().fold(true, |all, &x| all & usual(x)) {
        replace(&mut result, &input, usual, &exact);
    }
    result
}

/// The arithmetic of [`Lanes`], for the formulas that they share with the vectors of an instruction set.
#[derive(Clone, Copy)]
struct Unfused;

impl Arithmetic for Unfused {
    type V = Lanes;

    #[inline(always)]
    fn splat(self, value: f64) -> Lanes {
        value.into()
    }

    #[inline(always)]
    fn sum(self, a: Lanes) -> f64 {
        a.sum()
    }

    operations! { self:
        add(a, b) => a + b;
        sub(a, b) => a - b;
        mul(a, b) => a * b;
        div(a, b) => a.zip(b, |a, b| a / b);
        sqrt(a) => a.map(f64::sqrt);
        abs(a) => a.map(f64::abs);
        max(a, b) => a.zip(b, f64::max);
        add_product(a, b, c) => c + a * b;
        sub_product(a, b, c) => c - a * b;
    }
}

impl Bits for Unfused {
    operations! { self:
        and(a, b) => zip_words(a, b, |a, b| a & b);
        or(a, b) => zip_words(a, b, |a, b| a | b);
        xor(a, b) => zip_words(a, b, |a, b| a ^ b);
        add_words(a, b) => zip_words(a, b, u64::wrapping_add);
        select_if_odd(word, a, b) =>
            self.xor(b, zip_words(self.xor(a, b), word, |swap, word| swap & (word & 1).wrapping_neg()));
    }

    #[inline(always)]
    fn shift_left(self, a: Lanes, by: u32) -> Lanes {
        zip_words(a, a, |a, _| a << by)
    }

    #[inline(always)]
    fn shift_right(self, a: Lanes, by: u32) -> Lanes {
        zip_words(a, a, |a, _| a >> by)
    }
}

#[inline(always)]
fn zip_words(a: Lanes, b: Lanes, function: impl Fn(u64, u64) -> u64) -> Lanes {
    a.zip(
        b,
        #[inline(always)]
        |a, b| f64::from_bits(function(a.to_bits(), b.to_bits())),
    )
}

/// The compiler would vectorise a loop over packs across its iterations, with gathers that make
/// it ten times slower. It leaves alone a loop that holds assembly, even of no instructions.
#[inline(always)]
pub(crate) fn keep_outer_loops_scalar() {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: it does nothing.
    unsafe {
        std::arch::asm!("", options(nomem, nostack, preserves_flags));
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl<const N: usize, T: Into<Pack<N>>> $name<T> for Pack<N> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: T) -> Self {
                self.zip_with(other.into(), $name::$method)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul);
