//! TD on sixteen paths side by side.

use surestep_sa::source::{Bundle, BundledUpdate};
use surestep_sa::{Trace, TraceRule};
use surestep_simd::{Lanes, vectorised};

/// The states of the paths, with their generators. Its methods are inlined into vector code.
pub(super) trait Walkers {
    /// Writes the features of the present states.
    fn features(&mut self, out: &mut [Lanes]);

    /// Takes a step. Returns the rewards, and 0 where an episode ended or else 1.
    fn step(&mut self) -> (Lanes, Lanes);
}

pub(super) struct TdBundle<W> {
    walkers: W,
    /// The features of the present states, and of those before.
    ahead: Vec<Lanes>,
    behind: Vec<Lanes>,
    regressor: Vec<Lanes>,
    reward: Lanes,
    trace: Trace<Lanes>,
    discount: f64,
}

impl<W: Walkers + 'static> TdBundle<W> {
    pub(super) fn start(
        mut walkers: W,
        dimension: usize,
        discount: f64,
        trace: TraceRule,
    ) -> Box<dyn Bundle> {
        let mut ahead = vec![Lanes::default(); dimension];
        walkers.features(&mut ahead);
        Box::new(Self {
            walkers,
            behind: ahead.clone(),
            regressor: ahead.clone(),
            reward: Lanes::default(),
            ahead,
            trace: Trace::new(trace, dimension),
            discount,
        })
    }
}

impl<W: Walkers> Bundle for TdBundle<W> {
    fn advance(&mut self) -> BundledUpdate<'_> {
        vectorised(
            #[inline(always)]
            move || {
                let this = self;
                let (reward, goes_on) = this.walkers.step();
                std::mem::swap(&mut this.ahead, &mut this.behind);
                this.walkers.features(&mut this.ahead);
                let discount = goes_on * this.discount;
                for ((entry, &own), &next) in
                    this.regressor.iter_mut().zip(&this.behind).zip(&this.ahead)
                {
                    *entry = own - discount * next;
                }
                this.reward = reward;
                BundledUpdate::RankOne {
                    direction: this.trace.take_in(&this.behind, goes_on),
                    regressor: &this.regressor,
                    reward: &this.reward,
                }
            },
        )
    }
}
