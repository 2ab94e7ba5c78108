use serde::Deserialize;

use crate::syntax::{self, Statement};
use crate::{
    BuiltIn, Definition, Error, Family, Parameter, Position, Program, Setting, check, lower,
};

/// An algorithm whose names, shapes and affinity have been checked.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    definition: Definition,
    statements: Vec<Statement>,
    built_in: Option<BuiltIn>,
    label: Option<String>,
}

/// The file of a built-in rule.
#[derive(Deserialize)]
struct File {
    algorithm: Definition,
}

impl BuiltIn {
    /// The rule, with its default parameters.
    pub fn rule(&self) -> Rule {
        let file: File = toml::from_str(self.text()).expect("a test reads every built-in rule");
        let rule = Rule::new(file.algorithm).expect("a test checks every built-in rule");
        Rule {
            built_in: Some(*self),
            ..rule
        }
    }
}

impl Rule {
    /// Parses and checks a rule of one's own.
    pub fn new(definition: Definition) -> Result<Self, Error> {
        let statements = syntax::parse(&definition.rule)?;
        check::check(&definition, &statements)?;
        Ok(Self {
            definition,
            statements,
            built_in: None,
            label: None,
        })
    }

    /// The [built-in rule](BuiltIn) of this name.
    pub fn built_in(name: &str) -> Result<Self, Error> {
        Ok(BuiltIn::named(name)?.rule())
    }

    /// The same rule under this name.
    #[must_use]
    pub fn called(self, name: impl Into<String>) -> Self {
        Self {
            label: Some(name.into()),
            ..self
        }
    }

    /// Its name. A rule of one's own is `custom` unless it is [called](Self::called) otherwise.
    pub fn name(&self) -> &str {
        let built_in = self.built_in.map(|rule| rule.name());
        self.label.as_deref().or(built_in).unwrap_or("custom")
    }

    /// Whether it is a [built-in rule](BuiltIn), with any parameters.
    pub fn is_built_in(&self) -> bool {
        self.built_in.is_some()
    }

    /// The rule as it is written.
    pub fn definition(&self) -> &Definition {
        &self.definition
    }

    /// The name and value of each parameter. No value is [`Parameter::SameAs`].
    pub fn parameters(&self) -> impl Iterator<Item = (&str, &Parameter)> {
        let names = self.definition.parameters.keys();
        names.filter_map(|name| Some((name.as_str(), self.definition.value_of(name).ok()?)))
    }

    /// The same rule with another value of one of its parameters.
    pub fn with_parameter(
        mut self,
        name: &str,
        value: impl Into<Parameter>,
    ) -> Result<Self, Error> {
        let parameters = &mut self.definition.parameters;
        let Some(old) = parameters.get_mut(name) else {
            return Err(Error::NoSuchParameter {
                name: name.to_owned(),
                known: parameters.keys().cloned().collect(),
            });
        };
        *old = value.into();
        check::check(&self.definition, &self.statements)?;
        Ok(self)
    }

    /// The normal form on one problem: constants are folded, and what does not feed `theta` is gone.
    pub fn compile(&self, setting: &Setting) -> Result<Program, Error> {
        setting.check()?;
        if let Some(built_in) = self.built_in {
            built_in.check_family(setting.family)?;
        }
        if self.definition.on_policy && setting.family == Family::Td && !setting.on_policy {
            return Err(Error::OffPolicy);
        }
        let lowered = lower::lower(&self.definition, &self.statements, setting)?;
        Program::new(lowered, *setting)
    }

    /// Where the variable of this name is last set, or else the function of this name is first called.
    pub fn position_of(&self, name: &str) -> Option<Position> {
        let lines = || self.statements.iter();
        let setting = lines()
            .rfind(|line| line.target == name)
            .map(|line| line.at);
        let at = setting.or_else(|| lines().find_map(|line| line.value.first_call(name)))?;
        Some(Position::of(&self.definition.rule, at))
    }

    /// The first line that alone changes `theta` by something other than a multiple of `alpha`.
    pub fn fast_change(&self, setting: &Setting) -> Option<Position> {
        let changes_theta = |line: &&Statement| line.target == check::THETA;
        let is_fast = |change: &&Statement| {
            let mut alone = self.clone();
            (alone.statements).retain(|line| !changes_theta(&line) || line.at == change.at);
            (alone.compile(setting)).is_ok_and(|program| !program.variables()[0].is_slow)
        };
        let line = self.statements.iter().filter(changes_theta).find(is_fast)?;
        Some(Position::of(&self.definition.rule, line.at))
    }

    /// Whether on this problem the rule is TD(λ), or LMS on real samples, whatever its text.
    pub fn is_plain(&self, setting: &Setting) -> Result<bool, Error> {
        // Two rules that agree from every start of an episode also agree once both are truncated.
        let full = self.compile(&setting.trace_length(None))?;
        setting.check()?;
        Ok(!setting.complex && full.leak() == Some(0.0))
    }
}
