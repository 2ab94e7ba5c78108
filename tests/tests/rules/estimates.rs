//! The limits of rules that no exact solve reaches.

use approx::assert_relative_eq;
use surestep_files::Problem;
use surestep_limits::{Bracket, Finder, Method, Obstacle, Stable, Unstable, Wanted};

use crate::support::{example, limit, load};

fn finder(problem: &Problem) -> Finder<'_> {
    Finder::new(problem.lsa().unwrap())
        .wanted(Wanted::MEAN_SQUARE)
        .seconds(1.0)
}

fn found(finder: Finder<'_>) -> Bracket {
    finder.find().unwrap().mean_square.unwrap()
}

#[test]
fn particles_bracket_the_exact_limit_and_borrow_no_proof_of_td() {
    for (name, td, algorithm) in [
        ("random-walk-19", "", "name = 'momentum-td'"),
        ("baird", "", "name = 'tdc'"),
        ("boyan", "lambda = 0.5", "name = 'etd'"),
    ] {
        let problem = example(name, td, algorithm);
        let bracket = found(finder(&problem).without_solves());
        let exact = limit(&problem);
        assert_eq!(bracket.proved.evidence, Stable::Nothing);
        assert!(bracket.holds(exact), "{bracket:?} for {exact}");
        assert_relative_eq!(bracket.value(), exact, max_relative = 0.15);
    }
}

/// The limits of LMS on white noise are those of Douglas and Pan (1995).
#[test]
fn a_rule_that_is_nearly_lms_has_nearly_its_limit() {
    let long = found(finder(&load("[lms]\nar = []\ntaps = 32", "")));
    for algorithm in [
        "'leaky-lms'\nleakage = 1e-9",
        "'momentum-lms'\nmomentum = 1e-9",
    ] {
        let on_noise = |taps: usize| {
            load(
                &format!("[lms]\nar = []\ntaps = {taps}\n[algorithm]\nname = {algorithm}"),
                "",
            )
        };
        let solved = found(finder(&on_noise(2)));
        assert_eq!(solved.method(), Method::Exact);
        assert_relative_eq!(solved.value(), 0.4023, max_relative = 3e-3);
        let estimated = found(finder(&on_noise(6)));
        assert!(estimated.holds(0.1390), "{estimated:?}");
        assert_relative_eq!(estimated.value(), 0.1390, max_relative = 0.15);
        assert_relative_eq!(
            found(finder(&on_noise(32))).value(),
            long.value(),
            max_relative = 0.1
        );
    }
}

/// A window of one sample is scaled by `1 − α·(leakage + u²)`.
#[test]
fn a_leak_adds_to_the_gain_in_the_proof_of_lms() {
    let keys = "[lms]\nseries = 'data.csv'\ntaps = 1\n[algorithm]\nname = 'leaky-lms'\nleakage = 1";
    let problem = load(keys, &format!("x\n{}", "1\n-2\n0.5\n".repeat(10)));
    let proved = found(finder(&problem).without_solves()).proved;
    assert_eq!(proved.evidence, Stable::NoUpdateLengthens);
    assert_relative_eq!(proved.step, 2.0 / 5.0, max_relative = 1e-12);
}

/// The solid action has the ratio 7, so round its loop the follow-on weight grows by `keep·γ·7` a step.
#[test]
fn a_follow_on_weight_that_runs_away_leaves_no_stable_step() {
    let on_baird = |keep: f64| example("baird", "", &format!("name = 'etd'\nkeep = {keep}"));
    let limits = finder(&on_baird(1.0)).find().unwrap();
    let Some(Obstacle::RunawayMemory { growth }) = limits.obstacle else {
        panic!("{limits:?}");
    };
    assert_relative_eq!(growth, 0.99 * 7.0, max_relative = 1e-6);
    let upper = limits.mean_square.unwrap().upper.unwrap();
    assert_eq!((upper.step, upper.evidence), (0.0, Unstable::RunawayTrace));
    let obstacle = finder(&on_baird(0.14)).obstacle().unwrap();
    assert!(obstacle.is_none_or(|obstacle| obstacle.is_in_the_mean()));
}

/// On a loop that is left with the probability 1/2, memory that does not decay grows with the episode.
#[test]
fn memory_without_bound_is_an_obstacle_only_where_it_is_read() {
    let table = "from,to,probability,reward,terminal\na,a,0.5,0,0\na,a,0.5,1,1";
    let obstacle = |discount: f64, rule: &str| {
        let keys = format!(
            "[td]\ntransitions = 'data.csv'\nfeatures = 'tabular'\nstart = 'a'\ndiscount = {discount}\n\
             [algorithm]\nnumbers = ['n']\ncleared = ['n']\nrule = '''n = 1 + gamma*n\n{rule}'''"
        );
        finder(&load(&keys, table)).obstacle().unwrap()
    };
    let read = "theta += alpha*n*(reward - dot(x, theta))*x";
    assert_eq!(
        obstacle(1.0, read),
        Some(Obstacle::RunawayMemory { growth: 1.0 })
    );
    assert_eq!(obstacle(0.999, read), None);
    assert_eq!(
        obstacle(1.0, "theta += alpha*(n*reward - dot(x, theta))*x"),
        None
    );
}
