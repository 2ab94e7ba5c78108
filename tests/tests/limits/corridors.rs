//! Tabular TD(0) in a corridor, where a stable step magnifies the error by more than `f64` resolves.

use approx::assert_relative_eq;
use surestep::problem::Problem;
use surestep_limits::{Finder, Method, Wanted};
use surestep_moments::limits;

const DISCOUNT: f64 = 0.9;

/// From each state but the first, a step goes `back` with this probability.
fn moves(states: usize, back: f64) -> Vec<(usize, usize, f64)> {
    let from = |x: usize| match x {
        0 => vec![(0, 1, 1.0)],
        _ => vec![(x, x + 1, 1.0 - back), (x, x - 1, back)],
    };
    (0..states)
        .flat_map(from)
        .filter(|step| step.2 > 0.0)
        .collect()
}

fn corridor(states: usize, back: f64, more_keys: &str) -> Problem {
    let row = |(from, to, p)| format!("{from},{},{p},1,{}\n", to % states, u8::from(to == states));
    let rows: String = moves(states, back).into_iter().map(row).collect();
    let table = format!("from,to,probability,reward,terminal\n{rows}");
    let keys = format!(
        "[td]\ntransitions = 't.csv'\nfeatures = 'tabular'\ndiscount = {DISCOUNT}\nstart = '0'\n{more_keys}"
    );
    Problem::from_memory(&keys, [("t.csv", table.as_bytes())]).unwrap()
}

fn solved_limit(problem: &Problem) -> f64 {
    let finder = Finder::new(problem.lsa().unwrap()).wanted(Wanted::MEAN_SQUARE);
    let limit = finder.find().unwrap().mean_square.unwrap();
    assert_ne!(limit.method(), Method::Estimate, "{limit:?}");
    limit.value()
}

/// An episode's map is triangular with the diagonal 1 − α, with or without a trace.
#[test]
fn a_one_way_corridor_has_the_limit_2() {
    for (states, keys) in [(10, ""), (20, ""), (500, ""), (40, "lambda = 0.5")] {
        let problem = corridor(states, 0.0, keys);
        assert_relative_eq!(solved_limit(&problem), 2.0, max_relative = 1e-6);
        let model = problem.lsa().unwrap().edge_model(10_000).unwrap();
        assert!(limits::is_mean_square_stable(&model, 1.99).unwrap());
        assert!(!limits::is_mean_square_stable(&model, 2.01).unwrap());
        assert_relative_eq!(
            limits::independent(&model).unwrap(),
            2.0,
            max_relative = 1e-6
        );
        assert_relative_eq!(
            limits::fourth_moment(&model).unwrap(),
            2.0,
            max_relative = 1e-6
        );
    }
}

/// Each weight of this rule is multiplied by `1 − α/2` in every episode, and moves in no other way by itself.
#[test]
fn a_rule_in_a_corridor_splits_in_the_same_way() {
    let rule = "[algorithm]\nrule = 'theta += 0.5*alpha*(reward + dot(gamma*next - x, theta))*x'";
    assert_relative_eq!(
        solved_limit(&corridor(40, 0.0, rule)),
        4.0,
        max_relative = 1e-6
    );
}

/// The logarithm of the growth of the mean square over the second half of a long plain recursion.
fn late_growth(states: usize, back: f64, step: f64) -> f64 {
    let mut moments = vec![vec![0.0; states * states]; states];
    (0..states).for_each(|i| moments[0][i * states + i] = 1.0);
    let mut growth = 0.0;
    for time in 0..40_000 {
        let mut next = vec![vec![0.0; states * states]; states];
        for (from, to, probability) in moves(states, back) {
            let onward = if to == states { 0.0 } else { step * DISCOUNT };
            let to = to % states;
            let mut moment = moments[from].clone();
            for (along, across) in [(states, 1), (1, states)] {
                for k in 0..states {
                    let [own, other] = [from, to].map(|i| i * along + k * across);
                    moment[own] = (1.0 - step) * moment[own] + onward * moment[other];
                }
            }
            (next[to].iter_mut().zip(moment)).for_each(|(sum, entry)| *sum += probability * entry);
        }
        let size: f64 = next
            .iter()
            .flat_map(|moment| moment.iter().step_by(states + 1))
            .sum();
        next.iter_mut().flatten().for_each(|entry| *entry /= size);
        growth += f64::from(time >= 20_000) * size.ln();
        moments = next;
    }
    growth
}

#[test]
fn a_corridor_with_rare_steps_back_has_the_limit_of_a_plain_recursion() {
    let limit = solved_limit(&corridor(20, 0.02, ""));
    assert!(late_growth(20, 0.02, 0.995 * limit) < 0.0);
    assert!(late_growth(20, 0.02, 1.005 * limit) > 0.0);
}
