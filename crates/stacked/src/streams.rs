//! The streams of data over which a rule is averaged.

use surestep_linalg::dot;
use surestep_markov::stream;
use surestep_sa::rule::observed;
use surestep_sa::rule::{RuleSource, Unsupported};
use surestep_sa::source::{RankOneChain, SignalInput, SignalModel};
use surestep_sa::{Error, Row, Source};

use crate::along_stream::Averager;
use crate::probe::{self, Lanes};
use crate::stored::StoredDatum;

/// The steps after which a rule has usually forgotten its start.
const WARM_UP: usize = 2048;
/// How often a sampled path looks at the variables. By chance one rises at every look once in 16! paths.
const LOOKS: usize = 16;

/// The steps within which it must do so.
const MOST_WARM_UP: usize = 10_000_000;

/// An impulse has died away once all that is left of it is this share of its peak.
const NEGLIGIBLE: f64 = 1e-15;

/// The steps that meet every window of a recording at every point of the pattern of `every` that it
/// can meet.
pub(crate) fn circuit(source: &RuleSource, recording: &RankOneChain) -> usize {
    let windows = recording.chain().kernel().states();
    let period = source.program().period() as usize;
    let laps = (1..=period).find(|laps| (laps * windows).is_multiple_of(period));
    laps.unwrap_or(period) * windows
}

/// Goes round a recording until the rule comes back to where it set out.
pub(crate) fn round_recording(
    averager: &mut Averager<'_>,
    source: &RuleSource,
    recording: &RankOneChain,
    max_steps: f64,
) -> Result<(), Error> {
    let windows = recording.chain().kernel().states();
    let dimension = source.program().dimension();
    let circuit = circuit(source, recording);
    let warm_up = WARM_UP + source.program().lag() + 2 * source.program().period() as usize;
    let mut steps = 0;
    let mut go = |averager: &mut Averager<'_>, count: usize, weight: f64| {
        for step in steps..steps + count {
            let datum = source.at_window(recording, step % windows);
            let copies = source.copies_of(step % windows);
            averager.push(StoredDatum::new(datum, dimension), copies * weight);
        }
        steps += count;
        (averager.sizes(), steps)
    };
    let (mut earlier, _) = go(averager, warm_up, 0.0);
    loop {
        let (sizes, steps) = go(averager, circuit, (circuit as f64).recip());
        if probe::agree(&sizes, &earlier) {
            return Ok(());
        }
        let is_late = steps > MOST_WARM_UP.max(3 * circuit) || steps as f64 > max_steps;
        if is_late || !is_finite(&sizes) {
            return Err(Unsupported::Unsettled.into());
        }
        earlier = sizes;
        averager.clear();
    }
}

fn is_finite(sizes: &[Lanes]) -> bool {
    sizes.as_flattened().iter().all(|size| size.is_finite())
}

/// Whether [`sum_impulses`] gives the rule's means on this signal.
pub(crate) fn impulses_suffice(source: &RuleSource, signal: &SignalModel) -> bool {
    let is_centred = signal.channel().is_none_or(|channel| {
        let symbols = channel.symbols();
        symbols.iter().sum::<f64>().abs()
            <= NEGLIGIBLE * symbols.iter().map(|s| s.abs()).sum::<f64>()
    });
    is_centred && source.program().is_quadratic_in_data()
}

/// What one draw of a white noise adds to the input, and to what the desired output is made from.
enum Noise<'a> {
    Innovation(&'a [f64]),
    Symbol(&'a [f64]),
    OnInput,
    OnOutput,
}

/// The mean of a quadratic function of white noises is its value in silence, plus what an impulse of
/// each noise adds to that at every later step. Impulses of both signs cancel the linear part.
pub(crate) fn sum_impulses(
    averager: &mut Averager<'_>,
    source: &RuleSource,
    signal: &SignalModel,
) -> Result<(), Error> {
    let mut noises = vec![(Noise::OnOutput, signal.desired().noise_variance)];
    match signal.input() {
        SignalInput::Autoregression(input) => {
            noises.push((Noise::Innovation(input.coefficients()), input.variance()));
        }
        SignalInput::Channel(channel) => {
            let symbols = channel.symbols();
            let power = dot(symbols, symbols) / symbols.len() as f64;
            noises.push((Noise::Symbol(channel.response()), power));
            noises.push((Noise::OnInput, channel.noise_variance()));
        }
    }
    noises.retain(|noise| noise.1 > 0.0);
    let period = source.program().period();
    let share = (period as f64).recip();
    let silence = || StoredDatum {
        features: vec![0.0; signal.taps()],
        ..StoredDatum::default()
    };
    settle(averager, source, &silence)?;
    (0..period).for_each(|_| averager.push(silence(), share));
    for (noise, variance) in &noises {
        for sign in [1.0, -1.0] {
            for _ in 0..period {
                let mut impulse = Impulse::new(signal, noise, sign * variance.sqrt());
                let length = ring_out(averager, source, &mut impulse, 0.5 * share)?;
                (0..length).for_each(|_| averager.push(silence(), -0.5 * share));
                // The next impulse comes one step later in the pattern of `every`.
                averager.push(silence(), 0.0);
            }
        }
    }
    Ok(())
}

/// The steps between two looks at a rule's variables, in whole periods.
fn stride(source: &RuleSource) -> usize {
    let program = source.program();
    (32 + program.lag()).next_multiple_of(program.period() as usize)
}

/// Runs on one datum until the rule is at rest.
fn settle(
    averager: &mut Averager<'_>,
    source: &RuleSource,
    datum: &dyn Fn() -> StoredDatum,
) -> Result<(), Error> {
    let mut earlier = averager.sizes();
    for _ in 0..MOST_WARM_UP / stride(source) {
        (0..stride(source)).for_each(|_| averager.push(datum(), 0.0));
        let sizes = averager.sizes();
        if probe::agree(&sizes, &earlier) {
            return Ok(());
        }
        if !is_finite(&sizes) {
            break;
        }
        earlier = sizes;
    }
    Err(Unsupported::Unsettled.into())
}

/// Runs until an impulse has left both the signal and the rule. Returns the steps, in whole periods.
fn ring_out(
    averager: &mut Averager<'_>,
    source: &RuleSource,
    impulse: &mut Impulse<'_>,
    weight: f64,
) -> Result<usize, Error> {
    let mut earlier = averager.sizes();
    let mut largest = vec![0.0; earlier.as_flattened().len()];
    for strides in 1..MOST_WARM_UP / stride(source) {
        let had_died = impulse.has_died();
        (0..stride(source)).for_each(|_| averager.push(impulse.advance(), weight));
        let sizes = averager.sizes();
        let mut is_at_rest = had_died;
        for ((new, old), largest) in sizes
            .as_flattened()
            .iter()
            .zip(earlier.as_flattened())
            .zip(&mut largest)
        {
            *largest = new.max(*largest);
            is_at_rest &= (new - old).abs() <= NEGLIGIBLE * *largest;
        }
        if is_at_rest {
            return Ok(strides * stride(source));
        }
        if !is_finite(&sizes) {
            break;
        }
        earlier = sizes;
    }
    Err(Unsupported::Unsettled.into())
}

/// A signal model in which one noise is drawn once, and all else is silent.
struct Impulse<'a> {
    signal: &'a SignalModel,
    noise: &'a Noise<'a>,
    /// The draw, until the first step takes it.
    draw: Option<f64>,
    /// Newest first.
    samples: Vec<f64>,
    symbols: Vec<f64>,
    peak: f64,
}

impl<'a> Impulse<'a> {
    fn new(signal: &'a SignalModel, noise: &'a Noise<'a>, draw: f64) -> Self {
        Self {
            signal,
            noise,
            draw: Some(draw),
            samples: vec![0.0; signal.memory()],
            symbols: vec![0.0; signal.memory()],
            peak: 0.0,
        }
    }

    fn has_died(&self) -> bool {
        self.draw.is_none()
            && self
                .samples
                .iter()
                .chain(&self.symbols)
                .all(|&value| value == 0.0)
    }

    fn advance(&mut self) -> StoredDatum {
        let draw = self.draw.take().unwrap_or(0.0);
        let mut desired = 0.0;
        for history in [&mut self.samples, &mut self.symbols] {
            history.rotate_right(1);
            history[0] = 0.0;
        }
        match *self.noise {
            Noise::Innovation(coefficients) => {
                let past = &self.samples[1..][..coefficients.len()];
                let is_audible = past
                    .iter()
                    .any(|sample| sample.abs() > NEGLIGIBLE * self.peak);
                self.samples[0] = draw
                    + if is_audible {
                        dot(coefficients, past)
                    } else {
                        0.0
                    };
                self.peak = self.peak.max(self.samples[0].abs());
            }
            Noise::Symbol(response) => {
                self.symbols[0] = draw;
                self.samples[0] = dot(response, &self.symbols[..response.len()]);
            }
            Noise::OnInput => self.samples[0] = draw,
            Noise::OnOutput => desired = draw,
        }
        let made_from = match self.signal.input() {
            SignalInput::Autoregression(_) => &self.samples,
            SignalInput::Channel(_) => &self.symbols,
        };
        let output = self.signal.desired();
        desired += dot(
            &output.response,
            &made_from[output.delay..][..output.response.len()],
        );
        StoredDatum {
            features: self.samples[self.signal.window_delay()..][..self.signal.taps()].to_vec(),
            reward: [desired, 0.0],
            ..StoredDatum::default()
        }
    }
}

/// Whether some variable is larger at every look than at the last, and grew by a half over the
/// second half of them, as a counter does.
fn keeps_growing(looks: &[Vec<f64>]) -> bool {
    let grows = |index: usize| {
        looks.is_sorted_by(|before, after| before[index] < after[index])
            && looks[looks.len() - 1][index] > 1.5 * looks[looks.len() / 2][index]
    };
    (0..looks.first().map_or(0, Vec::len)).any(grows)
}

/// Averages over one seeded path of this many steps.
pub(crate) fn sample(
    averager: &mut Averager<'_>,
    source: &RuleSource,
    steps: usize,
) -> Result<(), Error> {
    let data = source.data();
    let dimension = data.dimension();
    // The noise on a system's output is independent of all else, so a second pass with its sign
    // changed cancels what it adds to θ*.
    let signs: &[f64] = match data {
        Source::Signal(signal)
            if signal.window_delay() == 0 && signal.desired().noise_variance > 0.0 =>
        {
            &[1.0, -1.0]
        }
        _ => &[1.0],
    };
    let steps = (steps / signs.len()).next_multiple_of(source.program().period() as usize);
    let warm_up = WARM_UP + source.program().lag() + steps / 16;
    let between_looks = (warm_up + steps) / LOOKS;
    for sign in signs {
        averager.restart(0);
        let mut looks = Vec::new();
        let rng = &mut stream(0, 0);
        let mut path = data.path(rng);
        for step in 0..warm_up + steps {
            let drift = path.drift().to_vec();
            let datum = observed(&mut *path, rng).ok_or(Unsupported::NoObservations)?;
            let mut datum = StoredDatum::new(datum, dimension);
            datum.reward[0] += (sign - 1.0) * path.independent_noise();
            datum.reward[0] -= Row::Dense(&drift).dot(&datum.features[..drift.len()]);
            averager.push(
                datum,
                f64::from(step >= warm_up) / (signs.len() * steps) as f64,
            );
            if (step + 1).is_multiple_of(between_looks) {
                looks.push(averager.sizes().into_flattened());
            }
        }
        if keeps_growing(&looks) {
            return Err(Unsupported::Unsettled.into());
        }
    }
    match is_finite(&averager.sizes()) {
        true => Ok(()),
        false => Err(Unsupported::Unsettled.into()),
    }
}
