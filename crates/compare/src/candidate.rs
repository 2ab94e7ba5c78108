//! One combination, before its step is tuned.

use std::borrow::Cow;
use std::sync::Arc;

use surestep_answer::Parameters;
use surestep_problem::Problem;
use surestep_rule::Rule;

/// A named problem, which becomes one row of a comparison.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub(crate) algorithm: String,
    pub(crate) parameters: Parameters,
    problem: Arc<Problem>,
    rule: Option<Rule>,
}

impl Candidate {
    /// The problem as it is, under the name of its algorithm.
    pub fn new(algorithm: impl Into<String>, problem: impl Into<Arc<Problem>>) -> Self {
        Self {
            algorithm: algorithm.into(),
            parameters: Parameters::new(),
            problem: problem.into(),
            rule: None,
        }
    }

    /// Says that this value sets the row apart. It changes nothing in the problem.
    #[must_use]
    pub fn labelled(mut self, name: impl Into<String>, value: f64) -> Self {
        self.parameters.insert(name.into(), value.into());
        self
    }

    /// Runs this rule in place of the problem's own, and adds its parameters to the labels.
    #[must_use]
    pub fn with_rule(mut self, rule: Rule) -> Self {
        for (name, value) in rule.parameters() {
            self.parameters.insert(name.to_owned(), value.clone());
        }
        self.rule = Some(rule);
        self
    }

    /// A rule's problem is solved only when its turn comes, so that a study holds few solutions at once.
    pub(crate) fn problem(&self) -> Result<Cow<'_, Problem>, surestep_problem::Error> {
        match &self.rule {
            Some(rule) => Problem::clone(&self.problem)
                .with_rule(rule.clone())
                .map(Cow::Owned),
            None => Ok(Cow::Borrowed(&self.problem)),
        }
    }

    /// All that sets it apart from the other candidates on one problem.
    pub(crate) fn identity(&self) -> String {
        let parts = (&self.algorithm, &self.parameters, &self.problem.fingerprint);
        format!("{parts:?}")
    }
}
