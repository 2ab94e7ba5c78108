use anyhow::Result;
use surestep_bounds::rosenthal::{root_rosenthal, weight_factor};
use surestep_markov::{
    Distribution, Doeblin, DriftFamily, ForwardRecurrence, Kernel, LogNumber, Reading,
};
use surestep_report::plot::Axis;

use super::Claim;
use crate::reproduce::figure::Figure;
use crate::reproduce::findings::Findings;
use crate::reproduce::findings::Requirement::{AtMost, Near};
use crate::reproduce::measure::{Effort, Norms, geometric};
use crate::reproduce::problems::sticky_chain;

pub const CLAIM: Claim = Claim {
    name: "rosenthal",
    title: "Rosenthal's inequality",
    statement: "A weighted sum of a centred function along the chain stays under (59), and so grows as √n.",
    method: "The function is the indicator of the sticky chain's first state, the weights are 1 + 1/√k, and the\n\
        constant is D_Ros of (69). One control puts 1 in its place, which would do for independent data at p = 2. The\n\
        other sums along a chain of Example 1 with P(Y ≥ k) = k^(−1.3), which is outside UE1.",
    run,
};

const REPLICAS: usize = 8000;

fn run(effort: &Effort, findings: &mut Findings) -> Result<()> {
    let chain = sticky_chain()?;
    let start = Distribution::point(0);
    let lengths = geometric(500.0, 2.0, 7);
    let weights: Vec<f64> = (1..=lengths[6] as usize)
        .map(|k| 1.0 + (k as f64).sqrt().recip())
        .collect();
    let sums = weighted_sums(
        effort,
        &chain,
        0,
        chain.stationary(&start)?[0],
        &weights,
        &lengths,
    )?;
    let certificate = Doeblin::new(&chain, &start)?.default_ergodicity()?;
    let log_bounds = |constant: LogNumber, p: f64| -> Vec<f64> {
        lengths
            .iter()
            .map(|&n| (constant * weight_factor(&weights[..n as usize], p)).ln() / p)
            .collect()
    };
    let mut figure = Figure::new(
        "rosenthal",
        "Weighted sums along a chain",
        Axis::log("n"),
        Axis::log("E^(1/p) |Sₙ|^p"),
    );
    for p in [2.0, 4.0, 8.0] {
        let norms = Norms::new(&lengths, &sums, p);
        // With V ≡ e the last factor of (59) is e, and the indicator's norm is e^(−1/p): they cancel.
        let bounds = log_bounds(root_rosenthal(&certificate, p, Reading::Corrected)?, p);
        findings.claim(
            format!("largest share of the bound (59), p = {p}"),
            AtMost(1.0),
            norms.largest_share(&bounds),
        );
        findings.claim(
            format!("exponent in n, p = {p}"),
            Near(0.5, 0.05),
            norms.exponent(),
        );
        figure.curve(format!("sticky chain, p = {p}"), norms.points());
    }
    figure.guide("slope 1/2", 0.5, 1.3);
    let share =
        Norms::new(&lengths, &sums, 2.0).largest_share(&log_bounds(LogNumber::new(1.0), 2.0));
    findings.control(
        "largest share of (59) with the constant 1, p = 2",
        AtMost(1.0),
        share,
    );

    let heavy = ForwardRecurrence::heavy_tailed(1.3)?;
    let norms = Norms::new(
        &lengths,
        &weighted_sums(effort, &heavy, 1, heavy.renewal_rate(), &weights, &lengths)?,
        2.0,
    );
    findings.control(
        "exponent in n without UE1, p = 2",
        Near(0.5, 0.05),
        norms.exponent(),
    );
    figure.curve("heavy-tailed chain, p = 2", norms.points());
    findings.figures.push(figure);
    Ok(())
}

/// `Σ β_k·(1{Z_k = home} − share)` from `Z_0 = home`, at each length.
fn weighted_sums<K: Kernel<State: PartialEq>>(
    effort: &Effort,
    kernel: &K,
    home: K::State,
    share: f64,
    weights: &[f64],
    lengths: &[f64],
) -> Result<Vec<Vec<f64>>> {
    effort.replicate(REPLICAS, |rng| {
        let mut state = home.clone();
        let mut sum = 0.0;
        let mut done = 0;
        let extend = |&length: &f64| {
            for weight in &weights[done..length as usize] {
                kernel.step(&mut state, rng);
                sum += weight * (f64::from(state == home) - share);
            }
            done = length as usize;
            sum
        };
        Ok(lengths.iter().map(extend).collect())
    })
}
