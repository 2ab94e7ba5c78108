//! The streams of data over which a rule is averaged.

use surestep_markov::stream;
use surestep_sa::rule::observed;
use surestep_sa::rule::{RuleSource, Unsupported};
use surestep_sa::source::RankOneChain;
use surestep_sa::{Error, Row, Source};

use crate::averager::Averager;
use crate::linear_signal::{LinearSignal, NEGLIGIBLE};
use crate::probe::{self, Lanes};
use crate::stored::StoredDatum;

/// The steps after which a rule has usually forgotten its start.
const WARM_UP: usize = 2048;
/// How many times a sampled path checks the variables for growth. By chance, one rises at every
/// check once in 16! paths.
const LOOKS: usize = 16;

/// The steps within which a rule must have forgotten its start.
const MOST_WARM_UP: usize = 10_000_000;

/// The share of its peak that rounding or a slow decay can leave of an impulse.
const LEFT_OVER: f64 = 1e-6;

/// The steps after which the recording and the pattern of `every` are both back at their starts.
pub(crate) fn circuit(source: &RuleSource, recording: &RankOneChain) -> usize {
    let windows = recording.chain().kernel().states();
    let period = source.program().period() as usize;
    let laps = (1..=period).find(|laps| (laps * windows).is_multiple_of(period));
    laps.unwrap_or(period) * windows
}

/// Repeats a recording until the rule's state at the end of a pass is that at its start.
pub(crate) fn round_recording(
    averager: &mut dyn Averager,
    source: &RuleSource,
    recording: &RankOneChain,
    max_steps: f64,
) -> Result<(), Error> {
    let windows = recording.chain().kernel().states();
    let dimension = source.program().dimension();
    let circuit = circuit(source, recording);
    let warm_up = WARM_UP + source.program().lag() + 2 * source.program().period() as usize;
    let mut steps = 0;
    let mut go = |count: usize, weight: f64| {
        averager.clear();
        for step in steps..steps + count {
            let datum = source.at_window(recording, step % windows);
            let copies = source.copies_of(step % windows);
            averager.push(StoredDatum::new(datum, dimension), copies * weight);
        }
        steps += count;
        averager.sizes()
    };
    let most_steps = MOST_WARM_UP.max(3 * circuit).min(max_steps as usize);
    let most_rounds = most_steps.saturating_sub(warm_up) / circuit;
    probe::settle(source.program(), go(warm_up, 0.0), most_rounds, || {
        Ok(go(circuit, (circuit as f64).recip()))
    })
}

/// The steps of [`sum_impulses`], for a rule that forgets quickly.
pub(crate) fn impulse_steps(source: &RuleSource, signal: &LinearSignal) -> f64 {
    let steps = |response| (signal.duration(response) + 2 * stride(source)) as f64;
    4.0 * source.program().period() as f64 * signal.responses.iter().map(steps).sum::<f64>()
}

/// The mean of a quadratic function of white noises is its value without them, plus what an impulse of
/// each noise adds to that at every later step. Impulses of both signs cancel the linear part.
pub(crate) fn sum_impulses(
    averager: &mut dyn Averager,
    source: &RuleSource,
    signal: &LinearSignal,
) -> Result<(), Error> {
    let period = source.program().period();
    let share = (period as f64).recip();
    let silence = || signal.mean_datum();
    let stride = stride(source);
    probe::settle(
        source.program(),
        averager.sizes(),
        MOST_WARM_UP / stride,
        || {
            (0..stride).for_each(|_| averager.push(silence(), 0.0));
            Ok(averager.sizes())
        },
    )?;
    (0..period).for_each(|_| averager.push(silence(), share));
    for response in &signal.responses {
        for sign in [1.0, -1.0] {
            for _ in 0..period {
                let datum = |step: usize| signal.datum(response, sign, step);
                let duration = signal.duration(response);
                let length = run_until_decayed(averager, source, &datum, duration, 0.5 * share)?;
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

/// Runs until an impulse, which lasts this `duration` in the data, has left the rule too. Returns the
/// steps, in whole periods.
fn run_until_decayed(
    averager: &mut dyn Averager,
    source: &RuleSource,
    datum: &dyn Fn(usize) -> StoredDatum,
    duration: usize,
    weight: f64,
) -> Result<usize, Error> {
    let before = averager.sizes();
    let mut earlier = before.clone();
    let mut largest = vec![0.0; earlier.as_flattened().len()];
    let mut steps = 0;
    loop {
        let mut is_at_rest = steps >= duration;
        (steps..steps + stride(source)).for_each(|step| averager.push(datum(step), weight));
        steps += stride(source);
        let sizes = averager.sizes();
        let pairs = sizes.as_flattened().iter().zip(earlier.as_flattened());
        for ((new, old), largest) in pairs.zip(&mut largest) {
            *largest = new.max(*largest);
            is_at_rest &= (new - old).abs() <= NEGLIGIBLE * *largest;
        }
        if is_at_rest {
            // A sum that never forgets, such as a momentum of 1, comes to rest somewhere else.
            let mut pairs = sizes
                .as_flattened()
                .iter()
                .zip(before.as_flattened())
                .zip(&largest);
            return match pairs.all(|((new, old), largest)| new - old <= LEFT_OVER * largest) {
                true => Ok(steps),
                false => Err(probe::unsettled(source.program(), &sizes, &before)),
            };
        }
        if steps > duration + MOST_WARM_UP || !probe::are_finite(&sizes) {
            return Err(probe::unsettled(source.program(), &sizes, &earlier));
        }
        earlier = sizes;
    }
}

/// Whether some variable is larger at every look than at the last, and grew by a half over the
/// second half of them, as a counter does.
fn keeps_growing(looks: &[Vec<Lanes>]) -> bool {
    let grows = |index: usize| {
        let size = |look: &Vec<Lanes>| look.as_flattened()[index];
        looks.is_sorted_by(|before, after| size(before) < size(after))
            && size(&looks[looks.len() - 1]) > 1.5 * size(&looks[looks.len() / 2])
    };
    (0..looks[0].as_flattened().len()).any(grows)
}

/// Averages over one seeded path of this many steps.
pub(crate) fn sample(
    averager: &mut dyn Averager,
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
        averager.restart();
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
                looks.push(averager.sizes());
            }
        }
        let sizes = averager.sizes();
        if keeps_growing(&looks) || !probe::are_finite(&sizes) {
            return Err(probe::unsettled(source.program(), &sizes, &looks[0]));
        }
    }
    Ok(())
}
