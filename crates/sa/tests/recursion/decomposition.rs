use approx::assert_abs_diff_eq;
use rand::RngExt;
use surestep_linalg::Matrix;
use surestep_markov::{Kernel, Rng, stream};
use surestep_sa::decomposition::{Decomposition, Term, term_norms};
use surestep_sa::{Lsa, Row, Schedule, Source, Span, TraceRule};

use crate::fixtures::{random_dense, random_td, scalar};

#[test]
fn the_terms_sum_to_the_error_on_every_path() {
    let schedule = Schedule::polynomial(0.5, 4.0, 0.5).unwrap();
    for seed in 0..20 {
        let traced = random_td(seed, Some(2), TraceRule::new(0.5, Some(3)).unwrap());
        let tabular = random_td(seed, None, TraceRule::NONE);
        let finite = |source| Lsa::finite(source, None).unwrap();
        for lsa in [random_dense(seed), finite(traced), finite(tabular)] {
            let rng = &mut stream(seed, 1);
            let mut path = lsa.source().path(rng);
            let mut parts = Decomposition::new(&lsa).unwrap();
            let mut theta = lsa.theta0().to_vec();
            let mut scratch = lsa.theta0().to_vec();
            let star = lsa.theta_star().unwrap();
            let tolerance = 1e-12 * star.iter().fold(1.0, |size: f64, x| size.max(x.abs()));
            for n in 1..=200 {
                let update = path.advance(rng);
                update.learn(schedule.step(n), &mut theta, &mut scratch);
                parts.advance(schedule.step(n), &update);
                for terms in [
                    &[Term::Error][..],
                    &[Term::Transient, Term::Leading, Term::Remainder],
                    &[
                        Term::Transient,
                        Term::Leading,
                        Term::SecondLeading,
                        Term::SecondRemainder,
                    ],
                ] {
                    let mut sum = star.to_vec();
                    terms
                        .iter()
                        .for_each(|&term| Row::Dense(&parts.term(term)).add_to(1.0, &mut sum));
                    assert_abs_diff_eq!(sum[..], theta[..], epsilon = tolerance);
                }
            }
        }
    }
}

#[test]
fn replicas_side_by_side_have_the_errors_of_plain_paths() {
    let schedule = Schedule::polynomial(0.5, 4.0, 0.5).unwrap();
    let td = |features, trace| Lsa::finite(random_td(3, features, trace), None).unwrap();
    let traced = td(Some(2), TraceRule::new(0.5, Some(3)).unwrap());
    for lsa in [
        random_dense(3),
        traced,
        td(Some(2), TraceRule::NONE),
        td(None, TraceRule::NONE),
    ] {
        let norms = term_norms(&lsa, &schedule, &[20, 50], 19, 8).unwrap();
        assert_eq!(norms[1].samples(Term::Error).count(), 19);
        for (found, replica) in norms[1].samples(Term::Error).zip(0..) {
            let rng = &mut stream(8, replica);
            let mut path = lsa.source().path(rng);
            let mut theta = lsa.theta0().to_vec();
            let mut scratch = lsa.theta0().to_vec();
            (1..=50).for_each(|n| {
                path.advance(rng)
                    .learn(schedule.step(n), &mut theta, &mut scratch)
            });
            Row::Dense(lsa.theta_star().unwrap()).add_to(-1.0, &mut theta);
            let expected = lsa.span().recurrent_squared_norm(&theta).sqrt();
            approx::assert_abs_diff_eq!(found, expected, epsilon = 1e-11 * (1.0 + expected));
        }
    }
}

#[test]
fn three_steps_by_hand_give_each_term() {
    // Ā is 3, 1, 3 and the noise 1, −1, 1, with A = 2 and α = 1/4.
    let lsa = scalar(&[vec![0.0, 1.0], vec![1.0, 0.0]], &[1.0, 3.0], &[-1.0, 1.0]);
    let rng = &mut stream(0, 0);
    let mut path = lsa.source().path(rng);
    let mut parts = Decomposition::new(&lsa).unwrap();
    (0..3).for_each(|_| parts.advance(0.25, &path.advance(rng)));
    let terms =
        [Term::Leading, Term::SecondLeading, Term::SecondRemainder].map(|t| parts.term(t)[0]);
    assert_abs_diff_eq!(
        terms[..],
        [3.0 / 16.0, 1.0 / 16.0, -1.0 / 64.0][..],
        epsilon = 1e-16
    );
}

struct Coin;

impl Kernel for Coin {
    type State = f64;

    fn step(&self, state: &mut f64, rng: &mut Rng) {
        *state = if rng.random() { 1.0 } else { -1.0 };
    }
}

/// A sum of weighted signs has `E x² = Σw²` and `E x⁴ = 3(Σw²)² − 2Σw⁴`. Each of 200 intervals covers
/// 95% of the time, so fewer than 175 do about once in 100,000 seeds.
#[test]
fn intervals_cover_the_norms_of_a_weighted_sum_of_signs() {
    let source = Source::from_kernel(
        Coin,
        1,
        |_| 0.0,
        |&sign, mut a, b| (a[(0, 0)], b[0]) = (1.0, sign),
    );
    let lsa = Lsa::with_means(
        source,
        None,
        Matrix::identity(1, 1),
        vec![0.0],
        Span::full(1),
    )
    .unwrap();
    let power_sum = |p: i32| {
        (0..10)
            .map(|age| (0.5 * 0.5f64.powi(age)).powi(p))
            .sum::<f64>()
    };
    let exact = [
        (2.0, power_sum(2)),
        (4.0, 3.0 * power_sum(2).powi(2) - 2.0 * power_sum(4)),
    ];
    let runs: Vec<_> = (0..200)
        .map(|seed| term_norms(&lsa, &Schedule::constant(0.5).unwrap(), &[10], 400, seed).unwrap())
        .collect();
    for (p, moment) in exact {
        let covers = |run: &&Vec<surestep_sa::decomposition::TermNorms>| {
            run[0]
                .lp_norm(Term::Leading, p)
                .unwrap()
                .covers(moment.powf(1.0 / p))
        };
        assert!(runs.iter().filter(covers).count() >= 175);
    }
    assert_eq!(runs[0][0].lp_norm(Term::Remainder, 1.5).unwrap().value, 0.0);
}
