//! Simulation of the sources that have no tuned kernel, and the decomposition of the error.

use anyhow::Result;
use serde_json::{Value, json};
use surestep_linalg::{Matrix, identity, to_rows};
use surestep_markov::{GaussianAutoregression, Rng, stream};
use surestep_sa::decomposition::{Term, TermNorms, term_norms};
use surestep_sa::{Lsa, Schedule, Source, Span};
use surestep_sim::{Quantity, Samples, Simulation};
use surestep_td::{Function, Reward, Sampling, Task, Td};

use super::Saturating;
use crate::bench::comparison::{Answer, Measured, mean, time};
use crate::bench::process::{Process, normal};

const STEP: f64 = 0.005;
const STEPS: u64 = 4000;
const REPLICAS: usize = 256;
const DISCOUNT: f64 = 0.9;

impl Answer for Samples {
    fn values(self) -> Result<Vec<(f64, f64)>> {
        let of = |quantity| mean(Samples::values(&self, 0, quantity).into_iter());
        Ok(vec![
            of(Quantity::Error(self.checkpoints().len() - 1)),
            of(Quantity::AveragedError),
        ])
    }
}

/// Adds to the peer's `task` what every run needs.
fn with_run(mut task: Value, lsa: &Lsa) -> Result<Option<Value>> {
    task["run"] =
        json!({ "step": STEP, "steps": STEPS, "replicas": REPLICAS, "star": lsa.theta_star()? });
    Ok(Some(task))
}

fn simulate(lsa: &Lsa, task: Value) -> Result<Measured> {
    let plan = Simulation::new(lsa, vec![Schedule::constant(STEP)?], STEPS).replicas(0..REPLICAS);
    Ok((time(|| Ok(plan.run()?))?, with_run(task, lsa)?))
}

/// Each coordinate follows `x′ = 0.8·x + 0.6·ξ` from 0, and the reward is `−‖x‖²`.
pub fn gaussian(kind: &str, dimension: usize) -> Result<Measured> {
    let centre = |k| vec![6.0 * k as f64 / (dimension - 1) as f64 - 3.0];
    let features = match kind {
        "gaussian-power" => Function::power_growth(1, &[0.4])?,
        "gaussian-fourier" => Function::fourier(1, dimension / 2, 1.0)?,
        "gaussian-polynomial" => Function::polynomial(3, 2)?,
        _ => Function::radial(&Vec::from_iter((0..dimension).map(centre)), 0.4)?,
    };
    let coordinates = if kind == "gaussian-polynomial" { 3 } else { 1 };
    let (lambda, length) = match kind {
        "gaussian-power" => (0.5, 4),
        _ => (0.0, 1),
    };
    let [transition, noise, cost] = [0.8, 0.36, -1.0]
        .map(|scale| surestep_linalg::scaled(scale, identity(coordinates).as_ref()));
    let kernel = GaussianAutoregression::new(transition.as_ref(), noise.as_ref())?;
    let zeros = vec![0.0; coordinates];
    let reward = Reward::quadratic(0.0, &zeros, Some(cost.as_ref()))?;
    let td = Td::new(DISCOUNT)?.with_trace(lambda, Some(length))?;
    let task = json!({
        "peer": "continuous_td", "kind": kind, "coordinates": coordinates,
        "discount": DISCOUNT, "decay": lambda * DISCOUNT, "length": length,
    });
    let problem = td.on_gaussian(&kernel, features, &reward, Some(zeros))?;
    simulate(&problem.lsa, task)
}

/// Chebyshev's polynomials of `x/(1 + |x|)`, with the reward `−x²`.
struct Chebyshev<const D: usize>;

impl<const D: usize> Task<f64> for Chebyshev<D> {
    fn dimension(&self) -> usize {
        D
    }

    fn start(&self, _: &mut Rng) -> f64 {
        0.0
    }

    fn features(&self, x: &f64, out: &mut [f64]) {
        let out = &mut out[..D];
        let squashed = x / (1.0 + x.abs());
        (out[0], out[1]) = (1.0, squashed);
        for k in 2..D {
            out[k] = 2.0 * squashed * out[k - 1] - out[k - 2];
        }
    }

    fn reward(&self, from: &f64, _: &f64) -> f64 {
        -from * from
    }
}

pub fn own_task<const D: usize>() -> Result<Measured> {
    let sampling = Sampling {
        steps: 1 << 18,
        seed: 0,
    };
    let sampled = Td::new(DISCOUNT)?.on_kernel(Saturating, Chebyshev::<D>, sampling)?;
    let task = json!({
        "peer": "continuous_td", "kind": "own-task", "coordinates": 1,
        "discount": DISCOUNT, "decay": 0.0, "length": 1,
    });
    simulate(&sampled.problem.lsa, task)
}

/// `Ā(x) = base + x·slope` and `b̄(x) = x·1`. Errors are measured from zero.
pub fn own_matrices<const D: usize>() -> Result<Measured> {
    let rng = &mut stream(1, 0);
    let mut columns = |shift: f64| -> [[f64; D]; D] {
        std::array::from_fn(|j| {
            std::array::from_fn(|i| {
                shift * f64::from(i == j) + 0.5 * normal(rng) / (D as f64).sqrt()
            })
        })
    };
    let base = columns(1.0);
    let slope = columns(0.0);
    let source = Source::from_kernel(
        Saturating,
        D,
        |_| 0.0,
        #[inline(always)]
        move |&x, matrix, vector| {
            let mut matrix = matrix.get_mut(..D, ..D);
            for j in 0..D {
                for i in 0..D {
                    matrix[(i, j)] = base[j][i] + x * slope[j][i];
                }
            }
            vector[..D].fill(x);
        },
    );
    let [base, slope] = [base, slope].map(|columns| Matrix::from_fn(D, D, |i, j| columns[j][i]));
    let task = json!({ "peer": "own_matrices", "base": to_rows(base.as_ref()), "slope": to_rows(slope.as_ref()) });
    let lsa = Lsa::with_means(source, None, base, vec![0.0; D], Span::full(D))?;
    simulate(&lsa, task)
}

impl Answer for Vec<TermNorms> {
    fn values(self) -> Result<Vec<(f64, f64)>> {
        use Term::*;
        let terms = [
            Error,
            Transient,
            Leading,
            Remainder,
            SecondLeading,
            SecondRemainder,
        ];
        Ok(self
            .iter()
            .flat_map(|norms| terms.map(|term| mean(norms.samples(term))))
            .collect())
    }
}

pub fn decomposition(states: usize, dimension: usize) -> Result<Measured> {
    let process = Process::random(states, dimension, &mut stream(1, 0));
    let lsa = process.lsa()?;
    let schedule = Schedule::constant(STEP)?;
    let ours = time(|| Ok(term_norms(&lsa, &schedule, &[STEPS], REPLICAS, 0)?))?;
    let task = json!({ "peer": "decomposition", "process": process, "mean": to_rows(lsa.mean_matrix()?.as_ref()) });
    Ok((ours, with_run(task, &lsa)?))
}
