//! A table of binary columns, in which a data frame arrives without being turned into text.
//!
//! It is a `.npz` archive. Its first array, `column_names`, holds the names, and the arrays `0`, `1`, …
//! hold the columns. Where there is also an array `0_labels`, the column `0` holds positions in that.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use itertools::Itertools;

use super::cause::Cause;
use super::cells::{Numbers, trim};
use super::header::Header;
use crate::error::Error;
use crate::input::Input;
use crate::limits;
use crate::numpy::Npz;
use crate::quote::Quoted;

/// About so many cells are previewed, which is as many as in a megabyte of text.
const PREVIEWED_CELLS: usize = 200_000;

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("the column {name} has the shape {shape:?}, but the first has {rows} rows")]
    Shape {
        name: Quoted,
        shape: Vec<usize>,
        rows: usize,
    },
    #[error("the column {0} has a label that is not listed")]
    UnlistedLabel(Quoted),
}

enum Values {
    Real(Vec<f64>),
    Complex(Vec<f64>, Vec<f64>),
    Labels {
        positions: Vec<u32>,
        labels: Vec<String>,
    },
}

/// The rows of a frame that are yet to be read, and the current one.
pub(super) struct FrameRows {
    columns: Rc<[Values]>,
    left: Range<usize>,
    /// The position of the current row, from 0. Messages give it in place of a line.
    pub row: usize,
    /// The numbers of the current row that have been asked for as text, such as the labels of states.
    texts: Vec<OnceCell<String>>,
    /// What reads the numbers that the frame holds as text.
    pub numbers: Numbers,
}

impl FrameRows {
    pub fn open(input: Input) -> Result<(Header, Self), Error> {
        let mut archive = Npz::open(input)?;
        let place = archive.place.clone();
        let names = archive.texts("column_names")?;
        let rows = match names[..] {
            [] => 0,
            _ => archive.shape("0")?.first().copied().unwrap_or(0),
        };
        if rows == 0 {
            return Err(place.error(Cause::EmptyTable));
        }
        limits::ENTRIES.check(rows.saturating_mul(names.len()), || place.clone())?;
        let read = |position| read_column(&mut archive, position, &names[position], rows);
        let columns = (0..names.len()).map(read).try_collect()?;
        let names = names.iter().map(|name| trim(name).to_owned()).collect();
        Ok((Header::new(names, place), Self::new(columns, rows)))
    }

    fn new(columns: Rc<[Values]>, rows: usize) -> Self {
        Self {
            texts: vec![OnceCell::new(); columns.len()],
            columns,
            left: 0..rows,
            row: 0,
            numbers: Numbers::default(),
        }
    }

    /// The first rows, which are all of a square matrix.
    pub fn start(&self) -> Self {
        let width = self.columns.len();
        let rows = (PREVIEWED_CELLS / width).max(width).min(self.left.end);
        Self::new(self.columns.clone(), rows)
    }

    /// Moves to the next row, if there is one.
    pub fn advance(&mut self, header: &Header) -> Result<Option<&Self>, Error> {
        let Some(row) = self.left.next() else {
            return self.numbers.finish(&header.place.file).map(|()| None);
        };
        self.row = row;
        self.texts.iter_mut().for_each(|text| drop(text.take()));
        Ok(Some(self))
    }

    /// The cell, if its column holds real numbers.
    #[inline]
    pub fn number(&self, column: usize) -> Option<f64> {
        match &self.columns[column] {
            Values::Real(numbers) => Some(numbers[self.row]),
            _ => None,
        }
    }

    pub fn text(&self, column: usize) -> &str {
        let text = &self.texts[column];
        match &self.columns[column] {
            Values::Labels { positions, labels } => trim(&labels[positions[self.row] as usize]),
            Values::Real(numbers) => text.get_or_init(|| match numbers[self.row] {
                whole if whole.fract() == 0.0 && whole.abs() < 1e18 => (whole as i64).to_string(),
                number => format!("{number:?}"),
            }),
            Values::Complex(real, imaginary) => {
                text.get_or_init(|| format!("{:?}{:+?}j", real[self.row], imaginary[self.row]))
            }
        }
    }
}

fn read_column(
    archive: &mut Npz,
    position: usize,
    name: &str,
    rows: usize,
) -> Result<Values, Error> {
    let name = Quoted::new(name);
    let array = archive.numbers(&position.to_string())?;
    if array.shape != [rows] {
        let shape = array.shape;
        return Err(archive.place.error(Fault::Shape { name, shape, rows }));
    }
    let listed = format!("{position}_labels");
    if !archive.names.contains(&listed) {
        return Ok(match array.imaginary {
            Some(imaginary) => Values::Complex(array.entries, imaginary),
            None => Values::Real(array.entries),
        });
    }
    let labels = archive.texts(&listed)?;
    let positions: Vec<u32> = array.entries.iter().map(|&entry| entry as u32).collect();
    if positions.iter().any(|&at| at as usize >= labels.len()) {
        return Err(archive.place.error(Fault::UnlistedLabel(name)));
    }
    Ok(Values::Labels { positions, labels })
}
