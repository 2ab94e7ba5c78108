//! Other laws of the data, under which the rare bursts that dominate a moment are common.
//!
//! With AR(0.9) input the mean square of LMS is dominated by long bursts of ten standard
//! deviations, which unguided particles never meet. Each law here is an exponential tilt: it
//! multiplies the true density by `exp(Σ pull_n)`, where the *pull* is linear or quadratic in the
//! newest samples. Terms at the two ends of a path do not change a rate of growth, so a step's
//! weight is `exp(constant − pull_n)`.

use std::f64::consts::{PI, TAU};

use surestep_linalg::{Complex, Lu, Matrix, apply, dot, eigenvalues};
use surestep_markov::GaussianAutoregression;
use surestep_rule::Line;
use surestep_sa::Source;
use surestep_sa::source::{GaussianTd, SignalInput};

/// The costs of a raised mean or a tone, in nats a step, are the powers of this factor.
const COST_FACTOR: f64 = 1.35;
/// The shares of the largest tilt that leaves a stationary law.
const TILT_SHARES: [f64; 8] = [0.5, 0.75, 0.9, 0.96, 0.98, 0.99, 0.996, 0.999];
const LONGEST_LAG: usize = 3;
const FREQUENCIES: usize = 2048;
/// A state with more coordinates is too costly to solve for at many frequencies.
const LARGEST_ORDER: usize = 64;
/// Patterns of symbols repeat after this many.
const PERIOD: usize = 24;

/// How a [`Guide`] changes the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Burst {
    /// A constant is added.
    RaisedMean,
    /// A sinusoid is added.
    Tone,
    /// The input is a louder and more correlated autoregression.
    LoudInput,
    /// The symbols repeat a pattern.
    Symbols,
}

/// How states become features: as the window of a filter, or through the features of TD.
#[derive(Clone)]
pub(crate) enum Reader {
    Filter { taps: usize, epsilon: Option<f64> },
    Td(Box<GaussianTd>),
}

#[derive(Clone)]
pub(crate) enum Law {
    /// The state plus `mean[0]·cos ωn + mean[1]·sin ωn`. The pull is `strength·cos ωn` times one coordinate.
    Shifted {
        kernel: GaussianAutoregression,
        frequency: f64,
        mean: [Vec<f64>; 2],
        coordinate: usize,
        strength: f64,
    },
    /// Another autoregression. The pull is `strength·x_n·x_{n−lag}`.
    Tilted {
        kernel: GaussianAutoregression,
        lag: usize,
        strength: f64,
    },
    /// A periodic series plus white noise. There is no pull. A sample has 2 `parts` if it is complex.
    Periodic {
        levels: Vec<Complex>,
        parts: usize,
        deviation: f64,
    },
}

/// Another law `Q` of the data.
///
/// By Jensen's inequality the moment of power `p` grows at least at `p` times the Lyapunov exponent
/// under `Q`, less the [cost](Self::cost) of `Q`.
#[derive(Clone)]
pub struct Guide {
    pub(crate) reader: Reader,
    pub(crate) law: Law,
    /// The algorithm, with the data under their true law.
    pub(crate) source: Source,
    /// The constant term in the logarithm of a step's weight.
    pub(crate) ln_weight: f64,
    cost: f64,
    burst: Burst,
}

impl Guide {
    /// The laws worth trying for the moment of this `power`, the likeliest first. There are none
    /// unless the data are Gaussian, or symbols through a channel. The laws leave out the rewards, so
    /// there are none either for a rule whose factors read them.
    pub fn candidates(source: &Source, power: f64) -> Vec<Self> {
        if (source.rule()).is_some_and(|rule| rule.program().has_reward_in_factors()) {
            return Vec::new();
        }
        // A burst of the cost K multiplies an update by about K^degree, and must multiply the error
        // by e^(K/power). That takes the least step near K = power·degree.
        let sampler = source.data().sampler();
        let usual_cost = power * sampler.gaussian_td().map_or(1.15, |td| td.degree.max(0.3));
        // An update that arrives late has that many more steps to pay for.
        let lag = source
            .rule()
            .and_then(|rule| rule.program().depth(Line::THETA));
        let usual_cost = usual_cost / (1 + lag.unwrap_or(0)) as f64;
        let Some((reader, changes)) = changes(source.data(), usual_cost) else {
            return Vec::new();
        };
        let guide = |change: Change| Self {
            reader: reader.clone(),
            source: source.clone(),
            law: change.law,
            ln_weight: change.ln_weight,
            cost: change.cost,
            burst: change.burst,
        };
        let mut guides: Vec<Self> = changes.into_iter().map(guide).collect();
        let oddness = |guide: &Self| (guide.cost / usual_cost).ln().abs();
        guides.sort_by(|a, b| oddness(a).total_cmp(&oddness(b)));
        guides
    }

    /// The Kullback–Leibler divergence of `Q` from the true law, in nats a step.
    pub fn cost(&self) -> f64 {
        self.cost
    }

    /// How the data differ from the true ones.
    pub fn burst(&self) -> Burst {
        self.burst
    }
}

/// The part of a [`Guide`] that does not depend on the algorithm.
struct Change {
    law: Law,
    ln_weight: f64,
    cost: f64,
    burst: Burst,
}

/// How these data are read, and the changes of their law that are worth trying.
fn changes(data: &Source, usual_cost: f64) -> Option<(Reader, Vec<Change>)> {
    let sampler = data.sampler();
    if let Some(td) = sampler.gaussian_td() {
        let coordinates = td.kernel.dimension().min(4);
        let changes = shifts(&td.kernel, coordinates, &[1.0, -1.0], usual_cost);
        return Some((Reader::Td(Box::new(td.clone())), changes));
    }
    if let Some(model) = sampler.complex_equaliser() {
        let reader = Reader::Filter {
            taps: model.taps(),
            epsilon: model.epsilon(),
        };
        let changes = patterns(model.symbols(), model.response(), model.noise_variance(), 2);
        return Some((reader, changes));
    }
    let Source::Signal(signal) = data else {
        return None;
    };
    let changes = match signal.input() {
        SignalInput::Channel(channel) => {
            let [symbols, response] = [channel.symbols(), channel.response()]
                .map(|values| values.iter().map(Complex::from).collect::<Vec<_>>());
            patterns(&symbols, &response, channel.noise_variance(), 1)
        }
        SignalInput::Autoregression(input) => {
            let ar = [input.coefficients(), &[0.0]].concat();
            let order = input.coefficients().len().max(1);
            let kernel = GaussianAutoregression::companion(&ar[..order], input.variance()).ok()?;
            let mut changes = shifts(&kernel, 1, &[1.0], usual_cost);
            changes.extend(tilts(input.coefficients(), input.variance(), signal.taps()));
            changes
        }
    };
    let reader = Reader::Filter {
        taps: signal.taps(),
        epsilon: signal.epsilon(),
    };
    Some((reader, changes))
}

/// The mean that a pull of strength 1 on `coordinate` brings about, as its cosine and sine parts:
/// `(I − e^{−iω}F)⁻¹·Σ·(I − e^{iω}Fᵀ)⁻¹` times that unit vector. Its own entry is the spectrum there.
fn response(
    kernel: &GaussianAutoregression,
    coordinate: usize,
    frequency: f64,
) -> Option<[Vec<f64>; 2]> {
    let n = kernel.dimension();
    let (sin, cos) = frequency.sin_cos();
    // The real form of I − e^{−iω}F, whose transpose is that of the adjoint.
    let system = Matrix::from_fn(2 * n, 2 * n, |i, j| {
        let turn = [[cos, -sin], [sin, cos]][i / n][j / n];
        f64::from(i == j) - turn * kernel.transition()[(i % n, j % n)]
    });
    let factors = Lu::new(system.as_ref()).ok()?;
    let unit: Vec<f64> = (0..2 * n).map(|i| f64::from(i == coordinate)).collect();
    let dual = factors.solve_transpose(&unit);
    let push: Vec<f64> = dual
        .chunks(n)
        .flat_map(|part| apply(kernel.noise_covariance(), part))
        .collect();
    let mut cosine = factors.solve(&push);
    let sine = cosine.split_off(n);
    Some([cosine, sine])
}

/// Raised means of these signs, and tones where the spectrum is high, at costs around `usual_cost`.
fn shifts(
    kernel: &GaussianAutoregression,
    coordinates: usize,
    signs: &[f64],
    usual_cost: f64,
) -> Vec<Change> {
    let mut frequencies = vec![0.0, PI];
    if (2..=LARGEST_ORDER).contains(&kernel.dimension()) {
        let poles = eigenvalues(kernel.transition()).unwrap_or_default();
        frequencies.extend(
            poles
                .iter()
                .filter(|z| z.im > 0.0)
                .map(|z| z.im.atan2(z.re)),
        );
    }
    let mut guides = Vec::new();
    for coordinate in 0..coordinates {
        let solved = |&frequency: &f64| Some((frequency, response(kernel, coordinate, frequency)?));
        let mut tones: Vec<_> = frequencies.iter().filter_map(solved).collect();
        tones.retain(|tone| tone.1[0][coordinate] > 0.0);
        tones.sort_by(|a, b| b.1[0][coordinate].total_cmp(&a.1[0][coordinate]));
        for (frequency, unit_mean) in tones.into_iter().take(3) {
            let mean_square = if frequency == 0.0 || frequency == PI {
                1.0
            } else {
                0.5
            };
            let signs = if frequency > 0.0 { &[1.0] } else { signs };
            for rung in [-14, -10, -7, -4, -2, -1, 0, 1, 2, 4] {
                let cost = usual_cost * COST_FACTOR.powi(rung);
                let size = (2.0 * cost / mean_square / unit_mean[0][coordinate]).sqrt();
                guides.extend(signs.iter().map(|sign| {
                    Change {
                        law: Law::Shifted {
                            kernel: kernel.clone(),
                            frequency,
                            mean: unit_mean
                                .clone()
                                .map(|part| part.iter().map(|m| sign * size * m).collect()),
                            coordinate,
                            strength: sign * size,
                        },
                        ln_weight: -cost,
                        cost,
                        burst: if frequency == 0.0 {
                            Burst::RaisedMean
                        } else {
                            Burst::Tone
                        },
                    }
                }));
            }
        }
    }
    guides
}

/// A pull of `θ·x_n·x_{n−k}` takes `2θ·cos kω` off the inverse spectrum, which leaves an autoregression.
/// In a long filter only the input's correlations make the error grow, and this raises them most cheaply.
fn tilts(ar: &[f64], variance: f64, taps: usize) -> Vec<Change> {
    if ar.len() > LARGEST_ORDER {
        return Vec::new();
    }
    let mut filter: Vec<f64> = [1.0].into_iter().chain(ar.iter().map(|a| -a)).collect();
    filter.resize(filter.len().max(LONGEST_LAG + 2), 0.0);
    let order = filter.len();
    let inverse: Vec<f64> = (0..order)
        .map(|k| dot(&filter[k..], &filter[..order - k]) / variance)
        .collect();
    let spectrum: Vec<(f64, f64)> = (0..=FREQUENCIES)
        .map(|k| {
            let frequency = PI * k as f64 / FREQUENCIES as f64;
            let terms = inverse
                .iter()
                .zip(0..)
                .map(|(c, k)| c * (f64::from(k) * frequency).cos());
            (frequency, (2.0 * terms.sum::<f64>() - inverse[0]).recip())
        })
        .collect();
    let tilted = |lag: usize, strength: f64| {
        let mut inverse = inverse.clone();
        inverse[lag] -= strength * if lag == 0 { 2.0 } else { 1.0 };
        let factor = spectral_factor(inverse)?;
        let ar: Vec<f64> = factor[1..].iter().map(|b| -b / factor[0]).collect();
        let kernel = GaussianAutoregression::companion(&ar, factor[0].recip()).ok()?;
        let ln_weight = -0.5 * (factor[0] * variance).ln();
        Some(Change {
            cost: strength * kernel.stationary_covariance()[(0, lag)] - ln_weight,
            law: Law::Tilted {
                kernel,
                lag,
                strength,
            },
            ln_weight,
            burst: Burst::LoudInput,
        })
    };
    let mut guides = Vec::new();
    for lag in [1, 2, 0, LONGEST_LAG].into_iter().filter(|&lag| lag < taps) {
        // The sign that favours the highest part of the spectrum.
        let gains = spectrum
            .iter()
            .map(|(frequency, height)| height * (lag as f64 * frequency).cos());
        let peak = gains.fold(
            0.0,
            |peak: f64, gain| if gain.abs() > peak.abs() { gain } else { peak },
        );
        guides.extend(
            TILT_SHARES
                .iter()
                .filter_map(|share| tilted(lag, 0.5 * share / peak)),
        );
    }
    guides
}

/// Schur's algorithm: `s·(1, b_1, …)` such that `s·|1 + Σ b_k·z^k|²` has these Fourier coefficients.
/// It gives up on a pole so near the unit circle that a tone is the better guide.
fn spectral_factor(mut factor: Vec<f64>) -> Option<Vec<f64>> {
    let mut rest = factor.clone();
    for _ in 0..5000 {
        rest[0] = 0.0;
        rest.rotate_left(1);
        let reflection = rest[0] / factor[0];
        if factor[0] <= 0.0 || reflection.abs() >= 1.0 {
            return None;
        }
        if rest.iter().all(|entry| entry.abs() <= 1e-12 * factor[0]) {
            return Some(factor);
        }
        for (u, v) in factor.iter_mut().zip(&mut rest) {
            (*u, *v) = (*u - reflection * *v, *v - reflection * *u);
        }
    }
    None
}

/// Patterns that repeat one of the largest symbols, or that follow a sinusoid as closely as symbols
/// can. A sample has this many `parts`.
fn patterns(
    symbols: &[Complex],
    response: &[Complex],
    noise_variance: f64,
    parts: usize,
) -> Vec<Change> {
    let furthest = |angle: f64| {
        let reach = |symbol: &&Complex| (*symbol * Complex::cis(-angle)).re;
        let found = symbols.iter().max_by(|a, b| reach(a).total_cmp(&reach(b)));
        found.copied().unwrap_or_default()
    };
    let wave = |cycles: usize, phase: f64| -> Vec<Complex> {
        let angles = (0..PERIOD).map(|n| TAU * (cycles * n) as f64 / PERIOD as f64 + phase);
        angles.map(furthest).collect()
    };
    let surprise = |symbol: &Complex| {
        let count = symbols.iter().filter(|&other| other == symbol).count();
        (symbols.len() as f64 / count as f64).ln()
    };
    // Only a complex tone can turn either way.
    let waves = (0..=(parts * PERIOD / 2).min(PERIOD - 1)).map(|cycles| wave(cycles, 0.1));
    let runs = (1..2 * parts).map(|turn| wave(0, 0.1 + PI * turn as f64 / parts as f64));
    let change = |pattern: Vec<Complex>| {
        let level = |n: usize| {
            let past = pattern.iter().rev().cycle().skip(PERIOD - 1 - n);
            response
                .iter()
                .zip(past)
                .map(|(tap, symbol)| tap * symbol)
                .sum()
        };
        let cost = pattern.iter().map(surprise).sum::<f64>() / PERIOD as f64;
        Change {
            law: Law::Periodic {
                levels: (0..PERIOD).map(level).collect(),
                parts,
                deviation: (noise_variance / parts as f64).sqrt(),
            },
            ln_weight: -cost,
            cost,
            burst: Burst::Symbols,
        }
    };
    waves.chain(runs).map(change).collect()
}
