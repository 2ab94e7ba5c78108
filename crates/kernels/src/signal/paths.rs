//! The kernels' draws, sample by sample, so that other algorithms can run on the same signals.

use std::ops::Range;

use surestep_sa::source::SignalModel;
use surestep_simd::{Arithmetic, InstructionSet, Isa, LINE, Vectorised};

use super::draws::{DRAWN, Data, Draws, place_after};

/// The signals of some replicas, which are counted from the first.
#[derive(Clone)]
pub struct SignalPaths<'a> {
    /// Each has a vector of replicas.
    draws: Vec<Draws<'a>>,
    instructions: InstructionSet,
    width: usize,
    /// The steps of the last [`advance`](Self::advance), which `draws` have yet to count as taken.
    ahead: usize,
}

impl<'a> SignalPaths<'a> {
    /// Before their first step.
    pub fn new(
        signal: &'a SignalModel,
        instructions: InstructionSet,
        seed: u64,
        replicas: Range<usize>,
    ) -> Self {
        let width = instructions.width();
        let vector = |first: usize| {
            let mut draws = Draws::new(signal, seed, first..replicas.end.min(first + width), width);
            instructions.run(Work(&mut draws, Task::Draw));
            draws
        };
        Self {
            draws: replicas.clone().step_by(width).map(vector).collect(),
            instructions,
            width,
            ahead: 0,
        }
    }

    /// Takes from one to `most` steps, and says how many. Their data can then be read.
    pub fn advance(&mut self, most: usize) -> usize {
        self.catch_up();
        for draws in &mut self.draws {
            self.ahead = most.min(DRAWN - (draws.done % DRAWN as u64) as usize);
            self.instructions.run(Work(draws, Task::Drift(self.ahead)));
        }
        self.ahead
    }

    fn catch_up(&mut self) {
        let steps = std::mem::take(&mut self.ahead);
        for draws in self.draws.iter_mut().filter(|_| steps > 0) {
            if draws.used_up_after(steps) {
                self.instructions.run(Work(draws, Task::Draw));
            }
        }
    }

    /// For each replica, the part of its next desired output that is independent of that step's
    /// window and of the past.
    pub fn next_noise(&mut self) -> Vec<f64> {
        self.catch_up();
        let noise = |draws| {
            self.instructions
                .run(Work(draws, Task::Noise))
                .into_iter()
                .take(self.width)
        };
        self.draws.iter_mut().flat_map(noise).collect()
    }

    /// The desired output and the factor of NLMS at one of the last steps, and its window from the
    /// newest sample on.
    #[inline]
    pub fn datum(&self, replica: usize, step: usize) -> (f64, f64, impl Iterator<Item = f64>) {
        let draws = &self.draws[replica >> self.width.ilog2()];
        let at = (place_after(draws.done) - step) * self.width + (replica & (self.width - 1));
        let Data {
            inputs,
            desired,
            weights,
        } = draws.data::<f64>();
        let window = inputs[at..].iter().step_by(self.width).copied();
        (desired[at], weights.get(at).copied().unwrap_or(1.0), window)
    }

    /// How far a weight of a replica's `θ*` has drifted.
    pub fn drift(&self, replica: usize, tap: usize) -> f64 {
        self.draws[replica / self.width].drift_of(replica % self.width, tap)
    }
}

enum Task {
    Draw,
    Drift(usize),
    Noise,
}

struct Work<'a, 'b>(&'a mut Draws<'b>, Task);

impl Vectorised<[f64; LINE]> for Work<'_, '_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) -> [f64; LINE] {
        let Self(draws, task) = self;
        let mut noise = [0.0; LINE];
        match task {
            Task::Draw => draws.draw(simd),
            Task::Drift(steps) => draws.drift_through(simd, steps),
            Task::Noise => {
                let ([next, ..], _) = draws.independent_noise(simd, place_after(draws.done));
                simd.store(&mut noise, 0, next);
            }
        }
        noise
    }
}
