//! The libraries' other features, beside Numba, NumPy and SciPy.

mod certificates;
mod couplings;
mod paths;

use anyhow::{Result, bail};
use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_markov::{Kernel, Rng};

use super::Arguments;
use super::comparison::{self, Measured};
use crate::table::Table;

const NAMES: &[&str] = &[
    "gaussian-power-3",
    "gaussian-fourier-9",
    "gaussian-polynomial-10",
    "gaussian-radial-16",
    "own-task-12",
    "own-matrices-2",
    "own-matrices-9",
    "own-matrices-16",
    "decomposition-64x8",
    "decomposition-500x30",
    "drift-exact-100000",
    "drift-sampled-20",
    "doeblin-500",
    "maximal-coupling-1000",
    "berbee-coefficient-1000",
    "berbee-sequence-64",
];

pub fn run(arguments: &Arguments) -> Result<Table> {
    comparison::table(arguments, "library", NAMES, measure)
}

fn measure(kind: &str, sizes: &[usize]) -> Result<Measured> {
    match (kind, sizes) {
        (_, &[dimension]) if kind.starts_with("gaussian-") => paths::gaussian(kind, dimension),
        ("own-task", [12]) => paths::own_task::<12>(),
        ("own-matrices", [2]) => paths::own_matrices::<2>(),
        ("own-matrices", [9]) => paths::own_matrices::<9>(),
        ("own-matrices", [16]) => paths::own_matrices::<16>(),
        ("decomposition", &[states, dimension]) => paths::decomposition(states, dimension),
        ("drift-exact", &[states]) => certificates::exact_drift(states),
        ("drift-sampled", &[states]) => certificates::sampled_drift(states),
        ("doeblin", &[states]) => certificates::doeblin(states),
        ("maximal-coupling", &[states]) => couplings::maximal(states),
        ("berbee-coefficient", &[states]) => couplings::coefficient(states),
        ("berbee-sequence", &[states]) => couplings::sequence(states),
        _ => bail!("there is no task {kind} of the sizes {sizes:?}"),
    }
}

/// A user's own kernel: `x′ = 0.8·x/(1 + x²/10) + 0.6·ξ`.
struct Saturating;

impl Kernel for Saturating {
    type State = f64;

    #[inline]
    fn step(&self, x: &mut f64, rng: &mut Rng) {
        *x = 0.8 * *x / (1.0 + 0.1 * *x * *x) + 0.6 * rng.sample::<f64, _>(StandardNormal);
    }
}
