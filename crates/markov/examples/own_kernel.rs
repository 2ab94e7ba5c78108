//! Defines a kernel, simulates it, and checks a drift function for it by sampling.

use rand::RngExt;
use surestep_markov::{Drift, DriftEvidence, Kernel, LogNumber, OutOfRange, Rng, stream};

/// A backlog of work: half is cleared at every step, and up to two units arrive.
struct Backlog;

impl Kernel for Backlog {
    type State = f64;

    fn step(&self, work: &mut f64, rng: &mut Rng) {
        *work = *work / 2.0 + rng.random_range(0.0..2.0);
    }
}

fn main() -> Result<(), OutOfRange> {
    let mut work = 0.0;
    let mut total = 0.0;
    let mut rng = stream(1, 0);
    for _ in 0..100_000 {
        Backlog.step(&mut work, &mut rng);
        total += work;
    }
    println!("mean backlog: {:.2}", total / 1e5);

    // With V = exp(1 + work), the drift (4) can hold only for c below 1/2.
    let states = [0.0, 3.0, 6.9, 7.1, 20.0, 1000.0];
    for rate in [0.25, 0.6] {
        let drift = Drift::new(rate, LogNumber::from_ln(6.0), 1.0, 8.0)?;
        let evidence =
            DriftEvidence::sample(&Backlog, |work| 1.0 + work, drift, &states, 10_000, 1)?;
        println!("c = {rate}: {:?}", evidence.verdict());
    }
    Ok(())
}
