//! The variants of each workload.

use super::sources::Features::{Dense, Tabular, Tiles};
use super::sources::{self, Features, Td};
use super::variant::Variant;

const SMALL: Td = Td {
    states: 64,
    successors: 4,
    features: Dense(8),
    lambda: 0.0,
    length: None,
    off_policy: false,
};

/// A workload's name, and its variants. The first of those has the workload's own sizes.
type Family = (&'static str, fn() -> Vec<Variant>);

pub const FAMILIES: [Family; 7] = [
    ("td-small", small),
    ("td-large", large),
    ("td-tabular", tabular),
    ("td-trace", traced),
    ("td-sweep", sweeps),
    ("lsa-dense", matrices),
    ("lms-ar", filters),
];

fn small() -> Vec<Variant> {
    vec![
        SMALL.named(""),
        SMALL.features(Dense(9)).named("d = 9"),
        SMALL.features(Dense(32)).named("d = 32"),
        SMALL.features(Dense(33)).named("d = 33"),
        SMALL.off_policy().named("weights and restarts"),
        SMALL.named("decreasing steps").decreasing(),
        SMALL.named("one replica").run(1, 2_000_000),
    ]
}

fn large() -> Vec<Variant> {
    let base = SMALL.states(2000).successors(10).features(Dense(64));
    let tiled = base.features(Tiles(8));
    vec![
        base.named(""),
        base.states(200).named("200 states"),
        base.features(Dense(65)).named("d = 65"),
        base.features(Dense(640)).named("d = 640"),
        base.off_policy().named("weights and restarts"),
        base.named("16 step sizes").sweep(16),
        tiled.named("8 tilings, d = 1,024"),
        tiled.named("8 tilings, 16 step sizes").sweep(16),
        tiled.trace(None).named("8 tilings, full trace"),
        base.named("one replica").run(1, 2_000_000),
    ]
}

fn tabular() -> Vec<Variant> {
    let base = SMALL.states(500).successors(6).features(Tabular);
    let mut members = vec![
        base.named(""),
        base.states(16).named("16 states"),
        base.states(2000).named("2,000 states"),
        base.trace(None).named("full trace"),
        base.trace(Some(16)).named("τ = 16"),
        base.named("16 step sizes").sweep(16),
    ];
    members.iter_mut().for_each(|member| member.steps = 100_000);
    members
}

fn traced() -> Vec<Variant> {
    let base = SMALL.features(Dense(16)).trace(Some(16));
    let wide = base.features(Dense(100));
    vec![
        base.named(""),
        base.features(Dense(17)).named("d = 17"),
        base.trace(Some(100)).named("τ = 100"),
        base.trace(None).named("full trace"),
        base.off_policy().named("weights and restarts"),
        wide.trace(None).named("full trace, d = 100"),
        wide.named("d = 100"),
        wide.off_policy().named("d = 100, weights and restarts"),
        base.named("one replica").run(1, 2_000_000),
    ]
}

fn sweeps() -> Vec<Variant> {
    vec![
        SMALL.named("").sweep(16),
        SMALL.named("3 step sizes").sweep(3),
        SMALL.named("8 step sizes").sweep(8),
        SMALL.named("13 step sizes").sweep(13),
        SMALL.named("17 step sizes").sweep(17),
        SMALL.features(Dense(9)).named("d = 9").sweep(16),
        SMALL.features(Dense(13)).named("d = 13").sweep(16),
        SMALL.features(Dense(33)).named("d = 33").sweep(16),
        SMALL.named("decreasing steps").sweep(16).decreasing(),
    ]
}

fn matrices() -> Vec<Variant> {
    let dense = |change, states, dimension| {
        Variant::new(change, move |rng| sources::matrices(states, dimension, rng))
            .run(512, 200_000 / dimension as u64)
    };
    vec![
        dense("", 32, 16),
        dense("d = 17", 32, 17),
        dense("d = 48", 32, 48),
        dense("2 states, d = 2", 2, 2),
    ]
}

fn filters() -> Vec<Variant> {
    let filter = |change, taps, identifies, normalised| {
        Variant::new(change, move |rng| {
            sources::filter(taps, identifies, normalised, rng)
        })
    };
    let recording = |change, samples, taps| {
        Variant::new(change, move |rng| sources::recording(samples, taps, rng)).run(32, 1_000_000)
    };
    vec![
        filter("", 8, false, false),
        filter("9 taps", 9, false, false),
        filter("128 taps", 128, false, false),
        filter("NLMS", 8, false, true),
        filter("a noisy system", 8, true, false),
        filter("one replica", 8, false, false).run(1, 2_000_000),
        recording("a recording of 3,000 samples", 3000, 8),
        recording("a recording of a million", 1_000_000, 8),
        recording("the same, 128 taps", 1_000_000, 128),
        recording("the same, 16 step sizes", 1_000_000, 128)
            .sweep(16)
            .run(8, 200_000),
    ]
}

impl Td {
    fn states(self, states: usize) -> Self {
        Self { states, ..self }
    }

    fn successors(self, successors: usize) -> Self {
        Self { successors, ..self }
    }

    fn features(self, features: Features) -> Self {
        Self { features, ..self }
    }

    fn trace(self, length: Option<usize>) -> Self {
        Self {
            lambda: 0.8,
            length,
            ..self
        }
    }

    fn off_policy(self) -> Self {
        Self {
            off_policy: true,
            ..self
        }
    }

    fn named(self, change: &'static str) -> Variant {
        Variant::new(change, move |rng| self.source(rng))
    }
}
