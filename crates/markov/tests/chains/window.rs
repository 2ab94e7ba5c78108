//! The window chain (44) and Lemma 37.

use std::collections::VecDeque;

use surestep_markov::{
    Basis, Certificate, Distribution, Doeblin, Error, GaussianAutoregression, Kernel, LogNumber,
    Reading, TraceGrowth, WindowChain, WindowWeights, stream,
};

use crate::fixtures::*;

/// `(W, ln PV)` of a window, whose `V` has the factor `Ṽ` of its newest state.
fn window_drift<S: Clone>(
    window: &Certificate<VecDeque<S>>,
    states: Vec<S>,
    base_w: f64,
    base_next: f64,
) -> (f64, f64) {
    let now = VecDeque::from(states);
    let mut next = now.clone();
    next.pop_front();
    next.push_back(now[now.len() - 1].clone());
    (window.w(&now), window.w(&next) - base_w + base_next)
}

#[test]
fn the_corrected_drift_holds_where_the_printed_one_fails() {
    let base = GaussianAutoregression::scalar(0.5, 1.0)
        .unwrap()
        .certificate(0.1, 0.68)
        .unwrap();
    let newest: Vec<_> = grid(1e4)
        .zip(crate::autoregression::scalar_drift(&base, |x| 0.5 * x, 1.0))
        .step_by(6)
        .collect();
    let points = |window: &Certificate<VecDeque<Vec<f64>>>| {
        let mut points = Vec::new();
        for (&(x, (w, next)), size) in newest
            .iter()
            .flat_map(|point| (0..150).map(move |size| (point, size)))
        {
            for pattern in 1..8 {
                let inner = (0..3).map(|place| f64::from((pattern >> place) % 2 * size));
                points.push(window_drift(
                    window,
                    inner.chain([x]).map(|x| vec![x]).collect(),
                    w,
                    next,
                ));
            }
        }
        points
    };
    let [corrected, printed] =
        [Reading::Corrected, Reading::Printed].map(|reading| base.for_window(3, reading).unwrap());
    assert_eq!(
        (corrected.basis(), printed.basis()),
        (Basis::Proved, Basis::Printed)
    );
    assert!(drift_holds(
        corrected.drift(),
        corrected.drift().rate(),
        &points(&corrected)
    ));
    assert!(!drift_holds(corrected.drift(), 0.34, &points(&corrected)));
    assert!(!drift_holds(
        printed.drift(),
        printed.drift().rate(),
        &points(&printed)
    ));
    assert_eq!(
        printed.window(2, Reading::Corrected).unwrap().basis(),
        Basis::Printed
    );
}

#[test]
fn a_finite_window_has_its_drift_and_small_set_for_a_fractional_exponent() {
    // State x falls to x/2 or, rarely, climbs.
    let edges = (0..6).flat_map(|x| [edge(x, x / 2, 1.0), edge(x, (x + 1).min(5), 1e-40)]);
    let chain = normalised(6, edges.collect(), vec![]);
    let w: Vec<f64> = (0..6).map(|x| 1.0 + 20.0 * f64::from(x)).collect();
    let base = chain
        .certify(&w, chain.best_drift(&w, 0.7, None).unwrap())
        .unwrap();
    let window = base.for_window(2, Reading::Corrected).unwrap();
    let next = chain.expectation(&w.iter().map(|w| w.exp()).collect::<Vec<_>>());
    let windows = (0..216).map(|code| vec![code / 36, code / 6 % 6, code % 6]);
    let points: Vec<_> = windows
        .map(|states| window_drift(&window, states.clone(), w[states[2]], next[states[2]].ln()))
        .collect();
    assert!(points.iter().any(|point| point.0 > window.drift().level()));
    assert!(drift_holds(window.drift(), window.drift().rate(), &points));

    let transition = chain.to_matrix();
    let slide = |code: usize| (0..6).map(move |to| (code, to));
    let edges = (0..216)
        .flat_map(slide)
        .map(|(code, to)| edge(code, code % 36 * 6 + to, transition[(code % 6, to)]));
    let windows = normalised(216, edges.collect(), vec![]);
    let delayed = Doeblin::new(&chain, &Distribution::uniform(6))
        .unwrap()
        .window(2)
        .best();
    for set in [window.small_set(1e3.into()), delayed] {
        let power = power(&windows, set.steps.value().round() as usize);
        let mass: f64 = (0..216)
            .map(|to| power.col_as_slice(to).iter().copied().fold(1.0, f64::min))
            .sum();
        assert!(set.minorisation.value() <= mass);
    }
    assert_eq!(
        base.window(2, Reading::Printed).unwrap_err(),
        Error::NotSmallInOneStep
    );
}

#[test]
fn only_the_corrected_growth_constant_bounds_the_matrix() {
    let base = GaussianAutoregression::scalar(0.5, 1.0)
        .unwrap()
        .certificate(0.1, 0.3)
        .unwrap();
    let weights = WindowWeights::new(base.drift(), 3).unwrap();
    let growth = TraceGrowth {
        feature_bound: LogNumber::ONE,
        feature_exponent: 0.6,
        reward_bound: LogNumber::ONE,
        discount: 0.5,
        lambda: 0.2,
        order: 8.0,
    };
    let bounds_everywhere = |reading| {
        let constants = weights.growth(&growth, reading).unwrap();
        (0..625).all(|code: usize| {
            let w = [1, 5, 25, 125].map(|place| [1.0_f64, 3.0, 30.0, 1e3, 1e6][code / place % 5]);
            let psi = w.map(|w| w.powf(0.3));
            let entry = (psi[2] + 0.1 * psi[1] + 0.01 * psi[0]) * (psi[2] + 0.5 * psi[3]);
            entry <= constants.matrix_bound.value() * weights.w(w).powf(constants.exponent)
        })
    };
    assert!(bounds_everywhere(Reading::Corrected));
    assert!(!bounds_everywhere(Reading::Printed));
}

#[test]
fn a_window_slides_along_the_path_of_its_base() {
    let chain = random(20, 3, 1);
    let mut rng = stream(1, 0);
    let mut path = vec![4];
    for time in 0..30 {
        path.push(path[time]);
        chain.step(&mut path[time + 1], &mut rng);
    }
    let kernel = WindowChain::new(&chain, 3).unwrap();
    let mut rng = stream(1, 0);
    let mut window = kernel.start(4, &mut rng);
    for expected in path.windows(4) {
        assert_eq!(window, expected);
        kernel.step(&mut window, &mut rng);
    }
    assert!(WindowChain::new(&chain, 0).is_err());
}
