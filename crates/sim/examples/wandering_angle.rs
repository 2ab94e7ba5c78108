//! An LSA on a chain of your own: tracking the mean cosine of an angle that wanders round a circle.

use std::error::Error;
use std::f64::consts::TAU;

use rand::RngExt;
use surestep_linalg::Matrix;
use surestep_markov::{Kernel, Rng};
use surestep_sa::{Lsa, Schedule, Source, Span};
use surestep_sim::Simulation;

struct Wander;

impl Kernel for Wander {
    type State = f64;

    fn step(&self, angle: &mut f64, rng: &mut Rng) {
        *angle = (*angle + rng.random_range(-1.0..1.0)).rem_euclid(TAU);
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let source = Source::from_kernel(
        Wander,
        1,
        |_| 0.0,
        |angle, mut a, b| {
            a[(0, 0)] = 1.0 + angle.sin();
            b[0] = angle.cos();
        },
    );
    // The angle is uniform in the long run, so A = 1 and b = 0.
    let lsa = Lsa::with_means(
        source,
        None,
        Matrix::identity(1, 1),
        vec![0.0],
        Span::full(1),
    )?;
    let steps = [0.002, 0.02, 0.2];
    let schedules = steps
        .into_iter()
        .map(Schedule::constant)
        .collect::<Result<_, _>>()?;
    let summaries = Simulation::new(&lsa, schedules, 5000).run()?.summaries();
    for (step, summary) in steps.iter().zip(summaries) {
        let error = summary.error.estimate();
        println!(
            "step {step}: mean squared error between {:.4} and {:.4}",
            error.lower, error.upper
        );
    }
    Ok(())
}
