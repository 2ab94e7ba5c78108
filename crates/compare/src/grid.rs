//! Every combination of some rules and the values of their parameters.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::sync::Arc;

use itertools::{Itertools, chain, iproduct};
use surestep_problem::{Change, Problem};
use surestep_rule::{BuiltIn, Family, Rule, Setting};
use surestep_sa::Source;
use surestep_sa::rule::RuleSource;

use crate::candidate::Candidate;
use crate::error::Error;

/// The most rows of one comparison.
const MAX_COMBINATIONS: usize = 100_000;

/// A name and its values.
type Variation = (String, Vec<f64>);
/// One value for each of some names.
type Choice<'a> = Vec<(&'a str, f64)>;

/// The rules to compare, and what to vary.
///
/// Without any rule it takes the problem's own or, if nothing is varied either, every built-in rule that
/// suits the problem.
#[derive(Clone, Debug, Default)]
pub struct Grid {
    algorithms: Vec<String>,
    variations: Vec<Variation>,
}

impl Grid {
    /// Adds rules by name: built-in ones, or the problem's own with the parameters that it has there.
    #[must_use]
    pub fn algorithms(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.algorithms.extend(names.into_iter().map(Into::into));
        self
    }

    /// Varies `lambda`, `taps` or `epsilon`, or a parameter of those rules that have it.
    #[must_use]
    pub fn vary(mut self, name: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        let distinct = values.into_iter().unique_by(|value| value.to_bits());
        self.variations.push((name.into(), distinct.collect()));
        self
    }

    /// The combinations on this `problem`. `changed` gives the problem with other values of its own keys,
    /// and is called once for each set of them.
    pub fn candidates<E: From<Error>>(
        &self,
        problem: &Problem,
        mut changed: impl FnMut(&[Change]) -> Result<Problem, E>,
    ) -> Result<Vec<Candidate>, E> {
        let setting = problem.setting.ok_or(Error::NoAlgorithms)?;
        let data = problem.source().map_err(Error::Data)?;
        let rules = self.rules(problem, &data, setting)?;
        let keys = self.varied_keys(&rules, setting)?;
        let varied_in = |rule: &Rule| -> Vec<&Variation> {
            let is_its_own = |(name, _): &&Variation| has_parameter(rule, name);
            self.variations.iter().filter(is_its_own).collect()
        };
        let size = |variations: &[&Variation]| -> f64 {
            let lengths = variations.iter().map(|(_, values)| values.len() as f64);
            lengths.product()
        };
        let versions: f64 = rules.iter().map(|rule| size(&varied_in(rule))).sum();
        if size(&keys) * versions > MAX_COMBINATIONS as f64 {
            return Err(Error::TooManyCombinations(MAX_COMBINATIONS).into());
        }
        let mut problems = Vec::new();
        for choice in choices(&keys) {
            let changes: Vec<Change> = choice.iter().map(change).try_collect()?;
            let problem = match changes[..] {
                [] => problem.clone(),
                _ => changed(&changes)?,
            };
            problems.push((choice, Arc::new(problem)));
        }
        let mut candidates = Vec::new();
        for rule in &rules {
            let mut versions = Vec::new();
            for choice in choices(&varied_in(rule)) {
                versions.push((checked(rule, &choice, &data, setting)?, choice));
            }
            for ((keys, problem), (rule, choice)) in iproduct!(&problems, &versions) {
                let mut candidate = Candidate::new(rule.name(), problem.clone());
                for &(name, value) in chain(keys, choice) {
                    candidate = candidate.labelled(name, value);
                }
                candidates.push(candidate.with_rule(rule.clone()));
            }
        }
        Ok(candidates)
    }

    fn rules(
        &self,
        problem: &Problem,
        data: &Source,
        setting: Setting,
    ) -> Result<Vec<Rule>, Error> {
        let own = problem.rule().ok_or(Error::NoAlgorithms)?;
        let mut rules = Vec::new();
        if self.algorithms.is_empty() {
            rules.push(own.clone());
        }
        if self.algorithms.is_empty() && self.variations.is_empty() {
            let others = BuiltIn::all().filter(|other| other.name() != own.name());
            let others = others.map(|other| other.rule());
            rules.extend(others.filter(|rule| check(rule, data, setting).is_ok()));
        }
        for name in &self.algorithms {
            let rule = match BuiltIn::for_family(name, setting.family()) {
                _ if name == own.name() => own.clone(),
                Ok(built_in) if built_in.name() == own.name() => own.clone(),
                built_in => built_in.map_err(Error::NoSuchRule)?.rule(),
            };
            if !rules.contains(&rule) {
                rules.push(rule);
            }
        }
        Ok(rules)
    }

    /// The variations that are of the problem's own keys. Every other must be of some rule's parameter.
    fn varied_keys(&self, rules: &[Rule], setting: Setting) -> Result<Vec<&Variation>, Error> {
        let own_keys: &[&str] = match setting.family() {
            Family::Td => &["lambda"],
            Family::Filter => &["taps", "epsilon"],
        };
        let mut keys = Vec::new();
        let mut seen = HashSet::new();
        for variation @ (name, _) in &self.variations {
            if !seen.insert(name) {
                return Err(Error::VariedTwice(name.clone()));
            }
            if rules.iter().any(|rule| has_parameter(rule, name)) {
                continue;
            }
            if !own_keys.contains(&name.as_str()) {
                let parameters = rules.iter().flat_map(Rule::parameters).map(|one| one.0);
                let known = parameters.chain(own_keys.iter().copied()).sorted().dedup();
                return Err(Error::NoSuchParameter {
                    name: name.clone(),
                    known: known.map(str::to_owned).collect(),
                });
            }
            keys.push(variation);
        }
        Ok(keys)
    }
}

fn has_parameter(rule: &Rule, name: &str) -> bool {
    rule.parameters().any(|(known, _)| known == name)
}

/// Every way to take one value of each variation. The last changes fastest.
fn choices<'a>(variations: &[&'a Variation]) -> impl Iterator<Item = Choice<'a>> {
    let named = |(name, values): &'a Variation| values.iter().map(|&value| (name.as_str(), value));
    variations
        .iter()
        .copied()
        .map(named)
        .multi_cartesian_product()
}

fn change(&(name, value): &(&str, f64)) -> Result<Change, Error> {
    let taps = NonZeroUsize::new(value as usize).filter(|_| value.fract() == 0.0);
    let expected = match (name, taps) {
        ("lambda", _) if (0.0..=1.0).contains(&value) => return Ok(Change::Lambda(value)),
        ("lambda", _) => "from 0 to 1",
        ("taps", Some(taps)) => return Ok(Change::Taps(taps)),
        ("taps", None) => "a whole number of at least 1",
        _ if (0.0..f64::INFINITY).contains(&value) => return Ok(Change::Epsilon(value)),
        _ => "at least 0",
    };
    Err(Error::OutOfRange {
        name: name.to_owned(),
        expected,
        value,
    })
}

/// The rule with these values, once it is known to suit the data.
fn checked(
    rule: &Rule,
    choice: &Choice<'_>,
    data: &Source,
    setting: Setting,
) -> Result<Rule, Error> {
    let refusal = |source| Error::Rule {
        algorithm: rule.name().to_owned(),
        source,
    };
    let mut changed = rule.clone();
    for &(name, value) in choice {
        changed = changed
            .with_parameter(name, value)
            .map_err(|error| refusal(error.into()))?;
    }
    check(&changed, data, setting).map_err(refusal)?;
    Ok(changed)
}

fn check(rule: &Rule, data: &Source, setting: Setting) -> Result<(), surestep_sa::Error> {
    RuleSource::apply(data.data(), rule, setting).map(drop)
}
