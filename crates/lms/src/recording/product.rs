//! Products with a recording's mean matrix `R = E[w·u·uᵀ]`, which is never formed.

use std::sync::Arc;

use rustfft::{Fft, FftPlanner};
use surestep_linalg::Complex;

use super::windows::Windows;

/// The rounding of a transform is that of its loudest sample. So a window weighs no more than one
/// that has this share of the largest power.
const QUIETEST: f64 = 1e-22;

/// Filters the inputs with a vector, weighs the outputs, and correlates them with the inputs, all by
/// overlapping transforms. Two blocks of samples share a transform, as its real and imaginary parts.
pub(super) struct MeanProduct<'a> {
    windows: &'a Windows,
    /// The transforms of one block, which take any number of blocks in a row.
    forward: Arc<dyn Fft<f64>>,
    backward: Arc<dyn Fft<f64>>,
    /// The windows that lie within one block.
    hop: usize,
    /// For each pair of blocks, the spectrum of each input.
    spectra: Vec<Complex>,
    /// The weight of each position in the mean, padded with zeros to whole pairs of blocks.
    shares: Vec<f64>,
}

impl<'a> MeanProduct<'a> {
    pub fn new(windows: &'a Windows, largest_power: f64) -> Self {
        let size = (4 * (windows.taps - 1)).next_power_of_two();
        let hop = size + 1 - windows.taps;
        let mut planner = FftPlanner::new();
        let forward = planner.plan_fft_forward(size);
        let count = windows.whole().count() as f64;
        let heaviest = windows
            .weights
            .as_ref()
            .map_or(1.0, |_| (QUIETEST * largest_power).recip());
        let mut shares = vec![0.0; windows.desired.len().next_multiple_of(2 * hop)];
        for position in windows.whole() {
            shares[position] = windows.weight(position).min(heaviest) / count;
        }
        let mut spectra = Vec::new();
        for start in (0..shares.len()).step_by(2 * hop) {
            for input in &windows.inputs {
                let sample = |at: usize| input.get(at).copied().unwrap_or(0.0);
                spectra.extend(
                    (start..start + size).map(|at| Complex::new(sample(at), sample(at + hop))),
                );
            }
        }
        forward.process(&mut spectra);
        Self {
            windows,
            forward,
            backward: planner.plan_fft_inverse(size),
            hop,
            spectra,
            shares,
        }
    }

    /// `R·vector`.
    pub fn apply(&self, vector: &[f64]) -> Vec<f64> {
        let taps = self.windows.taps;
        let size = self.forward.len();
        let mut responses = vec![Complex::ZERO; self.windows.inputs.len() * size];
        for (response, weights) in responses.chunks_mut(size).zip(vector.chunks(taps)) {
            for (entry, weight) in response.iter_mut().zip(weights) {
                entry.re = weight / size as f64;
            }
        }
        self.forward.process(&mut responses);
        let intercept = self.windows.intercept.then(|| vector[vector.len() - 1]);
        let offset = intercept.unwrap_or(0.0);
        let mut correlations = vec![Complex::ZERO; responses.len()];
        let mut total = 0.0;
        let mut outputs = vec![Complex::ZERO; size];
        for (spectra, shares) in self
            .spectra
            .chunks(responses.len())
            .zip(self.shares.chunks(2 * self.hop))
        {
            outputs.fill(Complex::ZERO);
            for (spectrum, response) in spectra.chunks(size).zip(responses.chunks(size)) {
                for ((output, sample), gain) in outputs.iter_mut().zip(spectrum).zip(response) {
                    *output += sample * gain;
                }
            }
            self.backward.process(&mut outputs);
            // The first outputs wrap round the block's end, and belong to no window.
            let (wrapped, whole) = outputs.split_at_mut(taps - 1);
            wrapped.fill(Complex::ZERO);
            for ((output, first), second) in whole.iter_mut().zip(shares).zip(&shares[self.hop..]) {
                *output = Complex::new(first * (output.re + offset), second * (output.im + offset));
                total += output.re + output.im;
            }
            self.forward.process(&mut outputs);
            for (spectrum, correlation) in spectra.chunks(size).zip(correlations.chunks_mut(size)) {
                for ((sum, sample), output) in correlation.iter_mut().zip(spectrum).zip(&outputs) {
                    *sum += sample.conj() * output;
                }
            }
        }
        let mut product = Vec::with_capacity(vector.len());
        self.backward.process(&mut correlations);
        for correlation in correlations.chunks(size) {
            product.extend(correlation[..taps].iter().map(|sum| sum.re / size as f64));
        }
        product.extend(intercept.and(Some(total)));
        product
    }
}
