//! A rule's arithmetic on vector instructions.

use surestep_rule::LaneArithmetic;
use surestep_simd::Arithmetic;

/// Covers a machine's lanes with whole vectors, so their number is a multiple of every width.
#[derive(Clone, Copy)]
pub struct InVectors<S>(pub S);

impl<S: Arithmetic, const L: usize> LaneArithmetic<L> for InVectors<S> {
    #[inline(always)]
    fn product(self, a: [f64; L], b: [f64; L]) -> [f64; L] {
        let simd = self.0;
        let mut out = [0.0; L];
        for index in 0..L / S::WIDTH {
            let at = index * S::WIDTH;
            simd.store(&mut out, at, simd.mul(simd.load(&a, at), simd.load(&b, at)));
        }
        out
    }

    #[inline(always)]
    fn add_product(self, sum: [f64; L], a: [f64; L], b: [f64; L]) -> [f64; L] {
        let simd = self.0;
        let mut out = [0.0; L];
        for index in 0..L / S::WIDTH {
            let at = index * S::WIDTH;
            let total = simd.add_product(simd.load(&a, at), simd.load(&b, at), simd.load(&sum, at));
            simd.store(&mut out, at, total);
        }
        out
    }
}
