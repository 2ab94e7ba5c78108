//! The `[algorithm]` section: a built-in rule with its parameters, or a rule of one's own.

use indexmap::IndexMap;
use surestep_formats::{Array, Domain, Error, Key, Place, Value, forbid};
use surestep_problem::Problem;
use surestep_rule::{BuiltIn, Definition, Family, Parameter, Rule};

/// The keys that write a rule out. Any other but `name` and `parameters` sets a parameter.
const DEFINING: [&str; 5] = ["rule", "vectors", "numbers", "cleared", "on_policy"];

const LONGEST_NAME: usize = 64;

/// A table, whose keys depend on the rule, or just the name of a built-in one.
pub(crate) type Keys = Key<Value<Table>>;

#[derive(Clone, serde::Deserialize)]
#[serde(transparent)]
pub(crate) struct Table(IndexMap<String, Keys>);

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("[algorithm] needs [td] or [lms]; the matrices of [lsa] are the algorithm already")]
    NoObservations,
    #[error("the parameter `{}` is given twice", .0.escape_debug())]
    Twice(String),
}

/// Gives a problem the algorithm of the section.
pub(crate) fn apply(keys: &Keys, problem: Problem) -> Result<Problem, Error> {
    let entries = match &keys.value {
        Value::Table(table) => table.0.clone(),
        Value::Text(_) => IndexMap::from([("name".to_owned(), keys.clone())]),
        _ => return Err(keys.wrong("a table, or the name of a built-in rule")),
    };
    let section = Section { keys, entries };
    let Some(setting) = problem.setting else {
        return Err(keys.error(Cause::NoObservations));
    };
    let mut rule = match section.entries.get("rule") {
        Some(text) => section.own_rule(text)?,
        None => section.built_in_rule(setting.family())?,
    };
    for (name, key) in section.overrides()? {
        let value = parameter(key, |other| rule.parameters().any(|known| known.0 == other))?;
        let changed = rule.with_parameter(name, value);
        rule = changed.map_err(|error| match error {
            surestep_rule::Error::Text { .. } if section.has("rule") => section.explain(error),
            _ => key.error(error),
        })?;
    }
    problem.with_rule(rule).map_err(|error| match &error {
        surestep_problem::Error::Rule {
            position: Some(position),
            ..
        } => section.place_of_line(position.line).error(error),
        surestep_problem::Error::Rule { cause, .. } => match &**cause {
            surestep_sa::Error::Rule(cause) => section.explain(cause.clone()),
            surestep_sa::Error::Linalg(_) => section.place_of("rule").failure(error),
            _ => section.place_of("rule").error(error),
        },
        _ => keys.error(error),
    })
}

/// A number, a list, the file of a list, or the name of another parameter.
fn parameter(key: &Keys, is_parameter: impl Fn(&str) -> bool) -> Result<Parameter, Error> {
    match &key.value {
        Value::Text(other) if is_parameter(other) => Ok(Parameter::SameAs(other.clone())),
        Value::List(_) => Ok(Array::vector(key, None)?.into()),
        Value::Text(_) if key.names_file() => Ok(Array::vector(key, None)?.into()),
        Value::Number(_) => Ok(key.number(Domain::FINITE)?.into()),
        _ => Err(key.wrong("a number, a list of numbers, or the file of one")),
    }
}

struct Section<'a> {
    keys: &'a Keys,
    entries: IndexMap<String, Keys>,
}

impl Section<'_> {
    fn has(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    fn built_in_rule(&self, family: Family) -> Result<Rule, Error> {
        for key in DEFINING {
            forbid(&self.entries.get(key).cloned(), "with `rule`")?;
        }
        let built_in = match self.entries.get("name") {
            Some(name) => BuiltIn::for_family(name.text()?, family),
            None => Ok(BuiltIn::plain(family)),
        };
        Ok(built_in.map_err(|error| self.explain(error))?.rule())
    }

    fn own_rule(&self, text: &Keys) -> Result<Rule, Error> {
        let mut definition = Definition {
            vectors: self.names("vectors")?,
            numbers: self.names("numbers")?,
            cleared: self.names("cleared")?,
            ..Definition::new(text.text()?)
        };
        if let Some(key) = self.entries.get("on_policy") {
            let Value::Flag(flag) = key.value else {
                return Err(key.wrong("true or false"));
            };
            definition.on_policy = flag;
        }
        let listed = self.listed_parameters()?;
        for (&name, key) in &listed {
            let value = parameter(key, |other| listed.contains_key(other))?;
            definition.parameters.insert(name.to_owned(), value);
        }
        let rule = Rule::new(definition).map_err(|error| self.explain(error))?;
        let Some(key) = self.entries.get("name") else {
            return Ok(rule);
        };
        let name = key.text()?;
        if name.is_empty() || name.chars().count() > LONGEST_NAME || name.contains(char::is_control)
        {
            return Err(key.wrong("one line of 1 to 64 characters"));
        }
        Ok(rule.called(name))
    }

    fn names(&self, key: &str) -> Result<Vec<String>, Error> {
        let items = self.entries.get(key).map_or(&[][..], Key::items);
        items.iter().map(|item| Ok(item.text()?.into())).collect()
    }

    /// The entries of the table `parameters`.
    fn listed_parameters(&self) -> Result<IndexMap<&str, &Keys>, Error> {
        let Some(key) = self.entries.get("parameters") else {
            return Ok(IndexMap::new());
        };
        let Value::Table(Table(entries)) = &key.value else {
            return Err(key.wrong("a table such as { eta = 4 }"));
        };
        Ok(entries.iter().map(|(name, key)| (&**name, key)).collect())
    }

    /// The keys that change a parameter which the rule has already.
    fn overrides(&self) -> Result<IndexMap<&str, &Keys>, Error> {
        let mut overrides = if self.has("rule") {
            IndexMap::new()
        } else {
            self.listed_parameters()?
        };
        for (name, key) in &self.entries {
            if overrides.contains_key(name.as_str()) {
                return Err(key.error(Cause::Twice(name.clone())));
            }
            if !DEFINING.contains(&name.as_str()) && name != "name" && name != "parameters" {
                overrides.insert(name, key);
            }
        }
        Ok(overrides)
    }

    fn place_of(&self, key: &str) -> Place {
        self.entries.get(key).unwrap_or(self.keys).place()
    }

    /// Where this line of the rule's text stands in the file.
    fn place_of_line(&self, line: usize) -> Place {
        let typed = self.entries.get("rule").map_or("", Key::source);
        // TOML drops a line break that follows the opening quotes.
        let dropped = matches!(typed.as_bytes().get(3), Some(b'\n' | b'\r'));
        let below = (line - 1 + usize::from(dropped)).min(typed.matches('\n').count());
        let mut place = self.place_of("rule");
        place.line = place.line.map(|first| first + below as u64);
        place
    }

    /// Puts a fault of the rule at the line of the file that causes it.
    fn explain(&self, error: surestep_rule::Error) -> Error {
        use surestep_rule::Error as Fault;
        let declares = |key, name| self.names(key).is_ok_and(|names| names.contains(name));
        let key = match &error {
            Fault::Text { line, .. } if self.has("rule") => {
                return self.place_of_line(*line).error(error);
            }
            Fault::BadName { name, .. } if declares("numbers", name) => "numbers",
            Fault::BadName { name, .. } if declares("vectors", name) => "vectors",
            Fault::BadName { .. } | Fault::BadParameter { .. } => "parameters",
            Fault::NotKept(_) => "cleared",
            Fault::TooManyKept(_) if self.has("vectors") => "vectors",
            Fault::TooManyKept(_) => "numbers",
            Fault::OffPolicy if self.has("rule") => "on_policy",
            _ => "name",
        };
        self.place_of(key).error(error)
    }
}
