//! The timed problems, each as a source and as the arrays that `peer.py` reads.

use anyhow::Result;
use rand::RngExt;
use surestep_fixtures::ring;
use surestep_gpu_check::data::{DISCOUNT, dense, random_vector, tiles, with_td_rule};
use surestep_lms::{Normalization, Recording};
use surestep_markov::{Distribution, Edge, Target, stream};
use surestep_rule::Rule;
use surestep_sa::source::{RankOneChain, RankOneEdge, StartedChain};
use surestep_sa::{FeatureTable, Source, TraceRule};

const STEP: f64 = 0.01;
const TAPS: usize = 512;
const SAMPLES: usize = 140_000;
const BLOCK: f64 = 4096.0;
const EPSILON: f64 = 0.1;

pub struct Workload {
    pub name: &'static str,
    /// The function of `peer.py` that takes its steps.
    pub method: &'static str,
    pub source: Source,
    /// They share each path.
    pub step_sizes: Vec<f64>,
    pub arrays: Vec<(&'static str, Vec<f64>)>,
}

pub fn all() -> Result<[Workload; 5]> {
    Ok([
        on_chain("td-small", "td", dense(64, 8)?, 4)?,
        on_chain("tdc-small", "tdc", dense(64, 8)?, 4)?,
        on_chain("td-large", "td", dense(2000, 64)?, 10)?,
        on_chain("tile-coding", "tiles", tiles(2000, 8, 64)?, 10)?,
        nlms()?,
    ])
}

/// TD(0) or TDC from state 0 of a random chain, with so many `successors` of each state.
fn on_chain(
    name: &'static str,
    method: &'static str,
    features: FeatureTable,
    successors: usize,
) -> Result<Workload> {
    let rng = &mut stream(20, 0);
    let states = features.rows();
    let dimension = features.dimension();
    let kernel = ring(states, successors, 0.0, rng);
    let edges = kernel.edges();
    let datum = |edge: &Edge| RankOneEdge {
        row: edge.from as u32,
        next_row: match edge.to {
            Target::State(to) => Some(to as u32),
            Target::Restart(_) => None,
        },
        reward: rng.random_range(-1.0..2.0),
        weight: 1.0,
    };
    let data: Vec<RankOneEdge> = edges.iter().map(datum).collect();
    let mut rows = Vec::new();
    for state in 0..states {
        let entry = |column: usize, value: f64| {
            rows.push(if method == "tiles" {
                column as f64
            } else {
                value
            })
        };
        features.row(state).for_each(entry);
    }
    let arrays = vec![
        ("sizes", vec![states as f64, dimension as f64, DISCOUNT]),
        ("features", rows),
        (
            "probabilities",
            edges.iter().map(|edge| edge.probability).collect(),
        ),
        (
            "successors",
            data.iter()
                .filter_map(|datum| datum.next_row)
                .map(f64::from)
                .collect(),
        ),
        ("rewards", data.iter().map(|datum| datum.reward).collect()),
    ];
    let chain = StartedChain::new(kernel, Some(Distribution::point(0)))?;
    let chain = RankOneChain::new(chain, data, features, DISCOUNT, TraceRule::NONE)?;
    Ok(Workload {
        name,
        method,
        source: match method {
            "tdc" => with_td_rule(chain, &Rule::built_in(method)?, 0.0)?,
            _ => chain.into(),
        },
        step_sizes: vec![STEP],
        arrays,
    })
}

/// A sweep of 32 steps over a resampled recording of an echo.
fn nlms() -> Result<Workload> {
    let input = random_vector(21, SAMPLES);
    let echo = |at: usize| 0.8 * input[at] - 0.5 * input[at.saturating_sub(300)];
    let noise = random_vector(22, SAMPLES);
    let desired: Vec<f64> = (0..SAMPLES).map(|at| echo(at) + 0.1 * noise[at]).collect();
    let recording = Recording::builder(TAPS)
        .input("u", input.clone())
        .desired(desired.clone());
    let recording = recording
        .normalization(Normalization::Epsilon(EPSILON))
        .build()?;
    Ok(Workload {
        name: "nlms-512",
        method: "nlms",
        source: recording.source(BLOCK)?,
        step_sizes: (0..32).map(|index| 0.1 + f64::from(index) / 32.0).collect(),
        arrays: vec![
            ("sizes", vec![TAPS as f64, BLOCK, EPSILON]),
            ("input", input),
            ("desired", desired),
        ],
    })
}
