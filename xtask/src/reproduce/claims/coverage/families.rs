//! Seeded problems whose mean-square limit is known, of the kinds that mislead a simulation.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_distr::StandardNormal;
use surestep_limits::{Finder, Method, Wanted};
use surestep_linalg::Matrix;
use surestep_markov::{GaussianAutoregression, Rng};
use surestep_rule::{Rule, Setting};
use surestep_sa::source::{Autoregression, RankOneEdge, Sequence, SignalModel};
use surestep_sa::{FeatureTable, Lsa, Source, Span, TraceRule};
use surestep_stacked::with_rule;
use surestep_td::{Function, Reward, Td};

/// A problem, and its true limit.
pub struct Known {
    pub lsa: Lsa,
    pub limit: f64,
}

/// Draws one problem of a family.
pub type Draw = fn(&mut Rng) -> Result<Known>;

pub const FAMILIES: [(&str, Draw); 15] = [
    ("ordinary chains", |rng| solved(ordinary(rng)?)),
    ("rare large states", |rng| solved(rare_cycle(1, rng)?)),
    ("rare cycles with no self-loop", |rng| {
        solved(rare_cycle(rng.random_range(2..6), rng)?)
    }),
    ("queues", |rng| solved(queue(rng)?)),
    ("long traces", |rng| solved(long_trace(rng)?)),
    ("long filters on a loud passage", |rng| {
        solved(loud_passage(rng.random_range(12..=20), rng)?)
    }),
    ("filters on white noise", white_noise),
    ("slow inputs", |rng| solved(slow_input(rng)?)),
    ("polynomial features", |rng| solved(polynomial(3, rng)?.0)),
    ("other TD rules on ordinary chains", |rng| {
        with_td_rule(ordinary, rng)
    }),
    ("other TD rules on rare cycles", |rng| {
        with_td_rule(|rng| rare_cycle(rng.random_range(1..4), rng), rng)
    }),
    ("other TD rules on queues", |rng| with_td_rule(queue, rng)),
    ("other TD rules with long traces", |rng| {
        with_td_rule(long_trace, rng)
    }),
    ("other filters on a loud passage", filter_on_recording),
    ("other rules on Gaussian data", rule_on_gaussian),
];

const DISCOUNT: f64 = 0.9;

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

fn td(moves: &[Move], features: FeatureTable, trace: TraceRule) -> Result<Lsa> {
    Ok(surestep_fixtures::td(moves, features, DISCOUNT, trace))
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

fn ordinary(rng: &mut Rng) -> Result<Lsa> {
    let states = rng.random_range(15..50);
    let d = rng.random_range(3..12);
    let features = FeatureTable::from_rows(d, normals(states * d, rng))?;
    td(&random_moves(states, rng), features, TraceRule::NONE)
}

/// An ordinary chain that very rarely enters a cycle of states with large features.
fn rare_cycle(length: usize, rng: &mut Rng) -> Result<Lsa> {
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
fn queue(rng: &mut Rng) -> Result<Lsa> {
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
fn long_trace(rng: &mut Rng) -> Result<Lsa> {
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
fn loud_passage(taps: usize, rng: &mut Rng) -> Result<Lsa> {
    const WINDOWS: usize = 300;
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
    Ok(recording.lsa(Some(32.0), features, 0.0, TraceRule::NONE, None)?)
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

fn slow_input(rng: &mut Rng) -> Result<Lsa> {
    let pole = 1.0 - 10f64.powf(rng.random_range(-3.0..-0.5));
    filter(pole, 1.0, rng.random_range(1..=2))
}

/// TD on a Gaussian state, with its discount.
fn polynomial(highest_degree: u32, rng: &mut Rng) -> Result<(Lsa, f64)> {
    let pole: f64 = rng.random_range(0.3..0.97);
    let kernel = GaussianAutoregression::scalar(pole, 1.0 - pole * pole)?;
    let features = Function::polynomial(1, rng.random_range(1..=highest_degree))?;
    let reward = Reward::quadratic(0.0, &[1.0], None)?;
    let td = Td::new(rng.random_range(0.5..0.95))?;
    Ok((
        td.on_gaussian(&kernel, features, &reward, None)?.lsa,
        td.discount(),
    ))
}

/// Draws until a problem has a positive limit that is solved for. A rule need not have one.
fn first_solved(rng: &mut Rng, draw: impl Fn(&mut Rng) -> Result<Lsa>) -> Result<Known> {
    let mut drawn = (0..20).filter_map(|_| draw(rng).and_then(solved).ok());
    drawn
        .find(|known| known.limit > 0.0)
        .context("no problem could be solved")
}

/// One of these built-in rules, each with the values that one of its parameters may take.
fn one_of(rules: &[(&str, &str, &[f64])], rng: &mut Rng) -> Result<Rule> {
    let &(name, parameter, values) = rules.choose(rng).context("no rules")?;
    let value = *values.choose(rng).context("no values")?;
    Ok(Rule::built_in(name)?.with_parameter(parameter, value)?)
}

const TD_RULES: [(&str, &str, &[f64]); 5] = [
    ("tdc", "eta", &[0.25, 1.0, 4.0]),
    ("gtd2", "eta", &[1.0, 4.0]),
    ("tdrc", "beta", &[0.1, 1.0]),
    ("momentum-td", "momentum", &[0.5, 0.9]),
    ("etd", "keep", &[0.5, 1.0]),
];

/// The first two have no memory of the data.
const FILTER_RULES: [(&str, &str, &[f64]); 4] = [
    ("leaky-lms", "leakage", &[0.001, 0.1]),
    ("momentum-lms", "momentum", &[0.5, 0.9]),
    ("delayed-lms", "delay", &[1.0, 2.0]),
    ("block-lms", "batch", &[2.0, 4.0]),
];

fn with_td_rule(draw: fn(&mut Rng) -> Result<Lsa>, rng: &mut Rng) -> Result<Known> {
    first_solved(rng, |rng| {
        let plain = draw(rng)?;
        let trace = match plain.source() {
            Source::RankOne(chain) => chain.trace(),
            _ => TraceRule::NONE,
        };
        let setting = Setting::td(plain.dimension(), DISCOUNT)
            .lambda(trace.decay() / DISCOUNT)
            .trace_length(trace.length().filter(|_| !trace.is_none()));
        Ok(with_rule(&plain, &one_of(&TD_RULES, rng)?, setting)?)
    })
}

fn filter_on_recording(rng: &mut Rng) -> Result<Known> {
    first_solved(rng, |rng| {
        let taps = rng.random_range(3..=6);
        let plain = loud_passage(taps, rng)?;
        Ok(with_rule(
            &plain,
            &one_of(&FILTER_RULES, rng)?,
            Setting::filter(taps),
        )?)
    })
}

/// A rule without memory, whose limit quadrature finds.
fn rule_on_gaussian(rng: &mut Rng) -> Result<Known> {
    first_solved(rng, |rng| {
        let (plain, rules, setting) = if rng.random() {
            let taps = rng.random_range(1..=2);
            let plain = filter(rng.random_range(0.0..0.95), 1.0, taps)?;
            (plain, &FILTER_RULES[..2], Setting::filter(taps))
        } else {
            let (plain, discount) = polynomial(2, rng)?;
            let setting = Setting::td(plain.dimension(), discount).on_policy(true);
            (plain, &TD_RULES[..4], setting)
        };
        Ok(with_rule(&plain, &one_of(rules, rng)?, setting)?)
    })
}
