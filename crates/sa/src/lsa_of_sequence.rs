//! The means of an LSA on recorded observations.

use std::sync::Arc;

use crate::check::check_limit;
use crate::outer_sum::UpdateSum;
use crate::source::Sequence;
use crate::{Error, FeatureTable, Lsa, MAX_DENSE_DIMENSION, Span, Trace, TraceRule};

impl Sequence {
    /// The LSA on the chain of [`replay`](Self::replay). Its means take one pass, for any trace.
    pub fn lsa(
        &self,
        block: Option<f64>,
        features: Arc<FeatureTable>,
        discount: f64,
        trace: TraceRule,
        theta0: Option<Vec<f64>>,
    ) -> Result<Lsa, Error> {
        let dimension = features.dimension();
        let share = (self.data().len() as f64).recip();
        check_limit("the number of features", dimension, MAX_DENSE_DIMENSION)?;
        let source = self.replay(block, features, discount, trace)?;
        // A jump clears the trace, which on average is a faster decay.
        let survival = 1.0 - block.map_or(0.0, f64::recip);
        let mut mean_trace = Trace::new(
            TraceRule::new(trace.decay() * survival, trace.length())?,
            dimension,
        );
        let mut means = UpdateSum::new(dimension);
        let mut moves = vec![false; source.features().rows()];
        for episode in self.episodes() {
            for state in episode.clone() {
                let step = &self.data()[state];
                let seen = source.observe(step, state + 1 == episode.end);
                let scale = share * seen.weight;
                means.add(scale, mean_trace.advance(&seen), &seen);
                moves[step.row as usize] |= scale > 0.0;
            }
        }
        // The span needs each row of features only once, however many observations share it.
        let rows = moves.into_iter().map(f64::from).enumerate();
        let span = Span::of_second_moment(source.features().outer_sum(rows).as_ref())?;
        let (matrix, vector) = means.finish();
        Lsa::with_means(source, theta0, matrix, vector, span)
    }
}
