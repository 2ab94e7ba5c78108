//! A value that knows where it stands in the problem file.

use std::ops::Range;
use std::rc::Rc;

use itertools::Itertools;
use serde::de::{self, Deserialize, Deserializer};
use toml::Spanned;

use super::cause::Cause;
use super::document::Document;
use super::explain::Subject;
use crate::error::{Error, Place};
use crate::quote::Quoted;

/// A value with its place in the problem file, from which a message finds its line and its key.
///
/// Only [`Document::parse`] can deserialize one.
#[derive(Clone, derive_more::Deref)]
pub struct Key<T> {
    /// What the key is set to.
    #[deref]
    pub value: T,
    pub(super) document: Rc<Document>,
    pub(super) span: Range<usize>,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Key<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<T>::deserialize(deserializer)?;
        let outside = || de::Error::custom("a key is read only as part of a document");
        Ok(Self {
            document: Document::being_parsed().ok_or_else(outside)?,
            span: spanned.span(),
            value: spanned.into_inner(),
        })
    }
}

impl<T> Key<T> {
    /// Another value at the same place.
    pub fn holding<U>(&self, value: U) -> Key<U> {
        Key {
            value,
            document: self.document.clone(),
            span: self.span.clone(),
        }
    }

    /// The place alone.
    pub fn at(&self) -> Key<()> {
        self.holding(())
    }

    /// The line on which it stands.
    pub fn place(&self) -> Place {
        self.document.place(self.span.start)
    }

    /// A fault in the input on that line.
    pub fn error(&self, cause: impl std::error::Error + Send + Sync + 'static) -> Error {
        self.place().error(cause)
    }

    /// The value as it was typed.
    pub fn source(&self) -> &str {
        self.document.text.get(self.span.clone()).unwrap_or("")
    }

    fn subject(&self) -> Option<Subject<'_>> {
        Subject::at(&self.document.text, &self.span)
    }

    /// The name of the key, for a message.
    pub(crate) fn name(&self) -> Quoted {
        Quoted::new(&self.subject().unwrap_or_default().key)
    }

    /// Says that the value must be as `expected`, and quotes it.
    pub fn wrong(&self, expected: &str) -> Error {
        self.error(match self.subject() {
            Some(subject) => subject.must_be(expected),
            None => Cause::WrongValue {
                subject: "this value".to_owned(),
                expected: expected.to_owned(),
                found: Quoted::new(self.source()),
            },
        })
    }

    /// The `value` of this table's key `name`, which its other keys make necessary.
    pub fn require<'a, U>(&self, name: &str, value: &'a Option<U>) -> Result<&'a U, Error> {
        value.as_ref().ok_or_else(|| {
            self.error(Cause::MissingKey {
                section: self.subject().unwrap_or_default().table_name(),
                key: name.to_owned(),
            })
        })
    }

    /// The error for a table that has none or several of the `keys`, each with its name.
    pub fn not_exactly_one(&self, keys: &[(&str, Option<Key<()>>)]) -> Error {
        let given = keys.iter().filter_map(|(_, key)| key.as_ref());
        let last = given.max_by_key(|key| key.span.start);
        last.unwrap_or(&self.at()).error(Cause::ExactlyOne {
            section: self.subject().unwrap_or_default().table_name(),
            choices: keys.iter().map(|(name, _)| format!("`{name}`")).join(", "),
        })
    }
}

/// The place of a key, if it is given.
pub fn given<T>(key: &Option<Key<T>>) -> Option<Key<()>> {
    key.as_ref().map(Key::at)
}

/// What `read` makes of a key, if it is given.
pub fn if_given<T, U>(
    key: &Option<Key<T>>,
    read: impl FnOnce(&Key<T>) -> Result<U, Error>,
) -> Result<Option<U>, Error> {
    key.as_ref().map(read).transpose()
}

/// Refuses a key that would have no effect, saying `when` it applies.
pub fn forbid<T>(key: &Option<Key<T>>, when: &'static str) -> Result<(), Error> {
    let Some(key) = key else { return Ok(()) };
    let name = key.name();
    Err(key.error(Cause::UnusedKey { key: name, when }))
}
