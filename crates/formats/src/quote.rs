//! Users' text in messages, and hints for names that are not known.

use derive_more::Display;
use itertools::Itertools;

/// A user's text in a message: in backticks, cut short, with invisible characters spelt out.
#[derive(Clone, Debug, Display)]
#[display("`{_0}`")]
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

/// Quotes the first few of `names`, and counts the rest.
pub fn list<'a>(names: impl IntoIterator<Item = &'a str>, most: usize) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(most).map(Quoted::new).join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Help with a name that is not known.
#[derive(Debug, Display)]
pub enum Hint {
    /// The known name that is nearest to it.
    #[display("did you mean {_0}?")]
    Nearest(Quoted),
    /// The known names, as none is near.
    #[display("the choices are {_0}")]
    Choices(String),
}

impl Hint {
    /// Looks among the `known` names for one that is close to `name`.
    pub fn new<'a>(name: &str, known: impl Iterator<Item = &'a str> + Clone) -> Self {
        let comparable = |text: &str| text.chars().take(64).collect::<String>().to_lowercase();
        let name = comparable(name);
        let likeness = |other| strsim::jaro_winkler(&name, &comparable(other));
        let scored = known.clone().map(|other| (likeness(other), other));
        match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((score, nearest)) if score >= 0.8 => Self::Nearest(Quoted::new(nearest)),
            _ => Self::Choices(list(known, 16)),
        }
    }
}
