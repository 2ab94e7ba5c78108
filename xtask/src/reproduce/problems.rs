//! The problems that several experiments share.

use anyhow::{Context, Result};
use surestep_bounds::Mean;
use surestep_limits::{Bracket, Finder, Wanted};
use surestep_linalg::Matrix;
use surestep_markov::{Distribution, FiniteChain, GaussianAutoregression};
use surestep_sa::conditions::StepCondition;
use surestep_sa::source::{DenseChain, StartedChain};
use surestep_sa::{Lsa, Schedule, Source, Span};

/// The offset `n0` of the decreasing schedules.
pub const OFFSET: f64 = 800.0;

fn square(rows: [[f64; 2]; 2]) -> Matrix {
    Matrix::from_fn(2, 2, |i, j| rows[i][j])
}

fn three_states(rows: [[f64; 3]; 3]) -> Result<FiniteChain> {
    Ok(FiniteChain::from_matrix(
        Matrix::from_fn(3, 3, |i, j| rows[i][j]).as_ref(),
    )?)
}

/// The chain of [`finite`] at half its speed, so that its memory lasts long enough to measure.
pub fn sticky_chain() -> Result<FiniteChain> {
    three_states([[0.8, 0.15, 0.05], [0.1, 0.8, 0.1], [0.15, 0.15, 0.7]])
}

/// Three states with matrices that are not symmetric, two of them indefinite.
pub fn finite() -> Result<Lsa> {
    let kernel = three_states([[0.6, 0.3, 0.1], [0.2, 0.6, 0.2], [0.3, 0.3, 0.4]])?;
    let chain = StartedChain::new(kernel, Some(Distribution::point(0)))?;
    let matrices = [
        [[2.0, 1.0], [-1.0, 0.5]],
        [[-0.5, 0.8], [0.0, 1.5]],
        [[1.5, -1.0], [1.0, -0.5]],
    ];
    let vectors = vec![vec![1.0, 0.0], vec![-1.0, 2.0], vec![0.5, -1.0]];
    Ok(Lsa::finite(
        DenseChain::new(chain, matrices.map(square).into(), vectors)?,
        None,
    )?)
}

pub fn autoregression() -> Result<GaussianAutoregression> {
    Ok(GaussianAutoregression::scalar(0.8, 0.36)?)
}

/// `Ā(x) = A + B·sign(x)·√|x|` on the autoregression from `x = start`. The odd part has mean zero.
pub fn gaussian(start: f64) -> Result<Lsa> {
    let mean = [[1.0, 0.5], [-0.3, 0.8]];
    let spread = [[1.2, 0.0], [0.6, -0.9]];
    let source = Source::from_kernel(
        autoregression()?,
        2,
        move |_| vec![start],
        move |x, mut a, b| {
            let root = x[0].abs().sqrt().copysign(x[0]);
            for (i, j) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                a[(i, j)] = mean[i][j] + root * spread[i][j];
            }
            b.copy_from_slice(&[1.0, x[0]]);
        },
    );
    Ok(Lsa::with_means(
        source,
        None,
        square(mean),
        vec![1.0, 0.0],
        Span::full(2),
    )?)
}

/// The rate `a` of (7).
pub fn contraction_rate(lsa: &Lsa) -> Result<f64> {
    Ok(Mean::new(lsa.span_mean()?)?.rate())
}

/// `α_n = first_step·(n0/(n + n0))^t`, checked against a step-size assumption.
pub fn decreasing(
    lsa: &Lsa,
    first_step: f64,
    power: f64,
    condition: StepCondition,
) -> Result<Schedule> {
    let schedule = Schedule::polynomial(first_step * OFFSET.powf(power), OFFSET, power)?;
    condition.check(&schedule, contraction_rate(lsa)?)?;
    Ok(schedule)
}

/// The mean-square limit: certified where that can be done, and otherwise estimated.
pub fn true_limit(lsa: &Lsa, seed: u64) -> Result<Bracket> {
    let wanted = Wanted {
        mean_square: true,
        certificate: true,
        ..Wanted::NONE
    };
    let found = Finder::new(lsa).wanted(wanted).seed(seed).find()?;
    found.mean_square.context("no mean-square limit was found")
}
