use rand::RngExt;
use surestep_limits::Note;
use surestep_linalg::{MatRef, apply, symmetric_eigenvalues};
use surestep_markov::stream;
use surestep_moments::certificate::{Certificate, Flaw, Knot, Witness, certify, witness};
use surestep_moments::{Error, limits};
use surestep_predict::{self as predict, Predictor};
use surestep_sa::{EdgeModel, FeatureTable, Lsa, Schedule, TraceRule};

use crate::fixtures::*;

fn problems() -> Vec<Lsa> {
    let transient = [
        (0, Some(0), 0.6),
        (0, Some(1), 0.4),
        (1, Some(2), 1.0),
        (2, Some(1), 0.5),
        (2, Some(2), 0.5),
    ];
    let mut problems = vec![
        scalar(&[[0.9, 0.1], [0.2, 0.8]], [1.0, -0.5], Some(1)),
        scalar(&[[0.9, 0.1], [0.0, 1.0]], [-3.0, 1.0], Some(0)),
        td(&transient, FeatureTable::one_hot(3), 0.8, TraceRule::NONE),
    ];
    problems.extend((0..4).flat_map(|seed| [random_dense(seed, 3, 2), random_td(seed, 6, 3)]));
    problems
}

/// The largest `E‖Γ·v‖²` over unit `v` and states, for the product over each tail of `steps`.
fn worst_growth(model: &EdgeModel, steps: &[f64]) -> Vec<f64> {
    let d = model.dimension();
    let counted =
        |k: usize| f64::from(k.is_multiple_of(d + 1) && k / d < model.recurrent_dimension());
    let mut family = (0..d * d)
        .map(counted)
        .collect::<Vec<_>>()
        .repeat(model.chain().kernel().states());
    let mut growth = Vec::new();
    for &step in steps.iter().rev() {
        family = apply(forward_matrix(model, step, 2).transpose(), &family);
        let largest = |block| {
            symmetric_eigenvalues(MatRef::from_column_major_slice(block, d, d)).unwrap()[d - 1]
        };
        growth.push(family.chunks(d * d).map(largest).fold(0.0, f64::max));
    }
    growth
}

#[test]
fn the_inequality_holds_against_exact_moments_for_random_schedules() {
    for (index, lsa) in problems().iter().enumerate() {
        let model = model(lsa);
        let rng = &mut stream(index as u64, 7);
        let limit = find(lsa, SOLVED, 200.0, 0).mean_square.unwrap();
        let whole = limit.certificate.unwrap();
        assert!(whole.step() >= 0.99 * limit.value() && whole.step() < limit.value());
        let smaller = certify(&model, 0.2 * limit.value()).unwrap();
        assert!(smaller.constant() < whole.constant());
        for certificate in [whole, smaller] {
            for chance in [0.0, 0.02, 0.3] {
                let next = |step: &f64| {
                    Some(
                        step * if rng.random_bool(chance) {
                            rng.random_range(0.6..1.0)
                        } else {
                            1.0
                        },
                    )
                };
                let steps: Vec<f64> = std::iter::successors(Some(certificate.step()), next)
                    .take(300)
                    .collect();
                let mut sum = 0.0;
                for (growth, step) in worst_growth(&model, &steps).iter().zip(steps.iter().rev()) {
                    sum += step;
                    assert!(*growth <= certificate.constant() * (-certificate.rate() * sum).exp());
                }
            }
            // The rate is near the true one, or the inequality would be an empty promise.
            let at = |step: f64| -radius(&model, step, 2).ln() / step;
            let best = at(certificate.step()).min(at(1e-4 * certificate.step()));
            assert!(
                model.dimension() > model.recurrent_dimension() || certificate.rate() > 0.2 * best
            );
        }
    }
}

#[test]
fn the_checker_rejects_a_witness_that_was_tampered_with_or_stretched() {
    for lsa in problems() {
        let model = model(&lsa);
        let limit = limits::mean_square(&model).unwrap();
        let honest = witness(&model, 0.99 * limit).unwrap();
        assert_eq!(
            Certificate::check(&model, &honest).unwrap(),
            certify(&model, 0.99 * limit).unwrap()
        );
        let last = honest.knots.len() - 1;
        let changes: [&dyn Fn(&mut Witness); 11] = [
            &|w| w.knots[last].step = 1.001 * limit,
            &|w| w.knots.iter_mut().for_each(|knot| knot.step *= 1.02),
            &|w| w.rate *= 20.0,
            &|w| w.rate = 0.0,
            &|w| w.rate = f64::NAN,
            &|w| {
                w.knots[last]
                    .matrices
                    .iter_mut()
                    .for_each(|entry| *entry = -*entry)
            },
            &|w| w.knots[last].matrices[0] = f64::NAN,
            &|w| w.knots[0].matrices[0] *= 1e-3,
            &|w| _ = w.knots[last].matrices.pop(),
            &|w| _ = w.knots.remove(0),
            &|w| w.knots.swap(last, last - 1),
        ];
        for (index, change) in changes.iter().enumerate() {
            let mut forged = honest.clone();
            change(&mut forged);
            assert!(
                matches!(Certificate::check(&model, &forged), Err(Error::Rejected(_))),
                "change {index}"
            );
        }
        assert!(matches!(
            certify(&model, 1.01 * limit),
            Err(Error::Unstable { .. })
        ));
    }
}

#[test]
fn frozen_directions_that_are_read_have_a_certificate_but_no_error_bound() {
    let lsa = frozen_dense(0.4);
    let found = find(&lsa, SOLVED, 200.0, 0);
    let model = model(&lsa);
    assert_eq!(found.notes, [Note::FrozenDirections]);
    let certificate = found.mean_square.unwrap().certificate.unwrap();

    // Backwards from the end: E[ΓᵀΓ] from each state, where the closed class drops the frozen part.
    let mut family = [1.0, 0.0, 0.0, 1.0].repeat(3);
    let mut sum = 0.0;
    let drop_frozen = |family: &mut [f64]| {
        for block in family.chunks_mut(4).skip(1) {
            block[1..].fill(0.0);
        }
    };
    drop_frozen(&mut family);
    for n in (0..400).rev() {
        let step = certificate.step() / f64::from(1 + n / 100);
        family = apply(forward_matrix(&model, step, 2).transpose(), &family);
        drop_frozen(&mut family);
        sum += step;
        for block in family.chunks(4) {
            let block = MatRef::from_column_major_slice(block, 2, 2);
            let growth = symmetric_eigenvalues(block).unwrap()[1];
            assert!(growth <= certificate.constant() * (-certificate.rate() * sum).exp());
        }
    }
    let schedule = Schedule::constant(0.5 * certificate.step()).unwrap();
    assert!(matches!(
        certificate.error_bound(&model, &schedule, 100),
        Err(Error::PathDependent)
    ));
}

#[test]
fn underflow_does_not_hide_the_quadratic_term() {
    // The limit is 2e-170, and the square of any such step is 0.
    let model = model(&scalar(&[[0.5, 0.5], [0.5, 0.5]], [1e170, 1e170], None));
    let knot = |step| Knot {
        step,
        matrices: vec![1.0; 2],
    };
    let forged = Witness {
        rate: 1e169,
        knots: vec![knot(0.0), knot(5e-170)],
    };
    assert!(matches!(
        Certificate::check(&model, &forged),
        Err(Error::Rejected(Flaw::Order))
    ));
}

#[test]
fn no_certificate_spans_an_unstable_window() {
    let model = model(&scalar(&[[0.0, 1.0], [1.0, 0.0]], [1.0, 9.0], None));
    assert!(limits::is_mean_square_stable(&model, 1.0).unwrap());
    assert!(matches!(certify(&model, 1.0), Err(Error::Unstable { .. })));
    let other = crate::fixtures::model(&scalar(&[[0.0, 1.0], [1.0, 0.0]], [1.0, 1.5], None));
    let borrowed = witness(&other, 1.0).unwrap();
    assert!(matches!(
        Certificate::check(&model, &borrowed),
        Err(Error::Rejected(Flaw::Piece { .. }))
    ));
}

#[test]
fn the_error_bound_is_above_the_exact_error_and_falls_with_the_step() {
    for lsa in problems() {
        let model = model(&lsa);
        let step = 0.3 * limits::mean_square(&model).unwrap();
        let certificate = certify(&model, step).unwrap();
        let predictor = Predictor::new(&model).unwrap();
        let falling = Schedule::polynomial(step, 0.0, 0.5).unwrap();
        for schedule in [&Schedule::constant(step).unwrap(), &falling] {
            for steps in [1, 30, 3000] {
                let exact = predictor
                    .errors(schedule, steps, &predict::Options::default())
                    .unwrap()
                    .last
                    .mse;
                assert!(exact <= certificate.error_bound(&model, schedule, steps).unwrap());
            }
        }
        // A hundred times the steps make the step ten times smaller, and so the bound, as in (24).
        let [early, late] = [16, 18].map(|power| {
            certificate
                .error_bound(&model, &falling, 10u64.pow(power))
                .unwrap()
        });
        assert!(late < early / 9.0);
        assert!(
            certificate
                .error_bound(&model, &Schedule::constant(1.01 * step).unwrap(), 10)
                .is_err()
        );
    }
}
