//! Users' text in messages, and hints for names that are not known.

use std::fmt;

/// A user's text in a message: in backticks, cut short, with invisible characters spelt out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quoted(String);

impl Quoted {
    /// Quotes a user's `text`.
    pub fn new(text: &str) -> Self {
        const LONGEST: usize = 60;
        let mut shown = String::new();
        for character in text.chars().take(LONGEST) {
            match character {
                '"' | '\'' | '\\' => shown.push(character),
                _ => shown.extend(character.escape_debug()),
            }
        }
        shown.extend(text.chars().nth(LONGEST).map(|_| '…'));
        Self(shown)
    }
}

impl fmt::Display for Quoted {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "`{}`", self.0)
    }
}

/// Quotes the first few of `names`, and counts the rest.
pub fn list<'a>(names: impl IntoIterator<Item = &'a str>, most: usize) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names
        .by_ref()
        .take(most)
        .map(|name| Quoted::new(name).to_string())
        .collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Help with a name that is not known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hint {
    /// The known name that is nearest to it.
    Nearest(Quoted),
    /// The known names, as none is near.
    Choices(String),
}

impl Hint {
    /// Looks among the `known` names for one that is close to `name`.
    pub fn new<'a>(name: &str, known: impl IntoIterator<Item = &'a str> + Clone) -> Self {
        let comparable = |text: &str| text.chars().take(64).collect::<String>().to_lowercase();
        let name = comparable(name);
        let scored = known
            .clone()
            .into_iter()
            .map(|k| (strsim::jaro_winkler(&name, &comparable(k)), k));
        match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((score, nearest)) if score >= 0.8 => Self::Nearest(Quoted::new(nearest)),
            _ => Self::Choices(list(known, 16)),
        }
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nearest(name) => write!(out, "did you mean {name}?"),
            Self::Choices(names) => write!(out, "the choices are {names}"),
        }
    }
}
