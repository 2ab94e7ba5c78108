use surestep_rule::Input;

use crate::table::NO_ROW;

/// The datum of one step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record {
    /// The row of the features `x`.
    pub features: u32,
    /// The row of the next features, or [`NO_ROW`].
    pub next: u32,
    /// The reward or the desired output, with its real part first.
    pub reward: [f64; 2],
    /// `rho`.
    pub weight: f64,
    /// 0 on the last row of an episode, and else 1.
    pub continues: f64,
}

impl Record {
    /// What a rule finds before its data begin.
    pub const ZERO: Self = Self {
        features: NO_ROW,
        next: NO_ROW,
        reward: [0.0; 2],
        weight: 0.0,
        continues: 0.0,
    };

    #[inline(always)]
    pub(crate) fn row(&self, input: Input) -> u32 {
        match input {
            Input::Next => self.next,
            _ => self.features,
        }
    }
}
