//! What a longer trace does for a 19-state random walk whose states are grouped in fives.

use surestep_td::{Distribution, Error, FeatureTable, Next, RewardProcess, Td, Transition};

const STATES: usize = 19;
const GROUPS: usize = 4;

fn main() -> Result<(), Error> {
    let mut transitions = Vec::new();
    let mut features = vec![0.0; STATES * GROUPS];
    for state in 0..STATES {
        for (to, reward) in [
            (state.checked_sub(1), -1.0),
            (Some(state + 1).filter(|&to| to < STATES), 1.0),
        ] {
            transitions.push(match to {
                Some(to) => Transition::new(state, Next::State(to), 0.5, 0.0),
                None => Transition::new(state, Next::Terminal, 0.5, reward),
            });
        }
        features[state * GROUPS + state / 5] = 1.0;
    }
    let process = RewardProcess::new(STATES, transitions, Some(Distribution::point(STATES / 2)))?;
    let features = FeatureTable::from_rows(GROUPS, features)?;

    println!("trace length   value error at θ*   θ*");
    for length in [Some(1), Some(4), Some(16), None] {
        let problem = Td::new(1.0)?
            .with_trace(0.9, length)?
            .on_process(&process, features.clone())?;
        let error = problem
            .lsa
            .prediction_loss()
            .map_or(f64::NAN, |loss| loss.floor());
        let length = length.map_or("full".to_owned(), |length| length.to_string());
        println!(
            "{length:>12}   {error:17.5}   {:.3?}",
            problem.lsa.theta_star()?
        );
    }
    Ok(())
}
