/// A real number or a vector that a [`Program`](crate::Program) keeps from step to step.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Variable {
    /// Its name in the rule. The parts of a complex number share one, and so do the stages of a
    /// truncated trace.
    pub name: String,
    /// Whether it is a vector.
    pub is_vector: bool,
    /// Whether `theta` feeds it. Otherwise it is memory, such as a trace.
    pub is_learned: bool,
    /// Whether it moves by a multiple of `alpha`, so that small steps hold it nearly fixed.
    pub is_slow: bool,
    /// Whether `theta` or `alpha` feeds it. Otherwise all runs on the same data can share it.
    pub is_per_run: bool,
}
