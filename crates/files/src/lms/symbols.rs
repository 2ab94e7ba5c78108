//! An equaliser's symbols and channel, which may be complex.

use std::f64::consts::TAU;

use surestep_formats::{Domain, Error, Key, Value, plain};
use surestep_linalg::Complex;

use super::series::{self, Choice, complex_sample};

/// The symbols of a named constellation, whose mean power is 1, or those that the key lists.
pub(super) fn constellation(key: &Key<Value>) -> Result<Vec<Complex>, Error> {
    let Some(name) = key.as_text().filter(|_| !key.names_file()) else {
        return numbers(key);
    };
    Ok(match plain(name).as_str() {
        "bpsk" => vec![-Complex::ONE, Complex::ONE],
        "qpsk" | "4qam" | "qam4" => square_grid(2),
        "8psk" => (0..8)
            .map(|k| Complex::cis(TAU * f64::from(k) / 8.0))
            .collect(),
        "16qam" | "qam16" => square_grid(4),
        "64qam" | "qam64" => square_grid(8),
        _ => {
            let expected = "\"bpsk\", \"qpsk\", \"8psk\", \"16qam\", \"64qam\", a list of numbers, or a file that holds them";
            return Err(key.wrong(expected));
        }
    })
}

/// The points whose parts are `±1, ±3, …`, scaled to a mean power of 1.
fn square_grid(side: i32) -> Vec<Complex> {
    let scale = (1.5 / f64::from(side * side - 1)).sqrt();
    let level = |index: i32| scale * f64::from(2 * index + 1 - side);
    let point = |index: i32| Complex::new(level(index / side), level(index % side));
    (0..side * side).map(point).collect()
}

/// A list such as `[1, "0.5-0.2j"]`, or a file of real or complex numbers.
pub(super) fn numbers(key: &Key<Value>) -> Result<Vec<Complex>, Error> {
    if key.as_text().is_none() {
        return key.items().iter().map(number).collect();
    }
    let columns = series::read(key.open()?, &Choice::All)?;
    let mut numbers = Vec::new();
    for column in &columns {
        let part = |index: usize| column.imaginary.as_ref().map_or(0.0, |parts| parts[index]);
        let entries = column.samples.iter().enumerate();
        numbers.extend(entries.map(|(index, &real)| Complex::new(real, part(index))));
    }
    let is_list = columns.len() == 1 || columns.len() == numbers.len();
    if !is_list || !numbers.iter().all(|number| number.is_finite()) {
        return Err(key.wrong("a file of one row or one column, with no number missing"));
    }
    Ok(numbers)
}

fn number(key: &Key<Value>) -> Result<Complex, Error> {
    match key.as_text() {
        None => Ok(key.number(Domain::FINITE)?.into()),
        Some(text) => complex_sample(text)
            .or_else(|| text.trim().parse::<f64>().ok().map(Complex::from))
            .filter(|number| number.is_finite())
            .ok_or_else(|| key.wrong("a number, or a complex one such as \"0.5-0.2j\"")),
    }
}
