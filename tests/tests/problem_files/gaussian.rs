//! TD on a Gaussian autoregression.

use crate::folder::{Folder, assert_close, problem, theta_star};

pub fn gaussian(ar: &str, features: &str, reward: &str) -> Folder {
    problem(&format!(
        "[td]\nar = {ar}\nfeatures = {features}\nreward = {reward}\ndiscount = 0.5"
    ))
}

pub const LINEAR: &str = "{ family = 'polynomial', degree = 1 }";

#[test]
fn a_quadratic_cost_has_quadratic_values() {
    // v(x) = −p·x² − q, where p = 1 + γ·0.8²·p and q = γ·(0.36·p + q).
    let p = 1.0 / (1.0 - 0.5 * 0.64);
    let problem = gaussian(
        "[0.8]\nvariance = 0.36",
        &LINEAR.replace('1', "2"),
        "{ quadratic = -1 }",
    )
    .load();
    assert_close(theta_star(&problem), &[-0.36 * p, 0.0, -p], 1e-10);
    assert_eq!(problem.labels, ["1", "x1", "x1^2"]);
    assert_eq!(problem.states(), None);
}

#[test]
fn a_matrix_acts_on_the_state_by_rows() {
    // The values of the reward x1 are cᵀx, where (I − γFᵀ)·c = (1, 0).
    let folder = gaussian(
        "[[0, 0.8], [0, 0]]\nvariance = [[1, 0.5], [0.5, 2]]",
        LINEAR,
        "{ constant = 1, linear = [1, 0] }",
    );
    assert_close(theta_star(&folder.load()), &[2.0, 1.0, 0.4], 1e-12);
}

#[test]
fn a_list_is_a_series_with_its_newest_value_first() {
    let folder = gaussian("[0, 0.8]", LINEAR, "{ linear = [1, 0] }");
    assert_close(theta_star(&folder.load()), &[0.0, 1.25, 0.5], 1e-12);
}

#[test]
fn families_join_and_share_their_constant() {
    let families = "[{ family = 'fourier', order = 1, frequency = 2 }, { family = 'power', exponents = [0.5] }, { family = 'radial', centres = [1], width = 1 }]";
    let problem = gaussian("0", families, "{ scale = 3, exponent = 0.5 }").load();
    assert_eq!(
        problem.labels,
        [
            "1",
            "cos(2*x1)",
            "sin(2*x1)",
            "|x1|^0.5",
            "sign(x1)*|x1|^0.5",
            "bump(1)"
        ]
    );
    // On independent draws the value is the reward plus a constant.
    assert_close(&theta_star(&problem)[1..], &[0.0, 0.0, 3.0, 0.0, 0.0], 1e-6);
}

#[test]
fn faults_are_put_at_their_key() {
    let reward = "{ linear = 1 }";
    gaussian("1.0", LINEAR, reward).refuses("problem.toml:2", "spectral radius");
    gaussian("[[0.5, 0]]", LINEAR, reward).refuses("problem.toml:2", "shape");
    gaussian("0.5", "'tabular'", reward).refuses("problem.toml:3", "a family");
    gaussian("0.5", "{ family = 'furier' }", reward)
        .refuses("problem.toml:3", "did you mean `fourier`");
    gaussian("0.5", &LINEAR.replace('1', "99"), reward).refuses("problem.toml:3", "at most 10");
    gaussian("[0.5, 0.1]", LINEAR, reward).refuses("problem.toml:4", "shape [2]");
    gaussian("0.5", LINEAR, "{ scale = 1 }").refuses("problem.toml:4", "only with `exponent`");
}
