//! Recognises TD(λ) and LMS, however they are written.
//!
//! A rule of sums and products makes `theta` a polynomial in the data. Two polynomials that agree at
//! a point with no structure are the same, so one run on such data beside TD(λ) decides.

use crate::graph::{Binary, Node};
use crate::{Family, Input, Line, Machine, Program};

/// The sizes of the features, of the rewards and of `rho` in each run. A small constant in a rule
/// matters on some scale, however well rounding hides it on the others.
const SCALES: [[f64; 3]; 4] = [
    [1.0, 1.0, 1.0],
    [1e-20, 1e-20, 1.0],
    [1e20, 1e20, 1.0],
    [1.0, 1e-20, 1e-10],
];

const TOLERANCE: f64 = 1e-12;

pub(crate) fn is_plain(program: &Program) -> bool {
    let is_polynomial = program.nodes().all(|node| {
        matches!(
            node,
            Node::Read { lag: 0, .. }
                | Node::Sum(..)
                | Node::Binary(Binary::Product, ..)
                | Node::Dot(..)
                | Node::Combination(_)
        )
    });
    is_polynomial
        && !program.setting().complex
        && SCALES.iter().all(|&scale| agrees(program, scale))
}

fn agrees(program: &Program, [feature_size, reward_size, rho_size]: [f64; 3]) -> bool {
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
    machine
        .line_mut(Line::THETA, 0)
        .as_flattened_mut()
        .copy_from_slice(&theta);
    // An episode is long enough for a value to pass through every variable.
    let episode = 4 + 2 * program.variables().len();
    for step in 1..=3 * episode {
        let features: Vec<f64> = (0..dimension).map(|_| feature_size * draw()).collect();
        let next: Vec<f64> = (0..dimension).map(|_| feature_size * draw()).collect();
        let reward = reward_size * draw();
        let rho = match setting.has_unit_rho() {
            true => 1.0,
            false => rho_size * (1.0 + 0.5 * draw()),
        };
        let alpha = (0.2 + 0.1 * draw()) / (rho * feature_size * feature_size * dimension as f64);
        let continues = f64::from(is_td && step % episode != 0);
        for (input, values) in [
            (Input::Features, &features[..]),
            (Input::Next, &next),
            (Input::Reward, &[reward]),
            (Input::Rho, &[rho]),
            (Input::Alpha, &[alpha]),
            (Input::Continues, &[continues]),
        ] {
            machine
                .line_mut(input, 0)
                .as_flattened_mut()
                .copy_from_slice(values);
        }
        machine.evaluate();
        machine.commit();

        let delta = reward + setting.discount * dot(&next, &theta) - dot(&features, &theta);
        for ((weight, trace), feature) in theta.iter_mut().zip(&mut trace).zip(&features) {
            *trace = rho * (setting.discount * setting.lambda * *trace + feature);
            *weight += alpha * delta * *trace;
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
