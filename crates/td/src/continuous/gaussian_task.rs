//! The paths of TD on a Gaussian autoregression.

use std::sync::Arc;

use rand_distr::{Distribution, StandardNormal};
use surestep_markov::{GaussianAutoregression, Rng};
use surestep_simd::Lanes;

use super::Task;
use super::bundle::Walkers;
use super::evaluator::{Evaluator, RewardEvaluator};

/// The steps whose noise is drawn at a time.
const DRAWN: usize = 16;

pub(super) struct GaussianTask {
    pub(super) kernel: GaussianAutoregression,
    pub(super) start: Option<Vec<f64>>,
    pub(super) features: Evaluator,
    pub(super) dimension: usize,
    pub(super) reward: RewardEvaluator,
}

impl Task<Vec<f64>> for GaussianTask {
    fn dimension(&self) -> usize {
        self.dimension
    }

    fn start(&self, rng: &mut Rng) -> Vec<f64> {
        self.start
            .clone()
            .unwrap_or_else(|| self.kernel.sample_stationary(rng))
    }

    #[inline]
    fn features(&self, state: &Vec<f64>, out: &mut [f64]) {
        self.features.evaluate(state, out);
    }

    #[inline]
    fn reward(&self, from: &Vec<f64>, _: &Vec<f64>) -> f64 {
        self.reward.at(from)
    }
}

/// Paths whose states, too, lie in lanes.
pub(super) struct GaussianWalkers {
    task: Arc<GaussianTask>,
    rngs: Vec<Rng>,
    state: Vec<Lanes>,
    spare: Vec<Lanes>,
    normals: Vec<Lanes>,
    /// The steps whose normals have been used.
    used: usize,
}

impl GaussianWalkers {
    pub(super) fn new(task: Arc<GaussianTask>, mut rngs: Vec<Rng>) -> Self {
        // A lane without a path stays away from 0, where powers take a slow way.
        let mut state = vec![Lanes::from(1.0); task.kernel.dimension()];
        for (lane, rng) in rngs.iter_mut().enumerate() {
            let coordinates = state.iter_mut().zip(task.start(rng));
            coordinates.for_each(|(lanes, x)| lanes.0[lane] = x);
        }
        Self {
            normals: vec![Lanes::from(1.0); DRAWN * task.kernel.normals_per_step()],
            used: DRAWN,
            spare: state.clone(),
            state,
            rngs,
            task,
        }
    }

    #[inline(never)]
    fn draw(&mut self) {
        for (lane, rng) in (0..Lanes::COUNT).zip(&mut self.rngs) {
            // A copy stays in registers. Behind a reference of its own it also gets its own instance of
            // the sampler, which is inlined as this is its only caller.
            let mut local = rng.clone();
            for normals in &mut self.normals {
                normals.0[lane] = StandardNormal.sample(&mut &mut local);
            }
            *rng = local;
        }
        self.used = 0;
    }
}

impl Walkers for GaussianWalkers {
    #[inline(always)]
    fn features(&mut self, out: &mut [Lanes]) {
        self.task.features.evaluate(&self.state, out);
    }

    #[inline(always)]
    fn step(&mut self) -> (Lanes, Lanes) {
        if self.used == DRAWN {
            self.draw();
        }
        let kernel = &self.task.kernel;
        let reward = self.task.reward.at(&self.state);
        let normals = &self.normals[self.used * kernel.normals_per_step()..];
        kernel.step_lanes(&self.state, normals, &mut self.spare);
        std::mem::swap(&mut self.state, &mut self.spare);
        self.used += 1;
        (reward, Lanes::from(1.0))
    }
}
