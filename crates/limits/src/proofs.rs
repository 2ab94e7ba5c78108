//! Ends that hold on every path, and so for every moment. They take one pass over the data.

use surestep_linalg::Complex;
use surestep_sa::Source;
use surestep_sa::source::{RankOneChain, RankOneEdge};

use crate::sizes::squared_norms;
use crate::{Bracket, Stable, Unstable};

/// With `ε` below this share of the mean `‖u‖²`, NLMS is nearer to 2 than a simulation resolves.
const NEGLIGIBLE_EPSILON: f64 = 1e-3;

/// The upper end holds for every limit but that of the mean, in which signs can cancel.
pub(crate) fn on_every_path(source: &Source) -> Bracket {
    let Some(leak) = source
        .rule()
        .map_or(Some(0.0), |rule| rule.program().leak())
    else {
        return Bracket::UNKNOWN;
    };
    let plain = without_leak(source.data());
    if leak == 0.0 {
        return plain;
    }
    // Each lower end is 2 over the largest gain, to which the leak adds.
    Bracket::stable(
        2.0 / (2.0 / plain.proved.step + leak),
        plain.proved.evidence,
    )
}

fn without_leak(data: &Source) -> Bracket {
    let of_filter =
        |epsilon: Option<f64>, power: f64| epsilon.map(|epsilon| normalised(epsilon, power));
    let found = match data {
        Source::RankOne(chain) if chain.trace().is_none() => {
            Some(regression(chain).join(table(chain).unwrap_or_default()))
        }
        Source::Signal(signal) => of_filter(
            signal.epsilon(),
            signal.taps() as f64 * signal.autocorrelation()[0],
        ),
        _ => (data.sampler().complex_equaliser())
            .and_then(|model| of_filter(model.epsilon(), model.window_power())),
    };
    (found.unwrap_or_default()).join(noiseless_equaliser(data).unwrap_or_default())
}

/// Without noise, a sample is at most the largest symbol times the sum of the channel's gains. Through
/// a single gain it is also at least the least symbol times that.
fn noiseless_equaliser(data: &Source) -> Option<Bracket> {
    let real = |values: &[f64]| values.iter().map(|value| value.abs()).collect::<Vec<_>>();
    let complex = |values: &[Complex]| values.iter().map(|value| value.norm()).collect::<Vec<_>>();
    let ([symbols, gains], taps, epsilon) = match data {
        Source::Signal(signal) => {
            let channel = (signal.channel()).filter(|channel| channel.noise_variance() == 0.0)?;
            let sizes = [channel.symbols(), channel.response()].map(real);
            (sizes, signal.taps(), signal.epsilon())
        }
        _ => {
            let sampler = data.sampler();
            let model =
                (sampler.complex_equaliser()).filter(|model| model.noise_variance() == 0.0)?;
            let sizes = [model.symbols(), model.response()].map(complex);
            (sizes, model.taps(), model.epsilon())
        }
    };
    let of_symbol = |size: f64| {
        let power = taps as f64 * (size * gains.iter().sum::<f64>()).powi(2);
        match epsilon {
            Some(epsilon) if power > 0.0 => power / (epsilon + power),
            _ => power,
        }
    };
    let least = match gains.iter().filter(|&&gain| gain > 0.0).count() {
        1 => symbols.iter().copied().reduce(f64::min)?,
        _ => 0.0,
    };
    let most = symbols.iter().copied().reduce(f64::max)?;
    Some(of_gains(of_symbol(least), of_symbol(most)))
}

/// NLMS has the gain `‖u‖²/(ε + ‖u‖²)`, which is below 1 whatever its input, of the mean `power`.
fn normalised(epsilon: f64, power: f64) -> Bracket {
    let share = epsilon / power;
    Bracket {
        estimate: (share < NEGLIGIBLE_EPSILON).then_some(2.0 * (1.0 + share)),
        ..of_gains(f64::from(epsilon == 0.0), 1.0)
    }
}

/// The data that can occur and make an update.
fn updates(source: &RankOneChain) -> impl Iterator<Item = &RankOneEdge> {
    let chain = source.chain();
    let edges = chain.kernel().edges().iter().zip(source.edges());
    edges
        .filter(|(edge, _)| chain.reachable()[edge.from] && edge.probability > 0.0)
        .map(|(_, datum)| datum)
        .filter(|datum| datum.weight > 0.0)
}

/// `I − α·w·uuᵀ` scales one direction by `1 − α·w‖u‖²`, and leaves the others alone.
fn regression(source: &RankOneChain) -> Bracket {
    if source.discount() > 0.0 && updates(source).any(|datum| datum.next_row.is_some()) {
        return Bracket::UNKNOWN;
    }
    let norms = squared_norms(source.features());
    let gains = updates(source).map(|datum| datum.weight * norms[datum.row as usize]);
    let (least, most) = gains
        .filter(|&gain| gain > 0.0)
        .fold((f64::INFINITY, 0.0), |(least, most), gain| {
            (gain.min(least), gain.max(most))
        });
    of_gains(least, most)
}

/// The ends for gains `w‖u‖²` between `least` and `most`.
fn of_gains(least: f64, most: f64) -> Bracket {
    if !most.is_normal() {
        return Bracket::UNKNOWN;
    }
    Bracket::stable(2.0 / most, Stable::NoUpdateLengthens).join(Bracket::unstable(
        2.0 / least,
        Unstable::EveryUpdateLengthens,
    ))
}

/// Where each row has one entry, as in a table or with aggregated states, an update replaces the
/// error `e_x` by `(1 − g)·e_x + g·γ·e_y`. That is no larger than the largest while `g·(1 + γ) ≤ 2`.
fn table(source: &RankOneChain) -> Option<Bracket> {
    let features = source.features();
    let mut size = 0.0;
    for row in 0..features.rows() {
        let mut entries = 0;
        let mut same_size = true;
        features.row(row).for_each(|_, value| {
            if value != 0.0 {
                entries += 1;
                same_size &= size == 0.0 || value.abs() == size;
                size = value.abs();
            }
        });
        if entries > 1 || !same_size {
            return None;
        }
    }
    let load = |datum: &RankOneEdge| {
        datum.weight * (1.0 + datum.next_row.map_or(0.0, |_| source.discount()))
    };
    let most = size * size * updates(source).map(load).fold(0.0, f64::max);
    most.is_normal()
        .then(|| Bracket::stable(2.0 / most, Stable::LargestErrorShrinks))
}
