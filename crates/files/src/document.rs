//! The TOML file, read so that every value knows its line.

use std::cell::RefCell;
use std::ops::Range;
use std::path::{Path, PathBuf};

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::files::{Folder, Input};
use super::fingerprint::Fingerprint;
use super::{Cause, Error, Hint, Place, Quoted, limits};

/// The text of a problem file.
pub(super) struct Document {
    pub name: String,
    text: String,
    folder: Folder,
    pub fingerprint: Fingerprint,
    /// The spans of the values that have been opened as files.
    opened: RefCell<Vec<Range<usize>>>,
    /// Every file on disk that has been read.
    pub files: RefCell<Vec<PathBuf>>,
}

impl Document {
    pub fn read(folder: Folder, file: &Path) -> Result<Self, Error> {
        let name = folder.name_of(file);
        let opened = folder
            .open(file)
            .map_err(|error| Place::file(&name).error(Cause::Read(error)))?;
        let mut bytes = Vec::new();
        opened
            .into_text()
            .read_up_to(limits::PROBLEM_BYTES.most + 1, &mut bytes)?;
        limits::PROBLEM_BYTES.check(bytes.len(), || Place::file(&name))?;
        let text = String::from_utf8(bytes).map_err(|error| {
            let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
            Place::line(&name, line).error(Cause::NotUtf8)
        })?;
        Ok(Self {
            files: RefCell::new(folder.path_of(file).into_iter().collect()),
            name,
            text,
            folder,
            fingerprint: Fingerprint::default(),
            opened: RefCell::default(),
        })
    }

    pub fn parse(&self) -> Result<DeTable<'_>, Error> {
        DeTable::parse(&self.text)
            .map(Spanned::into_inner)
            .map_err(|error| {
                let place = self.place(error.span());
                let line = self
                    .text
                    .lines()
                    .nth(place.line.unwrap_or(1) as usize - 1)
                    .unwrap_or("");
                place.error(Cause::Syntax {
                    message: error.message().to_owned(),
                    found: Quoted::new(line),
                })
            })
    }

    fn place(&self, span: Option<Range<usize>>) -> Place {
        Place {
            file: self.name.clone(),
            line: span.map(|at| line_at(self.text.as_bytes(), at.start)),
        }
    }
}

fn line_at(text: &[u8], offset: usize) -> u64 {
    1 + text
        .iter()
        .take(offset)
        .filter(|&&byte| byte == b'\n')
        .count() as u64
}

/// A TOML table.
pub(super) struct Section<'a> {
    document: &'a Document,
    table: &'a DeTable<'a>,
    /// `None` at the top of the file.
    value: Option<Value<'a>>,
}

impl<'a> Section<'a> {
    pub fn top(document: &'a Document, table: &'a DeTable<'a>) -> Self {
        Self {
            document,
            table,
            value: None,
        }
    }

    pub fn place(&self) -> Place {
        self.document
            .place(self.value.map(|value| value.value.span()))
    }

    fn name(&self) -> String {
        match self.value {
            None => "a problem file".to_owned(),
            Some(value) if value.source().starts_with('[') => value.source().to_owned(),
            Some(value) => Quoted::new(value.key).to_string(),
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = Value<'a>> + use<'a> {
        let document = self.document;
        self.table.iter().map(move |(key, value)| Value {
            document,
            key: key.get_ref(),
            listed: false,
            value,
        })
    }

    /// Refuses keys that are not `known`. A key of one of the `others` is pointed to its section.
    pub fn allow(&self, known: &[&str], others: &[(&'static str, &[&str])]) -> Result<(), Error> {
        let Some(stray) = self.entries().find(|entry| !known.contains(&entry.key)) else {
            return Ok(());
        };
        let key = Quoted::new(stray.key);
        Err(stray.error(
            match others.iter().find(|(_, keys)| keys.contains(&stray.key)) {
                Some(&(section, _)) => Cause::MisplacedKey { key, section },
                None => {
                    let hint = Hint::new(stray.key, known.iter().copied());
                    Cause::UnknownKey {
                        key,
                        section: format!("in {}", self.name()),
                        hint,
                    }
                }
            },
        ))
    }

    /// Refuses `keys` that would have no effect, saying `when` they apply.
    pub fn forbid(&self, keys: &[&str], when: &'static str) -> Result<(), Error> {
        match self.entries().find(|entry| keys.contains(&entry.key)) {
            Some(entry) => Err(entry.error(Cause::UnusedKey {
                key: entry.key.to_owned(),
                when,
            })),
            None => Ok(()),
        }
    }

    pub fn get(&self, key: &str) -> Option<Value<'a>> {
        self.entries().find(|entry| entry.key == key)
    }

    pub fn require(&self, key: &'static str) -> Result<Value<'a>, Error> {
        self.get(key).ok_or_else(|| {
            self.place().error(Cause::MissingKey {
                section: self.name(),
                key,
            })
        })
    }

    /// Reads the key with `read`, if it is there.
    pub fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(Value<'a>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        self.get(key).map(read).transpose()
    }

    /// The value of the one key among `keys` that is there.
    pub fn one_of(&self, keys: &[&str]) -> Result<Value<'a>, Error> {
        let mut given = self.entries().filter(|entry| keys.contains(&entry.key));
        let place = match (given.next(), given.next()) {
            (Some(only), None) => return Ok(only),
            (_, Some(second)) => second.place(),
            (None, None) => self.place(),
        };
        let show = |key| {
            if self.value.is_none() {
                format!("[{key}]")
            } else {
                format!("`{key}`")
            }
        };
        Err(place.error(Cause::ExactlyOne {
            section: self.name(),
            choices: keys.iter().map(show).collect(),
        }))
    }
}

/// What a number must be, and the words for it.
#[derive(Clone, Copy)]
pub(super) struct Domain {
    pub words: &'static str,
    pub contains: fn(f64) -> bool,
}

impl Domain {
    pub const FINITE: Self = Self {
        words: "a finite number",
        contains: f64::is_finite,
    };
    pub const POSITIVE: Self = Self {
        words: "a positive number",
        contains: |x| x > 0.0 && x.is_finite(),
    };
    pub const NOT_NEGATIVE: Self = Self {
        words: "a number, zero or more",
        contains: |x| x >= 0.0 && x.is_finite(),
    };
    pub const UNIT: Self = Self {
        words: "a number from 0 to 1",
        contains: |x| (0.0..=1.0).contains(&x),
    };
    pub const BLOCK: Self = Self {
        words: "a length, 1 or more",
        contains: |x| x >= 1.0 && x.is_finite(),
    };
    /// A sum of rounded probabilities can pass 1.
    pub const PROBABILITY: Self = Self {
        words: "a probability, from 0 to 1",
        contains: |x| (0.0..=1.0 + super::rounding::TOLERANCE).contains(&x),
    };
}

/// A TOML value, with the key that it stands under.
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    document: &'a Document,
    pub key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
    /// Whether it is an entry of a list.
    listed: bool,
}

impl<'a> Value<'a> {
    pub fn place(self) -> Place {
        self.document.place(Some(self.value.span()))
    }

    pub fn error(self, cause: impl Into<Cause>) -> Error {
        self.place().error(cause)
    }

    /// The value as it was typed.
    pub fn source(self) -> &'a str {
        self.document.text.get(self.value.span()).unwrap_or("")
    }

    pub fn wrong(self, expected: &'static str) -> Error {
        let part = if self.listed { "an entry of " } else { "" };
        self.error(Cause::WrongValue {
            subject: format!("{part}{}", Quoted::new(self.key)),
            expected,
            found: Quoted::new(self.source()),
        })
    }

    pub fn as_text(self) -> Option<&'a str> {
        self.value.get_ref().as_str()
    }

    pub fn as_section(self) -> Option<Section<'a>> {
        let table = self.value.get_ref().as_table()?;
        Some(Section {
            document: self.document,
            table,
            value: Some(self),
        })
    }

    pub fn as_list(self) -> Option<impl ExactSizeIterator<Item = Self>> {
        Some(
            self.value
                .get_ref()
                .as_array()?
                .iter()
                .map(move |value| Self {
                    value,
                    listed: true,
                    ..self
                }),
        )
    }

    fn as_integer(self) -> Option<i128> {
        let integer = self.value.get_ref().as_integer()?;
        i128::from_str_radix(integer.as_str(), integer.radix()).ok()
    }

    pub fn as_number(self) -> Option<f64> {
        match self.value.get_ref() {
            DeValue::Float(float) => float.as_str().parse().ok(),
            _ => self.as_integer().map(|integer| integer as f64),
        }
    }

    pub fn text(self) -> Result<&'a str, Error> {
        self.as_text().ok_or_else(|| self.wrong("text in quotes"))
    }

    pub fn section(self) -> Result<Section<'a>, Error> {
        self.as_section()
            .ok_or_else(|| self.wrong("a table of keys"))
    }

    pub fn flag(self) -> Result<bool, Error> {
        self.value
            .get_ref()
            .as_bool()
            .ok_or_else(|| self.wrong("true or false"))
    }

    pub fn number(self, domain: Domain) -> Result<f64, Error> {
        match self.as_number() {
            Some(number) if (domain.contains)(number) => Ok(number),
            None if self
                .as_text()
                .is_some_and(|text| text.parse::<f64>().is_ok()) =>
            {
                Err(self.wrong("a number without quotes"))
            }
            _ => Err(self.wrong(domain.words)),
        }
    }

    /// A whole number, which may be typed as `1e6`.
    pub fn whole(self) -> Result<u64, Error> {
        let words = "a whole number, zero or more";
        let contains = |x: f64| x.fract() == 0.0 && (0.0..u64::MAX as f64).contains(&x);
        match self
            .as_integer()
            .and_then(|integer| u64::try_from(integer).ok())
        {
            Some(whole) => Ok(whole),
            None => Ok(self.number(Domain { words, contains })? as u64),
        }
    }

    /// A whole number from 1.
    pub fn count(self) -> Result<usize, Error> {
        self.number(Domain {
            words: "a whole number, 1 or more",
            contains: |x| x >= 1.0 && x.fract() == 0.0,
        })?;
        Ok(usize::try_from(self.whole()?).unwrap_or(usize::MAX))
    }

    /// The name of a state, which may be typed as a number.
    pub fn label(self) -> Result<&'a str, Error> {
        let number = || self.as_number().map(|_| self.source());
        self.as_text()
            .or_else(number)
            .ok_or_else(|| self.wrong("the label of a state"))
    }

    /// One of `choices`.
    pub fn choice(self, choices: &[&str]) -> Result<&'a str, Error> {
        let text = self.text()?;
        if choices.contains(&text) {
            return Ok(text);
        }
        let hint = Hint::new(text, choices.iter().copied());
        Err(self.error(Cause::UnknownChoice {
            key: self.key.to_owned(),
            found: Quoted::new(text),
            hint,
        }))
    }

    /// A list of names that is not empty.
    pub fn names(self) -> Result<Vec<&'a str>, Error> {
        let names = self.as_list().filter(|names| names.len() > 0);
        names
            .ok_or_else(|| self.wrong("a list of names"))?
            .map(Self::text)
            .collect()
    }

    /// Opens the file that this value names.
    pub fn open(self) -> Result<Input, Error> {
        let (folder, file) = (&self.document.folder, self.text()?);
        // In double quotes, TOML reads the `\t` of `data\transitions.csv` as a tab.
        if file.is_empty() || file.contains(char::is_control) {
            return Err(self.wrong("the path of a file, with / between folders"));
        }
        let input = folder.open(Path::new(file)).map_err(|source| {
            let path = folder.name_of(Path::new(file));
            self.error(Cause::Open { path, source })
        })?;
        self.document
            .files
            .borrow_mut()
            .extend(folder.path_of(Path::new(file)));
        self.document.opened.borrow_mut().push(self.value.span());
        Ok(Input {
            bytes: self.document.fingerprint.watch(input.bytes),
            ..input
        })
    }

    pub fn was_opened(self) -> bool {
        self.document.opened.borrow().contains(&self.value.span())
    }
}
