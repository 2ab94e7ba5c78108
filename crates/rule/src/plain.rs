//! Recognises TD(λ) and LMS, however they are written.
//!
//! A rule of sums and products makes `theta` a polynomial in the data. Two polynomials that agree at
//! a point with no structure are the same, so one run on such data beside TD(λ) decides.

use crate::Operation::{Every, Read, Started};
use crate::{Family, Input, Line, Machine, Node, Program};

/// The sizes of the features, of the rewards and of `rho` in each run. A small constant in a rule
/// matters on some scale, however well rounding hides it on the others.
const SCALES: [[f64; 3]; 4] = [
    [1.0, 1.0, 1.0],
    [1e-20, 1e-20, 1.0],
    [1e20, 1e20, 1.0],
    [1.0, 1e-20, 1e-10],
];

const TOLERANCE: f64 = 1e-12;

impl Program {
    /// The `l ≥ 0` for which a step is that of TD(λ) or LMS with the further change `−α·l·θ`, if there is one.
    pub fn leak(&self) -> Option<f64> {
        let is_polynomial = |node: &Node| match node.operation {
            Read { lag: 1.., .. } | Started { .. } | Every { .. } => false,
            ref other => !other.is_curved(),
        };
        if !self.normal_form().nodes.iter().all(is_polynomial) {
            return None;
        }
        let leak = change_in_silence(self).abs();
        let is_plain = SCALES.iter().all(|&scale| agrees(self, leak, scale));
        is_plain.then_some(leak)
    }
}

/// What a step of size 1 adds to a weight of 1 where all data are zero.
fn change_in_silence(program: &Program) -> f64 {
    let mut machine = Machine::<1>::holding(program, |_| true);
    machine.line_mut(Line::THETA, 0)[0] = [1.0];
    machine.line_mut(Input::Alpha, 0)[0] = [1.0];
    machine.evaluate();
    machine.result(0)[0][0]
}

fn agrees(program: &Program, leak: f64, [feature_size, reward_size, rho_size]: [f64; 3]) -> bool {
    let setting = program.setting();
    let is_td = setting.family == Family::Td;
    let dimension = program.dimension();
    let mut count = 0.0f64;
    let mut draw = || {
        count += 1.0;
        (count * count).sin()
    };
    let dot = |u: &[f64], v: &[f64]| u.iter().zip(v).map(|(a, b)| a * b).sum::<f64>();
    let weight_size = reward_size / feature_size;
    let mut theta: Vec<f64> = (0..dimension).map(|_| weight_size * draw()).collect();
    let mut trace = vec![0.0; dimension];
    let mut machine = Machine::<1>::new(program);
    machine.write(Line::THETA, &theta);
    // An episode is long enough for a value to pass through every variable.
    let episode = 4 + 2 * program.variables().len();
    for step in 1..=3 * episode {
        let features: Vec<f64> = (0..dimension).map(|_| feature_size * draw()).collect();
        let next: Vec<f64> = (0..dimension).map(|_| feature_size * draw()).collect();
        let reward = reward_size * draw();
        let imaginary = f64::from(setting.complex) * reward_size * draw();
        let rho = match setting.has_unit_rho() {
            true => 1.0,
            false => rho_size * (1.0 + 0.5 * draw()),
        };
        let alpha =
            (0.2 + 0.1 * draw()) / (leak + rho * feature_size * feature_size * dimension as f64);
        let continues = f64::from(is_td && step % episode != 0);
        machine.write(Input::Features, &features);
        machine.write(Input::Next, &next);
        machine.take_step([reward, imaginary], rho, alpha, continues);

        // The gradients of the real and of the imaginary part of the output.
        let [along, across] = match setting.complex {
            true => [|u: &[f64]| [u[0], -u[1]], |u: &[f64]| [u[1], u[0]]]
                .map(|part: fn(&[f64]) -> [f64; 2]| features.chunks(2).flat_map(part).collect()),
            false => [features, vec![0.0; dimension]],
        };
        let delta = reward + setting.discount * dot(&next, &theta) - dot(&along, &theta);
        let delta_across = imaginary - dot(&across, &theta);
        for (i, (weight, trace)) in theta.iter_mut().zip(&mut trace).enumerate() {
            *trace = rho * (setting.discount * setting.lambda * *trace + along[i]);
            *weight += alpha * (delta * *trace + rho * delta_across * across[i] - leak * *weight);
            *trace *= continues;
        }
        let size = weight_size + dot(&theta, &theta).sqrt();
        let found = machine.line(Line::THETA, 0).as_flattened();
        let is_near = |(a, b): (&f64, &f64)| (a - b).abs() <= TOLERANCE * size;
        let error_size = feature_size * size * dimension as f64;
        let has_error = is_td || (machine.error()[0][0] - delta).abs() <= TOLERANCE * error_size;
        if !(has_error && found.iter().zip(&theta).all(is_near)) {
            return false;
        }
    }
    true
}
