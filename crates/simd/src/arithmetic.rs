//! Arithmetic on one number, on a vector, or on several vectors in step.

use bytemuck::Pod;

/// Arithmetic on [`WIDTH`](Self::WIDTH) numbers at once, lane by lane.
pub trait Arithmetic: Copy {
    /// A vector. `bytemuck` casts it to and from `WIDTH` numbers, and it is aligned as they are.
    type V: Pod;
    /// The number of lanes.
    const WIDTH: usize = size_of::<Self::V>() / size_of::<f64>();

    /// This value in every lane.
    fn splat(self, value: f64) -> Self::V;
    /// `a + b`.
    fn add(self, a: Self::V, b: Self::V) -> Self::V;
    /// `a − b`.
    fn sub(self, a: Self::V, b: Self::V) -> Self::V;
    /// `a·b`.
    fn mul(self, a: Self::V, b: Self::V) -> Self::V;
    /// `a/b`.
    fn div(self, a: Self::V, b: Self::V) -> Self::V;
    /// `√a`.
    fn sqrt(self, a: Self::V) -> Self::V;
    /// `|a|`.
    fn abs(self, a: Self::V) -> Self::V;
    /// The larger of the two. Where either is NaN, the result is one of the two.
    fn max(self, a: Self::V, b: Self::V) -> Self::V;
    /// `c + a·b`, fused where the processor can.
    fn add_product(self, a: Self::V, b: Self::V, c: Self::V) -> Self::V;
    /// `c − a·b`, fused where the processor can.
    fn sub_product(self, a: Self::V, b: Self::V, c: Self::V) -> Self::V;
    /// The sum of the lanes.
    fn sum(self, a: Self::V) -> f64;

    /// The numbers from `values[at]` on.
    ///
    /// # Panics
    /// If fewer than `WIDTH` are left.
    #[inline(always)]
    fn load(self, values: &[f64], at: usize) -> Self::V {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[at..][..Self::WIDTH]))
    }

    /// Writes a vector from `values[at]` on.
    ///
    /// # Panics
    /// If there is no room for it.
    #[inline(always)]
    fn store(self, values: &mut [f64], at: usize, vector: Self::V) {
        values[at..][..Self::WIDTH].copy_from_slice(bytemuck::cast_slice(&[vector]));
    }
}

/// Operations on the 64 bits of each lane, which are called its word.
pub trait Bits: Arithmetic {
    /// `a & b`.
    fn and(self, a: Self::V, b: Self::V) -> Self::V;
    /// `a | b`.
    fn or(self, a: Self::V, b: Self::V) -> Self::V;
    /// `a ^ b`.
    fn xor(self, a: Self::V, b: Self::V) -> Self::V;
    /// The wrapping sum of the words.
    fn add_words(self, a: Self::V, b: Self::V) -> Self::V;
    /// `a` where the word is odd, and `b` elsewhere.
    fn select_if_odd(self, word: Self::V, a: Self::V, b: Self::V) -> Self::V;
    /// `a << by`, for `by` below 64.
    fn shift_left(self, a: Self::V, by: u32) -> Self::V;
    /// `a >> by`, for `by` below 64.
    fn shift_right(self, a: Self::V, by: u32) -> Self::V;

    /// This word in every lane.
    #[inline(always)]
    fn splat_word(self, word: u64) -> Self::V {
        self.splat(f64::from_bits(word))
    }
}

/// Defines operations whose arguments and result are all vectors.
macro_rules! operations {
    ($this:ident: $($name:ident($($argument:ident),*) => $body:expr;)*) => {$(
        #[inline(always)]
        fn $name($this, $($argument: Self::V),*) -> Self::V {
            $body
        }
    )*};
}

pub(crate) use operations;

/// `N` vectors in step, so that the latency of one hides that of the others.
#[derive(Clone, Copy)]
pub struct Several<A, const N: usize>(pub A);

/// Defines operations on each of the `N` vectors. Arguments after a semicolon are shared.
macro_rules! on_each {
    ($($name:ident($first:ident $(, $other:ident)* $(; $by:ident)?)),*) => {$(
        #[inline(always)]
        fn $name(self, mut $first: Self::V $(, $other: Self::V)* $(, $by: u32)?) -> Self::V {
            for (index, vector) in $first.iter_mut().enumerate() {
                *vector = self.0.$name(*vector $(, $other[index])* $(, $by)?);
                let _ = index;
            }
            $first
        }
    )*};
}

impl<A: Arithmetic, const N: usize> Arithmetic for Several<A, N>
where
    [A::V; N]: Pod,
{
    type V = [A::V; N];

    #[inline(always)]
    fn splat(self, value: f64) -> Self::V {
        [self.0.splat(value); N]
    }

    #[inline(always)]
    fn sum(self, a: Self::V) -> f64 {
        let mut total = a[0];
        for &vector in &a[1..] {
            total = self.0.add(total, vector);
        }
        self.0.sum(total)
    }

    on_each!(
        add(a, b),
        sub(a, b),
        mul(a, b),
        div(a, b),
        sqrt(a),
        abs(a),
        max(a, b),
        add_product(a, b, c),
        sub_product(a, b, c)
    );
}

impl<A: Bits, const N: usize> Bits for Several<A, N>
where
    [A::V; N]: Pod,
{
    on_each!(
        and(a, b),
        or(a, b),
        xor(a, b),
        add_words(a, b),
        select_if_odd(word, a, b),
        shift_left(a; by),
        shift_right(a; by)
    );
}
