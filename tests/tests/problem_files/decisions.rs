//! Decision processes, and the absorbing states that end episodes.

use crate::folder::{Folder, assert_close, assert_note, mean_square_limit, problem, theta_star};
use crate::matrices::floats;

pub const TABLE: &str = "from,action,to,probability,reward\n\
    low,wait,low,1,1\nlow,climb,low,0.4,0\nlow,climb,high,0.6,0\n\
    high,wait,low,1,0\nhigh,climb,high,0.7,10\nhigh,climb,low,0.3,0\n";

/// The same, by `[action, from, to]`.
const CHANCES: [[[f64; 2]; 2]; 2] = [[[1.0, 0.0], [1.0, 0.0]], [[0.4, 0.6], [0.3, 0.7]]];
const REWARDS: [[[f64; 2]; 2]; 2] = [[[1.0, 0.0], [0.0, 0.0]], [[0.0, 0.0], [0.0, 10.0]]];

type Policy = [[f64; 2]; 2];
const UNIFORM: Policy = [[0.5; 2]; 2];
const GREEDY: Policy = [[1.0, 0.0], [0.0, 1.0]];
const SOFT: Policy = [[0.25, 0.75], [0.5, 0.5]];

/// The values of states and of actions, by iterating Bellman's equation.
fn values(policy: Policy) -> ([f64; 2], [[f64; 2]; 2]) {
    let mut v = [0.0; 2];
    let mut q = [[0.0; 2]; 2];
    for _ in 0..1000 {
        let value = |x: usize, a: usize| {
            (0..2)
                .map(|y| CHANCES[a][x][y] * (REWARDS[a][x][y] + 0.9 * v[y]))
                .sum()
        };
        q = [0, 1].map(|x| [0, 1].map(|a| value(x, a)));
        v = [0, 1].map(|x| policy[x][0] * q[x][0] + policy[x][1] * q[x][1]);
    }
    (v, q)
}

pub fn table(keys: &str) -> Folder {
    problem(&format!(
        "[td]\ntransitions = 't.csv'\nfeatures = 'tabular'\ndiscount = 0.9\n{keys}"
    ))
    .with("t.csv", TABLE)
}

pub fn arrays(keys: &str) -> Folder {
    let chances = floats("2, 2, 2", CHANCES.as_flattened().as_flattened());
    problem(&format!(
        "[td]\ntransitions = 'p.npy'\nfeatures = 'tabular'\ndiscount = 0.9\n{keys}"
    ))
    .with("p.npy", chances)
}

#[test]
fn a_table_or_arrays_give_the_values_of_the_policy() {
    let uniform = "policy = 'uniform'";
    let renamed = TABLE.replace(
        "from,action,to,probability,reward",
        "State,Action,next_state,prob,reward",
    );
    for folder in [
        table(uniform),
        table(uniform).with("t.csv", renamed.replace(',', ";").replace('.', ",")),
        table(uniform).with(
            "t.csv",
            TABLE.replace("from,action,to,probability,reward", "s,a,sp,p,r"),
        ),
        arrays(&format!("{uniform}\nreward = {REWARDS:?}")),
    ] {
        let problem = folder.load();
        assert_close(theta_star(&problem), &values(UNIFORM).0, 1e-12);
        assert_close(&[mean_square_limit(&problem)], &[1.747], 1e-3);
    }
    let by_pair = arrays(&format!("{uniform}\nreward = [[1, 0], [0, 7]]")).load();
    assert_close(theta_star(&by_pair), &values(UNIFORM).0, 1e-12);
    let by_state = arrays(&format!("{uniform}\nreward = [0.5, 3.5]")).load();
    assert_close(theta_star(&by_state), &values(UNIFORM).0, 1e-12);
}

#[test]
fn each_way_to_give_a_policy_gives_its_values() {
    let target = |policy: &str| table(&format!("policy = 'uniform'\ntarget_policy = {policy}"));
    let file = |bytes: &[u8]| target("'pi'").with("pi", bytes);
    for (folder, policy) in [
        (target("['wait', 'climb']"), GREEDY),
        (target("[0, 1]"), GREEDY),
        (target("{ high = 'climb', low = 'wait' }"), GREEDY),
        (file(b"state,action\nhigh,climb\nlow,wait"), GREEDY),
        (file(b"0\n1"), GREEDY),
        (file(&floats("2,", &[0.0, 1.0])), GREEDY),
        (target(&format!("{SOFT:?}")), SOFT),
        (
            target("{ low = { climb = 0.75, wait = 0.25 }, high = { climb = 0.5, wait = 0.5 } }"),
            SOFT,
        ),
        (file(b"state;climb;wait\nhigh;0,5;0,5\nlow;0,75;0,25"), SOFT),
        (
            file(b"state,action,prob\nlow,wait,1/4\nlow,climb,3/4\nhigh,wait,0.5\nhigh,climb,0.5"),
            SOFT,
        ),
        (file(&floats("2, 2", SOFT.as_flattened())), SOFT),
        (table(&format!("policy = {SOFT:?}")), SOFT),
    ] {
        assert_close(theta_star(&folder.load()), &values(policy).0, 1e-12);
    }
}

#[test]
fn a_target_policy_gives_the_ratios_of_a_table_of_weights() {
    let weighed = "from,to,probability,reward,weight\nlow,low,0.5,1,0.5\nlow,low,0.2,0,1.5\nlow,high,0.3,0,1.5\n\
        high,low,0.5,0,1\nhigh,high,0.35,10,1\nhigh,low,0.15,0,1";
    let ours = table(&format!("policy = 'uniform'\ntarget_policy = {SOFT:?}")).load();
    let theirs = table("").with("t.csv", weighed).load();
    assert_close(
        &[mean_square_limit(&ours)],
        &[mean_square_limit(&theirs)],
        1e-6,
    );
}

#[test]
fn the_values_of_actions_are_those_of_the_target() {
    for (keys, policy) in [
        ("", UNIFORM),
        ("target_policy = [0, 1]", GREEDY),
        ("lambda = 0.5\ntarget_policy = [0, 1]", GREEDY),
    ] {
        let problem = table(&format!("policy = 'uniform'\nvalues = 'actions'\n{keys}")).load();
        assert_eq!(
            problem.labels,
            [
                "(low, wait)",
                "(low, climb)",
                "(high, wait)",
                "(high, climb)"
            ]
        );
        assert_close(theta_star(&problem), values(policy).1.as_flattened(), 1e-12);
    }
}

#[test]
fn pairs_take_their_features_from_a_table_or_an_array() {
    let rows = "high,climb,0,0,0,1\nlow,wait,1,0,0,0\nlow,climb,0,1,0,0\nhigh,wait,0,0,1,0";
    let identity: Vec<f64> = (0..16).map(|entry| f64::from(entry % 5 == 0)).collect();
    for features in [
        format!("state,action,a,b,c,d\n{rows}").into_bytes(),
        floats("2, 2, 4", &identity),
        floats("4, 4", &identity),
    ] {
        let folder = table("policy = 'uniform'\nvalues = 'actions'");
        let keys = folder.text("problem.toml").replace("tabular", "f");
        let problem = folder.with("problem.toml", keys).with("f", features).load();
        assert_close(
            theta_star(&problem),
            values(UNIFORM).1.as_flattened(),
            1e-12,
        );
    }
}

#[test]
fn a_state_need_not_have_every_action() {
    let fewer = TABLE.replace("high,wait,low,1,0\n", "");
    let problem = table("policy = 'uniform'").with("t.csv", &fewer).load();
    assert_close(
        theta_star(&problem),
        &values([[0.5, 0.5], [0.0, 1.0]]).0,
        1e-12,
    );
    let folder = table("policy = ['climb', 'wait']").with("t.csv", fewer);
    folder.refuses(
        "problem.toml:5",
        "action `wait` in state `high`, where it has no transitions",
    );
}

#[test]
fn a_wrong_decision_process_is_refused_with_its_cause() {
    for (keys, place, cause) in [
        ("", "problem.toml:1", "needs the key `policy`"),
        (
            "policy = 'unifrom'",
            "problem.toml:5",
            "did you mean `uniform`?",
        ),
        (
            "policy = ['wait', 'clmb']",
            "problem.toml:5",
            "no action `clmb`; did you mean `climb`?",
        ),
        (
            "policy = [0, 1, 0]",
            "problem.toml:5",
            "there are 2 states, not 3",
        ),
        (
            "policy = [[0.5, 0.4], [1, 0]]",
            "problem.toml:5",
            "in state `low` sum to 0.9",
        ),
        (
            "policy = { low = 'climb' }",
            "problem.toml:5",
            "no action in state `high`",
        ),
        (
            "policy = [1, 1]\ntarget_policy = 'uniform'",
            "problem.toml:6",
            "the behaviour never does",
        ),
        (
            "target_policy = 'uniform'",
            "problem.toml:5",
            "only with `policy`",
        ),
        (
            "policy = 'uniform'\nvalues = 'action'",
            "problem.toml:6",
            "did you mean `actions`?",
        ),
        (
            "policy = 'uniform'\nreward = 1",
            "problem.toml:6",
            "`reward` applies only",
        ),
    ] {
        table(keys).refuses(place, cause);
    }
    let folder = table("policy = 'uniform'").with("t.csv", TABLE.replace("0.7", "0.5"));
    folder.refuses("t.csv:6", "state `high` under action `climb` sum to 0.8");
    arrays("reward = 1").refuses("problem.toml:1", "needs the key `policy`");
    let by_state =
        arrays("reward = 1\npolicy = 'uniform'").with("p.npy", floats("2, 3, 2", &[0.5; 12]));
    by_state.refuses("problem.toml:2", "transpose(1, 0, 2)");
}

const ROOMS: &str = "from,to,probability,reward\nhall,hall,0.5,1\nhall,cafe,0.3,1\nhall,exit,0.2,1\n\
    cafe,cafe,0.6,1\ncafe,hall,0.1,1\ncafe,exit,0.3,1\nexit,exit,1,0\n";

#[test]
fn an_absorbing_state_is_the_same_as_terminal_rows() {
    let marked = ROOMS
        .replace("exit,exit,1,0\n", "")
        .replace("reward", "reward,terminal");
    let marked = marked
        .replace(",1\n", ",1,0\n")
        .replace("exit,0.2,1,0", ",0.2,1,1")
        .replace("exit,0.3,1,0", ",0.3,1,1");
    let expected = table("start = 'hall'").with("t.csv", marked).load();
    assert_close(&[mean_square_limit(&expected)], &[1.60], 5e-3);
    let two_exits = ROOMS.replace("cafe,exit", "cafe,door") + "door,door,1,0";
    let with_actions = ROOMS.replace('\n', ",go\n").replacen("go", "action", 1);
    let matrix = ",exit,hall,cafe\nexit,1,0,0\nhall,0.2,0.5,0.3\ncafe,0.3,0.1,0.6";
    for (keys, text) in [
        ("start = 'hall'", ROOMS),
        ("start = { hall = 0.5, exit = 0.5 }", ROOMS),
        ("start = 'hall'", &two_exits),
        ("start = 'hall'\npolicy = 'uniform'", &with_actions),
        ("start = 'hall'\nreward = [0, 1, 1]", matrix),
    ] {
        let problem = table(keys).with("t.csv", text).load();
        assert_eq!(problem.labels, ["hall", "cafe"]);
        assert_close(theta_star(&problem), theta_star(&expected), 1e-13);
        assert_close(
            &[mean_square_limit(&problem)],
            &[mean_square_limit(&expected)],
            1e-6,
        );
        assert_note(&problem, "absorbing");
    }
    let by_action = table("start = 'hall'\npolicy = 'uniform'\nvalues = 'actions'")
        .with("t.csv", with_actions)
        .load();
    assert_close(theta_star(&by_action), theta_star(&expected), 1e-13);
}

#[test]
fn the_features_of_an_absorbing_state_count_as_zero() {
    // An episode lasts two steps on average, so with no discount its return is 2.
    let keys = "[td]\ntransitions = [[1, 0], [0.5, 0.5]]\nreward = [0, 1]\nfeatures = [7, 1]\ndiscount = 1\nstart = 1";
    assert_close(theta_star(&problem(keys).load()), &[2.0], 1e-14);
}

#[test]
fn a_state_that_is_never_left_ends_nothing_unless_it_is_the_only_way_to_end() {
    let paying = table("start = 'hall'")
        .with("t.csv", ROOMS.replace("exit,1,0", "exit,1,2"))
        .load();
    assert_eq!(paying.labels, ["hall", "cafe", "exit"]);
    assert_eq!(
        table("start = 'exit'")
            .with("t.csv", ROOMS)
            .load()
            .labels
            .len(),
        3
    );
    let trap = ROOMS.replace("cafe,exit", "cafe,loop") + "loop,loop,1,1";
    table("start = 'hall'")
        .with("t.csv", trap)
        .refuses("t.csv:9", "2 closed classes");
    table("")
        .with("t.csv", ROOMS)
        .refuses("problem.toml:1", "`exit` is absorbing");
}

#[test]
fn a_truncated_row_restarts_and_keeps_the_next_value() {
    let rows = "from,to,probability,reward,truncated\na,b,1,1,0\nb,b,1,2,1";
    let problem = table("start = 'a'").with("t.csv", rows).load();
    assert_close(theta_star(&problem), &[19.0, 20.0], 1e-13);
    assert_close(
        problem
            .lsa()
            .unwrap()
            .source()
            .finite_chain()
            .unwrap()
            .stationary(),
        &[0.5, 0.5],
        1e-14,
    );
}

#[test]
fn state_weights_weigh_the_error_of_the_values() {
    let [low, high] = values(UNIFORM).0.map(|value| value * value);
    // The error at θ = 0. The chain leaves `low` with probability 0.3 and `high` with 0.65.
    for (weights, expected) in [
        ("'visits'", (0.65 * low + 0.3 * high) / 0.95),
        ("'uniform'", (low + high) / 2.0),
        ("[1, 3]", (low + 3.0 * high) / 4.0),
        ("{ high = 2 }", high),
        ("'w.csv'", (low + 3.0 * high) / 4.0),
    ] {
        let folder = table(&format!("policy = 'uniform'\nstate_weights = {weights}"));
        let problem = folder
            .with("w.csv", "state,weight\nhigh,0.75\nlow,0.25")
            .load();
        let error: Vec<f64> = theta_star(&problem).iter().map(|value| -value).collect();
        let loss = problem.lsa().unwrap().prediction_loss().unwrap();
        assert_close(&[loss.at(&error)], &[expected], 1e-12);
    }
    table("policy = 'uniform'\nstate_weights = [0, 0]")
        .refuses("problem.toml:6", "positive in sum");
    table("policy = 'uniform'\nstate_weights = 'visit'")
        .refuses("problem.toml:6", "did you mean `visits`?");
}
