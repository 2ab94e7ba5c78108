//! Maximal couplings, and Berbee's.

use anyhow::Result;
use serde_json::json;
use surestep_markov::{
    BerbeeCoupling, Distribution, FiniteBerbee, Kernel, MaximalCoupling, stream,
};

use crate::bench::comparison::{Answer, Measured, mean, time};
use crate::bench::process::{Process, random_law};

const DRAWS: usize = 1_000_000;

/// Coupled states, which are read after the timing. The answer is how often they differ, and the mean
/// of the second.
struct Pairs<I>(I);

impl<I: Iterator<Item = (usize, usize)>> Answer for Pairs<I> {
    fn values(self) -> Result<Vec<(f64, f64)>> {
        let pairs: Vec<_> = self.0.collect();
        let of = |value: fn(&(usize, usize)) -> f64| mean(pairs.iter().map(value));
        Ok(vec![
            of(|pair| f64::from(pair.0 != pair.1)),
            of(|pair| pair.1 as f64),
        ])
    }
}

pub fn maximal(states: usize) -> Result<Measured> {
    let rng = &mut stream(1, 0);
    let first = random_law(states, rng);
    let second = random_law(states, rng);
    let ours = time(|| {
        let coupling = MaximalCoupling::new(
            Distribution::from_dense(&first)?,
            Distribution::from_dense(&second)?,
        );
        let rng = &mut stream(1, 1);
        let pairs: Vec<_> = (0..DRAWS).map(|_| coupling.sample(rng)).collect();
        Ok(Pairs(pairs.into_iter()))
    })?;
    let task = json!({ "peer": "maximal_coupling", "laws": [first, second], "draws": DRAWS });
    Ok(ours.beside(task))
}

/// `β(0, m)` from a uniform start.
pub fn coefficient(states: usize) -> Result<Measured> {
    const GAP: u64 = 20;
    let process = Process::random(states, 1, &mut stream(1, 0));
    let chain = process.chain()?;
    let start = Distribution::uniform(states);
    let ours = time(|| Ok(vec![FiniteBerbee::new(&chain, &start, GAP)?.coefficient()]))?;
    let task = json!({ "peer": "berbee_coefficient", "process": process, "gap": GAP });
    Ok(ours.beside(task))
}

/// The blocked sequence of a given stationary path.
pub fn sequence(states: usize) -> Result<Measured> {
    const GAP: usize = 4;
    let rng = &mut stream(1, 0);
    let process = Process::random(states, 1, rng);
    let chain = process.chain()?;
    let law = chain.stationary(&Distribution::point(0))?;
    let start = Distribution::from_dense(&law)?;
    let mut state = start.sample(rng);
    let mut step = |_| {
        chain.step(&mut state, rng);
        state
    };
    let path: Vec<usize> = (0..DRAWS).map(&mut step).collect();
    let ours = time(|| {
        let copies = FiniteBerbee::new(&chain, &start, GAP as u64)?.blocked_sequence(&path, rng)?;
        Ok(Pairs(path.iter().copied().step_by(GAP).zip(copies)))
    })?;
    let task = json!({ "peer": "berbee_sequence", "process": process, "gap": GAP, "law": law, "path": path });
    Ok(ours.beside(task))
}
