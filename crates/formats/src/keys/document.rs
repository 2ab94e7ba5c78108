//! The text of a problem file. It gives the line of each key, and opens the files that keys name.

use std::cell::RefCell;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::cause::Cause;
use super::explain::explain;
use crate::error::{Error, Place};
use crate::input::{self, Fingerprint, Folder, Input};
use crate::limits;
use crate::quote::Quoted;

thread_local! {
    /// The document that [`Document::parse`] is reading. Serde hands a type no context, so this is
    /// how each key learns which file it stands in.
    static BEING_PARSED: RefCell<Option<Rc<Document>>> = const { RefCell::new(None) };
}

/// A TOML file, with the folder that holds the files it names.
pub struct Document {
    /// The file's name in messages.
    pub name: String,
    pub(super) text: String,
    pub(super) folder: Folder,
    fingerprint: Fingerprint,
    /// The spans of the values that have been opened as files.
    opened: RefCell<Vec<Range<usize>>>,
    /// Every file on disk that has been read.
    pub files: RefCell<Vec<PathBuf>>,
}

impl Document {
    /// Reads a `file` of the `folder`.
    pub fn read(folder: Folder, file: &Path) -> Result<Rc<Self>, Error> {
        let name = folder.name_of(file);
        let place = Place::file(&name);
        let unreadable = |error| place.error(input::Cause::Read(error));
        let bytes = folder.open(file).map_err(unreadable)?;
        let mut input = Input::new(name.clone(), bytes)?.into_text("a problem file in TOML")?;
        let bytes = input.read_up_to(limits::PROBLEM_BYTES.most + 1)?;
        limits::PROBLEM_BYTES.check(bytes.len(), || place)?;
        let text = String::from_utf8(bytes).map_err(|error| {
            let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
            Place::line(&name, line).error(input::Cause::NotUtf8)
        })?;
        Ok(Rc::new(Self {
            files: RefCell::new(folder.path_of(file).into_iter().collect()),
            name,
            text,
            folder,
            fingerprint: Fingerprint::default(),
            opened: RefCell::default(),
        }))
    }

    /// Reads the whole file into the struct of its sections.
    pub fn parse<File: DeserializeOwned>(self: &Rc<Self>) -> Result<File, Error> {
        BEING_PARSED.set(Some(self.clone()));
        let parsed = toml::from_str(&self.text).map_err(|error: toml::de::Error| {
            let span = error.span().unwrap_or_default();
            let line = line_at(self.text.as_bytes(), span.start);
            let as_it_is = || Cause::Syntax {
                message: error.message().replace(char::is_control, " "),
                found: Quoted::new(self.text.lines().nth(line as usize - 1).unwrap_or("")),
            };
            let cause = explain::<File>(&self.text, &span, error.message());
            Place::line(&self.name, line).error(cause.unwrap_or_else(as_it_is))
        });
        BEING_PARSED.set(None);
        parsed
    }

    pub(super) fn being_parsed() -> Option<Rc<Self>> {
        BEING_PARSED.with_borrow(Clone::clone)
    }

    /// The line that holds the byte at `offset`.
    pub(super) fn place(&self, offset: usize) -> Place {
        Place::line(&self.name, line_at(self.text.as_bytes(), offset))
    }

    /// Opens the `file` that the value at `span` names.
    pub(super) fn open(&self, file: &Path, span: &Range<usize>) -> Result<Input, Error> {
        let path = self.folder.name_of(file);
        let bytes = match self.folder.open(file) {
            Ok(bytes) => self.fingerprint.watch(bytes),
            Err(source) => {
                return Err(self
                    .place(span.start)
                    .error(input::Cause::Open { path, source }));
            }
        };
        self.files.borrow_mut().extend(self.folder.path_of(file));
        self.opened.borrow_mut().push(span.clone());
        Input::new(path, bytes)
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
    let before = text.iter().take(offset);
    1 + before.filter(|&&byte| byte == b'\n').count() as u64
}
