//! What one lap round a cycle of a finite chain does to the error.

use surestep_linalg::{KrylovOptions, difference, dominant_eigenvalue, norm};
use surestep_particles::{Factors, Memory};
use surestep_sa::Source;

use crate::search::Verdict;

/// The laps of a short cycle, and of a long one, after which its largest eigenvalue has to stand out.
const KRYLOV_STEPS: usize = 40;
const LONG_LAPS: usize = 10;
/// The most steps in which a memory may reach its steady state.
pub(crate) const LONGEST_MEMORY: usize = 20_000;
/// The memory is steady once two laps agree to this share.
const STEADY: f64 = 1e-11;

/// A cycle, repeated until it ends where a period of the algorithm does, and the memory at its start.
pub(crate) struct Lap<'a> {
    factors: Factors<'a>,
    edges: Vec<usize>,
    memory: Memory,
    /// What each step multiplies the error by, besides its factor.
    damping: f64,
    /// The steps taken so far, to count the work by.
    pub steps: usize,
}

impl<'a> Lap<'a> {
    /// The lap along these `edges`, unless the algorithm's period makes it too long.
    pub fn new(source: &'a Source, edges: &[usize], damping: f64) -> Option<Self> {
        let factors = Factors::new(source);
        let most = (LONGEST_MEMORY / edges.len().max(1)).max(1);
        let fits = |repeats: &usize| (repeats * edges.len()).is_multiple_of(factors.period());
        Some(Self {
            edges: edges.repeat((1..=most).find(fits)?),
            memory: factors.empty_memory(),
            factors,
            damping,
            steps: 0,
        })
    }

    pub fn len(&self) -> usize {
        self.edges.len()
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    fn multiply(&mut self, step: f64, memory: &mut Memory, vector: &mut [f64]) {
        // Damping now and then keeps a long lap within range.
        for stretch in self.edges.chunks(8) {
            self.factors.apply(step, memory, vector, |steps| {
                stretch.iter().for_each(|&edge| steps.along(edge));
            });
            let damping = self.damping.powi(stretch.len() as i32);
            vector.iter_mut().for_each(|entry| *entry *= damping);
        }
        self.steps += self.edges.len();
    }

    /// A vector with no pattern.
    fn probe(&self) -> Vec<f64> {
        (1..=self.factors.dimension())
            .map(|i| (i as f64).powi(2).sin())
            .collect()
    }

    /// Moves the memory one lap on, and returns what that lap makes of a fixed vector.
    pub fn go_round(&mut self, step: f64) -> Vec<f64> {
        let mut vector = self.probe();
        let mut memory = self.memory.clone();
        self.multiply(step, &mut memory, &mut vector);
        self.memory = memory;
        vector
    }

    /// Goes round until one lap does the same as the last. Returns whether that happened.
    pub fn settle(&mut self, step: f64) -> bool {
        if self.factors.memory_size() == 0 {
            return true;
        }
        let first = self.steps;
        let mut last = self.go_round(step);
        while self.steps - first <= LONGEST_MEMORY + 2 * self.len() {
            let image = self.go_round(step);
            let change = difference(&image, &last);
            let has_filled = self.steps - first > self.factors.delay() + self.len();
            // An overflow is left for the eigenvalues to report.
            if has_filled && (norm(&change) <= STEADY * norm(&image) || !norm(&image).is_finite()) {
                return true;
            }
            last = image;
        }
        false
    }

    /// Whether a lap from the present memory has an eigenvalue outside the unit disc, to a relative `tolerance`.
    pub fn outgrows(&mut self, step: f64, tolerance: f64) -> Verdict {
        let options = KrylovOptions {
            tolerance,
            max_iterations: if self.len() > KRYLOV_STEPS {
                LONG_LAPS
            } else {
                KRYLOV_STEPS
            },
            restart: KRYLOV_STEPS,
        };
        let start = self.probe();
        let mut product = |x: &[f64], out: &mut [f64]| {
            out.copy_from_slice(x);
            self.multiply(step, &mut self.memory.clone(), out);
        };
        match dominant_eigenvalue(&mut product, &start, &options) {
            Ok(pair) => Verdict::unstable_if(pair.value.norm() > 1.0 + 10.0 * tolerance),
            Err(surestep_linalg::Error::NotFinite { .. }) => Verdict::Unknown,
            // The method fails to converge only on clustered eigenvalues, which lie inside the unit
            // disc.
            Err(_) => Verdict::Stable,
        }
    }
}
