use approx::assert_abs_diff_eq;
use surestep_sa::{FeatureTable, Lsa, QuadraticLoss};

use crate::fixtures::td;

fn lsa(
    transition: &[Vec<f64>],
    dimension: usize,
    features: &[f64],
    theta0: Option<Vec<f64>>,
) -> Lsa {
    let table = FeatureTable::from_rows(dimension, features.to_vec()).unwrap();
    Lsa::finite(td(transition, table, 0.5), theta0).unwrap()
}

#[test]
fn redundant_features_keep_what_theta0_has_outside_their_span() {
    let lsa = lsa(&[vec![1.0]], 3, &[1.0, 1.0, 0.0], Some(vec![5.0, 1.0, 7.0]));
    assert_eq!(lsa.span().dimension(), 1);
    assert_abs_diff_eq!(
        lsa.theta_star().unwrap()[..],
        [3.0, -1.0, 7.0][..],
        epsilon = 1e-14
    );
}

#[test]
fn the_units_of_a_feature_do_not_make_it_redundant() {
    let lsa = lsa(
        &[vec![0.5, 0.5], vec![0.5, 0.5]],
        2,
        &[1e9, 1e-9, 2e9, -1e-9],
        None,
    );
    assert_eq!(lsa.span().dimension(), 2);
    let theta = lsa.theta_star().unwrap();
    assert_abs_diff_eq!(
        [theta[0] * 1e9, theta[1] * 1e-9][..],
        [4.0 / 3.0, 2.0 / 3.0][..],
        epsilon = 1e-12
    );
}

#[test]
fn a_rarely_visited_state_is_solved_in_full() {
    let transition = [vec![1.0, 1e-30], vec![1.0, 0.0]];
    let lsa = Lsa::finite(td(&transition, FeatureTable::one_hot(2), 0.5), None).unwrap();
    assert_abs_diff_eq!(
        lsa.theta_star().unwrap()[..],
        [2.0, 2.0][..],
        epsilon = 1e-14
    );
}

#[test]
fn directions_that_only_transient_states_touch_are_left_out_of_the_error() {
    let lsa = lsa(
        &[vec![0.1, 0.9], vec![0.0, 1.0]],
        2,
        &[1.0, 0.0, 1.0, 1.0],
        None,
    );
    assert_eq!((lsa.span().recurrent(), lsa.span().dimension()), (1, 2));
    assert_abs_diff_eq!(
        lsa.theta_star().unwrap()[..],
        [1.0, 1.0][..],
        epsilon = 1e-14
    );
    let norms = [[3.0, -3.0], [1.0, 0.0]].map(|error| lsa.span().recurrent_squared_norm(&error));
    assert_abs_diff_eq!(norms[..], [0.0, 0.5][..], epsilon = 1e-14);
}

#[test]
fn a_least_squares_loss_equals_its_sum() {
    let terms = [(0, 0.25, 1.0), (1, 0.75, -2.0)];
    let dense = FeatureTable::from_rows(2, vec![1.0, 2.0, -1.0, 0.5]).unwrap();
    for table in [dense, FeatureTable::one_hot(2)] {
        let loss = QuadraticLoss::least_squares(&table, terms, &[0.5, 1.0]).unwrap();
        let rows = QuadraticLoss::over_rows(table.clone().into(), terms, &[0.5, 1.0]).unwrap();
        assert_eq!(rows.curvature_matrix(), loss.curvature_matrix());
        let direct = terms.map(|(row, weight, target)| {
            weight * (table.row(row).dot(&[2.5, 0.0]) - target).powi(2)
        });
        assert_abs_diff_eq!(
            [loss.at(&[2.0, -1.0]), rows.at(&[2.0, -1.0])][..],
            [direct.iter().sum(); 2][..],
            epsilon = 1e-14
        );
    }
}
