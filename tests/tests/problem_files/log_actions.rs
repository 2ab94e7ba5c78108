//! The actions of a log: target policies and action values.

use crate::folder::{Folder, assert_close, assert_note, problem, theta_star};

/// One state, in which `up` pays 1 and is taken twice as often as `down`, which pays 0.
fn bandit(keys: &str) -> Folder {
    let rows = "s,up,1,s\ns,up,1,s\ns,down,0,s\n".repeat(4);
    problem(&format!(
        "[td]\nlog = 'log.csv'\nfeatures = 'tabular'\ndiscount = 0.5\n{keys}"
    ))
    .with("log.csv", format!("s,a,r,sp\n{rows}"))
}

#[test]
fn a_target_policy_weighs_each_row_by_its_action() {
    for (keys, value) in [
        ("", 4.0 / 3.0),
        ("target_policy = 'uniform'", 1.0),
        ("target_policy = { s = 'up' }", 2.0),
        ("target_policy = { s = { up = 0.1, down = 0.9 } }", 0.2),
        // The ratios are 0.2 on eight rows and 1.8 on four.
        (
            "policy = 'uniform'\ntarget_policy = { s = { up = 0.1, down = 0.9 } }",
            3.2 / 8.8,
        ),
    ] {
        assert_close(theta_star(&bandit(keys).load()), &[value], 1e-13);
    }
    assert_note(
        &bandit("target_policy = 'uniform'").load(),
        "as often as the log does",
    );
    bandit("policy = { s = 'up' }\ntarget_policy = 'uniform'").refuses("problem.toml:5", "`down`");
    bandit("policy = 'uniform'").refuses("problem.toml:5", "`target_policy`");
}

#[test]
fn action_values_follow_the_next_action() {
    let problem = bandit("values = 'actions'").load();
    assert_eq!(problem.labels, ["(s, up)", "(s, down)"]);
    // q(up) = 1 + (q(up) + q(down))/4, and q(down) = q(up)/2.
    assert_close(theta_star(&problem), &[1.6, 0.8], 1e-13);
    let greedy = bandit("values = 'actions'\ntarget_policy = { s = 'up' }").load();
    assert_close(theta_star(&greedy), &[2.0, 1.0], 1e-13);
}

#[test]
fn an_absorbing_state_has_no_action_values() {
    let rows = "a,go,1,b\nb,go,4,exit\n".repeat(2);
    let folder = bandit("values = 'actions'").with("log.csv", format!("s,a,r,sp\n{rows}"));
    assert_close(theta_star(&folder.load()), &[3.0, 4.0], 1e-14);
}

#[test]
fn each_action_gets_its_own_copy_of_the_features() {
    let settings =
        "[td]\nlog = 'log.csv'\nfeature_columns = ['x']\nvalues = 'actions'\ndiscount = 0.5";
    // The first row does not lead to the second, so its next action is not known.
    let log = "x,action,reward,next_x,terminal\n1,up,9,7,0\n1,up,1,2,0\n2,down,4,,1";
    let loaded = problem(settings).with("log.csv", log).load();
    assert_eq!(loaded.labels, ["(x, up)", "(x, down)"]);
    assert_close(theta_star(&loaded), &[3.0, 2.0], 1e-14);
}
