//! The walk, the forward recurrence chain and independent draws.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use rand::RngExt;
use surestep_markov::{
    DriftFamily, Error, ForwardRecurrence, IndependentDraws, Kernel, LogNumber, Rng, SublinearWalk,
    stream,
};

use crate::fixtures::*;

fn ln_atom(mean: f64) -> f64 {
    ln_integral(-12.0, 0.0, |y| ln_normal(y, mean, 1.0))
}

#[test]
fn walk_drift_holds_far_into_the_tail_and_fails_past_its_limit() {
    for (delta, scale) in [(0.75, 1.0_f64), (0.55, 0.3), (0.9, 4.0)] {
        let walk = SublinearWalk::new(delta).unwrap();
        let limit = scale.powf(1.0 - delta);
        let point = |x: f64| {
            let mean = x - x.powf(delta);
            let ln_f = |y: f64| 1.0 + scale * y + ln_normal(y, mean, 1.0);
            let positive =
                LogNumber::from_ln(ln_integral((mean - 12.0).max(0.0), mean + 16.0, ln_f));
            (
                1.0 + scale * x,
                (positive + LogNumber::from_ln(1.0 + ln_atom(mean))).ln(),
            )
        };
        let points: Vec<_> = grid(1e7).step_by(2).map(point).collect();
        for share in [0.2, 0.95] {
            let certificate = walk.certificate(scale, share * limit).unwrap();
            assert!(drift_holds(certificate.drift(), share * limit, &points));
            assert!(!drift_holds(certificate.drift(), 1.01 * limit, &points));
        }
        assert!(walk.certificate(scale, 1.01 * limit).is_err());
    }
}

/// The walk is monotone in its start, so the far end of a level set is the worst.
#[test]
fn walk_small_sets_lie_under_the_true_mass_at_zero() {
    let walk = SublinearWalk::new(0.75).unwrap();
    let certificate = walk.certificate(1.0, 0.2).unwrap();
    for far in [0.0, 0.5, 3.0, 8.0, 1e3, 1e12] {
        let set = certificate.small_set((1.0 + far).into());
        let steps = set.steps.value().round();
        let without_noise = (0..steps as usize).fold(far, |x: f64, _| (x - x.powf(0.75)).max(0.0));
        assert_eq!(without_noise, 0.0);
        assert_relative_eq!(
            set.minorisation.ln(),
            steps * 0.5f64.ln(),
            max_relative = 1e-12
        );
    }
    let one_step = certificate
        .one_step_small_set(5.0.into())
        .unwrap()
        .minorisation;
    assert_abs_diff_eq!(
        one_step.ln(),
        ln_atom(4.0 - 4f64.powf(0.75)),
        epsilon = 1e-9
    );
    let mut rng = stream(1, 0);
    let lands_on_zero = |_: &usize| {
        let mut x = 4.0;
        walk.step(&mut x, &mut rng);
        x == 0.0
    };
    assert_frequency(
        (0..20_000).filter(lands_on_zero).count(),
        20_000,
        one_step.value(),
    );
}

/// The law is followed on cells of width 0.05, the first of which holds the atom.
#[test]
fn walk_rate_bounds_the_true_distance() {
    let certificate = SublinearWalk::new(0.75)
        .unwrap()
        .certificate(1.0, 0.2)
        .unwrap();
    let position = |cell: usize| cell as f64 * 0.05;
    let row = |from: usize| {
        let mean = position(from) - position(from).powf(0.75);
        let mass = move |to| {
            if to == 0 {
                ln_atom(mean).exp()
            } else {
                0.05 * ln_normal(position(to), mean, 1.0).exp()
            }
        };
        (0..400).map(move |to| edge(from, to, mass(to)))
    };
    let chain = normalised(400, (0..400).flat_map(row).collect(), vec![]);
    let limit = stationary(&chain);
    for start in [0, 100, 300] {
        let mut law = surestep_markov::Distribution::point(start).to_dense(400);
        for steps in 0..20 {
            let distance =
                surestep_markov::v_distance(&law, &limit, |cell| certificate.w(&position(cell)));
            assert!(
                distance
                    <= certificate
                        .mixing()
                        .distance_bound(steps, certificate.w(&position(start)))
            );
            law = chain.advance(&law);
        }
    }
}

/// `E|θ_n|` by carrying the weight of each state forward; states beyond the horizon never return.
fn magnitudes_by_state(chain: &ForwardRecurrence, step: f64, push: f64, steps: usize) -> Vec<f64> {
    let mut weights = vec![0.0; steps + 2];
    let mut beyond = 0.0;
    let mut means = vec![1.0];
    weights[0] = 1.0;
    for _ in 0..steps {
        let renewed = weights.remove(0);
        weights.push(0.0);
        beyond = (beyond + renewed * chain.tail(steps as u64 + 2)) * (1.0 + step * push);
        for (k, weight) in (0..).zip(&mut weights) {
            *weight += renewed * (chain.tail(k) - chain.tail(k + 1));
            *weight *= if k == 0 {
                (1.0 - step).abs()
            } else {
                1.0 + step * push
            };
        }
        means.push(weights.iter().sum::<f64>() + beyond);
    }
    means
}

#[test]
fn example_one_is_exact() {
    for chain in [
        ForwardRecurrence::heavy_tailed(2.5).unwrap(),
        ForwardRecurrence::geometric(0.4).unwrap(),
    ] {
        for step in [0.05, 0.9, 1.0, 1.7] {
            let found: Vec<f64> = chain
                .mean_magnitudes(step, 0.3, 60)
                .unwrap()
                .iter()
                .map(|mean| mean.value())
                .collect();
            assert_entrywise(&found, &magnitudes_by_state(&chain, step, 0.3, 60), 1e-11);
        }
    }
}

#[test]
fn a_heavy_tail_makes_every_step_unstable_despite_a_hurwitz_mean() {
    let heavy = ForwardRecurrence::heavy_tailed(2.0).unwrap();
    assert_relative_eq!(
        heavy.renewal_rate(),
        6.0 / std::f64::consts::PI.powi(2),
        max_relative = 1e-13
    );
    assert!(heavy.mean_gain(0.3) > 0.0);
    let light = ForwardRecurrence::geometric(heavy.renewal_rate()).unwrap();
    for step in [0.01, 0.5] {
        assert!(heavy.mean_magnitudes(step, 0.3, 10_000).unwrap()[10_000].value() > 1e5);
        assert!(light.mean_magnitudes(step, 0.3, 10_000).unwrap()[10_000].value() < 1e-5);
    }
    assert_eq!(
        heavy.default_ergodicity().unwrap_err(),
        Error::HeavyTail { index: 2.0 }
    );
    assert_eq!(
        light.default_ergodicity().unwrap_err(),
        Error::BoundedDescent
    );
    assert!(ForwardRecurrence::heavy_tailed(1.0).is_err());
}

#[test]
fn renewals_have_their_tail_and_then_count_down() {
    let mut rng = stream(2, 0);
    for (chain, beyond_three) in [
        (ForwardRecurrence::heavy_tailed(1.5), 0.125),
        (ForwardRecurrence::geometric(0.4), 0.216),
    ] {
        let chain = chain.unwrap();
        let mut next = |mut state| {
            chain.step(&mut state, &mut rng);
            state
        };
        assert_eq!(next(5), 4);
        let draws: Vec<u64> = (0..20_000).map(|_| next(1)).collect();
        assert!(!draws.contains(&0));
        assert_frequency(
            draws.iter().filter(|&&draw| draw > 3).count(),
            20_000,
            beyond_three,
        );
    }
}

#[test]
fn independent_draws_forget_at_once() {
    let kernel = IndependentDraws::new(|rng: &mut Rng| rng.random::<u64>());
    let [first, second] = [0, 1].map(|mut state| {
        kernel.step(&mut state, &mut stream(3, 0));
        state
    });
    assert_eq!(first, second);
    let certificate = kernel.default_ergodicity().unwrap();
    assert_eq!(
        certificate
            .one_step_small_set(LogNumber::E)
            .unwrap()
            .minorisation,
        LogNumber::ONE
    );
    assert_relative_eq!(
        certificate.mixing().prefactor().value(),
        4.0,
        max_relative = 1e-14
    );
}
