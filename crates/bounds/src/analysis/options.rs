use surestep_markov::Reading;
use surestep_sa::Schedule;

/// What to ask of an [`Analysis`](super::Analysis).
#[derive(Clone, Debug)]
pub struct Options {
    /// The moment `p ≥ 1`. Theorems 4 and 5 need `p ≥ 2`.
    pub moment: f64,
    /// The corrected formulas, or the printed ones.
    pub reading: Reading,
    /// The steps that A4 and A5 are checked on.
    pub schedule: Option<Schedule>,
    /// Whether to search `c`, `V`, `m`, `β` and `ε` for the largest `α_∞,p`, and then `K`, on which
    /// that does not depend, for the least constant in (24).
    pub optimise: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            moment: 2.0,
            reading: Reading::Corrected,
            schedule: None,
            optimise: true,
        }
    }
}
