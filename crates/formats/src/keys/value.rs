//! The types of the values of keys.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, Range};

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Unexpected, Visitor};
use toml::Spanned;

use crate::domain::Domain;

/// A value with its place in the problem file, from which a message finds its line and its key.
#[derive(Clone, Debug)]
pub struct Key<T> {
    /// What the key is set to.
    pub value: T,
    pub(super) span: Range<usize>,
}

impl<T> Key<T> {
    /// The place alone.
    pub fn at(&self) -> Key<()> {
        Key {
            value: (),
            span: self.span.clone(),
        }
    }
}

impl Key<()> {
    /// A value at this place.
    pub fn holding<T>(self, value: T) -> Key<T> {
        Key {
            value,
            span: self.span,
        }
    }
}

/// The place of a key, if it is given.
pub fn given<T>(key: &Option<Key<T>>) -> Option<Key<()>> {
    key.as_ref().map(Key::at)
}

impl<T> Deref for Key<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Key<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<T>::deserialize(deserializer)?;
        Ok(Self {
            span: spanned.span(),
            value: spanned.into_inner(),
        })
    }
}

/// The value of a key that takes several forms, as every array does. `T` holds the keys of a table.
///
/// An untagged enum would lose the places of the parts, and with them the lines of messages.
#[derive(Clone, Debug)]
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

impl<T> Value<T> {
    /// The string, if it is one.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

impl<T> Key<Value<T>> {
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
