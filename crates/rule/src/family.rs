use std::fmt;

/// The two kinds of problem that a rule runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Values are learned from transitions.
    Td,
    /// An adaptive filter learns a desired output.
    Filter,
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Family::Td => "TD",
            Family::Filter => "filters",
        })
    }
}
