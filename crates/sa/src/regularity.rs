//! What a problem knows about the paper's assumptions UE1, A1 and A3.

/// Supplies the drift and growth constants of a problem.
#[derive(Clone, Debug)]
pub struct Regularity;
