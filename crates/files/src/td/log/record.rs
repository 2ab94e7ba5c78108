//! What the readers of logs need of a file, whether it is a table or an archive.

use std::borrow::Cow;

use surestep_formats::{Column, Domain, Error, Header, Place, Row, Table, any_number};

/// The indices and values of the entries that are not zero.
pub(crate) type SparseRow<'a> = (&'a [u32], &'a [f64]);

/// One row of a log.
pub(super) trait Record {
    fn place(&self) -> Place;
    fn is_missing(&self, column: Column) -> bool;
    fn label(&self, column: Column) -> Result<Cow<'_, str>, Error>;
    fn number(&self, column: Column, domain: Domain) -> Result<f64, Error>;
    fn flag(&self, column: Column) -> Result<bool, Error>;

    /// Appends the numbers of a column: one of a table, or a row of an array. A flag is 0 or 1.
    fn append(&self, column: Column, domain: Domain, out: &mut Vec<f64>) -> Result<(), Error>;

    /// The indices and values of the features that are not zero, if the column is a sparse matrix.
    fn sparse(&self, _column: Column) -> Result<Option<SparseRow<'_>>, Error> {
        Ok(None)
    }

    /// The number or flag in a column that may hold anything. This does not count towards the
    /// table's check of decimal marks.
    fn peek(&self, column: Column) -> Option<f64>;

    /// The text of a column that may hold anything, unless it holds several numbers.
    fn spelling(&self, column: Column) -> Option<Cow<'_, str>> {
        self.peek(column).map(|number| number.to_string().into())
    }
}

/// A file of records.
pub(super) trait Log {
    fn header(&mut self) -> &mut Header;

    /// A name for each of the numbers that [`Record::append`] gives for a column.
    fn coordinates(&self, column: Column) -> Result<Vec<String>, Error>;

    /// Marks a column of row numbers as used, so that no pattern takes it for a feature.
    fn skip_row_numbers(&mut self) {}

    /// Reads `3,0` in these columns as the label `3`, where the file shows that it is a number.
    fn expect_labels(&mut self, _columns: &[Column]) {}

    /// Shows the first rows, and leaves them to be read again.
    fn preview(&self, visit: &mut dyn FnMut(&dyn Record));

    fn read(
        &mut self,
        visit: &mut dyn FnMut(&dyn Record) -> Result<(), Error>,
    ) -> Result<(), Error>;
}

impl Record for Row<'_> {
    fn place(&self) -> Place {
        Row::place(self)
    }

    fn is_missing(&self, column: Column) -> bool {
        Row::is_missing(self, column)
    }

    fn label(&self, column: Column) -> Result<Cow<'_, str>, Error> {
        Row::label(self, column).map(Cow::Borrowed)
    }

    fn number(&self, column: Column, domain: Domain) -> Result<f64, Error> {
        Row::number(self, column, domain)
    }

    fn flag(&self, column: Column) -> Result<bool, Error> {
        Row::flag(self, Some(column))
    }

    fn append(&self, column: Column, domain: Domain, out: &mut Vec<f64>) -> Result<(), Error> {
        let number = domain.check(self.feature(column)?);
        out.push(number.map_err(|expected| self.wrong(column, expected))?);
        Ok(())
    }

    fn spelling(&self, column: Column) -> Option<Cow<'_, str>> {
        Some(self.text(column).into())
    }

    fn peek(&self, column: Column) -> Option<f64> {
        if let Some(number) = self.binary(column) {
            return Some(number).filter(|number| !number.is_nan());
        }
        let flag = || Row::flag(self, Some(column)).ok().map(f64::from);
        any_number(self.text(column)).or_else(flag)
    }
}

impl Log for Table {
    fn header(&mut self) -> &mut Header {
        &mut self.header
    }

    fn coordinates(&self, column: Column) -> Result<Vec<String>, Error> {
        Ok(vec![self.header.name(column).to_owned()])
    }

    fn skip_row_numbers(&mut self) {
        self.take_row_numbers(self.header.columns().nth(2));
    }

    fn expect_labels(&mut self, columns: &[Column]) {
        self.read_decimal_labels(columns);
    }

    fn preview(&self, visit: &mut dyn FnMut(&dyn Record)) {
        Table::preview(self, |row| visit(row));
    }

    fn read(
        &mut self,
        visit: &mut dyn FnMut(&dyn Record) -> Result<(), Error>,
    ) -> Result<(), Error> {
        while let Some(row) = self.next_row()? {
            visit(&row)?;
        }
        Ok(())
    }
}
