//! A4 and A5, against their definitions.

use std::f64::consts::PI;

use approx::assert_relative_eq;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use surestep_sa::conditions::StepCondition::{A4, A5};
use surestep_sa::conditions::{ScheduleFault, tail_sum};
use surestep_sa::{Schedule, ScheduleShape};

fn polynomial(scale: f64, offset: f64, power: f64) -> Schedule {
    Schedule::polynomial(scale, offset, power).unwrap()
}

/// `Σ_{k≤n} term(k)·Π_{k<j≤n} (1 − rate·α_j)`.
fn discounted_sum(schedule: &Schedule, rate: f64, n: u64, term: impl Fn(u64) -> f64) -> f64 {
    (1..=n).fold(0.0, |sum, k| {
        sum * (1.0 - rate * schedule.step(k)) + term(k)
    })
}

#[test]
fn tail_sum_matches_known_zeta_values() {
    let tail = |offset, power, n| tail_sum(&polynomial(3.0, offset, power), n).unwrap() / 9.0;
    assert_relative_eq!(tail(0.0, 1.0, 1), PI * PI / 6.0, max_relative = 1e-15);
    assert_relative_eq!(tail(-0.5, 1.0, 1), PI * PI / 2.0, max_relative = 1e-15);
    assert_relative_eq!(
        tail(0.0, 0.75, 1),
        2.612_375_348_685_488,
        max_relative = 1e-15
    );
    assert_relative_eq!(
        tail(0.0, 1.0, 1_000_000_000),
        1e-9 + 0.5e-18,
        epsilon = 0.0,
        max_relative = 1e-15
    );
    assert_eq!(tail_sum(&polynomial(1.0, 0.0, 0.5), 1), None);
}

#[test]
fn constant_steps_pass_a4_and_fail_a5() {
    let schedule = Schedule::constant(0.1).unwrap();
    assert_eq!(A4.check(&schedule, 1e-9), Ok(0.0));
    assert_eq!(
        A5.check(&schedule, 1.0),
        Err(ScheduleFault::NotSquareSummable)
    );
    assert_eq!(
        A5.polynomial(1.0, 0.1, 0.5),
        Err(ScheduleFault::NotSquareSummable)
    );
    assert!(matches!(
        A4.check(&schedule, f64::NAN),
        Err(ScheduleFault::OutOfRange { .. })
    ));
}

#[test]
fn no_offset_rescues_a_small_harmonic_schedule() {
    let rate = 0.25;
    for (condition, least_scale) in [(A4, 16.0 / rate), (A5, 48.0 / rate)] {
        for offset in [0.0, 1e3, 1e12] {
            let verdict = condition.check(&polynomial(0.999 * least_scale, offset, 1.0), rate);
            assert!(matches!(verdict, Err(ScheduleFault::TooFast { .. })));
        }
        assert!(
            condition
                .check(&polynomial(1.001 * least_scale, 1e12, 1.0), rate)
                .is_ok()
        );
    }
}

#[test]
fn listed_steps_are_checked_one_by_one() {
    let listed = |steps: &[f64]| Schedule::listed(steps.to_vec()).unwrap();
    assert_eq!(
        A4.smallest_constant(&listed(&[1.0, 0.5, 0.5, 0.125])),
        Ok(24.0)
    );
    assert_eq!(
        A4.smallest_constant(&listed(&[1.0, 0.5, 0.75])),
        Err(ScheduleFault::Increases(3))
    );
    assert_eq!(
        A4.nearest(&listed(&[1.0, 0.5]), 1.0),
        Err(ScheduleFault::NotPolynomial)
    );

    // Two steps of 1/2 and then 1/n: the ratio α_k/𝒜_{k+1} is largest at k = 2.
    let found = A5
        .smallest_constant_after(&[0.5, 0.5], &polynomial(1.0, 0.0, 1.0))
        .unwrap();
    assert_relative_eq!(
        found,
        1.5 * 0.5 / (PI * PI / 6.0 - 1.25),
        max_relative = 1e-14
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn smallest_constants_match_a_search(scale in 0.01..100f64, offset in -0.9..300f64, power in 0.51..=1f64) {
        let schedule = polynomial(scale, offset, power);
        let largest = |ratio: &dyn Fn(u64) -> f64| (1..500).map(ratio).fold(0.0, f64::max);
        let decay = largest(&|k| (schedule.step(k) / schedule.step(k + 1) - 1.0) / schedule.step(k + 1));
        let tail = largest(&|k| 1.5 * schedule.step(k) / tail_sum(&schedule, k + 1).unwrap());
        assert_relative_eq!(A4.smallest_constant(&schedule).unwrap(), decay, max_relative = 1e-10);
        assert_relative_eq!(A5.smallest_constant(&schedule).unwrap(), decay.max(tail), max_relative = 1e-10);
    }

    #[test]
    fn constructed_schedules_pass_with_the_least_offset(decades in -6.0..1f64, first in 1e-3..1f64, power in 0.51..=1f64) {
        let rate = 10f64.powf(decades);
        for condition in [A4, A5] {
            let schedule = condition.polynomial(rate, first, power).unwrap();
            let &ScheduleShape::Polynomial { offset, .. } = schedule.shape() else { unreachable!() };
            assert_relative_eq!(schedule.step(1), first, max_relative = 1e-14);
            prop_assert!(condition.check(&schedule, rate).is_ok());
            let sooner = polynomial(first * offset.powf(power), offset - 1.0, power);
            prop_assert!(condition.check(&sooner, rate).is_err());
            prop_assert!(condition.check(&condition.nearest(&sooner, rate).unwrap(), rate).is_ok());
        }
    }

    #[test]
    fn lemma_25_sum_starts_at_one(rate in 0.1..5f64, share in 0.01..0.99f64, power in 0.0..=1f64, n in 1u64..200) {
        let schedule = polynomial(share / rate, 0.0, power);
        let product: f64 = (1..=n).map(|k| 1.0 - rate * schedule.step(k)).product();
        let sum = discounted_sum(&schedule, rate, n, |k| schedule.step(k));
        assert_relative_eq!(sum, (1.0 - product) / rate, max_relative = 1e-12);
    }

    #[test]
    fn lemma_26_holds_for_schedules_that_pass(
        b in 0.1..5f64, share in 0.05..0.99f64, power in 0.51..=1f64, p in 1.01..=2f64, q in 0.0..=1f64, n in 1u64..2000,
    ) {
        // The lemma allows c_α up to b/2 and b/4, which are the limits of A4 and A5 at the rate 8b.
        for (condition, q) in [(A4, 0.0), (A5, q)] {
            let schedule = condition.polynomial(8.0 * b, share / (2.0 * b), power).unwrap();
            let term = |k, p: f64| schedule.step(k).powf(p) * tail_sum(&schedule, k).unwrap().powf(q);
            prop_assert!(discounted_sum(&schedule, b, n, |k| term(k, p)) <= 2.0 / b * term(n, p - 1.0));
        }
    }
}
