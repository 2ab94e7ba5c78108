use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A part of an answer that not every command computes, and that not every problem has.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Part<T> {
    /// The command does not compute it. JSON leaves it out.
    #[default]
    Absent,
    /// It does not exist, and a note says why.
    Null,
    /// It was computed.
    Present(T),
}

impl<T> Part<T> {
    /// The part, if it is there.
    pub fn get(&self) -> Option<&T> {
        match self {
            Self::Present(part) => Some(part),
            _ => None,
        }
    }

    /// Whether the command left it out.
    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }
}

impl<T> From<Option<T>> for Part<T> {
    fn from(part: Option<T>) -> Self {
        part.map_or(Self::Null, Self::Present)
    }
}

impl<T: Serialize> Serialize for Part<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.get().serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Part<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Option::deserialize(deserializer).map(Self::from)
    }
}
