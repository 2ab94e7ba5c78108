/// The datum on one edge of a [`RankOneChain`](super::RankOneChain).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RankOneEdge {
    /// The row of the features `u`.
    pub row: u32,
    /// The row of the next features, if they count.
    pub next_row: Option<u32>,
    /// The reward, or a filter's desired output.
    pub reward: f64,
    /// The importance ratio, or the normalisation of NLMS; otherwise 1.
    pub weight: f64,
}
