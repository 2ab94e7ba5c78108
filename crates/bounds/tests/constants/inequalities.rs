//! The paper's inequalities, against exact values on small chains with a drift function that varies.

use proptest::prelude::*;
use rand::RngExt;
use surestep_bounds::drift::{PowerDrift, escape_level, exponential_moment, height_after};
use surestep_bounds::rosenthal::{
    PowerRosenthal, PowerSum, root_rosenthal, root_sum, weight_factor,
};
use surestep_bounds::{ErrorBound, Forcing, MatrixGrowth, Mean, Premises};
use surestep_linalg::{Matrix, apply, dot, from_rows};
use surestep_markov::Reading::{Corrected, Printed};
use surestep_markov::{Ergodicity, LogNumber, stream};

use crate::{assumed, config};

const ROUNDING: f64 = 1.0 + 1e-9;

/// A chain with `W = levels`, and a certificate found by looking at every state.
#[derive(Debug)]
struct Small {
    transition: Matrix,
    levels: Vec<f64>,
    certificate: Ergodicity,
}

impl Small {
    fn new(rows: Vec<Vec<f64>>, levels: Vec<f64>, delta: f64) -> Self {
        let transition = from_rows(&rows).unwrap();
        let next = apply(
            transition.as_ref(),
            &levels.iter().map(|w| w.exp()).collect::<Vec<_>>(),
        );
        let rate = |x: usize| (levels[x] - next[x].ln()) / levels[x].powf(delta);
        let states = 0..levels.len();
        let level = states
            .clone()
            .filter(|&x| rate(x) < 0.05)
            .map(|x| levels[x])
            .fold(1.0, f64::max);
        let c = states
            .clone()
            .filter(|&x| levels[x] > level)
            .map(rate)
            .fold(if delta == 1.0 { 0.99 } else { 3.0 }, f64::min);
        let b = states
            .filter(|&x| levels[x] <= level)
            .map(|x| next[x])
            .fold(1f64.exp(), f64::max);
        let heights = levels.clone();
        let small_set = move |level: LogNumber| {
            let inside = || {
                rows.iter()
                    .zip(&heights)
                    .filter(|(_, w)| **w <= level.value() * ROUNDING)
            };
            let shared =
                (0..rows.len()).map(|y| inside().map(|(row, _)| row[y]).fold(1.0, f64::min));
            (LogNumber::ONE, LogNumber::new(shared.sum::<f64>().min(1.0)))
        };
        Self {
            transition,
            levels,
            certificate: assumed([c, b, delta, level], small_set, [4.0, 0.5]),
        }
    }

    /// From a high state the chain mostly falls to below half its level.
    fn random(seed: u64, delta: f64) -> Self {
        let mut rng = stream(seed, 0);
        let top = rng.random_range(2.0..40.0);
        let mut levels = vec![1.0];
        levels.extend((0..rng.random_range(1..5)).map(|_| rng.random_range(1.0f64..top)));
        let mut row = |from: &f64| {
            let weight =
                |to: &f64| rng.random_range(0.1..1.0) * (-1.5 * (to - 0.5 * from).max(0.0)).exp();
            let weights: Vec<f64> = levels.iter().map(weight).collect();
            weights
                .iter()
                .map(|w| w / weights.iter().sum::<f64>())
                .collect()
        };
        Self::new(levels.iter().map(&mut row).collect(), levels.clone(), delta)
    }

    fn map(&self, f: impl Fn(f64) -> f64) -> Vec<f64> {
        self.levels.iter().map(|&w| f(w)).collect()
    }

    fn expect(&self, f: &[f64]) -> Vec<f64> {
        apply(self.transition.as_ref(), f)
    }

    /// The laws of `Z_0, Z_1, …` from `start`.
    fn laws(&self, start: usize) -> impl Iterator<Item = Vec<f64>> {
        let first = (0..self.levels.len())
            .map(|x| f64::from(x == start))
            .collect();
        std::iter::successors(Some(first), |law: &Vec<f64>| {
            Some(apply(self.transition.transpose(), law))
        })
    }

    fn stationary(&self) -> Vec<f64> {
        self.laws(0).nth(2000).unwrap()
    }

    /// `Σ_n ‖δ_start·Pⁿ − π‖_f`.
    fn summed_distance(&self, start: usize, f: &[f64]) -> f64 {
        let pi = self.stationary();
        let distance = |law: Vec<f64>| {
            (0..f.len())
                .map(|y| (law[y] - pi[y]).abs() * f[y])
                .sum::<f64>()
        };
        self.laws(start).take(400).map(distance).sum()
    }

    /// `E_start|offset + Σ_k weights[k]·g(Z_{k+1})|^p`, over every path.
    fn moment(&self, start: usize, offset: f64, weights: &[f64], g: &[f64], p: f64) -> f64 {
        let Some((first, rest)) = weights.split_first() else {
            return offset.abs().powf(p);
        };
        (0..g.len())
            .map(|y| {
                self.transition[(start, y)] * self.moment(y, offset + first * g[y], rest, g, p)
            })
            .sum()
    }
}

fn small_chain() -> impl Strategy<Value = Small> {
    (any::<u64>(), prop_oneof![Just(1.0), 0.55..1.0])
        .prop_map(|(seed, delta)| Small::random(seed, delta))
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn lemma_7_bounds_every_power_of_the_kernel(chain in small_chain()) {
        let drift = chain.certificate.drift();
        let mut height = chain.map(f64::exp);
        for n in 1..30 {
            height = chain.expect(&height);
            for (&found, &w) in height.iter().zip(&chain.levels) {
                prop_assert!(found <= height_after(drift, n, w).unwrap().value() * ROUNDING);
                let near = if w <= escape_level(drift).value() { drift.stationary_bound().value() } else { 0.0 };
                prop_assert!(found <= ((w - drift.rate() * w.powf(drift.exponent())).exp() + near) * ROUNDING);
            }
        }
    }

    #[test]
    fn lemma_8_and_corollary_9_hold_at_every_state(chain in small_chain(), power in 0.05..6f64) {
        let drift = chain.certificate.drift();
        let lemma = PowerDrift::new(drift, power, Corrected).unwrap();
        let next = chain.expect(&chain.map(|w| w.powf(lemma.raised_power)));
        for (found, &w) in next.iter().zip(&chain.levels) {
            let near = if w <= lemma.level.value() * ROUNDING { lemma.offset.value() } else { 0.0 };
            prop_assert!(found + lemma.rate.value() * w.powf(power) <= (w.powf(lemma.raised_power) + near) * ROUNDING);
        }
        let pi = chain.stationary();
        prop_assert!(dot(&pi, &chain.map(|w| w.powf(power))) <= lemma.stationary_moment().value());
        prop_assert!(dot(&pi, &chain.map(f64::exp)) <= drift.stationary_bound().value());
    }

    #[test]
    fn lemmas_23_and_24_bound_exponential_moments(
        chain in small_chain(), mut weights in prop::collection::vec(0.01..=1f64, 1..12), stride in 1u64..4,
    ) {
        weights.sort_by(|a, b| b.total_cmp(a));
        let drift = chain.certificate.drift();
        let mut exact = chain.map(|_| 1.0);
        for weight in weights.iter().rev() {
            let later = (0..stride).fold(exact, |f, _| chain.expect(&f));
            let now = chain.map(|w| (drift.rate() * weight * w.powf(drift.exponent())).exp());
            exact = now.iter().zip(later).map(|(now, later)| now * later).collect();
        }
        for (found, &w) in exact.iter().zip(&chain.levels) {
            prop_assert!(found.ln() <= exponential_moment(drift, &weights, stride, w).unwrap().ln() * ROUNDING);
        }
    }

    #[test]
    fn propositions_11_to_13_bound_the_summed_distance(chain in small_chain(), power in 0.1..3f64, order in 1.0..8f64) {
        let psi = PowerSum::new(&chain.certificate, power, Corrected).unwrap();
        let phi = root_sum(&chain.certificate, order, Corrected).unwrap();
        let gap = 1.0 - chain.certificate.drift().contraction().powf(order.recip()).value();
        for (start, &w) in chain.levels.iter().enumerate() {
            let bound = psi.value * w.powf(psi.drift.raised_power) / psi.drift.rate;
            prop_assert!(chain.summed_distance(start, &chain.map(|w| w.powf(power))) <= bound.value());
            let bound = phi * (w / order).exp() / gap;
            prop_assert!(chain.summed_distance(start, &chain.map(|w| (w / order).exp())) <= bound.value());
        }
    }

    #[test]
    fn rosenthal_bounds_weighted_sums(
        chain in small_chain(), weights in prop::collection::vec(-1.0..1f64, 1..6),
        signs in prop::collection::vec(-1.0..1f64, 5), p in 2.0..6f64, power in 0.1..2f64,
    ) {
        let pi = chain.stationary();
        let exact = |start: usize, size: Vec<f64>| {
            let g: Vec<f64> = size.iter().zip(&signs).map(|(size, sign)| size * sign).collect();
            LogNumber::new(chain.moment(start, -dot(&pi, &g) * weights.iter().sum::<f64>(), &weights, &g, p))
        };
        let by_power = PowerRosenthal::new(&chain.certificate, p, power, Corrected).unwrap();
        let by_root = root_rosenthal(&chain.certificate, p, Corrected).unwrap();
        for (start, &w) in chain.levels.iter().enumerate() {
            let factor = weight_factor(&weights, p);
            prop_assert!(exact(start, chain.map(|w| w.powf(power))) <= by_power.constant * factor * w.powf(by_power.raised.drift.raised_power));
            prop_assert!(exact(start, chain.map(|w| (w / p).exp())) <= by_root * factor * w.exp());
        }
    }

    #[test]
    fn lemma_14_bounds_the_moments_of_the_coefficients(chain in small_chain(), order in 8.0..40f64) {
        let exponent = (2.0 * chain.certificate.drift().exponent() - 1.0) / 2.0;
        let pi = chain.stationary();
        let matrix = chain.map(|w| w.powf(exponent));
        let vector = chain.map(|w| (w / order).exp());
        let mean = Mean::new(from_rows(&[vec![dot(&pi, &matrix)]]).unwrap().as_ref()).unwrap();
        let growth = MatrixGrowth { constant: LogNumber::ONE, exponent, slack: 0.5 };
        let premises = Premises::new(chain.certificate.clone(), mean, growth, Corrected).unwrap();
        let forcing = Forcing { order, constant: LogNumber::ONE, mean_norm: dot(&pi, &vector), solution_norm: 1.0 };
        let constants = ErrorBound::new(&premises, forcing, 2.0, 0.0).unwrap();
        for (start, &w) in chain.levels.iter().enumerate() {
            for (g, constant) in [(&matrix, constants.matrix_moment), (&vector, constants.vector_moment)] {
                let centred: Vec<f64> = g.iter().map(|x| (x - dot(&pi, g)).abs().powf(order)).collect();
                for law in chain.laws(start).take(5) {
                    prop_assert!(dot(&law, &centred).powf(order.recip()) <= constant.value() * (w / order).exp());
                }
            }
        }
    }
}

#[test]
fn printed_psi_and_phi_fail_on_a_slow_chain() {
    let chain = Small::new(
        vec![vec![0.995, 0.005], vec![0.005, 0.995]],
        vec![1.0, 1.0],
        1.0,
    );
    let exact = chain.summed_distance(0, &[1.0, 1.0]);
    let psi = |reading| {
        let sum = PowerSum::new(&chain.certificate, 1.0, reading).unwrap();
        (sum.value / sum.drift.rate).value()
    };
    assert!(
        psi(Printed) < exact && exact < psi(Corrected),
        "{} {exact}",
        psi(Printed)
    );
    let gap = 1.0 - chain.certificate.drift().contraction().value();
    let phi = |reading| root_sum(&chain.certificate, 1.0, reading).unwrap().value() / gap;
    assert!(
        phi(Printed) < exact && exact < phi(Corrected),
        "{} {exact}",
        phi(Printed)
    );
}
