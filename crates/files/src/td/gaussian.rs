//! The key `ar`: TD on a Gaussian autoregression, with named families of features.

use surestep_linalg::Matrix;
use surestep_markov::GaussianAutoregression;
use surestep_td::{Function, Reward};

use super::{Settings, assemble, explain};
use crate::array::Array;
use crate::document::{Domain, Section, Value};
use crate::labels::Labels;
use crate::{Error, limits};
use surestep_problem::Problem;

pub(super) fn load(value: Value<'_>, settings: &Settings<'_>) -> Result<Problem, Error> {
    let section = settings.section;
    section.forbid(&["feature_columns"], "to a table of features or a log")?;
    let kernel = read_kernel(value, section)?;
    let size = kernel.dimension();
    let features = read_features(section.require("features")?, size)?;
    let reward = read_reward(&section.require("reward")?.section()?, size)?;
    let start = section.optional("start", |value| Array::vector(value, Some(size)))?;
    let names = features.iter().map(Function::to_string).collect();
    let built = settings
        .td(features.len())?
        .on_gaussian(&kernel, features, &reward, start);
    let built = built.map_err(at(section))?;
    let mut problem = assemble(
        Problem::from_td(built),
        names,
        &Labels::default(),
        Vec::new(),
    );
    problem.autoregression = Some(kernel);
    Ok(problem)
}

/// Puts an error of the model at its key in `section`.
fn at(section: &Section<'_>) -> impl Fn(surestep_td::Error) -> Error {
    move |error| explain(error, section, &Labels::default(), section.place())
}

/// A list gives the coefficients of one series, and a matrix a vector autoregression.
fn read_kernel(value: Value<'_>, section: &Section<'_>) -> Result<GaussianAutoregression, Error> {
    let ar = Array::read(value, Domain::FINITE)?;
    limits::COORDINATES.check(ar.shape.first().copied().unwrap_or(1), || value.place())?;
    let kernel = match ar.shape[..] {
        [] | [_] => {
            let variance = section.optional("variance", |value| value.number(Domain::POSITIVE))?;
            GaussianAutoregression::companion(&ar.entries, variance.unwrap_or(1.0))
        }
        [size, columns] if size == columns => {
            let noise = section.optional("variance", |value| read_square(value, size))?;
            let noise = noise.unwrap_or_else(|| Matrix::identity(size, size));
            GaussianAutoregression::new(square(&ar.entries, size).as_ref(), noise.as_ref())
        }
        _ => return Err(ar.wrong_shape("[k] or [n, n]".to_owned())),
    };
    kernel.map_err(|error| value.error(error))
}

fn square(entries: &[f64], size: usize) -> Matrix {
    Matrix::from_fn(size, size, |i, j| entries[i * size + j])
}

/// A matrix, or a number that multiplies the identity.
fn read_square(value: Value<'_>, size: usize) -> Result<Matrix, Error> {
    let array = Array::read(value, Domain::FINITE)?;
    if array.shape.is_empty() {
        Ok(Matrix::from_fn(size, size, |i, j| {
            if i == j { array.entries[0] } else { 0.0 }
        }))
    } else if array.shape == [size, size] {
        Ok(square(&array.entries, size))
    } else {
        Err(array.wrong_shape(format!("[{size}, {size}], or be one number")))
    }
}

/// One family, or a list of them. A function that two share, such as the constant, counts once.
fn read_features(value: Value<'_>, size: usize) -> Result<Vec<Function>, Error> {
    let mut features = Vec::new();
    for family in value
        .as_list()
        .map_or_else(|| vec![value], Iterator::collect)
    {
        let example = "a family, such as { family = \"polynomial\", degree = 2 }";
        for function in read_family(
            &family.as_section().ok_or_else(|| family.wrong(example))?,
            size,
        )? {
            if !features.contains(&function) {
                features.push(function);
            }
        }
        limits::FUNCTIONS.check(features.len(), || family.place())?;
    }
    Ok(features)
}

fn read_family(table: &Section<'_>, size: usize) -> Result<Vec<Function>, Error> {
    let family = table
        .require("family")?
        .choice(&["polynomial", "fourier", "radial", "power"])?;
    let functions = match family {
        "polynomial" => {
            table.allow(&["family", "degree"], &[])?;
            Function::polynomial(
                size,
                u32::try_from(table.require("degree")?.whole()?).unwrap_or(u32::MAX),
            )
        }
        "fourier" => {
            table.allow(&["family", "order", "frequency"], &[])?;
            let frequency = table.optional("frequency", |value| value.number(Domain::POSITIVE))?;
            Function::fourier(
                size,
                table.require("order")?.count()?,
                frequency.unwrap_or(1.0),
            )
        }
        "radial" => {
            table.allow(&["family", "centres", "centers", "width"], &[])?;
            let centres = Array::read(table.one_of(&["centres", "centers"])?, Domain::FINITE)?;
            let count = centres.entries.len() / size;
            if count == 0
                || centres.shape != [count, size] && (size > 1 || centres.shape != [count])
            {
                return Err(centres.wrong_shape(format!("[count, {size}]")));
            }
            let centres: Vec<_> = centres.entries.chunks(size).map(<[f64]>::to_vec).collect();
            Function::radial(&centres, table.require("width")?.number(Domain::POSITIVE)?)
        }
        _ => {
            table.allow(&["family", "exponents"], &[])?;
            Function::power_growth(size, &Array::vector(table.require("exponents")?, None)?)
        }
    };
    functions.map_err(at(table))
}

/// `constant + linearᵀx + xᵀ·quadratic·x + scale·Σ|x_i|^exponent`.
fn read_reward(table: &Section<'_>, size: usize) -> Result<Reward, Error> {
    table.allow(
        &["constant", "linear", "quadratic", "scale", "exponent"],
        &[],
    )?;
    let number = |key| table.optional(key, |value| value.number(Domain::FINITE));
    let linear = table.optional("linear", |value| Array::vector(value, Some(size)))?;
    let quadratic = table.optional("quadratic", |value| read_square(value, size))?;
    let (constant, linear) = (
        number("constant")?.unwrap_or(0.0),
        linear.unwrap_or_else(|| vec![0.0; size]),
    );
    let mut reward = Reward::quadratic(constant, &linear, quadratic.as_ref().map(Matrix::as_ref))
        .map_err(at(table))?;
    match number("exponent")? {
        None => table.forbid(&["scale"], "with `exponent`")?,
        Some(exponent) => {
            let power = Reward::power(size, number("scale")?.unwrap_or(1.0), exponent);
            reward.terms.extend(power.map_err(at(table))?.terms);
        }
    }
    Ok(reward)
}
