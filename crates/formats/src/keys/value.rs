//! The types of the values of keys.

use std::fmt;
use std::marker::PhantomData;
use std::path::Path;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Unexpected, Visitor};

use super::cause::Cause;
use super::key::Key;
use crate::domain::Domain;
use crate::error::Error;
use crate::input::Input;
use crate::quote::{Hint, Quoted};

/// The value of a key that takes several forms, as every array does. `T` holds the keys of a table.
///
/// An untagged enum would lose the places of the parts, and with them the lines of messages.
#[derive(Clone)]
pub enum Value<T = de::IgnoredAny> {
    /// `true` or `false`.
    Flag(bool),
    /// An integer or a float.
    Number(f64),
    /// A string.
    Text(String),
    /// An array.
    List(Vec<Key<Value<T>>>),
    /// A table with the keys of `T`.
    Table(T),
}

impl<T> Key<Value<T>> {
    /// The string, if it is one.
    pub fn as_text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The string, which it must be.
    pub fn text(&self) -> Result<&str, Error> {
        self.as_text().ok_or_else(|| self.wrong("text in quotes"))
    }

    /// Whether it is this word, in any letter case.
    pub fn is_word(&self, word: &str) -> bool {
        self.as_text()
            .is_some_and(|text| text.eq_ignore_ascii_case(word))
    }

    /// The number, which must lie in the `domain`.
    pub fn number(&self, domain: Domain) -> Result<f64, Error> {
        match self.value {
            Value::Number(number) => domain.check(number).map_err(|words| self.wrong(words)),
            _ => Err(self.wrong(domain.words)),
        }
    }

    /// The name of a state or an action, which may be typed as a number.
    pub fn label(&self) -> Result<&str, Error> {
        match &self.value {
            Value::Text(label) => Ok(label),
            Value::Number(_) => Ok(self.source()),
            _ => Err(self.wrong("a label")),
        }
    }

    /// Whether it is the path of a file, or at least ends as that of an array does.
    pub fn names_file(&self) -> bool {
        self.as_text().map(Path::new).is_some_and(|path| {
            let extension = path.extension().unwrap_or_default();
            extension == "npy" || extension == "csv" || self.document.folder.holds(path)
        })
    }

    /// Opens the file that it names.
    pub fn open(&self) -> Result<Input, Error> {
        // In double quotes, TOML reads the `\t` of `data\transitions.csv` as a tab.
        let is_path = |file: &&str| !file.is_empty() && !file.contains(char::is_control);
        match self.as_text().filter(is_path) {
            Some(file) => self.document.open(Path::new(file), &self.span),
            None => Err(self.wrong("the path of a file, with / between folders")),
        }
    }

    /// Refuses text that names no file and looks like a misspelling of one of the `words`.
    pub fn check_spelling(&self, words: &[&str]) -> Result<(), Error> {
        let text = self.as_text().unwrap_or_default();
        match Hint::new(text, words.iter().copied()) {
            hint @ Hint::Nearest(_) if !text.contains('.') && !self.names_file() => Err(self
                .error(Cause::UnknownChoice {
                    key: self.name(),
                    found: Quoted::new(text),
                    hint,
                })),
            _ => Ok(()),
        }
    }

    /// The entries of a list. Any other value is a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Value<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue(PhantomData))
    }
}

struct AnyValue<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for AnyValue<T> {
    type Value = Value<T>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a number of at most 19 digits, or one with an exponent")
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Self::Value, E> {
        Ok(Value::Flag(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(Value::Number(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(Value::Number(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(Value::Number(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Value::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(table)).map(Value::Table)
    }
}

/// Reads a number of a domain, and also gives it exactly if it is whole.
impl Visitor<'_> for Domain {
    type Value = (f64, u64);

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.words)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Self::Value, E> {
        let wrong = |expected| E::invalid_value(Unexpected::Float(number), &expected);
        Ok((self.check(number).map_err(wrong)?, number as u64))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
        Ok((self.visit_f64::<E>(number as f64)?.0, number as u64))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
        Ok((self.visit_f64::<E>(number as f64)?.0, number))
    }
}

macro_rules! numbers {
    ($($name:ident($type:ty) = $domain:ident.$part:tt;)*) => {$(
        #[doc = concat!("A number in [`Domain::", stringify!($domain), "`].")]
        #[derive(Clone, Copy, Debug)]
        pub struct $name(pub $type);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Ok(Self(deserializer.deserialize_any(Domain::$domain)?.$part as $type))
            }
        }
    )*};
}

numbers! {
    Finite(f64) = FINITE.0;
    Positive(f64) = POSITIVE.0;
    NotNegative(f64) = NOT_NEGATIVE.0;
    Unit(f64) = UNIT.0;
    Probability(f64) = PROBABILITY.0;
    BlockLength(f64) = BLOCK.0;
    Whole(u64) = WHOLE.1;
    Count(usize) = COUNT.1;
}
