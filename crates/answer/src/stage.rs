//! The stages of an analysis, as progress names them.

/// One stage of an analysis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[expect(missing_docs, reason = "each variant's phrase says what it means")]
pub enum Stage {
    #[display("solving for θ*")]
    Solving,
    #[display("choosing the length of the blocks")]
    Blocks,
    #[display("measuring the problem")]
    Describing,
    #[display("finding the limits")]
    Limits,
    #[display("resampling the data")]
    Resampling,
    #[display("searching for the best step")]
    Search,
    #[display("checking the step on fresh runs")]
    Confirming,
    #[display("searching for the best schedule")]
    Schedule,
    #[display("predicting the error")]
    Prediction,
    #[display("simulating")]
    Simulation,
    #[display("preparing the report")]
    Curves,
    #[display("computing the paper's constants")]
    Constants,
    #[display("comparing")]
    Comparing,
}
