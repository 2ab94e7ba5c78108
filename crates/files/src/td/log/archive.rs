//! A log in a `.npz` archive, in which each array is a column and has a row for each transition.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};

use itertools::Itertools;
use surestep_formats::{Column, Domain, Error, Header, Input, Npz, Place, Sparse};

use super::marks::Marks;
use super::names::{NEXT_STATE, REWARD, STATE, take_given};
use super::record::{Log, Record};
use crate::limits;
use crate::td::log_keys::Columns;

/// The rows that are looked at to tell what a column holds.
const PREVIEWED_ROWS: usize = 100_000;

const FLAG: Domain = Domain::new("0 or 1", |x| x == 0.0 || x == 1.0);

const LABEL: Domain = Domain::new(
    "a whole number, to be a label (for other observations, `features` is a family or \
        \"observations\")",
    |x| x.fract() == 0.0 && x.abs() < 1e19,
);

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("the array must have {expected}, but has the shape {found:?}")]
    Shape { expected: String, found: Vec<usize> },
    #[error("the entry in row {row}, counted from 0, must be {expected}, but is {value:?}")]
    WrongEntry {
        row: usize,
        expected: &'static str,
        value: f64,
    },
}

/// Which of an array's rows belongs to a transition.
#[derive(Clone, Copy)]
enum Alignment {
    /// The one with its index.
    Plain,
    /// The array also has the last observation of each episode, as in Minari. This is the row of the
    /// observation before the transition, plus the given number.
    WithLast(usize),
}

/// One array, which is unpacked when it is first needed.
struct Member {
    name: String,
    place: Place,
    /// Empty if the member is no array that can be read.
    shape: Vec<usize>,
    entries: OnceCell<Vec<f64>>,
    /// Whether it is a sparse matrix, whose arrays are `NAME/data` and the others of SciPy's `save_npz`.
    is_sparse: bool,
    sparse: OnceCell<Sparse>,
}

impl Member {
    fn rows(&self) -> usize {
        self.shape.first().copied().unwrap_or(0)
    }

    fn width(&self) -> usize {
        (self.shape.iter().skip(1)).fold(1, |width, &size| size.saturating_mul(width))
    }

    fn wrong_shape(&self, expected: String) -> Error {
        let found = self.shape.clone();
        self.place.error(Cause::Shape { expected, found })
    }
}

/// The name of the member that an `array` belongs to, and whether that is a sparse matrix.
fn member_of(npz: &Npz, array: &str) -> (String, bool) {
    match array.rsplit_once('/') {
        Some((matrix, _)) if Sparse::is_in(npz, &format!("{matrix}/")) => (matrix.to_owned(), true),
        _ => (array.to_owned(), false),
    }
}

pub(super) struct Archive {
    header: Header,
    npz: RefCell<Npz>,
    members: Vec<Member>,
    /// The member behind each column.
    columns: Vec<(usize, Alignment)>,
    rows: usize,
    /// For each transition, the number of episodes that have ended before it.
    ended: Vec<u32>,
    unpacked_entries: Cell<usize>,
}

impl Archive {
    /// Reads the names and shapes of the arrays. An archive past a limit is refused from those.
    pub fn open(input: Input, columns: &Columns) -> Result<Self, Error> {
        let place = input.place();
        let mut npz = Npz::open(input)?;
        limits::ARCHIVE_ARRAYS.check(npz.names.len(), || place.clone())?;
        let mut members = Vec::new();
        let arrays = npz.names.iter().map(|array| member_of(&npz, array));
        for (name, is_sparse) in arrays.unique_by(|(name, _)| name.clone()).collect_vec() {
            let shape = if is_sparse {
                Sparse::shape(&mut npz, &format!("{name}/"))?
            } else {
                npz.shape(&name).unwrap_or_default()
            };
            members.push(Member {
                place: npz.place_of(&name),
                name,
                shape,
                entries: OnceCell::new(),
                is_sparse,
                sparse: OnceCell::new(),
            });
        }
        let mut names = members.iter().map(|one| one.name.clone()).collect_vec();
        let mut archive = Self {
            header: Header::new(names.clone(), place.clone()),
            npz: RefCell::new(npz),
            columns: (0..members.len()).map(|i| (i, Alignment::Plain)).collect(),
            members,
            rows: 0,
            ended: Vec::new(),
            unpacked_entries: Cell::new(0),
        };
        take_given(&mut archive.header, columns)?;
        let rewards = REWARD.require(&mut archive.header, columns)?;
        archive.rows = archive.members[rewards.index()].rows();
        limits::FEATURE_ROWS.check(archive.rows, || place.clone())?;
        archive.entries(rewards.index())?;
        if archive.members.iter().any(|one| one.rows() > archive.rows) {
            archive.align(columns, &mut names)?;
        }
        archive.header = Header::new(names, place);
        Ok(archive)
    }

    /// Gives each array that has the last observation of every episode a column of next observations.
    fn align(&mut self, columns: &Columns, names: &mut Vec<String>) -> Result<(), Error> {
        let has_next = NEXT_STATE.is_in(&self.header, columns);
        let state = STATE.find(&mut self.header, columns)?.map(Column::index);
        let mut marks = Marks::find(self, columns)?;
        let mut episodes = 0;
        for row in 0..self.rows {
            episodes += u32::from(marks.read(&ArchiveRow { archive: self, row })?.begins());
            self.ended.push(episodes - 1);
        }
        for (index, member) in self.members.iter().enumerate() {
            if member.rows() != self.rows + episodes as usize {
                continue;
            }
            self.columns[index].1 = Alignment::WithLast(0);
            let name = format!("next_{}", names[index]);
            let is_given = names.contains(&name) || has_next && state == Some(index);
            if !is_given {
                names.push(name);
                self.columns.push((index, Alignment::WithLast(1)));
            }
        }
        Ok(())
    }

    fn entries(&self, index: usize) -> Result<&[f64], Error> {
        let member = &self.members[index];
        if let Some(entries) = member.entries.get() {
            return Ok(entries);
        }
        let place = &member.place;
        let count = member.rows().saturating_mul(member.width());
        let total = count.saturating_add(self.unpacked_entries.get());
        limits::ENTRIES.check(total, || place.clone())?;
        self.check_rows(index)?;
        let entries = if member.is_sparse {
            self.unpack_sparse(index)?.to_dense(place)?
        } else {
            self.npz
                .borrow_mut()
                .numbers(&member.name)?
                .into_real(place)?
        };
        if member.shape.is_empty() {
            return Err(member.wrong_shape("a row for each transition".to_owned()));
        }
        self.unpacked_entries.set(total);
        Ok(member.entries.get_or_init(|| entries))
    }

    fn check_rows(&self, index: usize) -> Result<(), Error> {
        let member = &self.members[index];
        // One more row is the observation after the last transition, which is then left out.
        let fits = matches!(self.columns[index].1, Alignment::WithLast(_))
            || (self.rows..=self.rows + 1).contains(&member.rows());
        if !member.shape.is_empty() && (!fits || member.width() == 0) {
            let rows = self.rows;
            let expected =
                format!("a row for each of the {rows} rewards, or also the last of each episode");
            return Err(member.wrong_shape(expected));
        }
        Ok(())
    }

    fn unpack_sparse(&self, index: usize) -> Result<&Sparse, Error> {
        let member = &self.members[index];
        if let Some(sparse) = member.sparse.get() {
            return Ok(sparse);
        }
        self.check_rows(index)?;
        if member.shape.len() > 2 {
            return Err(member.wrong_shape("two axes, as it is sparse".to_owned()));
        }
        let sparse = Sparse::read(&mut self.npz.borrow_mut(), &format!("{}/", member.name))?;
        sparse.check(Domain::FEATURE, &member.place)?;
        Ok(member.sparse.get_or_init(|| sparse))
    }

    /// The matrix behind a column, if it is sparse.
    fn sparse(&self, column: Column) -> Result<Option<&Sparse>, Error> {
        let index = self.columns[column.index()].0;
        let member = &self.members[index];
        let is_matrix = member.is_sparse && member.shape.len() > 1;
        is_matrix.then(|| self.unpack_sparse(index)).transpose()
    }

    /// Whether the column has exactly one number for each transition.
    fn has_one_number(&self, column: Column) -> bool {
        self.member(column).width() == 1 && self.member(column).rows() == self.rows
    }

    fn member(&self, column: Column) -> &Member {
        &self.members[self.columns[column.index()].0]
    }
}

impl Log for Archive {
    fn header(&mut self) -> &mut Header {
        &mut self.header
    }

    fn coordinates(&self, column: Column) -> Result<Vec<String>, Error> {
        if self.sparse(column)?.is_none() {
            self.entries(self.columns[column.index()].0)?;
        }
        let name = self.header.name(column);
        let member = self.member(column);
        limits::LOG_FEATURES.check(member.width(), || member.place.clone())?;
        Ok(match member.shape[..] {
            [_] => vec![name.to_owned()],
            _ => (0..member.width())
                .map(|i| format!("{name}[{i}]"))
                .collect(),
        })
    }

    fn preview(&self, visit: &mut dyn FnMut(&dyn Record)) {
        for row in 0..self.rows.min(PREVIEWED_ROWS) {
            visit(&ArchiveRow { archive: self, row });
        }
    }

    fn read(
        &mut self,
        visit: &mut dyn FnMut(&dyn Record) -> Result<(), Error>,
    ) -> Result<(), Error> {
        (0..self.rows).try_for_each(|row| visit(&ArchiveRow { archive: self, row }))
    }
}

struct ArchiveRow<'a> {
    archive: &'a Archive,
    row: usize,
}

impl ArchiveRow<'_> {
    /// The index of this transition's row in the column's array.
    fn index(&self, column: Column) -> usize {
        match self.archive.columns[column.index()].1 {
            Alignment::Plain => self.row,
            Alignment::WithLast(later) => self.row + self.archive.ended[self.row] as usize + later,
        }
    }

    /// That index, and the numbers there.
    fn cells(&self, column: Column) -> Result<(usize, &[f64]), Error> {
        let index = self.archive.columns[column.index()].0;
        let row = self.index(column);
        let width = self.archive.members[index].width();
        Ok((row, &self.archive.entries(index)?[row * width..][..width]))
    }

    fn checked(&self, column: Column, domain: Domain) -> Result<&[f64], Error> {
        let (row, cells) = self.cells(column)?;
        for &value in cells {
            if let Err(expected) = domain.check(value) {
                let place = &self.archive.member(column).place;
                return Err(place.error(Cause::WrongEntry {
                    row,
                    expected,
                    value,
                }));
            }
        }
        Ok(cells)
    }
}

impl Record for ArchiveRow<'_> {
    fn place(&self) -> Place {
        let file = &self.archive.header.place.file;
        Place::file(format!("{file}, row {}", self.row))
    }

    fn is_missing(&self, column: Column) -> bool {
        !self.archive.member(column).is_sparse
            && (self.cells(column)).is_ok_and(|(_, cells)| cells.iter().all(|cell| cell.is_nan()))
    }

    /// Several whole numbers are one label, as Python prints a tuple.
    fn label(&self, column: Column) -> Result<Cow<'_, str>, Error> {
        let whole = |&number: &f64| (number as i128).to_string();
        Ok(Cow::Owned(match self.checked(column, LABEL)? {
            [number] => whole(number),
            numbers => format!("({})", numbers.iter().map(whole).join(", ")),
        }))
    }

    fn number(&self, column: Column, domain: Domain) -> Result<f64, Error> {
        if !self.archive.has_one_number(column) {
            self.cells(column)?;
            let expected = "one number for each transition, in one long run".to_owned();
            return Err(self.archive.member(column).wrong_shape(expected));
        }
        Ok(self.checked(column, domain)?[0])
    }

    fn flag(&self, column: Column) -> Result<bool, Error> {
        Ok(self.number(column, FLAG)? == 1.0)
    }

    fn append(&self, column: Column, domain: Domain, out: &mut Vec<f64>) -> Result<(), Error> {
        out.extend_from_slice(self.checked(column, domain)?);
        Ok(())
    }

    fn sparse(&self, column: Column) -> Result<Option<(&[u32], &[f64])>, Error> {
        let matrix = self.archive.sparse(column)?;
        Ok(matrix.map(|matrix| matrix.row(self.index(column))))
    }

    fn peek(&self, column: Column) -> Option<f64> {
        let is_single = self.archive.has_one_number(column);
        is_single.then(|| self.number(column, Domain::FINITE).ok())?
    }
}
