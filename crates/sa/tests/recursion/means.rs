use approx::assert_abs_diff_eq;
use surestep_linalg::Matrix;
use surestep_markov::{Target, stream};
use surestep_sa::source::{RankOneChain, RankOneEdge};
use surestep_sa::{Error, Estimate, FeatureTable, Lsa, Row, TraceRule};

use crate::fixtures::{entries, random_td, scalar, td};

fn traced(seed: u64, features: Option<usize>, length: Option<usize>) -> Lsa {
    Lsa::finite(
        random_td(seed, features, TraceRule::new(0.6, length).unwrap()),
        None,
    )
    .unwrap()
}

#[test]
fn the_two_state_means_have_their_closed_form() {
    let lsa = scalar(&[vec![0.9, 0.1], vec![0.2, 0.8]], &[1.0, -0.5], &[1.0, 0.0]);
    assert_abs_diff_eq!(
        entries(&lsa.mean_matrix().unwrap())[..],
        [0.5][..],
        epsilon = 1e-15
    );
    assert_abs_diff_eq!(
        lsa.theta_star().unwrap()[..],
        [4.0 / 3.0][..],
        epsilon = 1e-15
    );
}

#[test]
fn the_means_without_windows_equal_the_sum_over_windows() {
    for (seed, features, length) in [
        (1, Some(2), 1),
        (2, Some(2), 2),
        (3, Some(3), 5),
        (4, None, 1),
        (5, None, 4),
    ] {
        let lsa = traced(seed, features, Some(length));
        let model = lsa.edge_model(10_000).unwrap();
        for model in [model.independent().unwrap(), model] {
            let size = model.dimension();
            let mut mean = vec![0.0; size * size];
            let mut noise = vec![0.0; size];
            for edge in 0..model.chain().kernel().edges().len() {
                let (matrix, vector) = model.dense_edge(edge);
                Row::Dense(&entries(&matrix)).add_to(model.chain().edge_share(edge), &mut mean);
                Row::Dense(&vector).add_to(model.chain().edge_share(edge), &mut noise);
            }
            assert_abs_diff_eq!(
                mean[..],
                entries(&lsa.mean_matrix().unwrap())[..],
                epsilon = 1e-14
            );
            assert_abs_diff_eq!(noise[..], vec![0.0; size][..], epsilon = 1e-12);
            let stationary = model.chain().stationary();
            assert_abs_diff_eq!(
                model.chain().kernel().advance(stationary)[..],
                stationary[..],
                epsilon = 1e-15
            );
        }
    }
}

#[test]
fn the_full_trace_is_the_limit_of_long_ones() {
    let full = traced(6, Some(2), None);
    let long = traced(6, Some(2), Some(200));
    assert_abs_diff_eq!(
        full.theta_star().unwrap()[..],
        long.theta_star().unwrap()[..],
        epsilon = 1e-11
    );
}

/// Two means, each held to 2.5 times its 95% margin: a false alarm about once in 100,000 seeds.
#[test]
fn sampled_paths_have_no_drift_at_theta_star() {
    let lsa = traced(7, Some(2), Some(3));
    let drifts: Vec<Vec<f64>> = (0..200)
        .map(|replica| {
            let rng = &mut stream(7, replica);
            let mut path = lsa.source().path(rng);
            let mut drift = vec![0.0; 2];
            for n in 0..1100 {
                let scale = if n < 100 { 0.0 } else { 1e-3 };
                path.advance(rng)
                    .add_drift(scale, 1.0, lsa.theta_star().unwrap(), &mut drift);
            }
            drift
        })
        .collect();
    for i in 0..2 {
        let mean = Estimate::of_mean(&drifts.iter().map(|drift| drift[i]).collect::<Vec<_>>());
        assert!(
            mean.value.abs() < 2.5 * (mean.upper - mean.value),
            "{mean:?}"
        );
    }
}

#[test]
fn too_many_windows_are_refused() {
    for length in [Some(40), None] {
        let refusal = traced(8, Some(2), length).edge_model(500);
        assert!(matches!(refusal, Err(Error::TooManyWindows { limit: 500 })));
    }
}

#[test]
fn weights_that_outgrow_the_full_trace_are_an_error() {
    let plain = td(&[vec![1.0]], FeatureTable::one_hot(1), 0.9);
    let data = vec![RankOneEdge {
        weight: 2.0,
        ..plain.edges()[0]
    }];
    let rule = TraceRule::new(0.8, None).unwrap();
    let source = RankOneChain::new(
        plain.chain().clone(),
        data,
        FeatureTable::one_hot(1),
        0.9,
        rule,
    );
    assert!(matches!(
        Lsa::finite(source.unwrap(), None),
        Err(Error::UnboundedTrace)
    ));
}

#[test]
fn a_singular_mean_has_no_theta_star() {
    let even = [vec![0.5, 0.5], vec![0.5, 0.5]];
    assert!(matches!(
        scalar(&even, &[1.0, -1.0], &[1.0, 0.0]).theta_star(),
        Err(Error::NoFixedPoint)
    ));
    let endless = Lsa::finite(
        td(
            &[vec![0.3, 0.7], vec![0.6, 0.4]],
            FeatureTable::one_hot(2),
            1.0,
        ),
        None,
    );
    assert!(matches!(
        endless.unwrap().theta_star(),
        Err(Error::NoFixedPoint)
    ));
}

#[test]
fn a_dense_edge_carries_the_matrix_of_its_arrival() {
    let model = scalar(&[vec![0.0, 1.0], vec![0.5, 0.5]], &[1.0, 9.0], &[0.0, 0.0])
        .edge_model(2)
        .unwrap();
    for (index, edge) in model.chain().kernel().edges().iter().enumerate() {
        let expected = if edge.to == Target::State(0) {
            1.0
        } else {
            9.0
        };
        assert_eq!(model.dense_edge(index).0, Matrix::full(1, 1, expected));
    }
}

#[test]
fn a_large_table_is_solved_without_a_full_matrix() {
    use surestep_markov::{Edge, FiniteChain};
    use surestep_sa::source::StartedChain;
    let states = 20_000;
    let next = |from: usize| (from + 1) % states;
    let edges = (0..states).map(|from| Edge {
        from,
        to: Target::State(next(from)),
        probability: 1.0,
    });
    let chain = StartedChain::new(
        FiniteChain::new(states, edges.collect(), Vec::new()).unwrap(),
        None,
    );
    let data = (0..states).map(|x| RankOneEdge {
        row: x as u32,
        next_row: Some(next(x) as u32),
        reward: f64::from(x == 0),
        weight: 1.0,
    });
    let table = FeatureTable::one_hot(states);
    let source = RankOneChain::new(
        chain.unwrap(),
        data.collect(),
        table,
        0.999,
        TraceRule::NONE,
    );
    let lsa = Lsa::finite(source.unwrap(), None).unwrap();
    assert_abs_diff_eq!(
        lsa.theta_star().unwrap()[..1],
        [1.0 / (1.0 - 0.999f64.powi(20_000))][..],
        epsilon = 1e-12
    );
    assert!(matches!(lsa.mean_matrix(), Err(Error::TooLarge { .. })));
}

#[test]
fn the_full_trace_on_a_large_chain_has_its_closed_form() {
    // With one constant feature the trace is 1/(1 − λγ), whatever the chain.
    let states = 1200;
    let row = |from: usize| {
        let mut row = vec![0.0; states];
        row[(from + 1) % states] += 0.5;
        row[7 * from % states] += 0.5;
        row
    };
    let constant = FeatureTable::from_rows(1, vec![1.0; states]).unwrap();
    let plain = td(
        &(0..states).map(row).collect::<Vec<_>>(),
        constant.clone(),
        0.9,
    );
    let rule = TraceRule::new(0.6, None).unwrap();
    let source = RankOneChain::new(
        plain.chain().clone(),
        plain.edges().to_vec(),
        constant,
        0.9,
        rule,
    );
    let lsa = Lsa::finite(source.unwrap(), None).unwrap();
    assert_abs_diff_eq!(lsa.mean_vector()[..], [2.5][..], epsilon = 1e-12);
    assert_abs_diff_eq!(
        entries(&lsa.mean_matrix().unwrap())[..],
        [0.25][..],
        epsilon = 1e-12
    );
}
