//! The few vector operations that the kernels are written in, on each instruction set.

use std::fmt;

use bytemuck::Pod;
#[cfg(target_arch = "x86_64")]
use pulp::x86::{V3, V4};
use pulp::{Scalar128b, Simd, cast};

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

    fn describe(self) -> (&'static str, usize) {
        match self.0 {
            Level::Portable => ("portable", Scalar128b::WIDTH),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => ("AVX2", V3::WIDTH),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => ("AVX-512", V4::WIDTH),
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

/// Arithmetic on `WIDTH` numbers at once.
pub(super) trait Arithmetic: Copy {
    type V: Pod;
    const WIDTH: usize = size_of::<Self::V>() / size_of::<f64>();

    fn splat(self, value: f64) -> Self::V;
    fn add(self, a: Self::V, b: Self::V) -> Self::V;
    fn sub(self, a: Self::V, b: Self::V) -> Self::V;
    fn mul(self, a: Self::V, b: Self::V) -> Self::V;
    /// `c + a·b`, fused where the processor can.
    fn add_product(self, a: Self::V, b: Self::V, c: Self::V) -> Self::V;
    /// `c − a·b`, likewise.
    fn sub_product(self, a: Self::V, b: Self::V, c: Self::V) -> Self::V;

    /// The numbers from `values[at]` on.
    #[inline(always)]
    fn load(self, values: &[f64], at: usize) -> Self::V {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[at..][..Self::WIDTH]))
    }
}

/// What random numbers need besides, mostly on the 64 bits of each lane.
pub(super) trait Bits: Arithmetic {
    fn div(self, a: Self::V, b: Self::V) -> Self::V;
    fn sqrt(self, a: Self::V) -> Self::V;
    fn and(self, a: Self::V, b: Self::V) -> Self::V;
    fn or(self, a: Self::V, b: Self::V) -> Self::V;
    fn xor(self, a: Self::V, b: Self::V) -> Self::V;
    fn add_words(self, a: Self::V, b: Self::V) -> Self::V;
    fn shift_left(self, a: Self::V, by: u32) -> Self::V;
    fn shift_right(self, a: Self::V, by: u32) -> Self::V;

    #[inline(always)]
    fn splat_word(self, word: u64) -> Self::V {
        self.splat(f64::from_bits(word))
    }
}

/// An instruction set, with the operations that pulp does not offer on all of them.
pub(super) trait Isa: Simd {
    const FUSED: bool;

    fn shl(self, a: Self::f64s, by: u32) -> Self::f64s;
    fn shr(self, a: Self::f64s, by: u32) -> Self::f64s;
    /// The 64-bit products of the low 32 bits of each lane.
    fn mul_low_halves(self, a: Self::f64s, b: Self::f64s) -> Self::f64s;
    /// A bit for each lane.
    fn lanes_set(self, mask: Self::m64s) -> u32;
    /// The first and the second words of the pair at a quarter of each place.
    ///
    /// # Safety
    /// There is a place for each lane, and each is four times an index of `pairs`.
    unsafe fn gather_pairs(self, pairs: &[[u64; 2]], places: &[u64]) -> [Self::f64s; 2];
    /// For each of four vectors, `scale` times the sum of its lanes, in every lane. The order of
    /// the additions is the same for all four.
    fn spread_sums(self, vectors: [Self::f64s; 4], scale: Self::f64s) -> [Self::f64s; 4];
    /// Asks for the cache line at this address, which need not be valid.
    fn prefetch(self, address: *const f64);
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

impl<S: Isa> Arithmetic for S {
    type V = S::f64s;

    #[inline(always)]
    fn splat(self, value: f64) -> Self::V {
        self.splat_f64s(value)
    }

    operations! { self:
        add(a, b) => self.add_f64s(a, b);
        sub(a, b) => self.sub_f64s(a, b);
        mul(a, b) => self.mul_f64s(a, b);
        add_product(a, b, c) =>
            if S::FUSED { self.mul_add_f64s(a, b, c) } else { self.add(c, self.mul(a, b)) };
        sub_product(a, b, c) =>
            if S::FUSED { self.negate_mul_add_f64s(a, b, c) } else { self.sub(c, self.mul(a, b)) };
    }
}

impl<S: Isa> Bits for S {
    operations! { self:
        div(a, b) => self.div_f64s(a, b);
        sqrt(a) => self.sqrt_f64s(a);
        and(a, b) => self.and_f64s(a, b);
        or(a, b) => self.or_f64s(a, b);
        xor(a, b) => self.xor_f64s(a, b);
        add_words(a, b) => cast(self.add_u64s(cast(a), cast(b)));
    }

    #[inline(always)]
    fn shift_left(self, a: Self::V, by: u32) -> Self::V {
        self.shl(a, by)
    }

    #[inline(always)]
    fn shift_right(self, a: Self::V, by: u32) -> Self::V {
        self.shr(a, by)
    }
}

/// Two vectors in step, so that the latency of one hides that of the other.
#[derive(Clone, Copy)]
pub(super) struct Pair<A>(pub(super) A);

macro_rules! on_both {
    ($($name:ident($($argument:ident),*)),*) => {
        operations! { self: $(
            $name($($argument),*) => [self.0.$name($($argument[0]),*), self.0.$name($($argument[1]),*)];
        )*}
    };
}

impl<A: Arithmetic> Arithmetic for Pair<A> {
    type V = [A::V; 2];

    #[inline(always)]
    fn splat(self, value: f64) -> Self::V {
        [self.0.splat(value); 2]
    }

    on_both!(
        add(a, b),
        sub(a, b),
        mul(a, b),
        add_product(a, b, c),
        sub_product(a, b, c)
    );
}

impl<A: Bits> Bits for Pair<A> {
    on_both!(
        div(a, b),
        sqrt(a),
        and(a, b),
        or(a, b),
        xor(a, b),
        add_words(a, b)
    );

    #[inline(always)]
    fn shift_left(self, [a, b]: Self::V, by: u32) -> Self::V {
        [self.0.shift_left(a, by), self.0.shift_left(b, by)]
    }

    #[inline(always)]
    fn shift_right(self, [a, b]: Self::V, by: u32) -> Self::V {
        [self.0.shift_right(a, by), self.0.shift_right(b, by)]
    }
}

/// One number at a time, rounded as the instruction set rounds.
#[derive(Clone, Copy)]
pub(super) struct Single<S>(pub(super) S);

impl<S: Isa> Arithmetic for Single<S> {
    type V = f64;

    #[inline(always)]
    fn splat(self, value: f64) -> f64 {
        value
    }

    operations! { self:
        add(a, b) => a + b;
        sub(a, b) => a - b;
        mul(a, b) => a * b;
        add_product(a, b, c) => if S::FUSED { a.mul_add(b, c) } else { c + a * b };
        sub_product(a, b, c) => self.add_product(-a, b, c);
    }
}

/// # Safety
/// The place is four times an index of `pairs`.
#[inline(always)]
unsafe fn pair_at(pairs: &[[u64; 2]], place: u64) -> [u64; 2] {
    debug_assert!(place.is_multiple_of(4) && place / 4 < pairs.len() as u64);
    // SAFETY: as the caller vouches.
    unsafe { *pairs.as_ptr().byte_add(4 * place as usize) }
}

impl Isa for Scalar128b {
    const FUSED: bool = cfg!(target_arch = "aarch64");

    #[inline(always)]
    fn shl(self, a: Self::f64s, by: u32) -> Self::f64s {
        let [low, high]: [u64; 2] = cast(a);
        cast([low << by, high << by])
    }

    #[inline(always)]
    fn shr(self, a: Self::f64s, by: u32) -> Self::f64s {
        let [low, high]: [u64; 2] = cast(a);
        cast([low >> by, high >> by])
    }

    #[inline(always)]
    fn spread_sums(self, vectors: [Self::f64s; 4], scale: Self::f64s) -> [Self::f64s; 4] {
        vectors.map(|vector| self.mul(self.splat(vector.0 + vector.1), scale))
    }

    #[inline(always)]
    fn mul_low_halves(self, a: Self::f64s, b: Self::f64s) -> Self::f64s {
        let low = self.splat_word(u32::MAX.into());
        cast(self.mul_u64s(cast(self.and(a, low)), cast(self.and(b, low))))
    }

    #[inline(always)]
    fn lanes_set(self, mask: Self::m64s) -> u32 {
        u32::from(mask.0.is_set()) | u32::from(mask.1.is_set()) << 1
    }

    #[inline(always)]
    unsafe fn gather_pairs(self, pairs: &[[u64; 2]], places: &[u64]) -> [Self::f64s; 2] {
        // SAFETY: as the caller vouches.
        let [a, b] = unsafe { [pair_at(pairs, places[0]), pair_at(pairs, places[1])] };
        cast([[a[0], b[0]], [a[1], b[1]]])
    }

    #[inline(always)]
    fn prefetch(self, _: *const f64) {}
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__m256d, __m512d, _MM_HINT_T0};

    use super::{Isa, V3, V4, cast, pair_at};

    /// Two loads are quicker than the gather instructions on many processors.
    ///
    /// # Safety
    /// As for [`pair_at`].
    #[inline(always)]
    unsafe fn two_pairs(simd: V3, pairs: &[[u64; 2]], low: u64, high: u64) -> __m256d {
        // SAFETY: as the caller vouches.
        let (low, high) = unsafe { (pair_at(pairs, low), pair_at(pairs, high)) };
        simd.avx._mm256_set_m128d(cast(high), cast(low))
    }

    impl Isa for V3 {
        const FUSED: bool = true;

        #[inline(always)]
        fn shl(self, a: Self::f64s, by: u32) -> Self::f64s {
            cast(
                self.avx2
                    ._mm256_sllv_epi64(cast(a), cast([u64::from(by); 4])),
            )
        }

        #[inline(always)]
        fn shr(self, a: Self::f64s, by: u32) -> Self::f64s {
            cast(
                self.avx2
                    ._mm256_srlv_epi64(cast(a), cast([u64::from(by); 4])),
            )
        }

        #[inline(always)]
        fn mul_low_halves(self, a: Self::f64s, b: Self::f64s) -> Self::f64s {
            cast(self.avx2._mm256_mul_epu32(cast(a), cast(b)))
        }

        #[inline(always)]
        fn lanes_set(self, mask: Self::m64s) -> u32 {
            self.avx._mm256_movemask_pd(cast(mask)) as u32
        }

        #[inline(always)]
        unsafe fn gather_pairs(self, pairs: &[[u64; 2]], at: &[u64]) -> [Self::f64s; 2] {
            // SAFETY: as the caller vouches.
            let (even, odd) = unsafe {
                (
                    two_pairs(self, pairs, at[0], at[2]),
                    two_pairs(self, pairs, at[1], at[3]),
                )
            };
            cast([
                self.avx._mm256_unpacklo_pd(even, odd),
                self.avx._mm256_unpackhi_pd(even, odd),
            ])
        }

        #[inline(always)]
        fn spread_sums(self, vectors: [Self::f64s; 4], scale: Self::f64s) -> [Self::f64s; 4] {
            let (avx, [a, b, c, d]): (_, [__m256d; 4]) = (self.avx, cast(vectors));
            let ab = avx._mm256_add_pd(avx._mm256_unpacklo_pd(a, b), avx._mm256_unpackhi_pd(a, b));
            let cd = avx._mm256_add_pd(avx._mm256_unpacklo_pd(c, d), avx._mm256_unpackhi_pd(c, d));
            let crossed = avx._mm256_permute2f128_pd::<0x21>(ab, cd);
            let sums = avx._mm256_add_pd(avx._mm256_blend_pd::<0b1100>(ab, cd), crossed);
            let scaled = avx._mm256_mul_pd(sums, cast(scale));
            cast([
                self.avx2._mm256_permute4x64_pd::<0x00>(scaled),
                self.avx2._mm256_permute4x64_pd::<0x55>(scaled),
                self.avx2._mm256_permute4x64_pd::<0xaa>(scaled),
                self.avx2._mm256_permute4x64_pd::<0xff>(scaled),
            ])
        }

        #[inline(always)]
        fn prefetch(self, address: *const f64) {
            // SAFETY: a prefetch reads nothing and never faults.
            unsafe { std::arch::x86_64::_mm_prefetch::<_MM_HINT_T0>(address.cast()) }
        }
    }

    impl Isa for V4 {
        const FUSED: bool = true;

        #[inline(always)]
        fn shl(self, a: Self::f64s, by: u32) -> Self::f64s {
            cast(
                self.avx512f
                    ._mm512_sllv_epi64(cast(a), cast([u64::from(by); 8])),
            )
        }

        #[inline(always)]
        fn shr(self, a: Self::f64s, by: u32) -> Self::f64s {
            cast(
                self.avx512f
                    ._mm512_srlv_epi64(cast(a), cast([u64::from(by); 8])),
            )
        }

        #[inline(always)]
        fn mul_low_halves(self, a: Self::f64s, b: Self::f64s) -> Self::f64s {
            cast(self.avx512f._mm512_mul_epu32(cast(a), cast(b)))
        }

        #[inline(always)]
        fn lanes_set(self, mask: Self::m64s) -> u32 {
            mask.0.into()
        }

        #[inline(always)]
        unsafe fn gather_pairs(self, pairs: &[[u64; 2]], at: &[u64]) -> [Self::f64s; 2] {
            // SAFETY: as the caller vouches.
            let [a, b, c, d] = unsafe {
                [
                    two_pairs(*self, pairs, at[0], at[2]),
                    two_pairs(*self, pairs, at[4], at[6]),
                    two_pairs(*self, pairs, at[1], at[3]),
                    two_pairs(*self, pairs, at[5], at[7]),
                ]
            };
            let avx = self.avx512f;
            let even = avx._mm512_insertf64x4::<1>(avx._mm512_castpd256_pd512(a), b);
            let odd = avx._mm512_insertf64x4::<1>(avx._mm512_castpd256_pd512(c), d);
            cast([
                avx._mm512_unpacklo_pd(even, odd),
                avx._mm512_unpackhi_pd(even, odd),
            ])
        }

        #[inline(always)]
        fn spread_sums(self, vectors: [Self::f64s; 4], scale: Self::f64s) -> [Self::f64s; 4] {
            let (avx, [a, b, c, d]): (_, [__m512d; 4]) = (self.avx512f, cast(vectors));
            let ab = avx._mm512_add_pd(avx._mm512_unpacklo_pd(a, b), avx._mm512_unpackhi_pd(a, b));
            let cd = avx._mm512_add_pd(avx._mm512_unpacklo_pd(c, d), avx._mm512_unpackhi_pd(c, d));
            let crossed = avx._mm512_shuffle_f64x2::<0x4e>(ab, cd);
            let halves = avx._mm512_add_pd(avx._mm512_mask_blend_pd(0xf0, ab, cd), crossed);
            // The lanes now hold a, b, a, b, c, d, c, d. Drawing on both copies below stops the
            // compiler from splitting each permutation in two.
            let sums = avx._mm512_add_pd(halves, avx._mm512_permutex_pd::<0x4e>(halves));
            let scaled = avx._mm512_mul_pd(sums, cast(scale));
            cast([
                avx._mm512_permutexvar_pd(cast([0_u64, 2, 0, 0, 0, 0, 2, 0]), scaled),
                avx._mm512_permutexvar_pd(cast([1_u64, 3, 1, 1, 1, 1, 3, 1]), scaled),
                avx._mm512_permutexvar_pd(cast([4_u64, 6, 4, 4, 4, 4, 6, 4]), scaled),
                avx._mm512_permutexvar_pd(cast([5_u64, 7, 5, 5, 5, 5, 7, 5]), scaled),
            ])
        }

        #[inline(always)]
        fn prefetch(self, address: *const f64) {
            V3::prefetch(*self, address);
        }
    }
}

/// Repeats `body` for `index` from 0 to 3. The compiler would not unroll a loop this long, and its
/// arrays would then live in memory.
macro_rules! four_times {
    ($index:ident => $body:block) => {
        four_times!($index, $body, 0 1 2 3)
    };
    ($index:ident, $body:block, $($value:literal)*) => {{
        $({
            #[allow(non_upper_case_globals)]
            const $index: usize = $value;
            $body
        })*
    }};
}
pub(super) use four_times;
