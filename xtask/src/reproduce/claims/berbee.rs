use anyhow::Result;
use surestep_linalg::eigenvalues;
use surestep_markov::{
    BerbeeCoupling, Distribution, Doeblin, DriftFamily, FiniteBerbee, GaussianBerbee, Kernel, Rng,
};
use surestep_report::plot::Axis;

use super::Claim;
use crate::reproduce::figure::Figure;
use crate::reproduce::findings::Findings;
use crate::reproduce::findings::Requirement::{AtMost, Near};
use crate::reproduce::measure::{Effort, Norms, slope};
use crate::reproduce::problems::{autoregression, sticky_chain};

pub const CLAIM: Claim = Claim {
    name: "berbee",
    title: "Berbee's coupling",
    statement: "The copy Z* of (104) differs from Z_k with a probability that decays as ρ^m in the gap m.",
    method: "Each stationary chain is coupled at several gaps, and the mismatches are counted. The true ρ is the second\n\
        largest modulus among the kernel's eigenvalues. The bound is B_V·ρ^m·π(V)/(2e), with the constants of the\n\
        sticky chain's certificate. The control asks for a decay as ρ^(2m).",
    run,
};

const GAPS: [f64; 7] = [4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0];
const REPLICAS: usize = 400_000;

fn run(effort: &Effort, findings: &mut Findings) -> Result<()> {
    let chain = sticky_chain()?;
    let law = Distribution::from_dense(&chain.stationary(&Distribution::point(0))?)?;
    let mut moduli: Vec<f64> = eigenvalues(chain.to_matrix().as_ref())?
        .iter()
        .map(|z| z.re.hypot(z.im))
        .collect();
    moduli.sort_by(|a, b| b.total_cmp(a));
    let couplings = GAPS
        .iter()
        .map(|&m| FiniteBerbee::new(&chain, &law, m as u64))
        .collect::<Result<Vec<_>, _>>()?;
    let sticky = mismatches(effort, &chain, |rng| law.sample(rng), &couplings)?;

    let certificate = Doeblin::new(&chain, &law)?.default_ergodicity()?;
    let mixing = certificate.mixing();
    let log_bounds = GAPS.map(|m| (mixing.prefactor() * mixing.rate().powf(m) / 2.0).ln());
    findings.claim(
        "largest share of the bound, sticky",
        AtMost(1.0),
        sticky.largest_share(&log_bounds),
    );

    let kernel = autoregression()?;
    let couplings = GAPS
        .iter()
        .map(|&m| GaussianBerbee::new(&kernel, None, m as u64))
        .collect::<Result<Vec<_>, _>>()?;
    let gaussian = mismatches(
        effort,
        &kernel,
        |rng| kernel.sample_stationary(rng),
        &couplings,
    )?;

    let mut figure = Figure::new(
        "berbee",
        "Mismatches of Berbee's coupling",
        Axis::linear("gap m"),
        Axis::log("P(Z* ≠ Zₖ)"),
    );
    for (name, rates, rho) in [
        ("sticky", sticky, moduli[1]),
        ("Gaussian", gaussian, kernel.transition()[(0, 0)]),
    ] {
        let found = rates.estimate(|logs| slope(&GAPS, logs)).map(f64::exp);
        let tolerance = 0.04;
        findings.claim(format!("ρ, {name}"), Near(rho, tolerance), found);
        findings.control(
            format!("ρ² in place of ρ, {name}"),
            Near(rho * rho, tolerance),
            found,
        );
        figure.curve(format!("{name} chain"), rates.points());
        figure.guide(format!("ρ^m, {name}"), rho.ln(), 1.15);
    }
    findings.figures.push(figure);
    Ok(())
}

/// The rate of `Z* ≠ Z_0` at the gap of each coupling, which ascend.
fn mismatches<K: Kernel<State: PartialEq>>(
    effort: &Effort,
    kernel: &K,
    start: impl Fn(&mut Rng) -> K::State + Sync,
    couplings: &[impl BerbeeCoupling<State = K::State> + Sync],
) -> Result<Norms> {
    let samples = effort.replicate(REPLICAS, |rng| {
        let first = start(rng);
        let mut state = first.clone();
        let mut done = 0;
        let differs = |coupling: &_| {
            let gap = BerbeeCoupling::gap(coupling);
            (done..gap).for_each(|_| kernel.step(&mut state, rng));
            done = gap;
            Ok(f64::from(
                BerbeeCoupling::decouple(coupling, &first, &state, rng)? != first,
            ))
        };
        couplings.iter().map(differs).collect()
    })?;
    Ok(Norms::new(&GAPS, &samples, 1.0))
}
