//! The text of a problem file. It gives the line of each key, and opens the files that keys name.

use std::cell::RefCell;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::cause::Cause;
use super::explain::{Subject, explain};
use super::value::{Key, Value};
use crate::domain::Domain;
use crate::error::{Error, Place};
use crate::input::{self, Fingerprint, Folder, Input};
use crate::limits;
use crate::quote::{Hint, Quoted};

/// A TOML file, with the folder that holds the files it names.
pub struct Document {
    /// The file's name in messages.
    pub name: String,
    text: String,
    folder: Folder,
    fingerprint: Fingerprint,
    /// The spans of the values that have been opened as files.
    opened: RefCell<Vec<Range<usize>>>,
    /// Every file on disk that has been read.
    pub files: RefCell<Vec<PathBuf>>,
}

impl Document {
    /// Reads a `file` of the `folder`.
    pub fn read(folder: Folder, file: &Path) -> Result<Self, Error> {
        let name = folder.name_of(file);
        let place = Place::file(&name);
        let bytes = folder
            .open(file)
            .map_err(|error| place.error(input::Cause::Read(error)))?;
        let mut input = Input::new(name.clone(), bytes)?.into_text("a problem file in TOML")?;
        let bytes = input.read_up_to(limits::PROBLEM_BYTES.most + 1)?;
        limits::PROBLEM_BYTES.check(bytes.len(), || place)?;
        let text = String::from_utf8(bytes).map_err(|error| {
            let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
            Place::line(&name, line).error(input::Cause::NotUtf8)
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

    /// Reads the whole file into the struct of its sections.
    pub fn parse<File: DeserializeOwned>(&self) -> Result<File, Error> {
        toml::from_str(&self.text).map_err(|error: toml::de::Error| {
            let span = error.span().unwrap_or_default();
            let line = line_at(self.text.as_bytes(), span.start);
            let as_it_is = || Cause::Syntax {
                message: error.message().replace(char::is_control, " "),
                found: Quoted::new(self.text.lines().nth(line as usize - 1).unwrap_or("")),
            };
            let cause = explain::<File>(&self.text, &span, error.message());
            Place::line(&self.name, line).error(cause.unwrap_or_else(as_it_is))
        })
    }

    /// The line on which a key stands.
    pub fn place<T>(&self, key: &Key<T>) -> Place {
        Place::line(&self.name, line_at(self.text.as_bytes(), key.span.start))
    }

    /// The value as it was typed.
    pub fn source<T>(&self, key: &Key<T>) -> &str {
        self.text.get(key.span.clone()).unwrap_or("")
    }

    /// The name of the key, for a message.
    pub(crate) fn name_of<T>(&self, key: &Key<T>) -> Quoted {
        Quoted::new(&Subject::at(&self.text, &key.span).map_or_else(String::new, |found| found.key))
    }

    fn table_name<T>(&self, table: &Key<T>) -> String {
        Subject::at(&self.text, &table.span).map_or_else(String::new, |found| found.table_name())
    }

    /// Says that the value must be as `expected`, and quotes it.
    pub fn wrong<T>(&self, key: &Key<T>, expected: &str) -> Error {
        let cause = match Subject::at(&self.text, &key.span) {
            Some(subject) => subject.must_be(expected),
            None => Cause::WrongValue {
                subject: "this value".to_owned(),
                expected: expected.to_owned(),
                found: Quoted::new(self.source(key)),
            },
        };
        self.place(key).error(cause)
    }

    /// The value of the key `name` of `table`, which the other keys make necessary.
    pub fn require<'a, S, T>(
        &self,
        table: &Key<S>,
        name: &str,
        value: &'a Option<T>,
    ) -> Result<&'a T, Error> {
        value.as_ref().ok_or_else(|| {
            self.place(table).error(Cause::MissingKey {
                section: self.table_name(table),
                key: name.to_owned(),
            })
        })
    }

    /// Refuses a key that would have no effect, saying `when` it applies.
    pub fn forbid<T>(&self, key: &Option<Key<T>>, when: &'static str) -> Result<(), Error> {
        let Some(key) = key else { return Ok(()) };
        let name = self.name_of(key);
        Err(self.place(key).error(Cause::UnusedKey { key: name, when }))
    }

    /// The same for each of several keys, which [`given`](super::given) brings to one type.
    pub fn forbid_all(&self, keys: &[Option<Key<()>>], when: &'static str) -> Result<(), Error> {
        keys.iter().try_for_each(|key| self.forbid(key, when))
    }

    /// The error for a `table` that has none or several of the `keys`, each with its name.
    pub fn not_exactly_one<S>(&self, table: &Key<S>, keys: &[(&str, Option<Key<()>>)]) -> Error {
        let given = keys.iter().filter_map(|(_, key)| key.as_ref());
        let last = given.max_by_key(|key| key.span.start);
        let names: Vec<_> = keys.iter().map(|(name, _)| format!("`{name}`")).collect();
        self.place(last.unwrap_or(&table.at()))
            .error(Cause::ExactlyOne {
                section: self.table_name(table),
                choices: names.join(", "),
            })
    }

    /// A key's number, which must lie in the `domain`.
    pub fn number<T>(&self, key: &Key<Value<T>>, domain: Domain) -> Result<f64, Error> {
        match key.value {
            Value::Number(number) => domain.check(number),
            _ => Err(domain.words),
        }
        .map_err(|expected| self.wrong(key, expected))
    }

    /// A key's string.
    pub fn text<'a, T>(&self, key: &'a Key<Value<T>>) -> Result<&'a str, Error> {
        key.as_text()
            .ok_or_else(|| self.wrong(key, "text in quotes"))
    }

    /// The name of a state or an action, which may be typed as a number.
    pub fn label<'a, T>(&'a self, key: &'a Key<Value<T>>) -> Result<&'a str, Error> {
        match &key.value {
            Value::Text(label) => Ok(label),
            Value::Number(_) => Ok(self.source(key)),
            _ => Err(self.wrong(key, "a label")),
        }
    }

    /// Whether `text` is the path of a file, or at least ends as that of an array does.
    pub fn has_file(&self, text: &str) -> bool {
        let path = Path::new(text);
        let is_array = path
            .extension()
            .is_some_and(|extension| extension == "npy" || extension == "csv");
        is_array || self.folder.holds(path)
    }

    /// Opens the file that the value names.
    pub fn open<T>(&self, key: &Key<Value<T>>) -> Result<Input, Error> {
        // In double quotes, TOML reads the `\t` of `data\transitions.csv` as a tab.
        let is_path = |file: &&str| !file.is_empty() && !file.contains(char::is_control);
        let file = key.as_text().filter(is_path).map(Path::new);
        let file =
            file.ok_or_else(|| self.wrong(key, "the path of a file, with / between folders"))?;
        let path = self.folder.name_of(file);
        let bytes = match self.folder.open(file) {
            Ok(bytes) => self.fingerprint.watch(bytes),
            Err(source) => return Err(self.place(key).error(input::Cause::Open { path, source })),
        };
        self.files.borrow_mut().extend(self.folder.path_of(file));
        self.opened.borrow_mut().push(key.span.clone());
        Input::new(path, bytes)
    }

    /// Opens the file, where the key also takes one of the `words`. A word that is misspelt gets a hint.
    pub fn open_or_hint<T>(&self, key: &Key<Value<T>>, words: &[&str]) -> Result<Input, Error> {
        let text = key.as_text().unwrap_or_default();
        self.open(key)
            .map_err(|error| match Hint::new(text, words.iter().copied()) {
                hint @ Hint::Nearest(_) if !text.contains('.') => {
                    self.place(key).error(Cause::UnknownChoice {
                        key: self.name_of(key),
                        found: Quoted::new(text),
                        hint,
                    })
                }
                _ => error,
            })
    }

    /// A digest of the files that have been read, of every section but `[run]`, and of `theta0`.
    pub fn fingerprint(&self, theta0: &[f64]) -> String {
        if let Ok(sections) = DeTable::parse(&self.text) {
            let mut sections = sections.into_inner();
            sections.remove("run");
            self.digest_table(&sections);
        }
        self.fingerprint.add_numbers(theta0);
        self.fingerprint.to_hex()
    }

    /// Adds a table, whatever its layout, the order of its keys and the names of its files.
    fn digest_table(&self, table: &DeTable<'_>) {
        let mut entries: Vec<_> = table.iter().collect();
        entries.sort_by_key(|(key, _)| key.get_ref());
        self.fingerprint.add_word("{");
        for (key, value) in entries {
            self.fingerprint.add_word(key.get_ref());
            self.digest(value);
        }
        self.fingerprint.add_word("}");
    }

    fn digest(&self, value: &Spanned<DeValue<'_>>) {
        let digest = &self.fingerprint;
        match value.get_ref() {
            DeValue::Table(table) => self.digest_table(table),
            DeValue::Array(items) => {
                digest.add_word("[");
                items.iter().for_each(|item| self.digest(item));
                digest.add_word("]");
            }
            DeValue::Float(number) => digest.add_numbers(number.as_str().parse().ok().as_slice()),
            DeValue::Integer(number) => {
                let number = i128::from_str_radix(number.as_str(), number.radix());
                digest.add_numbers(number.ok().map(|number| number as f64).as_slice());
            }
            DeValue::String(_) if self.opened.borrow().contains(&value.span()) => {}
            DeValue::String(text) => digest.add_word(text),
            _ => digest.add_word(&self.text[value.span()]),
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
