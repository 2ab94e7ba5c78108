/// The two operations that most of a [`Machine`](crate::Machine)'s time goes into, on `L` lanes at once.
///
/// A caller with vector instructions supplies its own to
/// [`evaluate_with`](crate::Machine::evaluate_with).
pub trait LaneArithmetic<const L: usize>: Copy {
    /// `a·b` in each lane.
    fn product(self, a: [f64; L], b: [f64; L]) -> [f64; L];

    /// `sum + a·b` in each lane.
    fn add_product(self, sum: [f64; L], a: [f64; L], b: [f64; L]) -> [f64; L];
}

/// One lane after another.
#[derive(Clone, Copy)]
pub(crate) struct Loops;

impl<const L: usize> LaneArithmetic<L> for Loops {
    #[inline(always)]
    fn product(self, mut a: [f64; L], b: [f64; L]) -> [f64; L] {
        for lane in 0..L {
            a[lane] *= b[lane];
        }
        a
    }

    #[inline(always)]
    fn add_product(self, mut sum: [f64; L], a: [f64; L], b: [f64; L]) -> [f64; L] {
        for lane in 0..L {
            sum[lane] += a[lane] * b[lane];
        }
        sum
    }
}
