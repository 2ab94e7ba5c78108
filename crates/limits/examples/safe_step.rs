//! The critical steps of tabular TD(0) on a five-state random walk, and what can be proved below them.

use surestep_limits::Finder;
use surestep_markov::{Distribution, Edge, FiniteChain, Target};
use surestep_moments::certificate::certify;
use surestep_sa::source::{RankOneChain, RankOneEdge, StartedChain};
use surestep_sa::{FeatureTable, Lsa, TraceRule};

const STATES: usize = 5;

fn random_walk() -> Result<Lsa, surestep_sa::Error> {
    let mut edges = Vec::new();
    let mut data = Vec::new();
    for from in 0..STATES {
        for (to, reward) in [
            (from.checked_sub(1), 0.0),
            (Some(from + 1).filter(|&to| to < STATES), 1.0),
        ] {
            edges.push(Edge {
                from,
                to: to.map_or(Target::Restart(0), Target::State),
                probability: 0.5,
            });
            let next_row = to.map(|to| to as u32);
            let reward = to.map_or(reward, |_| 0.0);
            data.push(RankOneEdge {
                row: from as u32,
                next_row,
                reward,
                weight: 1.0,
            });
        }
    }
    let start = Distribution::point(STATES / 2);
    let chain = StartedChain::new(
        FiniteChain::new(STATES, edges, vec![start.clone()])?,
        Some(start),
    )?;
    Lsa::finite(
        RankOneChain::new(
            chain,
            data,
            FeatureTable::one_hot(STATES),
            1.0,
            TraceRule::NONE,
        )?,
        None,
    )
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let lsa = random_walk()?;
    let found = Finder::new(&lsa).find()?;
    for (name, limit) in [
        ("fourth moment", found.fourth_moment),
        ("mean square", found.mean_square),
        ("almost sure", found.almost_sure),
        ("mean", found.mean),
        ("independent data", found.independent),
    ] {
        if let Some(limit) = limit {
            println!("{name:<17}{:.4}  {:?}", limit.value(), limit.method());
        }
    }
    let model = lsa.edge_model(STATES)?;
    for step in [0.01, 0.1, 1.0] {
        let proof = certify(&model, step)?;
        println!(
            "up to {step}: E‖Γv‖² ≤ {:.1}·exp(−{:.4}·Σα)·‖v‖²",
            proof.constant(),
            proof.rate()
        );
    }
    Ok(())
}
