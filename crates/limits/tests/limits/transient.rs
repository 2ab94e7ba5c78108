//! Growth that dies away is no instability.

use surestep_sa::{FeatureTable, TraceRule};

use crate::fixtures::*;

/// The stable steps are from a plain iteration of the second moments. At 1.37 they first grow by 1e32.
#[test]
fn a_long_magnification_in_a_corridor_gives_no_upper_end() {
    for (states, back, discount, stable) in [(40, 0.02, 0.99, 1.4), (50, 0.1, 0.9, 1.37)] {
        let ahead = (0..states).map(|x| (x, Some(x + 1).filter(|&to| to < states), 1.0 - back));
        let behind = (0..states).map(|x: usize| (x, Some(x.saturating_sub(1)), back));
        let moves: Vec<_> = ahead.chain(behind).collect();
        let features = FeatureTable::one_hot(states);
        let lsa = td(&moves, features, discount, TraceRule::NONE);
        for seconds in [0.1, 1.0] {
            let found = simulated(&lsa, SQUARE, seconds, 0).mean_square.unwrap();
            assert!(found.upper_step() > stable, "{found:?}");
        }
    }
}
