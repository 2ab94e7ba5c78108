//! Seeded problems whose mean-square limit is known, of the kinds that mislead a simulation.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_limits::{Finder, Method, Wanted};
use surestep_linalg::Matrix;
use surestep_markov::{Distribution, Edge, FiniteChain, GaussianAutoregression, Rng, Target};
use surestep_sa::source::{
    Autoregression, RankOneChain, RankOneEdge, Sequence, SignalModel, StartedChain,
};
use surestep_sa::{FeatureTable, Lsa, Span, TraceRule};
use surestep_td::{Function, Reward, Td};

/// A problem, and its true limit.
pub struct Known {
    pub lsa: Lsa,
    pub limit: f64,
}

pub struct Family {
    pub name: &'static str,
    pub draw: fn(&mut Rng) -> Result<Known>,
}

pub const FAMILIES: [Family; 9] = [
    Family {
        name: "ordinary chains",
        draw: ordinary,
    },
    Family {
        name: "rare large states",
        draw: |rng| rare_cycle(1, rng),
    },
    Family {
        name: "rare cycles with no self-loop",
        draw: |rng| rare_cycle(rng.random_range(2..6), rng),
    },
    Family {
        name: "queues",
        draw: queue,
    },
    Family {
        name: "long traces",
        draw: long_trace,
    },
    Family {
        name: "long filters on a loud passage",
        draw: loud_passage,
    },
    Family {
        name: "filters on white noise",
        draw: white_noise,
    },
    Family {
        name: "slow inputs",
        draw: slow_input,
    },
    Family {
        name: "polynomial features",
        draw: polynomial,
    },
];

/// From, to and probability. `None` ends the episode, and the next starts in state 0.
type Move = (usize, Option<usize>, f64);

fn solved(lsa: Lsa) -> Result<Known> {
    let finder = Finder::new(&lsa).wanted(Wanted::MEAN_SQUARE).seconds(30.0);
    let found = finder.find()?.mean_square.context("no limit")?;
    ensure!(
        found.method() != Method::Estimate,
        "the true limit could not be solved for"
    );
    Ok(Known {
        limit: found.value(),
        lsa,
    })
}

fn td(moves: &[Move], features: FeatureTable, trace: TraceRule) -> Result<Known> {
    let edge = |&(from, to, probability): &Move| Edge {
        from,
        to: to.map_or(Target::Restart(0), Target::State),
        probability,
    };
    let datum = |&(from, to, _): &Move| RankOneEdge {
        row: from as u32,
        next_row: to.map(|to| to as u32),
        reward: 1.0,
        weight: 1.0,
    };
    let start = Distribution::point(0);
    let kernel = FiniteChain::new(
        features.rows(),
        moves.iter().map(edge).collect(),
        vec![start.clone()],
    )?;
    let chain = StartedChain::new(kernel, Some(start))?;
    let source = RankOneChain::new(
        chain,
        moves.iter().map(datum).collect(),
        features,
        0.9,
        trace,
    )?;
    solved(Lsa::finite(source, None)?)
}

fn normals(count: usize, rng: &mut Rng) -> Vec<f64> {
    (0..count).map(|_| rng.sample(StandardNormal)).collect()
}

/// Each state leads to the next, to one other, and sometimes to the end of the episode.
fn random_moves(states: usize, rng: &mut Rng) -> Vec<Move> {
    let row = |from: usize| {
        let other = rng.random_range(0..states);
        [
            (from, Some((from + 1) % states), 0.5),
            (from, Some(other), 0.45),
            (from, None, 0.05),
        ]
    };
    (0..states).flat_map(row).collect()
}

fn ordinary(rng: &mut Rng) -> Result<Known> {
    let states = rng.random_range(15..50);
    let d = rng.random_range(3..12);
    let features = FeatureTable::from_rows(d, normals(states * d, rng))?;
    td(&random_moves(states, rng), features, TraceRule::NONE)
}

/// An ordinary chain that very rarely enters a cycle of states with large features.
fn rare_cycle(length: usize, rng: &mut Rng) -> Result<Known> {
    let states = rng.random_range(6..16);
    let d = rng.random_range(2..5);
    let chance = 10f64.powf(rng.random_range(-9.0..-4.0));
    let stay = rng.random_range(0.5..0.95);
    let mut moves = random_moves(states, rng);
    moves[0].2 -= chance;
    moves.push((0, Some(states), chance));
    for place in 0..length {
        let next = states + (place + 1) % length;
        moves.extend([
            (states + place, Some(next), stay),
            (states + place, Some(0), 1.0 - stay),
        ]);
    }
    let size = rng.random_range(8.0..20.0) / (length as f64).min(3.0);
    let mut rows = normals(states * d, rng);
    rows.extend(normals(length * d, rng).iter().map(|entry| size * entry));
    let trace = TraceRule::new(0.5, Some(rng.random_range(1..3)))?;
    td(&moves, FeatureTable::from_rows(d, rows)?, trace)
}

/// A queue with the features `(1, n)`, whose longest lengths are very rare.
fn queue(rng: &mut Rng) -> Result<Known> {
    let longest: usize = rng.random_range(15..40);
    let arrival = rng.random_range(0.2..0.4);
    let row = |n: usize| {
        [
            (n, Some(longest.min(n + 1)), arrival),
            (n, Some(n.saturating_sub(1)), 1.0 - arrival),
        ]
    };
    let moves: Vec<Move> = (0..=longest).flat_map(row).collect();
    let features =
        FeatureTable::from_rows(2, (0..=longest).flat_map(|n| [1.0, n as f64]).collect())?;
    td(
        &moves,
        features,
        TraceRule::new(rng.random_range(0.2..0.7), Some(rng.random_range(1..5)))?,
    )
}

/// A slowly decaying trace: in full on episodes without cycles, or cut to eight terms on a small chain.
fn long_trace(rng: &mut Rng) -> Result<Known> {
    let decay = rng.random_range(0.75..0.9);
    let (states, moves, length) = if rng.random() {
        let states = rng.random_range(10..15);
        let onward = |to: usize| Some(to).filter(|&to| to < states);
        let row = |from: usize| [(from, onward(from + 1), 0.6), (from, onward(from + 2), 0.4)];
        (states, (0..states).flat_map(row).collect(), None)
    } else {
        (4, random_moves(4, rng), Some(8))
    };
    let d = rng.random_range(2..4);
    td(
        &moves,
        FeatureTable::from_rows(d, normals(states * d, rng))?,
        TraceRule::new(decay, length)?,
    )
}

/// A resampled recording of coloured noise, in which one short passage is louder.
fn loud_passage(rng: &mut Rng) -> Result<Known> {
    const WINDOWS: usize = 300;
    let taps = rng.random_range(12..=20);
    let pole = rng.random_range(0.0..0.9);
    let loudness = rng.random_range(1.5..5.0);
    let passage = 100..100 + rng.random_range(10..60);
    let mut samples = normals(WINDOWS + taps - 1, rng);
    (1..samples.len()).for_each(|n| samples[n] += pole * samples[n - 1]);
    samples[passage]
        .iter_mut()
        .for_each(|sample| *sample *= loudness);
    let datum = |row: u32| RankOneEdge {
        row,
        next_row: None,
        reward: 1.0,
        weight: 1.0,
    };
    let recording = Sequence::new((0..WINDOWS as u32).map(datum).collect(), vec![WINDOWS])?;
    let features = Arc::new(FeatureTable::sliding(taps, samples)?);
    solved(recording.lsa(Some(32.0), features, 0.0, TraceRule::NONE, None)?)
}

fn filter(pole: f64, power: f64, taps: usize) -> Result<Lsa> {
    let input = Autoregression::new(vec![pole], power * (1.0 - pole * pole))?;
    let signal = SignalModel::predictor(input).build(taps)?;
    let covariance = Matrix::from_fn(taps, taps, |i, j| power * pole.powi(i.abs_diff(j) as i32));
    Ok(Lsa::with_means(
        signal,
        None,
        covariance,
        vec![0.0; taps],
        Span::full(taps),
    )?)
}

/// One to six taps, whose limits Douglas and Pan (1995) found by exact expectation analysis.
fn white_noise(rng: &mut Rng) -> Result<Known> {
    const LIMITS: [f64; 6] = [0.6667, 0.4023, 0.2756, 0.2092, 0.1674, 0.1390];
    let taps = rng.random_range(1..=LIMITS.len());
    let power = rng.random_range(0.1..10.0);
    Ok(Known {
        lsa: filter(0.0, power, taps)?,
        limit: LIMITS[taps - 1] / power,
    })
}

fn slow_input(rng: &mut Rng) -> Result<Known> {
    let pole = 1.0 - 10f64.powf(rng.random_range(-3.0..-0.5));
    solved(filter(pole, 1.0, rng.random_range(1..=2))?)
}

fn polynomial(rng: &mut Rng) -> Result<Known> {
    let pole: f64 = rng.random_range(0.3..0.97);
    let kernel = GaussianAutoregression::scalar(pole, 1.0 - pole * pole)?;
    let features = Function::polynomial(1, rng.random_range(1..=3))?;
    let reward = Reward::quadratic(0.0, &[1.0], None)?;
    let td = Td::new(rng.random_range(0.5..0.95))?;
    solved(td.on_gaussian(&kernel, features, &reward, None)?.lsa)
}
