//! The one type of array.

use super::cause::Cause;
use super::matrix::{Matrix, Shape};
use super::npy::Npy;
use super::npz::Npz;
use super::sparse::Sparse;
use crate::domain::Domain;
use crate::error::{Error, Place};
use crate::input::{Format, Input};
use crate::keys::{Document, Key, Value};
use crate::limits;
use crate::quote::Quoted;
use crate::table::Text;

/// An array of real numbers, with any number of axes.
pub struct Array<'a> {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The last axis runs fastest. A sparse matrix that is kept as it is stored has none here.
    pub entries: Vec<f64>,
    sparse: Option<Sparse>,
    /// The names of the rows and columns, where a table gives them.
    pub row_names: Option<Vec<String>>,
    /// The names of the columns, if a table gave them.
    pub column_names: Option<Vec<String>>,
    document: &'a Document,
    key: Key<()>,
    origin: Origin,
}

/// What a key holds that takes an array, or else a table whose columns have certain names.
#[expect(missing_docs, reason = "each name says what it is")]
pub enum ArrayOrTable<'a> {
    Array(Box<Array<'a>>),
    Table(Text),
}

/// Where each entry of the first axis stands.
enum Origin {
    Typed(Vec<Key<()>>),
    File { name: String, lines: Vec<u64> },
}

impl<'a> Array<'a> {
    /// Reads a number, nested lists, or the file that the key names. Any shape may come back.
    pub fn read<T>(
        document: &'a Document,
        key: &Key<Value<T>>,
        domain: Domain,
        shape: Shape,
    ) -> Result<Self, Error> {
        Self::read_as_stored(document, key, domain, shape)?.into_dense()
    }

    /// The same, but a sparse matrix stays sparse. Read it by [`non_zeros`](Self::non_zeros) or
    /// [`entry`](Self::entry).
    pub fn read_as_stored<T>(
        document: &'a Document,
        key: &Key<Value<T>>,
        domain: Domain,
        shape: Shape,
    ) -> Result<Self, Error> {
        if key.as_text().is_some() {
            return Self::from_file(document, key, document.open(key)?, domain, shape);
        }
        let mut array = Self::empty(document, key);
        let mut first = Some(key);
        while let Some(Value::List(items)) = first.map(|key| &key.value) {
            array.shape.push(items.len());
            first = items.first();
        }
        array.read_nested(key, 0, domain)?;
        array.origin = Origin::Typed(key.items().iter().map(Key::at).collect());
        Ok(array)
    }

    /// The same, but a file that `is_table` is left to the caller. If the key also takes some `words`,
    /// a misspelt one gets a hint.
    pub fn read_or_table<T>(
        document: &'a Document,
        key: &Key<Value<T>>,
        words: &[&str],
        domain: Domain,
        shape: Shape,
        is_table: impl FnOnce(&Text) -> bool,
    ) -> Result<ArrayOrTable<'a>, Error> {
        let input = key.as_text().map(|_| document.open_or_hint(key, words));
        let array = match input.transpose()? {
            None => Self::read(document, key, domain, shape)?,
            Some(input) if input.format.is_table() => match Text::new(input)? {
                text if is_table(&text) => return Ok(ArrayOrTable::Table(text)),
                text => Self::from_text(document, key, text, domain, shape)?,
            },
            Some(input) => Self::from_file(document, key, input, domain, shape)?,
        };
        Ok(ArrayOrTable::Array(Box::new(array)))
    }

    /// Reads the file that has been opened for the key. A sparse matrix stays sparse.
    pub fn from_file<T>(
        document: &'a Document,
        key: &Key<T>,
        input: Input,
        domain: Domain,
        shape: Shape,
    ) -> Result<Self, Error> {
        let place = input.place();
        let origin = Origin::File {
            name: place.file.clone(),
            lines: Vec::new(),
        };
        match input.format {
            Format::Text | Format::Frame => {
                Self::from_text(document, key, Text::new(input)?, domain, shape)
            }
            Format::Npy => {
                let npy = Npy::read(input.bytes, &place, limits::ENTRIES)?;
                npy.check(domain, &place)?;
                Ok(Self {
                    shape: npy.shape,
                    entries: npy.entries,
                    origin,
                    ..Self::empty(document, key)
                })
            }
            Format::Npz => {
                let mut archive = Npz::open(input)?;
                if !Sparse::is_in(&archive, "") {
                    return Err(place.error(Cause::SeveralArrays));
                }
                let sparse = Sparse::read(&mut archive, "")?;
                sparse.check(domain, &place)?;
                let array = Self {
                    shape: sparse.shape.clone(),
                    sparse: Some(sparse),
                    origin,
                    ..Self::empty(document, key)
                };
                if array.is_vector() {
                    array.into_dense()
                } else {
                    Ok(array)
                }
            }
            _ => Err(input.wrong_format("a .npy file or a table")),
        }
    }

    /// Lists every entry of a sparse matrix in `entries`.
    pub fn into_dense(mut self) -> Result<Self, Error> {
        if let Some(sparse) = self.sparse.take() {
            self.entries = sparse.to_dense(&self.file_place())?;
        }
        Ok(self)
    }

    /// The entry at this position, where the last axis runs fastest.
    pub fn entry(&self, flat: usize) -> f64 {
        match &self.sparse {
            Some(sparse) => sparse.entry(flat),
            None => self.entries[flat],
        }
    }

    /// The entries that are not zero, each with its column, in one of the rows of this `width`.
    pub fn non_zeros(&self, row: usize, width: usize) -> impl Iterator<Item = (usize, f64)> {
        let (columns, values) = match &self.sparse {
            Some(sparse) => sparse.row(row),
            None => (&[][..], &self.entries[row * width..][..width]),
        };
        let column = |index: usize| columns.get(index).map_or(index, |&column| column as usize);
        let entries = values
            .iter()
            .enumerate()
            .filter(|&(_, &value)| value != 0.0);
        entries.map(move |(index, &value)| (column(index), value))
    }

    /// Reads a table that holds a bare matrix.
    fn from_text<T>(
        document: &'a Document,
        key: &Key<T>,
        text: Text,
        domain: Domain,
        shape: Shape,
    ) -> Result<Self, Error> {
        let name = text.file().to_owned();
        let matrix = Matrix::read(text, domain, shape)?;
        Ok(Self {
            shape: vec![matrix.lines.len(), matrix.width],
            entries: matrix.entries,
            row_names: matrix.row_names,
            column_names: matrix.column_names,
            origin: Origin::File {
                name,
                lines: matrix.lines,
            },
            ..Self::empty(document, key)
        })
    }

    /// Reads a list of finite numbers, of the given length if there is one.
    pub fn vector<T>(
        document: &'a Document,
        key: &Key<Value<T>>,
        length: Option<usize>,
    ) -> Result<Vec<f64>, Error> {
        let array = Self::read(document, key, Domain::FINITE, Shape::Vector(length))?;
        match length {
            _ if array.is_vector() && length.is_none_or(|length| length == array.entries.len()) => {
                Ok(array.entries)
            }
            Some(length) => {
                Err(array.wrong_shape(format!("[{length}], a list of that many numbers")))
            }
            None => Err(array.wrong_shape("[n], a list of numbers")),
        }
    }

    /// Reads such a list, or one number that stands for every entry.
    pub fn vector_or_number<T>(
        document: &'a Document,
        key: &Key<Value<T>>,
        length: usize,
    ) -> Result<Vec<f64>, Error> {
        match key.value {
            Value::Number(_) => Ok(vec![document.number(key, Domain::FINITE)?; length]),
            _ => Self::vector(document, key, Some(length)),
        }
    }

    /// Whether it is a number, a list, or a file of one row or one column.
    pub fn is_vector(&self) -> bool {
        match self.shape[..] {
            [] | [_] => true,
            [1, _] | [_, 1] => matches!(self.origin, Origin::File { .. }),
            _ => false,
        }
    }

    /// Gives a file of one row or one column the shape `[n]`.
    pub fn flattened(mut self) -> Self {
        if self.shape.len() == 2 && self.is_vector() {
            let names = self.column_names.take();
            if self.shape[1] > 1 {
                self.row_names = names;
                if let Origin::File { lines, .. } = &mut self.origin {
                    *lines = lines.repeat(self.entries.len());
                }
            }
            self.shape = vec![self.entries.len()];
        }
        self
    }

    /// The shape and places of a list whose entries are not numbers.
    pub fn of_items<T>(document: &'a Document, key: &Key<Value<T>>) -> Self {
        Self {
            shape: vec![key.items().len()],
            origin: Origin::Typed(key.items().iter().map(Key::at).collect()),
            ..Self::empty(document, key)
        }
    }

    /// The error for an array that does not have the `expected` shape.
    pub fn wrong_shape(&self, expected: impl Into<String>) -> Error {
        self.error(|key| Cause::Shape {
            key,
            expected: expected.into(),
            found: self.shape.clone(),
        })
    }

    /// An error at the key, whose name `cause` is given.
    pub(super) fn error(&self, cause: impl FnOnce(Quoted) -> Cause) -> Error {
        self.document
            .place(&self.key)
            .error(cause(self.document.name_of(&self.key)))
    }

    /// The file, or the key if the array is typed in.
    pub fn file_place(&self) -> Place {
        match &self.origin {
            Origin::Typed(_) => self.document.place(&self.key),
            Origin::File { name, .. } => Place::file(name),
        }
    }

    /// Where the entry `index` of the first axis stands.
    pub fn place_of(&self, index: usize) -> Place {
        match &self.origin {
            Origin::Typed(items) => self.document.place(items.get(index).unwrap_or(&self.key)),
            Origin::File { name, lines } => Place {
                file: name.clone(),
                line: lines.get(index).copied(),
            },
        }
    }

    fn empty<T>(document: &'a Document, key: &Key<T>) -> Self {
        Self {
            shape: Vec::new(),
            entries: Vec::new(),
            sparse: None,
            row_names: None,
            column_names: None,
            document,
            key: key.at(),
            origin: Origin::Typed(Vec::new()),
        }
    }

    fn read_nested<T>(
        &mut self,
        key: &Key<Value<T>>,
        axis: usize,
        domain: Domain,
    ) -> Result<(), Error> {
        let document = self.document;
        match (self.shape.get(axis), &key.value) {
            (None, &Value::Flag(flag)) if axis > 0 => self.entries.push(f64::from(flag)),
            (None, _) => self.entries.push(document.number(key, domain)?),
            (Some(&expected), Value::List(items)) if items.len() != expected => {
                return Err(document.place(key).error(Cause::Ragged {
                    key: document.name_of(key),
                    found: items.len(),
                    expected,
                }));
            }
            (Some(_), Value::List(items)) => {
                for item in items {
                    self.read_nested(item, axis + 1, domain)?;
                }
            }
            (Some(_), _) => return Err(document.wrong(key, "a list, like the first at its depth")),
        }
        Ok(())
    }
}
