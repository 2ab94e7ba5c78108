//! Problems beside the workloads: their neighbouring sizes, and every other kind of step.

use anyhow::Result;
use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_linalg::Matrix;
use surestep_markov::{Distribution, Edge, FiniteChain, Rng, Target, stream};
use surestep_sa::lms::{GaussianSignal, NoisySystem};
use surestep_sa::source::{DenseChain, RankOneChain, RankOneEdge, StartedChain};
use surestep_sa::{FeatureTable, Lsa, Schedule, Source, Span, TraceRule};

const DISCOUNT: f64 = 0.9;

/// A problem, and how it is run.
pub struct Variant {
    /// The workload that it is nearest to.
    pub family: &'static str,
    /// How it differs from that, or nothing for a problem of the workload's own sizes.
    pub change: &'static str,
    problem: Problem,
    schedules: usize,
    decreasing: bool,
    pub steps: u64,
    /// Otherwise there are enough for the time allowed.
    pub replicas: Option<usize>,
}

#[derive(Clone, Copy)]
enum Problem {
    Td(Td),
    Matrices {
        states: usize,
        dimension: usize,
    },
    Filter {
        taps: usize,
        identifies: bool,
        normalised: bool,
    },
    Recording {
        samples: usize,
        taps: usize,
    },
}

#[derive(Clone, Copy)]
struct Td {
    states: usize,
    successors: usize,
    features: Features,
    lambda: f64,
    length: Option<usize>,
    /// With importance weights, and a restart at any state about every 50 steps.
    off_policy: bool,
}

#[derive(Clone, Copy)]
enum Features {
    Dense(usize),
    Tabular,
    /// This many tilings of 128 tiles.
    Tiles(usize),
}

pub fn variants() -> Vec<Variant> {
    use Features::{Dense, Tabular, Tiles};
    let small = Td {
        states: 64,
        successors: 4,
        features: Dense(8),
        lambda: 0.0,
        length: None,
        off_policy: false,
    };
    let large = Td {
        states: 2000,
        successors: 10,
        features: Dense(64),
        ..small
    };
    let table = Td {
        states: 500,
        successors: 6,
        features: Tabular,
        ..small
    };
    let traced = Td {
        features: Dense(16),
        lambda: 0.8,
        length: Some(16),
        ..small
    };
    let of = |family, change, problem| Variant {
        family,
        change,
        problem,
        schedules: 1,
        decreasing: false,
        steps: if family == "td-tabular" {
            100_000
        } else {
            10_000
        },
        replicas: None,
    };
    let td = |family, change, td| of(family, change, Problem::Td(td));
    let sweep = |change, td, schedules| Variant {
        schedules,
        ..of("td-sweep", change, Problem::Td(td))
    };
    let matrices = |change, states, dimension| Variant {
        replicas: Some(512),
        steps: 200_000 / dimension as u64,
        ..of("lsa-dense", change, Problem::Matrices { states, dimension })
    };
    let filter = |change, taps, identifies, normalised| {
        of(
            "lms-ar",
            change,
            Problem::Filter {
                taps,
                identifies,
                normalised,
            },
        )
    };
    let recording = |change, samples: usize, taps| Variant {
        replicas: Some(32),
        steps: 1_000_000,
        ..of("lms-ar", change, Problem::Recording { samples, taps })
    };
    vec![
        td("td-small", "", small),
        td(
            "td-small",
            "d = 7",
            Td {
                features: Dense(7),
                ..small
            },
        ),
        td(
            "td-small",
            "d = 9",
            Td {
                features: Dense(9),
                ..small
            },
        ),
        td(
            "td-small",
            "d = 32",
            Td {
                features: Dense(32),
                ..small
            },
        ),
        td(
            "td-small",
            "d = 33",
            Td {
                features: Dense(33),
                ..small
            },
        ),
        td(
            "td-small",
            "3 successors",
            Td {
                successors: 3,
                ..small
            },
        ),
        td(
            "td-small",
            "5 successors",
            Td {
                successors: 5,
                ..small
            },
        ),
        td(
            "td-small",
            "weights and restarts",
            Td {
                off_policy: true,
                ..small
            },
        ),
        Variant {
            decreasing: true,
            ..td("td-small", "decreasing steps", small)
        },
        Variant {
            replicas: Some(1),
            steps: 2_000_000,
            ..td("td-small", "one replica", small)
        },
        td("td-large", "", large),
        td(
            "td-large",
            "200 states",
            Td {
                states: 200,
                ..large
            },
        ),
        td(
            "td-large",
            "d = 63",
            Td {
                features: Dense(63),
                ..large
            },
        ),
        td(
            "td-large",
            "d = 65",
            Td {
                features: Dense(65),
                ..large
            },
        ),
        td(
            "td-large",
            "d = 640",
            Td {
                features: Dense(640),
                ..large
            },
        ),
        td(
            "td-large",
            "8 tilings, d = 1,024",
            Td {
                features: Tiles(8),
                ..large
            },
        ),
        td(
            "td-large",
            "8 tilings, full trace",
            Td {
                features: Tiles(8),
                lambda: 0.8,
                ..large
            },
        ),
        Variant {
            replicas: Some(1),
            steps: 2_000_000,
            ..td("td-large", "one replica", large)
        },
        td("td-tabular", "", table),
        td(
            "td-tabular",
            "5 successors",
            Td {
                successors: 5,
                ..table
            },
        ),
        td(
            "td-tabular",
            "7 successors",
            Td {
                successors: 7,
                ..table
            },
        ),
        td(
            "td-tabular",
            "16 states",
            Td {
                states: 16,
                ..table
            },
        ),
        td(
            "td-tabular",
            "2,000 states",
            Td {
                states: 2000,
                ..table
            },
        ),
        td(
            "td-tabular",
            "full trace",
            Td {
                lambda: 0.8,
                ..table
            },
        ),
        td(
            "td-tabular",
            "τ = 16",
            Td {
                lambda: 0.8,
                length: Some(16),
                ..table
            },
        ),
        Variant {
            schedules: 16,
            ..td("td-tabular", "16 step sizes", table)
        },
        td("td-trace", "", traced),
        td(
            "td-trace",
            "d = 15",
            Td {
                features: Dense(15),
                ..traced
            },
        ),
        td(
            "td-trace",
            "d = 17",
            Td {
                features: Dense(17),
                ..traced
            },
        ),
        td(
            "td-trace",
            "τ = 100",
            Td {
                length: Some(100),
                ..traced
            },
        ),
        td(
            "td-trace",
            "full trace",
            Td {
                length: None,
                ..traced
            },
        ),
        td(
            "td-trace",
            "weights and restarts",
            Td {
                off_policy: true,
                ..traced
            },
        ),
        sweep("", small, 16),
        sweep("3 step sizes", small, 3),
        sweep("8 step sizes", small, 8),
        sweep("13 step sizes", small, 13),
        sweep("17 step sizes", small, 17),
        sweep(
            "d = 7",
            Td {
                features: Dense(7),
                ..small
            },
            16,
        ),
        sweep(
            "d = 9",
            Td {
                features: Dense(9),
                ..small
            },
            16,
        ),
        Variant {
            decreasing: true,
            ..sweep("decreasing steps", small, 16)
        },
        matrices("", 32, 16),
        matrices("d = 15", 32, 15),
        matrices("d = 17", 32, 17),
        matrices("d = 48", 32, 48),
        matrices("33 states", 33, 16),
        matrices("2 states, d = 2", 2, 2),
        filter("", 8, false, false),
        filter("7 taps", 7, false, false),
        filter("9 taps", 9, false, false),
        filter("128 taps", 128, false, false),
        filter("NLMS", 8, false, true),
        filter("a noisy system", 8, true, false),
        Variant {
            replicas: Some(1),
            steps: 2_000_000,
            ..filter("one replica", 8, false, false)
        },
        recording("a recording of 3,000 samples", 3000, 8),
        recording("a recording of a million", 1_000_000, 8),
        recording("the same, 128 taps", 1_000_000, 128),
    ]
}

impl Variant {
    pub fn schedules(&self, dimension: usize) -> Result<Vec<Schedule>> {
        let power = if self.decreasing { 0.6 } else { 0.0 };
        let step = |k: usize| 0.1 / (dimension + k) as f64;
        Ok((0..self.schedules)
            .map(|k| Schedule::polynomial(step(k), 10.0, power))
            .collect::<Result<_, _>>()?)
    }

    /// Errors are measured from zero, as the time does not depend on `θ*`.
    pub fn lsa(&self, seed: u64) -> Result<Lsa> {
        let rng = &mut stream(seed, 0);
        let source: Source = match self.problem {
            Problem::Td(td) => td.source(rng)?.into(),
            Problem::Matrices { states, dimension } => matrices(states, dimension, rng)?.into(),
            Problem::Filter {
                taps,
                identifies,
                normalised,
            } => {
                let system = identifies.then(|| NoisySystem {
                    response: normals(taps, 1, rng),
                    noise_variance: 0.1,
                });
                GaussianSignal::new(vec![0.9], 0.19, taps, system, normalised.then_some(0.01))?
                    .into()
            }
            Problem::Recording { samples, taps } => recording(samples, taps, rng)?.into(),
        };
        let dimension = source.dimension();
        let (identity, span) = (
            Matrix::identity(dimension, dimension),
            Span::full(dimension),
        );
        Ok(Lsa::with_means(
            source,
            None,
            identity,
            vec![0.0; dimension],
            span,
        )?)
    }
}

impl Td {
    fn source(self, rng: &mut Rng) -> Result<RankOneChain> {
        let chain = chain(
            self.states,
            self.successors,
            if self.off_policy { 0.02 } else { 0.0 },
            rng,
        )?;
        let datum = |edge: &Edge| RankOneEdge {
            row: edge.from as u32,
            next_row: if let Target::State(to) = edge.to {
                Some(to as u32)
            } else {
                None
            },
            reward: rng.sample(StandardNormal),
            weight: if self.off_policy {
                rng.random_range(0.5..1.5)
            } else {
                1.0
            },
        };
        let data = chain.kernel().edges().iter().map(datum).collect();
        let features = match self.features {
            Features::Dense(dimension) => {
                FeatureTable::from_rows(dimension, normals(dimension, self.states, rng))?
            }
            Features::Tabular => FeatureTable::one_hot(self.states),
            Features::Tiles(tilings) => {
                let mut values = vec![0.0; self.states * tilings * 128];
                values
                    .chunks_mut(128)
                    .for_each(|tiling| tiling[rng.random_range(0..128)] = 1.0);
                FeatureTable::from_rows(tilings * 128, values)?
            }
        };
        let trace = TraceRule::new(self.lambda * DISCOUNT, self.length)?;
        Ok(RankOneChain::new(chain, data, features, DISCOUNT, trace)?)
    }
}

/// Vectors of about unit length, one after the other.
fn normals(dimension: usize, count: usize, rng: &mut Rng) -> Vec<f64> {
    let scale = (dimension as f64).sqrt().recip();
    (0..dimension * count)
        .map(|_| scale * rng.sample::<f64, _>(StandardNormal))
        .collect()
}

/// Each state leads to the next and to others at random, or restarts with this probability.
fn chain(states: usize, successors: usize, restart: f64, rng: &mut Rng) -> Result<StartedChain> {
    let mut edges = Vec::new();
    for from in 0..states {
        let weights: Vec<f64> = (0..successors)
            .map(|_| rng.random_range(0.1..1.0))
            .collect();
        let scale = (1.0 - restart) / weights.iter().sum::<f64>();
        for (k, weight) in weights.into_iter().enumerate() {
            let to = if k == 0 {
                (from + 1) % states
            } else {
                rng.random_range(0..states)
            };
            edges.push(Edge {
                from,
                to: Target::State(to),
                probability: scale * weight,
            });
        }
        edges.extend((restart > 0.0).then_some(Edge {
            from,
            to: Target::Restart(0),
            probability: restart,
        }));
    }
    let kernel = FiniteChain::new(states, edges, vec![Distribution::uniform(states)])?;
    Ok(StartedChain::new(kernel, None)?)
}

fn matrices(states: usize, dimension: usize, rng: &mut Rng) -> Result<DenseChain> {
    let mut matrix = |_| {
        let entries = normals(dimension, dimension, rng);
        Matrix::from_fn(dimension, dimension, |i, j| {
            f64::from(i == j) + entries[i * dimension + j]
        })
    };
    let matrices = (0..states).map(&mut matrix).collect();
    let vectors = (0..states).map(|_| normals(dimension, 1, rng)).collect();
    Ok(DenseChain::new(
        chain(states, states, 0.0, rng)?,
        matrices,
        vectors,
    )?)
}

/// White noise, resampled in blocks of 200 windows on average.
fn recording(samples: usize, taps: usize, rng: &mut Rng) -> Result<RankOneChain> {
    let series = normals(1, samples + taps, rng);
    let chain = chain(samples, 1, 0.005, rng)?;
    let datum = |edge: &Edge| RankOneEdge {
        row: edge.from as u32,
        next_row: None,
        reward: series[edge.from + taps],
        weight: 1.0,
    };
    let data = chain.kernel().edges().iter().map(datum).collect();
    Ok(RankOneChain::new(
        chain,
        data,
        FeatureTable::sliding(taps, series)?,
        0.0,
        TraceRule::NONE,
    )?)
}
