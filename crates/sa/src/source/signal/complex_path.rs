//! One realisation of an equaliser of complex symbols, a sample at a time.

use std::sync::Arc;

use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_linalg::Complex;
use surestep_markov::Rng;

use super::complex::ComplexEqualiser;
use super::path::filter_update;
use crate::Update;
use crate::source::{Path, Sampler};

impl Sampler for ComplexEqualiser {
    fn dimension(&self) -> usize {
        2 * self.taps()
    }

    fn path(self: Arc<Self>, rng: &mut Rng) -> Box<dyn Path> {
        let samples = self.window_delay() + self.taps();
        let symbols = self.response().len().max(self.desired_delay() + 1);
        let mut path = EqualiserPath {
            symbols: vec![Complex::ZERO; symbols],
            samples: vec![0.0; 2 * samples],
            model: self,
        };
        (0..symbols).for_each(|_| path.draw_symbol(rng));
        (0..samples).for_each(|_| path.draw_sample(rng));
        Box::new(path)
    }

    fn complex_equaliser(&self) -> Option<&ComplexEqualiser> {
        Some(self)
    }
}

/// The last symbols, and the parts of the last samples, newest first.
#[derive(Clone)]
struct EqualiserPath {
    model: Arc<ComplexEqualiser>,
    symbols: Vec<Complex>,
    samples: Vec<f64>,
}

impl EqualiserPath {
    fn draw_symbol(&mut self, rng: &mut Rng) {
        let older = self.symbols.len() - 1;
        self.symbols.copy_within(..older, 1);
        self.symbols[0] = self.model.symbols()[rng.random_range(0..self.model.symbols().len())];
    }

    fn draw_sample(&mut self, rng: &mut Rng) {
        self.draw_symbol(rng);
        let terms = self.model.response().iter().zip(&self.symbols);
        let sample: Complex = terms.map(|(tap, symbol)| tap * symbol).sum();
        let deviation = (0.5 * self.model.noise_variance()).sqrt();
        let older = self.samples.len() - 2;
        self.samples.copy_within(..older, 2);
        for (entry, part) in self.samples.iter_mut().zip([sample.re, sample.im]) {
            *entry = part + deviation * rng.sample::<f64, _>(StandardNormal);
        }
    }
}

impl Path for EqualiserPath {
    fn advance(&mut self, rng: &mut Rng) -> Update<'_> {
        self.advance_complex(rng).0
    }

    fn advance_complex(&mut self, rng: &mut Rng) -> (Update<'_>, f64) {
        self.draw_sample(rng);
        let window = &self.samples[2 * self.model.window_delay()..];
        let desired = self.symbols[self.model.desired_delay()];
        let update = filter_update(window, desired.re, self.model.epsilon());
        (update, desired.im)
    }

    fn duplicate(&self) -> Box<dyn Path> {
        Box::new(self.clone())
    }
}
