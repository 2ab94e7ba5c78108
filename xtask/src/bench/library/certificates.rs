//! Drift conditions and small sets.

use anyhow::Result;
use serde_json::json;
use surestep_markov::{Distribution, Doeblin, Drift, DriftEvidence, LogNumber, stream};

use super::Saturating;
use crate::bench::comparison::{Measured, time};
use crate::bench::process::Process;

const EXPONENT: f64 = 0.75;

/// A queue that tends to shrink, with a `V` far past the range of `f64`.
pub fn exact_drift(states: usize) -> Result<Measured> {
    let mut process = Process::random(states, 1, &mut stream(1, 0));
    for (state, successors) in process.successors.iter_mut().enumerate() {
        *successors = [-40, -20, -10, 1]
            .map(|jump| state.saturating_add_signed(jump).min(states - 1))
            .into();
    }
    let chain = process.chain()?;
    let w: Vec<f64> = (0..states).map(|x| 1.0 + 0.05 * x as f64).collect();
    let ours = time(|| {
        let drift = chain.best_drift(&w, EXPONENT, None)?;
        Ok(vec![drift.rate(), drift.bound().ln(), drift.level()])
    })?;
    let task = json!({ "peer": "exact_drift", "process": process, "w": w, "exponent": EXPONENT });
    Ok(ours.beside(task))
}

/// `ln PV` for `V = exp(1 + x²/5)`.
pub fn sampled_drift(count: usize) -> Result<Measured> {
    const DRAWS: usize = 100_000;
    let states: Vec<f64> = (0..count).map(|k| k as f64 / 2.0).collect();
    let w = |x: &f64| 1.0 + 0.2 * x * x;
    let drift = Drift::new(0.1, LogNumber::from_ln(2.0), 1.0, 2.0)?;
    let ours = time(|| {
        let evidence = DriftEvidence::sample(&Saturating, w, drift, &states, DRAWS, 0)?;
        // The peer's standard error stands for both sides.
        let estimates = evidence.estimates().iter().zip(&states);
        Ok(estimates
            .map(|(found, x)| found.excess + drift.next_bound(w(x)).ln())
            .collect::<Vec<_>>())
    })?;
    let task = json!({ "peer": "sampled_drift", "states": states, "draws": DRAWS });
    Ok(ours.beside(task))
}

/// The peer is told which powers are worth forming.
pub fn doeblin(states: usize) -> Result<Measured> {
    let process = Process::random(states, 1, &mut stream(1, 0));
    let chain = process.chain()?;
    let mut powers = Vec::new();
    let ours = time(|| {
        let found = Doeblin::new(&chain, &Distribution::point(0))?;
        let sets = || found.small_sets().iter();
        powers = sets().map(|set| set.steps.value().round() as u64).collect();
        Ok(Vec::from_iter(sets().map(|set| set.minorisation.value())))
    })?;
    let task = json!({ "peer": "doeblin", "process": process, "powers": powers });
    Ok(ours.beside(task))
}
