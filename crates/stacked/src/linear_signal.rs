//! A model of a filter's signals as a mean, plus the responses to independent white noises.

use surestep_linalg::{Complex, dot};
use surestep_sa::Source;
use surestep_sa::source::{Autoregression, ComplexEqualiser, SignalInput, SignalModel};

use crate::stored::StoredDatum;

/// An impulse has died away once all that is left of it is this share of its peak.
pub(crate) const NEGLIGIBLE: f64 = 1e-15;

/// The longest response of an autoregression that is followed.
const LONGEST: usize = 1 << 22;

/// What a draw of one deviation of a noise adds to the signals, from its own step on.
#[derive(Default)]
pub(crate) struct Response {
    input: Vec<Complex>,
    desired: Vec<Complex>,
}

pub(crate) struct LinearSignal {
    taps: usize,
    /// The numbers in a sample: 2 if it is complex.
    parts: usize,
    window_delay: usize,
    mean_input: Complex,
    mean_desired: Complex,
    pub(crate) responses: Vec<Response>,
}

impl LinearSignal {
    /// The signal behind `data`, if they are such a model.
    pub(crate) fn of(data: &Source) -> Option<Self> {
        match data {
            Source::Signal(signal) => Self::of_real(signal),
            _ => data.sampler().complex_equaliser().map(Self::of_complex),
        }
    }

    fn silent(taps: usize, parts: usize, window_delay: usize) -> Self {
        Self {
            taps,
            parts,
            window_delay,
            mean_input: Complex::ZERO,
            mean_desired: Complex::ZERO,
            responses: Vec::new(),
        }
    }

    fn of_real(model: &SignalModel) -> Option<Self> {
        let complex =
            |values: &[f64]| -> Vec<Complex> { values.iter().map(Complex::from).collect() };
        let desired = model.desired();
        let mut signal = Self::silent(model.taps(), 1, model.window_delay());
        match model.input() {
            SignalInput::Autoregression(input) => {
                let input = complex(&innovation_response(input)?);
                let mut output =
                    vec![Complex::ZERO; desired.delay + desired.response.len() + input.len()];
                for (age, tap) in (desired.delay..).zip(&desired.response) {
                    for (entry, sample) in output[age..].iter_mut().zip(&input) {
                        *entry += tap * sample;
                    }
                }
                signal.responses.push(Response {
                    input,
                    desired: output,
                });
            }
            SignalInput::Channel(channel) => {
                let symbols = complex(channel.symbols());
                signal.add_symbols(&symbols, &complex(channel.response()), desired.delay);
                signal.add_input_noise(channel.noise_variance().sqrt().into());
            }
        }
        if desired.noise_variance > 0.0 {
            signal.responses.push(Response {
                desired: vec![desired.noise_variance.sqrt().into()],
                ..Response::default()
            });
        }
        Some(signal)
    }

    fn of_complex(model: &ComplexEqualiser) -> Self {
        let mut signal = Self::silent(model.taps(), 2, model.window_delay());
        signal.add_symbols(model.symbols(), model.response(), model.desired_delay());
        for part in [Complex::ONE, Complex::I] {
            signal.add_input_noise(part * (0.5 * model.noise_variance()).sqrt());
        }
        signal
    }

    fn add_symbols(&mut self, symbols: &[Complex], channel: &[Complex], delay: usize) {
        let count = symbols.len() as f64;
        let mean = symbols.iter().sum::<Complex>() / count;
        self.mean_desired = mean;
        self.mean_input = mean * channel.iter().sum::<Complex>();
        // The two parts of a symbol are uncorrelated along the principal axes of the constellation.
        let squares: Complex = symbols.iter().map(|symbol| (symbol - mean).powu(2)).sum();
        let first = Complex::cis(0.5 * squares.arg());
        for axis in [first, first * Complex::I].into_iter().take(self.parts) {
            let along = symbols
                .iter()
                .map(|symbol| ((symbol - mean) / axis).re.powi(2));
            let draw = axis * (along.sum::<f64>() / count).sqrt();
            let mut desired = vec![Complex::ZERO; delay];
            desired.push(draw);
            let input = channel.iter().map(|tap| tap * draw).collect();
            self.responses.push(Response { input, desired });
        }
    }

    fn add_input_noise(&mut self, draw: Complex) {
        if draw != Complex::ZERO {
            self.responses.push(Response {
                input: vec![draw],
                ..Response::default()
            });
        }
    }

    /// The steps for which a response shows in the data.
    pub(crate) fn duration(&self, response: &Response) -> usize {
        (response.input.len() + self.window_delay + self.taps).max(response.desired.len())
    }

    /// The datum where every noise is zero.
    pub(crate) fn mean_datum(&self) -> StoredDatum {
        self.datum(&Response::default(), 0.0, 0)
    }

    /// The datum at this `step` after `scale` times the draw of a response.
    pub(crate) fn datum(&self, response: &Response, scale: f64, step: usize) -> StoredDatum {
        let at = |series: &[Complex], age: usize| {
            let entry = step.checked_sub(age).and_then(|index| series.get(index));
            scale * entry.unwrap_or(&Complex::ZERO)
        };
        let window = (self.window_delay..self.window_delay + self.taps)
            .map(|age| self.mean_input + at(&response.input, age));
        let parts = |sample: Complex| [sample.re, sample.im].into_iter().take(self.parts);
        let desired = self.mean_desired + at(&response.desired, 0);
        StoredDatum {
            features: window.flat_map(parts).collect(),
            reward: [desired.re, desired.im],
            ..StoredDatum::default()
        }
    }
}

/// The samples that follow an innovation of one deviation, unless they last too long.
fn innovation_response(input: &Autoregression) -> Option<Vec<f64>> {
    let oldest_first: Vec<f64> = input.coefficients().iter().rev().copied().collect();
    let order = oldest_first.len();
    let mut samples = vec![0.0; order];
    let mut peak = input.variance().sqrt();
    samples.push(peak);
    while samples.len() < LONGEST {
        let past = &samples[samples.len() - order..];
        if past.iter().all(|sample| sample.abs() <= NEGLIGIBLE * peak) {
            return Some(samples.split_off(order));
        }
        let next = dot(&oldest_first, past);
        peak = peak.max(next.abs());
        samples.push(next);
    }
    None
}
