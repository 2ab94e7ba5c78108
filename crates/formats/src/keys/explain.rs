//! Messages about a place in the problem file, in the file's own terms.

use std::ops::Range;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::cause::Cause;
use crate::quote::{Hint, Quoted};

const TOP: &str = "a problem file";

/// The key or value at a place in the text.
#[derive(Clone, Default)]
pub(super) struct Subject<'a> {
    /// The key, or the key that the value stands under.
    pub key: String,
    /// What the table that holds the key is called.
    parent: String,
    /// Whether the value is an entry of a list.
    listed: bool,
    source: &'a str,
}

impl<'a> Subject<'a> {
    /// Parses the text again, which only a message has to pay for.
    pub fn at(text: &'a str, span: &Range<usize>) -> Option<Self> {
        Self::in_table(text, DeTable::parse(text).ok()?.get_ref(), TOP, span)
    }

    fn in_table(
        text: &'a str,
        table: &DeTable<'_>,
        name: &str,
        span: &Range<usize>,
    ) -> Option<Self> {
        table.iter().find_map(|(key, value)| {
            let subject = Self {
                key: key.get_ref().to_string(),
                parent: name.to_owned(),
                listed: false,
                source: text.get(value.span())?,
            };
            if key.span() == *span {
                return Some(subject);
            }
            subject.in_value(text, value, span)
        })
    }

    fn in_value(
        self,
        text: &'a str,
        value: &Spanned<DeValue<'_>>,
        span: &Range<usize>,
    ) -> Option<Self> {
        match value.get_ref() {
            DeValue::Array(items) if value.span() != *span => items.iter().find_map(|item| {
                let entry = Self {
                    listed: true,
                    source: text.get(item.span())?,
                    ..self.clone()
                };
                entry.in_value(text, item, span)
            }),
            DeValue::Table(table) if value.span() != *span => {
                Self::in_table(text, table, &self.table_name(), span)
            }
            _ => (value.span() == *span).then_some(self),
        }
    }

    /// What the value is called if it is a table: `[td]`, or its key.
    pub fn table_name(&self) -> String {
        let plain = !self.source.contains(char::is_control);
        if self.source.starts_with('[') && plain {
            self.source.to_owned()
        } else {
            Quoted::new(&self.key).to_string()
        }
    }

    pub fn must_be(&self, expected: &str) -> Cause {
        let part = if self.listed { "an entry of " } else { "" };
        let quoted_number = self.source.starts_with(['"', '\''])
            && self.source.trim_matches(['"', '\'']).parse::<f64>().is_ok();
        let expected = match expected {
            "a boolean" => "true or false",
            "a string" => "text in quotes",
            "a sequence" => "a list",
            _ if expected == "a map" || expected.starts_with("struct ") => "a table of keys",
            _ if quoted_number && expected.contains("number") => "a number without quotes",
            _ => expected,
        };
        Cause::WrongValue {
            subject: format!("{part}{}", Quoted::new(&self.key)),
            expected: expected.to_owned(),
            found: Quoted::new(self.source),
        }
    }
}

/// Rewrites the `message` of serde, about `span` of a text that was read as a `File`.
///
/// `None` leaves the message as it is.
pub(super) fn explain<File: DeserializeOwned>(
    text: &str,
    span: &Range<usize>,
    message: &str,
) -> Option<Cause> {
    let subject = Subject::at(text, span)?;
    if let Some(key) = message.strip_prefix("missing field ") {
        return Some(Cause::MissingKey {
            section: subject.table_name(),
            key: key.trim_matches('`').to_owned(),
        });
    }
    let key = Quoted::new(&subject.key);
    let choices = listed_names(message);
    let choices = choices.iter().map(String::as_str);
    Some(if message.starts_with("unknown field ") {
        match home_of::<File>(text, &subject) {
            Some(section) => Cause::MisplacedKey { key, section },
            None => Cause::UnknownKey {
                key,
                hint: Hint::new(&subject.key, choices),
                section: subject.parent,
            },
        }
    } else if message.starts_with("unknown variant ") {
        let found = subject.source.trim_matches(['"', '\'']);
        Cause::UnknownChoice {
            key,
            found: Quoted::new(found),
            hint: Hint::new(found, choices),
        }
    } else {
        subject.must_be(message.rsplit_once(", expected ")?.1)
    })
}

/// The names that a message of serde says it expected.
fn listed_names(message: &str) -> Vec<String> {
    let (_, expected) = message.rsplit_once(", expected ").unwrap_or_default();
    let in_backticks = expected.split('`').skip(1).step_by(2);
    in_backticks.map(str::to_owned).collect()
}

/// The section that has a key which was put into another section, or above them all.
fn home_of<File: DeserializeOwned>(text: &str, stray: &Subject<'_>) -> Option<String> {
    // The keys of a struct are those that serde offers in place of one that is surely unknown.
    let keys_under = |heading: &str| match toml::from_str::<File>(&format!("{heading}\n'?' = 0")) {
        Ok(_) => Vec::new(),
        Err(error) => listed_names(error.message()),
    };
    let sections = keys_under("");
    let is_parent = |name: &String| stray.parent == format!("[{name}]");
    if stray.parent != TOP && !sections.iter().any(is_parent) {
        return None;
    }
    let in_file = |name: &String| name == "run" || text.contains(&format!("[{name}]"));
    let (present, absent): (Vec<_>, Vec<_>) = sections.into_iter().partition(in_file);
    let absent = absent.into_iter().filter(|_| stray.parent == TOP);
    let mut candidates = present.into_iter().chain(absent);
    candidates.find(|name| keys_under(&format!("[{name}]")).contains(&stray.key))
}
