//! Seeded data of each kind that the GPU takes.

use std::sync::Arc;

use anyhow::Result;
use rand::RngExt;
use surestep_lms::{Normalization, Recording};
use surestep_markov::{Distribution, Edge, FiniteChain, Target, stream};
use surestep_rule::{Rule, Setting};
use surestep_sa::rule::RuleSource;
use surestep_sa::source::{
    Autoregression, RankOneChain, RankOneEdge, Sequence, SignalModel, StartedChain,
};
use surestep_sa::{FeatureTable, Source, TraceRule};

/// The discount of every chain here.
pub const DISCOUNT: f64 = 0.9;

/// Entries between −1 and 1.
pub fn random_vector(seed: u64, len: usize) -> Vec<f64> {
    let rng = &mut stream(seed, len as u64);
    (0..len).map(|_| rng.random_range(-1.0..1.0)).collect()
}

/// Rows whose length is about 1.
pub fn dense(rows: usize, dimension: usize) -> Result<FeatureTable> {
    let scale = (3.0 / dimension as f64).sqrt();
    let values = random_vector(3, rows * dimension)
        .into_iter()
        .map(|value| scale * value);
    Ok(FeatureTable::from_rows(dimension, values.collect())?)
}

/// Rows with a 1 in each of `tilings` groups of `tiles` columns.
pub fn tiles(rows: usize, tilings: usize, tiles: usize) -> Result<FeatureTable> {
    let rng = &mut stream(4, 0);
    let column = |entry: usize| (entry % tilings * tiles + rng.random_range(0..tiles)) as u32;
    let columns = (0..rows * tilings).map(column).collect();
    let starts = (0..=rows).map(|row| row * tilings).collect();
    Ok(FeatureTable::from_sparse_rows(
        tilings * tiles,
        starts,
        columns,
        vec![1.0; rows * tilings],
    )?)
}

/// Rows of up to six entries, or none, in columns that many of them share.
pub fn ragged(rows: usize, dimension: usize) -> Result<FeatureTable> {
    let rng = &mut stream(5, 0);
    let mut starts = vec![0];
    let mut columns = Vec::new();
    for _ in 0..rows {
        let picked = (0..6).filter_map(|group| {
            let column = group * dimension / 6 + rng.random_range(0..3);
            rng.random_bool(0.5).then_some(column as u32)
        });
        columns.extend(picked);
        starts.push(columns.len());
    }
    let values = random_vector(6, columns.len());
    Ok(FeatureTable::from_sparse_rows(
        dimension, starts, columns, values,
    )?)
}

/// Whether a chain has importance ratios.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// All are 1.
    On,
    /// They lie between 0 and 1.5.
    Off,
}

/// A chain on the first twenty rows, or all if they are fewer. An episode can end, and then begin in
/// one state, or it can be cut short, and then begin in one of three.
pub fn chain(features: FeatureTable, policy: Policy, trace: TraceRule) -> Result<RankOneChain> {
    let rng = &mut stream(7, 0);
    let states = features.rows().min(20);
    let mut edges = Vec::new();
    let mut data = Vec::new();
    for from in 0..states {
        let onward = (from + 1) % states;
        let other = rng.random_range(0..states);
        let moves = [
            (Target::State(onward), Some(onward), 0.47),
            (Target::State(other), Some(other), 0.41),
            (Target::Restart(0), None, 0.05),
            (Target::Restart(1), Some(from), 0.07),
        ];
        for (to, next_row, probability) in moves {
            edges.push(Edge {
                from,
                to,
                probability,
            });
            data.push(RankOneEdge {
                row: from as u32,
                next_row: next_row.map(|row| row as u32),
                reward: rng.random_range(-1.0..2.0),
                weight: match policy {
                    Policy::On => 1.0,
                    Policy::Off => rng.random_range(-0.1..1.5_f64).max(0.0),
                },
            });
        }
    }
    let spread = Distribution::new([(0, 1.0), (1, 2.0), (states - 1, 4.0)])?;
    let kernel = FiniteChain::new(states, edges, vec![Distribution::point(1), spread.clone()])?;
    let chain = StartedChain::new(kernel, Some(spread))?;
    Ok(RankOneChain::new(chain, data, features, DISCOUNT, trace)?)
}

/// Two states that each have this many edges. With thousands, many draws take more than 32 bits.
pub fn crowded(edges_per_state: usize) -> Result<RankOneChain> {
    let shares: Vec<f64> = random_vector(8, edges_per_state)
        .iter()
        .map(|share| share + 1.0)
        .collect();
    let total: f64 = shares.iter().sum();
    let edges = (0..2 * edges_per_state).map(|index| Edge {
        from: index / edges_per_state,
        to: Target::State(index % 2),
        probability: shares[index % edges_per_state] / total,
    });
    let datum = |(edge, reward): (Edge, f64)| RankOneEdge {
        row: edge.from as u32,
        next_row: Some(1 - edge.from as u32),
        reward,
        weight: 1.0,
    };
    let data = edges
        .clone()
        .zip(random_vector(9, 2 * edges_per_state))
        .map(datum)
        .collect();
    let chain = StartedChain::new(FiniteChain::new(2, edges.collect(), Vec::new())?, None)?;
    Ok(RankOneChain::new(
        chain,
        data,
        dense(2, 2)?,
        DISCOUNT,
        TraceRule::NONE,
    )?)
}

/// A log with a step for each row, in episodes of nine, which is replayed with jumps.
pub fn log(features: FeatureTable, trace: TraceRule) -> Result<RankOneChain> {
    let rows = features.rows();
    let step = |(row, reward): (usize, f64)| RankOneEdge {
        row: row as u32,
        next_row: (row % 9 < 8 && row + 1 < rows).then_some(row as u32 + 1),
        reward,
        weight: 1.0,
    };
    let steps = random_vector(10, rows).into_iter().enumerate().map(step);
    let ends = (9..rows).step_by(9).chain([rows]);
    let sequence = Sequence::new(steps.collect(), ends.collect())?;
    Ok(sequence.replay(Some(12.0), Arc::new(features), DISCOUNT, trace)?)
}

/// A resampled recording of sixty windows, with its setting.
pub fn recording(
    taps: usize,
    normalization: Normalization,
    is_complex: bool,
) -> Result<(Source, Setting)> {
    let series = |seed| random_vector(seed, taps + 59);
    let builder = Recording::builder(taps).normalization(normalization);
    let recording = match is_complex {
        true => builder
            .complex_input("u", series(1), series(2))
            .complex_desired(series(3), series(4)),
        false => builder.input("u", series(1)).desired(series(3)),
    };
    let recording = recording.build()?;
    Ok((recording.source(15.0)?, recording.setting()))
}

/// Sixty windows in two stretches, which are replayed whole and never jump.
pub fn stretches(taps: usize) -> Result<(Source, Setting)> {
    let window = |(row, reward)| RankOneEdge {
        row,
        next_row: None,
        reward,
        weight: 1.0,
    };
    let windows = (0..).zip(random_vector(11, 60)).map(window);
    let features = FeatureTable::sliding(taps, random_vector(12, taps + 59))?;
    let sequence = Sequence::new(windows.collect(), vec![25, 60])?;
    let data = sequence.replay(None, Arc::new(features), 0.0, TraceRule::NONE)?;
    Ok((data.into(), Setting::filter(taps)))
}

/// What a filter on Gaussian signals is to give.
#[derive(Clone, Copy, Debug)]
pub enum Task {
    /// The next sample.
    Predict,
    /// The noisy output of a system.
    Identify,
    /// That output as it was two samples ago.
    IdentifyLate,
}

/// A filter on an autoregression of order two, with its setting.
pub fn signal(taps: usize, task: Task, epsilon: Option<f64>) -> Result<(Source, Setting)> {
    let input = Autoregression::new(vec![0.6, -0.2], 0.5)?;
    let identifier =
        SignalModel::identifier(input.clone(), vec![0.8, -0.4, 0.3]).noise_variance(0.1);
    let builder = match task {
        Task::Predict => SignalModel::predictor(input),
        Task::Identify => identifier,
        Task::IdentifyLate => identifier.desired_delay(2),
    };
    let source = builder.epsilon(epsilon).build(taps)?.into();
    Ok((source, Setting::filter(taps).normalized(epsilon)))
}

/// A rule for TD on these data.
pub fn with_td_rule(data: RankOneChain, rule: &Rule, lambda: f64) -> Result<Source> {
    let setting = Setting::td(data.features().dimension(), DISCOUNT).lambda(lambda);
    Ok(RuleSource::apply(&data.into(), rule, setting)?)
}

/// A rule for a filter on these data.
pub fn with_filter_rule((data, setting): (Source, Setting), rule: &Rule) -> Result<Source> {
    Ok(RuleSource::apply(&data, rule, setting)?)
}
