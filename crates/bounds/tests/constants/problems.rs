//! Assumptions and constants derived from whole problems.

use std::sync::Arc;

use approx::assert_relative_eq;
use proptest::prelude::*;
use rand::RngExt;
use serde_json::from_value;
use surestep_bounds::{Analysis, AssumptionName, Error, Options, Reading, Value};
use surestep_linalg::{Matrix, combine, from_rows, product, symmetric_eigenvalues, symmetric_part};
use surestep_markov::{
    Distribution, DriftFamily, Edge, Ergodicity, FiniteChain, GaussianAutoregression,
    SublinearWalk, Target, stream,
};
use surestep_sa::regularity::{Envelope, Growth, Regularity};
use surestep_sa::source::{DenseChain, RankOneChain, RankOneEdge, StartedChain};
use surestep_sa::{FeatureTable, Lsa, Schedule, TraceRule};

use crate::config;
use crate::reference::{case, mismatches};

fn dense(transition: &[Vec<f64>], a: &[Vec<Vec<f64>>], b: Vec<Vec<f64>>) -> Lsa {
    let kernel = FiniteChain::from_matrix(from_rows(transition).unwrap().as_ref()).unwrap();
    let chain = StartedChain::new(kernel, Some(Distribution::point(0))).unwrap();
    let matrices = a.iter().map(|rows| from_rows(rows).unwrap()).collect();
    Lsa::finite(DenseChain::new(chain, matrices, b).unwrap(), None).unwrap()
}

fn scalar(transition: [[f64; 2]; 2], a: [f64; 2]) -> Lsa {
    dense(
        &transition.map(Vec::from),
        &a.map(|a| vec![vec![a]]),
        vec![vec![1.0], vec![0.0]],
    )
}

fn two_states() -> Lsa {
    scalar([[0.9, 0.1], [0.2, 0.8]], [1.0, -0.5])
}

/// A problem with the mean 1/2 whose chain and growth are as given.
fn unbounded(chain: impl DriftFamily + 'static, growth: Growth) -> Lsa {
    two_states().with_regularity(Regularity::new(Arc::new(chain), growth))
}

fn entries(power: f64) -> Growth {
    Growth::Entries {
        matrix: Envelope { scale: 1.5, power },
        vector: Envelope {
            scale: 2.0,
            power: 3.0,
        },
    }
}

/// TD with two random features on a chain of three states, each of which can follow any other.
fn random_td(seed: u64, discount: f64, trace: TraceRule) -> (Lsa, Matrix) {
    let mut rng = stream(seed, 0);
    let mut edges = Vec::new();
    let mut data = Vec::new();
    for from in 0..3 {
        let weights = [(); 3].map(|()| rng.random_range(0.05..1.0f64));
        for (to, weight) in weights.iter().enumerate() {
            edges.push(Edge {
                from,
                to: Target::State(to),
                probability: weight / weights.iter().sum::<f64>(),
            });
            data.push(RankOneEdge {
                row: from as u32,
                next_row: Some(to as u32),
                reward: rng.random_range(-2.0..2.0),
                weight: 1.0,
            });
        }
    }
    let values: Vec<f64> = (0..6).map(|_| rng.random_range(-2.0..2.0)).collect();
    let chain = StartedChain::new(FiniteChain::new(3, edges, Vec::new()).unwrap(), None).unwrap();
    let weighted = Matrix::from_fn(3, 2, |x, i| {
        chain.stationary()[x].sqrt() * values[2 * x + i]
    });
    let source = RankOneChain::new(
        chain,
        data,
        FeatureTable::from_rows(2, values).unwrap(),
        discount,
        trace,
    )
    .unwrap();
    (
        Lsa::finite(source, None).unwrap(),
        product(weighted.transpose(), weighted.as_ref()),
    )
}

fn at_defaults() -> Options {
    Options {
        optimise: false,
        ..Options::default()
    }
}

fn verdict(analysis: &Analysis, name: AssumptionName) -> (Option<bool>, String) {
    let found = analysis
        .assumptions
        .iter()
        .find(|assumption| assumption.name == name)
        .unwrap();
    (found.holds, found.detail.clone())
}

fn number(analysis: &Analysis, name: &str) -> f64 {
    match analysis.table().get(name) {
        Some(Value::Number(number)) => number.value(),
        other => panic!("{name} is {other:?}"),
    }
}

#[test]
fn finite_problems_give_the_reference_inputs() {
    for (name, moment) in [("two_state", 2.0), ("non_normal", 3.0)] {
        let inputs = &case(name)["inputs"];
        let part = |key: &str| inputs["source"][key].clone();
        let (transition, a): (Vec<_>, Vec<_>) = (
            from_value(part("transition")).unwrap(),
            from_value(part("a")).unwrap(),
        );
        let lsa = dense(&transition, &a, from_value(part("b")).unwrap());
        let analysis = Analysis::new(
            &lsa,
            &Options {
                moment,
                ..at_defaults()
            },
        )
        .unwrap();
        assert!(analysis.is_proved());
        for key in ["K", "C_A", "C_bK", "norm_b", "norm_theta_star"] {
            assert_relative_eq!(
                number(&analysis, key),
                inputs[key].as_f64().unwrap(),
                max_relative = 1e-12
            );
        }
    }
}

#[test]
fn default_parameters_give_the_reference_limit() {
    let schedule = Some(Schedule::constant(0.1).unwrap());
    let analysis = Analysis::new(
        &two_states(),
        &Options {
            schedule,
            ..at_defaults()
        },
    )
    .unwrap();
    // The reference has c_α = 0.01 where the default is a/32, which moves these alone.
    let moved = ["C_J", "C_H", "C_f", "C_d"];
    let wrong = mismatches(&analysis.table(), &case("two_state")["corrected"]);
    assert!(
        wrong
            .iter()
            .all(|line| moved.iter().any(|name| line.starts_with(name))),
        "{wrong:?}"
    );
    let holds: Vec<_> = analysis
        .assumptions
        .iter()
        .map(|assumption| (assumption.name, assumption.holds))
        .collect();
    let yes = Some(true);
    let no = Some(false);
    assert_eq!(
        holds,
        [
            (AssumptionName::UE1, yes),
            (AssumptionName::A1, yes),
            (AssumptionName::A2, yes),
            (AssumptionName::A3, yes),
            (AssumptionName::A4, yes),
            (AssumptionName::A5, no),
            (AssumptionName::M1, None),
            (AssumptionName::M2, None)
        ]
    );
}

#[test]
fn the_optimiser_beats_a_grid() {
    use surestep_bounds::{MatrixGrowth, Premises, Stability};
    let grid = [0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98];
    let families: [Arc<dyn DriftFamily>; 2] = [
        Arc::new(GaussianAutoregression::scalar(0.8, 1.0).unwrap()),
        Arc::new(SublinearWalk::new(0.75).unwrap()),
    ];
    for family in families {
        let lsa = two_states().with_regularity(Regularity::new(family.clone(), entries(0.0)));
        let best = Analysis::new(&lsa, &Options::default())
            .unwrap()
            .stability
            .unwrap();
        for index in 0..grid.len().pow(4) {
            let [rate, scale, slack, share] =
                [0, 1, 2, 3].map(|digit| grid[index / grid.len().pow(digit) % grid.len()]);
            let chain = family.ergodicity(&[rate, scale]).unwrap();
            let delta = chain.drift().exponent();
            let exponent = share * (2.0 * delta - 1.0).min(delta / (1.0 + slack));
            let growth = MatrixGrowth {
                constant: 1.5.into(),
                exponent,
                slack,
            };
            let premises =
                Premises::new(chain, *best.premises.mean(), growth, Reading::Corrected).unwrap();
            if let Ok(other) = Stability::new(&premises, 2.0) {
                assert!(
                    other.step_limit() <= best.step_limit(),
                    "{} beats {}: {premises:?}",
                    other.step_limit(),
                    best.step_limit()
                );
            }
        }
    }
}

#[test]
fn each_failed_assumption_gives_its_reason() {
    let failure = |lsa: Lsa, name| {
        let analysis = Analysis::new(&lsa, &Options::default()).unwrap();
        assert!(analysis.stability.is_none() && !analysis.is_proved());
        verdict(&analysis, name)
    };
    let fails = |(holds, detail): (Option<bool>, String), reason| {
        assert!(holds == Some(false) && detail.contains(reason), "{detail}")
    };
    fails(
        failure(
            scalar([[0.0, 1.0], [1.0, 0.0]], [1.0, 9.0]),
            AssumptionName::UE1,
        ),
        "period 2",
    );
    fails(
        failure(
            scalar([[0.5, 0.5], [0.5, 0.5]], [1.0, -3.0]),
            AssumptionName::A2,
        ),
        "real part -1.00",
    );
    fails(
        failure(
            unbounded(
                GaussianAutoregression::scalar(0.5, 1.0).unwrap(),
                entries(2.0),
            ),
            AssumptionName::A1,
        ),
        "β = 1.00",
    );
    fails(
        failure(
            unbounded(SublinearWalk::new(0.75).unwrap(), entries(0.5)),
            AssumptionName::A1,
        ),
        "below 0.500",
    );
    let (holds, detail) = failure(
        random_td(1, 0.9, TraceRule::new(0.5, None).unwrap()).0,
        AssumptionName::UE1,
    );
    assert!(holds.is_none() && detail.contains("truncated"), "{detail}");
    assert!(matches!(
        Analysis::new(
            &two_states(),
            &Options {
                moment: 0.5,
                ..at_defaults()
            }
        ),
        Err(Error::OutOfRange { .. })
    ));
}

#[test]
fn a_suggested_schedule_passes_as_printed() {
    let with = |schedule| {
        Analysis::new(
            &two_states(),
            &Options {
                schedule: Some(schedule),
                ..at_defaults()
            },
        )
        .unwrap()
    };
    for name in [AssumptionName::A4, AssumptionName::A5] {
        let (holds, detail) = verdict(&with(Schedule::polynomial(10.0, 99.0, 1.0).unwrap()), name);
        let value = |key| {
            detail
                .split(key)
                .nth(1)
                .unwrap()
                .split([',', ' '])
                .next()
                .unwrap()
                .parse()
                .unwrap()
        };
        let suggested =
            Schedule::polynomial(value("scale = "), value("offset = "), value("power = ")).unwrap();
        assert_eq!(
            (holds, verdict(&with(suggested), name).0),
            (Some(false), Some(true))
        );
    }
}

#[test]
fn without_a3_only_theorem_2_applies() {
    let [matrix, vector] = [1.0, f64::INFINITY].map(|scale| Envelope { scale, power: 0.0 });
    let lsa = unbounded(
        GaussianAutoregression::scalar(0.5, 1.0).unwrap(),
        Growth::Entries { matrix, vector },
    );
    let analysis = Analysis::new(&lsa, &at_defaults()).unwrap();
    assert!(analysis.is_proved() && analysis.error.is_none());
    assert_eq!(verdict(&analysis, AssumptionName::A3).0, Some(false));
}

#[test]
fn an_envelope_that_bounds_nothing_proves_nothing() {
    for (scale, power, holds) in [
        (f64::INFINITY, 0.0, Some(false)),
        (-1.0, 0.0, None),
        (f64::NAN, 0.0, None),
        (1.0, f64::NAN, None),
    ] {
        let [matrix, vector] = [Envelope { scale, power }; 2];
        let lsa = unbounded(
            GaussianAutoregression::scalar(0.5, 1.0).unwrap(),
            Growth::Entries { matrix, vector },
        );
        let analysis = Analysis::new(&lsa, &Options::default()).unwrap();
        assert_eq!(verdict(&analysis, AssumptionName::A1).0, holds);
        assert!(!analysis.is_proved());
    }
}

#[test]
fn envelopes_carry_over_to_the_span() {
    let constants = |rows: [[f64; 2]; 2], b: [f64; 2], theta0: [f64; 2]| {
        let kernel = FiniteChain::from_matrix(from_rows(&[vec![1.0]]).unwrap().as_ref()).unwrap();
        let chain = StartedChain::new(kernel, None).unwrap();
        let a = from_rows(&rows.map(Vec::from)).unwrap();
        let source = DenseChain::new(chain, vec![a], vec![b.to_vec()]).unwrap();
        let [matrix, vector] = [Envelope {
            scale: 1.0,
            power: 0.0,
        }; 2];
        let kernel = Arc::new(GaussianAutoregression::scalar(0.5, 1.0).unwrap());
        let lsa = Lsa::finite(source, Some(theta0.to_vec()))
            .unwrap()
            .with_regularity(Regularity::new(kernel, Growth::Entries { matrix, vector }));
        let analysis = Analysis::new(&lsa, &at_defaults()).unwrap();
        let [c_a, c_b, order] = ["C_A", "C_bK", "K"].map(|name| number(&analysis, name));
        [c_a, c_b * order.recip().exp()]
    };
    // Along (1, 1)/√2, Ā is 2 and b̄ is √2, although no entry exceeds 1.
    let [matrix, vector] = constants([[1.0; 2]; 2], [1.0; 2], [0.0; 2]);
    assert!(matrix > 2.0 - 1e-12 && vector > 2f64.sqrt() - 1e-12);
    // The second coordinate stays at −3, so the first sees b̄ = 4.
    let [_, vector] = constants([[1.0, 1.0], [0.0, 0.0]], [1.0, 0.0], [0.0, -3.0]);
    assert!(vector > 4.0 - 1e-12);
}

#[test]
fn m1_fails_only_where_it_is_false() {
    #[derive(Debug)]
    struct OnTrust(Ergodicity);
    impl DriftFamily for OnTrust {
        fn default_shares(&self) -> Vec<f64> {
            Vec::new()
        }
        fn ergodicity(&self, _: &[f64]) -> Result<Ergodicity, surestep_markov::Error> {
            Ok(self.0.clone())
        }
    }
    let [features, reward] = [Envelope {
        scale: 1.0,
        power: 0.0,
    }; 2];
    let growth = Growth::TemporalDifference {
        features,
        reward,
        discount: 0.9,
        trace: TraceRule::NONE,
    };
    let m1 = |lsa: Lsa| {
        verdict(
            &Analysis::new(&lsa, &at_defaults()).unwrap(),
            AssumptionName::M1,
        )
        .0
    };
    let series = GaussianAutoregression::companion(&[0.5, 0.2], 1.0).unwrap();
    let proved = series.default_ergodicity().unwrap();
    let drift = *proved.drift();
    let mixing = *proved.mixing();
    let assumed = Ergodicity::assume(drift, move |level| proved.small_set(level), mixing);
    assert_eq!(m1(unbounded(series, growth)), Some(false));
    assert_eq!(m1(unbounded(OnTrust(assumed), growth)), None);
}

#[test]
fn directions_that_never_move_are_left_out() {
    // The second coordinate stays at 3, so the first sees b̄ − 2·3 and converges to −5.
    let kernel = FiniteChain::from_matrix(from_rows(&[vec![1.0]]).unwrap().as_ref()).unwrap();
    let matrix = from_rows(&[vec![1.0, 2.0], vec![0.0, 0.0]]).unwrap();
    let source = DenseChain::new(
        StartedChain::new(kernel, None).unwrap(),
        vec![matrix],
        vec![vec![1.0, 0.0]],
    )
    .unwrap();
    let analysis = Analysis::new(
        &Lsa::finite(source, Some(vec![0.0, 3.0])).unwrap(),
        &at_defaults(),
    )
    .unwrap();
    for (name, expected) in [
        ("a", 1.0),
        ("C_A", 1.0),
        ("norm_theta_star", 5.0),
        ("norm_b", 5.0),
        ("C_bK", 5.0 * (-1.0f64 / 32.0).exp()),
    ] {
        assert_relative_eq!(number(&analysis, name), expected, max_relative = 1e-12);
    }
}

#[test]
fn below_the_second_moment_only_theorem_2_applies() {
    let analysis = Analysis::new(
        &two_states(),
        &Options {
            moment: 1.0,
            ..at_defaults()
        },
    )
    .unwrap();
    assert!(analysis.is_proved() && analysis.error.is_none());
    assert!(
        analysis.notes[0].contains("the moment p of Theorem 4"),
        "{:?}",
        analysis.notes
    );
}

#[test]
fn growth_constants_bound_the_coefficients_far_into_the_tail() {
    let kernel = GaussianAutoregression::scalar(0.5, 1.0).unwrap();
    let certificate = kernel.default_certificate().unwrap();
    let analysis = Analysis::new(&unbounded(kernel.clone(), entries(1.2)), &at_defaults()).unwrap();
    let [c_a, beta, c_b, order] = ["C_A", "beta", "C_bK", "K"].map(|name| number(&analysis, name));
    let grid = || (-8..60).map(|k| 1.2f64.powi(k));
    for x in grid() {
        let w = certificate.w(&vec![x]);
        let size = x.max(1.0);
        assert!(
            1.5 * size.powf(1.2) <= c_a * w.powf(beta)
                && 2.0 * size.powi(3) <= c_b * (w / order).exp()
        );
    }

    // TD with τ = 2, ψ(x) = ±max(1, |x|)^0.4 and R(x) = max(1, |x|)², on windows of three states.
    let features = Envelope {
        scale: 1.0,
        power: 0.4,
    };
    let reward = Envelope {
        scale: 1.0,
        power: 2.0,
    };
    let growth = Growth::TemporalDifference {
        features,
        reward,
        discount: 0.9,
        trace: TraceRule::new(0.45, Some(2)).unwrap(),
    };
    let analysis = Analysis::new(&unbounded(kernel, growth), &at_defaults()).unwrap();
    let [c_a, beta, c_b, order] = ["C_A", "beta", "C_bK", "K"].map(|name| number(&analysis, name));
    let points: Vec<f64> = grid().step_by(3).collect();
    for index in 0..points.len().pow(3) {
        let window = [0, 1, 2].map(|digit| points[index / points.len().pow(digit) % points.len()]);
        let w = analysis
            .window
            .unwrap()
            .w(window.map(|x| certificate.w(&vec![x])));
        let psi = window.map(|x| x.max(1.0).powf(0.4));
        let trace = psi[1] + 0.45 * psi[0];
        assert!(trace * (psi[1] + 0.9 * psi[2]) <= c_a * w.powf(beta));
        assert!(trace * window[1].max(1.0).powi(2) <= c_b * (w / order).exp());
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn lemma_35_bounds_the_mean_of_td_from_below(seed: u64, discount in 0.05..0.99f64, lambda in 0.0..=1f64, length in 1usize..9) {
        let decay = lambda * discount;
        let (lsa, gram) = random_td(seed, discount, TraceRule::new(decay, Some(length)).unwrap());
        let factor = (1.0 - discount) * (1.0 - decay.powi(length as i32)) / (1.0 - decay);
        let excess = combine(1.0, symmetric_part(lsa.mean_matrix().unwrap().as_ref()).as_ref(), -factor, gram.as_ref());
        prop_assert!(symmetric_eigenvalues(excess.as_ref()).unwrap()[0] >= -1e-12);
    }

    #[test]
    fn growth_constants_of_finite_td_bound_every_window(seed: u64, length in 1usize..5) {
        let (lsa, _) = random_td(seed, 0.9, TraceRule::new(0.7, Some(length)).unwrap());
        let analysis = Analysis::new(&lsa, &at_defaults()).unwrap();
        prop_assert_eq!([AssumptionName::M1, AssumptionName::M2].map(|name| verdict(&analysis, name).0), [Some(true); 2]);
        prop_assert!(analysis.is_proved() && number(&analysis, "m(beta)").round() > length as f64);
        let c_a = number(&analysis, "C_A");
        let c_b = number(&analysis, "C_bK") * number(&analysis, "K").recip().exp();
        let model = lsa.edge_model(1000).unwrap();
        for edge in 0..model.chain().kernel().edges().len() {
            let (matrix, noise) = model.dense_edge(edge);
            let pull = surestep_linalg::apply(matrix.as_ref(), lsa.theta_star().unwrap());
            prop_assert!(surestep_linalg::to_rows(matrix.as_ref()).concat().iter().all(|entry| entry.abs() <= c_a * (1.0 + 1e-12)));
            prop_assert!(noise.iter().zip(pull).all(|(noise, pull)| (noise + pull).abs() <= c_b * (1.0 + 1e-9)));
        }
    }
}
