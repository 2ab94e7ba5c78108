use approx::assert_relative_eq;
use surestep_sa::Schedule;

#[test]
fn polynomial_steps_count_from_one() {
    let schedule = Schedule::polynomial(10.0, 3.0, 0.5).unwrap();
    assert_eq!([schedule.step(1), schedule.step(22)], [5.0, 2.0]);
}

#[test]
fn sums_equal_the_terms_added_one_by_one() {
    let polynomials = [0.3, 0.75, 1.0 - 1e-12, 1.0].map(|t| Schedule::polynomial(2.0, -0.5, t));
    let others = [
        Schedule::constant(0.25),
        Schedule::listed(vec![3.0, 2.0, 0.5]),
    ];
    for schedule in polynomials.into_iter().chain(others).map(Result::unwrap) {
        for (m, n) in [(0, 0), (1, 2), (7, 3), (0, 50_000), (4_000, 30_000)] {
            let direct: f64 = (m + 1..=n).map(|k| schedule.step(k)).sum();
            assert_relative_eq!(schedule.sum(m, n), direct, max_relative = 1e-12);
        }
    }
}

#[test]
fn a_long_harmonic_sum_gives_eulers_constant() {
    let sum = Schedule::polynomial(1.0, 0.0, 1.0)
        .unwrap()
        .sum(0, 10u64.pow(15));
    assert_relative_eq!(
        sum - 1e15f64.ln(),
        0.577_215_664_901_532_9,
        max_relative = 1e-12
    );
}

#[test]
fn bad_steps_are_refused_with_their_value() {
    let message = Schedule::constant(-0.1).unwrap_err().to_string();
    assert_eq!(message, "the step must be positive, but is -0.1");
    assert!(Schedule::constant(f64::NAN).is_err());
    assert!(Schedule::polynomial(1.0, -1.0, 1.0).is_err());
    assert!(Schedule::polynomial(1.0, 0.0, 1.5).is_err());
    assert!(Schedule::listed(Vec::new()).is_err());
}
