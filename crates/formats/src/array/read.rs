//! The one type of array.

use itertools::Itertools;

use super::cause::Cause;
use super::matrix::{Matrix, Shape};
use super::sparse::Sparse;
use crate::domain::Domain;
use crate::error::{Error, Place};
use crate::input::{Format, Input};
use crate::keys::{Key, Value};
use crate::numpy::{Npy, Npz, check_entries};
use crate::table::Text;

/// An array of real numbers, with any number of axes.
pub struct Array {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The last axis runs fastest. A sparse matrix that is kept as it is stored has none here.
    pub entries: Vec<f64>,
    sparse: Option<Sparse>,
    /// The names of the rows, if a table gave them.
    pub row_names: Option<Vec<String>>,
    /// The names of the columns, if a table gave them.
    pub column_names: Option<Vec<String>>,
    pub(super) key: Key<()>,
    origin: Origin,
}

/// What a key holds that takes an array, or else a table whose columns have certain names.
#[expect(missing_docs, reason = "each name says what it is")]
pub enum ArrayOrTable {
    Array(Array),
    Table(Text),
}

/// Where each entry of the first axis stands.
enum Origin {
    Typed(Vec<Key<()>>),
    File { name: String, lines: Vec<u64> },
}

impl Array {
    /// Reads a number, nested lists, or the file that the key names. Any shape may come back.
    pub fn read<T>(key: &Key<Value<T>>, domain: Domain, shape: Shape) -> Result<Self, Error> {
        Self::read_as_stored(key, domain, shape)?.into_dense()
    }

    /// The same, but a sparse matrix stays sparse. Read it by [`non_zeros`](Self::non_zeros) or
    /// [`entry`](Self::entry).
    pub fn read_as_stored<T>(
        key: &Key<Value<T>>,
        domain: Domain,
        shape: Shape,
    ) -> Result<Self, Error> {
        let mut array = Self::of_items(key);
        match key.value {
            Value::Text(_) => array.read_file(key.open()?, domain, shape)?,
            _ => array.read_lists(key, domain)?,
        }
        Ok(array)
    }

    /// The same, but a file that `is_table` is left to the caller.
    pub fn read_or_table<T>(
        key: &Key<Value<T>>,
        domain: Domain,
        shape: Shape,
        is_table: impl FnOnce(&Text) -> bool,
    ) -> Result<ArrayOrTable, Error> {
        let mut array = Self::of_items(key);
        match key.as_text().map(|_| key.open()).transpose()? {
            None => array.read_lists(key, domain)?,
            Some(input) if input.format.is_table() => match Text::new(input)? {
                text if is_table(&text) => return Ok(ArrayOrTable::Table(text)),
                text => array.read_table(text, domain, shape)?,
            },
            Some(input) => array.read_file(input, domain, shape)?,
        }
        Ok(ArrayOrTable::Array(array))
    }

    /// The shape and places of a list, without its entries.
    pub fn of_items<T>(key: &Key<Value<T>>) -> Self {
        Self {
            shape: vec![key.items().len()],
            entries: Vec::new(),
            sparse: None,
            row_names: None,
            column_names: None,
            key: key.at(),
            origin: Origin::Typed(key.items().iter().map(Key::at).collect()),
        }
    }

    fn read_file(&mut self, input: Input, domain: Domain, shape: Shape) -> Result<(), Error> {
        let place = input.place();
        self.origin = Origin::File {
            name: place.file.clone(),
            lines: Vec::new(),
        };
        match input.format {
            Format::Text | Format::Frame => self.read_table(Text::new(input)?, domain, shape),
            Format::Npy => {
                let npy = Npy::read(input.bytes, &place)?;
                self.shape = npy.shape.clone();
                self.entries = npy.into_real(&place)?;
                let entries = self.entries.iter().copied().enumerate();
                check_entries(entries, &self.shape, domain, &place)
            }
            Format::Npz => {
                let mut archive = Npz::open(input)?;
                if !Sparse::is_in(&archive, "") {
                    return Err(place.error(Cause::SeveralArrays));
                }
                let sparse = Sparse::read(&mut archive, "")?;
                sparse.check(domain, &place)?;
                self.shape = sparse.shape.clone();
                if self.is_vector() {
                    self.entries = sparse.to_dense(&place)?
                } else {
                    self.sparse = Some(sparse)
                }
                Ok(())
            }
            _ => Err(input.wrong_format("a .npy file or a table")),
        }
    }

    /// Reads a table that holds a bare matrix.
    fn read_table(&mut self, text: Text, domain: Domain, shape: Shape) -> Result<(), Error> {
        let name = text.file().to_owned();
        let matrix = Matrix::read(text, domain, shape)?;
        let lines = matrix.lines;
        self.shape = vec![lines.len(), matrix.width];
        self.entries = matrix.entries;
        self.row_names = matrix.row_names;
        self.column_names = matrix.column_names;
        self.origin = Origin::File { name, lines };
        Ok(())
    }

    /// Reads a number or nested lists. The first list at each depth gives the length of that axis.
    fn read_lists<T>(&mut self, key: &Key<Value<T>>, domain: Domain) -> Result<(), Error> {
        self.shape.clear();
        let mut first = Some(key);
        while let Some(Value::List(items)) = first.map(|key| &key.value) {
            self.shape.push(items.len());
            first = items.first();
        }
        self.read_axis(key, 0, domain)
    }

    fn read_axis<T>(
        &mut self,
        key: &Key<Value<T>>,
        axis: usize,
        domain: Domain,
    ) -> Result<(), Error> {
        match (self.shape.get(axis), &key.value) {
            (None, &Value::Flag(flag)) if axis > 0 => self.entries.push(f64::from(flag)),
            (None, _) => self.entries.push(key.number(domain)?),
            (Some(&expected), Value::List(items)) if items.len() != expected => {
                return Err(key.error(Cause::Ragged {
                    key: key.name(),
                    found: items.len(),
                    expected,
                }));
            }
            (Some(_), Value::List(items)) => {
                for item in items {
                    self.read_axis(item, axis + 1, domain)?;
                }
            }
            (Some(_), _) => return Err(key.wrong("a list, like the first at its depth")),
        }
        Ok(())
    }

    /// Reads a list of finite numbers, of the given length if there is one.
    pub fn vector<T>(key: &Key<Value<T>>, length: Option<usize>) -> Result<Vec<f64>, Error> {
        let array = Self::read(key, Domain::FINITE, Shape::Vector(length))?;
        if array.is_vector() && length.is_none_or(|length| length == array.entries.len()) {
            return Ok(array.entries);
        }
        Err(match length {
            Some(length) => array.wrong_shape(format!("[{length}], a list of that many numbers")),
            None => array.wrong_shape("[n], a list of numbers"),
        })
    }

    /// Reads such a list, or one number that stands for every entry.
    pub fn vector_or_number<T>(key: &Key<Value<T>>, length: usize) -> Result<Vec<f64>, Error> {
        match key.value {
            Value::Number(_) => Ok(vec![key.number(Domain::FINITE)?; length]),
            _ => Self::vector(key, Some(length)),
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
        let indices = values.iter().positions(|&value| value != 0.0);
        indices.map(move |index| (column(index), values[index]))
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

    /// The error for an array that does not have the `expected` shape.
    pub fn wrong_shape(&self, expected: impl Into<String>) -> Error {
        self.key.error(Cause::Shape {
            key: self.key.name(),
            expected: expected.into(),
            found: self.shape.clone(),
        })
    }

    /// The file, or the key if the array is typed in.
    pub fn file_place(&self) -> Place {
        match &self.origin {
            Origin::Typed(_) => self.key.place(),
            Origin::File { name, .. } => Place::file(name),
        }
    }

    /// Where the entry `index` of the first axis stands.
    pub fn place_of(&self, index: usize) -> Place {
        match &self.origin {
            Origin::Typed(items) => items.get(index).unwrap_or(&self.key).place(),
            Origin::File { name, lines } => Place {
                file: name.clone(),
                line: lines.get(index).copied(),
            },
        }
    }
}
