//! The `[algorithm]` section: a built-in rule with its parameters, or a rule of one's own.

use indexmap::IndexMap;
use surestep_problem::Problem;
use surestep_rule::{BuiltIn, Definition, Parameter, Rule};

use surestep_formats::array::Array;
use surestep_formats::domain::Domain;
use surestep_formats::error::{Error, Place};
use surestep_formats::keys::{Document, Key, Value};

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
pub(crate) fn apply(document: &Document, keys: &Keys, problem: Problem) -> Result<Problem, Error> {
    let entries = match &keys.value {
        Value::Table(table) => table.0.clone(),
        Value::Text(_) => IndexMap::from([("name".to_owned(), keys.clone())]),
        _ => return Err(document.wrong(keys, "a table, or the name of a built-in rule")),
    };
    let section = Section {
        document,
        keys,
        entries: &entries,
    };
    let setting = problem
        .setting
        .ok_or_else(|| document.place(keys).error(Cause::NoObservations))?;
    let mut rule = match entries.get("rule") {
        Some(text) => section.own_rule(text)?,
        None => {
            for key in DEFINING {
                document.forbid(&entries.get(key).cloned(), "with `rule`")?;
            }
            let name = entries
                .get("name")
                .map(|name| document.text(name))
                .transpose()?;
            let built_in = name.map_or(Ok(BuiltIn::plain(setting.family())), |name| {
                BuiltIn::for_family(name, setting.family())
            });
            built_in.map_err(|error| section.explain(error))?.rule()
        }
    };
    for (name, key) in section.overrides()? {
        let value =
            section.parameter(key, |other| rule.parameters().any(|known| known.0 == other))?;
        rule = rule
            .with_parameter(name, value)
            .map_err(|error| match error {
                surestep_rule::Error::Text { .. } if entries.contains_key("rule") => {
                    section.explain(error)
                }
                _ => document.place(key).error(error),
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
        _ => document.place(keys).error(error),
    })
}

struct Section<'a> {
    document: &'a Document,
    keys: &'a Keys,
    entries: &'a IndexMap<String, Keys>,
}

impl<'a> Section<'a> {
    fn own_rule(&self, text: &Keys) -> Result<Rule, Error> {
        let document = self.document;
        let mut definition = Definition {
            vectors: self.names("vectors")?,
            numbers: self.names("numbers")?,
            cleared: self.names("cleared")?,
            ..Definition::new(document.text(text)?)
        };
        if let Some(key) = self.entries.get("on_policy") {
            let Value::Flag(flag) = key.value else {
                return Err(document.wrong(key, "true or false"));
            };
            definition.on_policy = flag;
        }
        let listed = self.listed_parameters()?;
        for &(name, key) in &listed {
            let value = self.parameter(key, |other| listed.iter().any(|known| known.0 == other))?;
            definition.parameters.insert(name.to_owned(), value);
        }
        let rule = Rule::new(definition).map_err(|error| self.explain(error))?;
        let Some(key) = self.entries.get("name") else {
            return Ok(rule);
        };
        let name = document.text(key)?;
        if name.is_empty() || name.chars().count() > LONGEST_NAME || name.contains(char::is_control)
        {
            return Err(document.wrong(key, "one line of 1 to 64 characters"));
        }
        Ok(rule.called(name))
    }

    fn names(&self, key: &str) -> Result<Vec<String>, Error> {
        let items = self.entries.get(key).map_or(&[][..], Key::items);
        items
            .iter()
            .map(|item| Ok(self.document.text(item)?.to_owned()))
            .collect()
    }

    /// The entries of the table `parameters`.
    fn listed_parameters(&self) -> Result<Vec<(&'a str, &'a Keys)>, Error> {
        let Some(key) = self.entries.get("parameters") else {
            return Ok(Vec::new());
        };
        let Value::Table(Table(entries)) = &key.value else {
            return Err(self.document.wrong(key, "a table such as { eta = 4 }"));
        };
        Ok(entries
            .iter()
            .map(|(name, key)| (name.as_str(), key))
            .collect())
    }

    /// The keys that change a parameter which the rule has already.
    fn overrides(&self) -> Result<Vec<(&'a str, &'a Keys)>, Error> {
        let mut overrides = match self.entries.contains_key("rule") {
            true => Vec::new(),
            false => self.listed_parameters()?,
        };
        for (name, key) in self.entries {
            if overrides.iter().any(|known| known.0 == name) {
                return Err(self.document.place(key).error(Cause::Twice(name.clone())));
            }
            if !DEFINING.contains(&name.as_str()) && name != "name" && name != "parameters" {
                overrides.push((name, key));
            }
        }
        Ok(overrides)
    }

    /// A number, a list, the file of a list, or the name of another parameter.
    fn parameter(
        &self,
        key: &Keys,
        is_parameter: impl Fn(&str) -> bool,
    ) -> Result<Parameter, Error> {
        match &key.value {
            Value::Text(other) if is_parameter(other) => Ok(Parameter::SameAs(other.clone())),
            Value::List(_) => Ok(Array::vector(self.document, key, None)?.into()),
            Value::Text(file) if self.document.has_file(file) => {
                Ok(Array::vector(self.document, key, None)?.into())
            }
            Value::Number(_) => Ok(self.document.number(key, Domain::FINITE)?.into()),
            _ => Err(self
                .document
                .wrong(key, "a number, a list of numbers, or the file of one")),
        }
    }

    fn place_of(&self, key: &str) -> Place {
        self.document
            .place(self.entries.get(key).unwrap_or(self.keys))
    }

    /// Where this line of the rule's text stands in the file.
    fn place_of_line(&self, line: usize) -> Place {
        let typed = self
            .entries
            .get("rule")
            .map_or("", |text| self.document.source(text));
        // TOML drops a line break that follows the opening quotes.
        let dropped = typed
            .get(3..)
            .is_some_and(|rest| rest.starts_with(['\n', '\r']));
        let below = (line - 1 + usize::from(dropped)).min(typed.matches('\n').count());
        let mut place = self.place_of("rule");
        place.line = place.line.map(|first| first + below as u64);
        place
    }

    /// Puts a fault of the rule at the line of the file that causes it.
    fn explain(&self, error: surestep_rule::Error) -> Error {
        use surestep_rule::Error as Fault;
        let declares =
            |key: &&str, name: &String| self.names(key).is_ok_and(|names| names.contains(name));
        let place = match &error {
            Fault::Text { line, .. } if self.entries.contains_key("rule") => {
                self.place_of_line(*line)
            }
            Fault::BadName { name, .. } => {
                let key = ["numbers", "vectors"]
                    .into_iter()
                    .find(|key| declares(key, name));
                self.place_of(key.unwrap_or("parameters"))
            }
            Fault::BadParameter { .. } => self.place_of("parameters"),
            Fault::NotKept(_) => self.place_of("cleared"),
            Fault::TooManyKept(_) if self.entries.contains_key("vectors") => {
                self.place_of("vectors")
            }
            Fault::TooManyKept(_) => self.place_of("numbers"),
            Fault::OffPolicy if self.entries.contains_key("rule") => self.place_of("on_policy"),
            _ => self.place_of("name"),
        };
        place.error(error)
    }
}
