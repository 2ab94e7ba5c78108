//! The key `ar`: TD on a Gaussian autoregression, with named families of features.

use surestep_linalg::Matrix;
use surestep_markov::GaussianAutoregression;
use surestep_problem::Problem;
use surestep_td::{Function, Reward};

use super::families;
use super::keys::RewardTerms;
use super::section::{Section, assemble};
use crate::limits;
use crate::square::{read_square, square};
use surestep_formats::array::{Array, Shape};
use surestep_formats::domain::Domain;
use surestep_formats::error::Error;
use surestep_formats::keys::{Document, Key, Value};
use surestep_formats::labels::Labels;

pub(super) fn load(section: &Section<'_>, ar: &Key<Value>) -> Result<Problem, Error> {
    let Section { document, keys, .. } = *section;
    document.forbid(&keys.feature_columns, "to a table of features or a log")?;
    let kernel = read_kernel(document, ar, &keys.variance)?;
    let size = kernel.dimension();
    let features = families::of_gaussian_state(section, size)?;
    let reward = read_reward(section, section.require("reward", &keys.reward)?, size)?;
    let start = keys
        .start
        .as_ref()
        .map(|start| Array::vector(document, start, Some(size)));
    let names = features.iter().map(Function::to_string).collect();
    let td = section.td(features.len())?;
    let built = td.on_gaussian(&kernel, features, &reward, start.transpose()?);
    let built = built.map_err(|error| explain(section, error, keys.at()))?;
    let mut problem = assemble(
        Problem::from_td(built),
        names,
        &Labels::default(),
        Vec::new(),
    );
    problem.autoregression = Some(kernel);
    Ok(problem)
}

fn explain(section: &Section<'_>, error: surestep_td::Error, key: Key<()>) -> Error {
    section.explain(error, &Labels::default(), section.document.place(&key))
}

/// A list gives the coefficients of one series, and a matrix a vector autoregression.
fn read_kernel(
    document: &Document,
    key: &Key<Value>,
    variance: &Option<Key<Value>>,
) -> Result<GaussianAutoregression, Error> {
    let ar = Array::read(document, key, Domain::FINITE, Shape::Any)?;
    limits::COORDINATES.check(ar.shape.iter().copied().max().unwrap_or(1), || {
        document.place(key)
    })?;
    let kernel = match ar.shape[..] {
        [size, columns] if size == columns => {
            let noise = variance
                .as_ref()
                .map(|key| read_square(document, key, Domain::FINITE, size))
                .transpose()?;
            let noise = noise.unwrap_or_else(|| Matrix::identity(size, size));
            GaussianAutoregression::new(square(&ar.entries, size).as_ref(), noise.as_ref())
        }
        _ if ar.is_vector() => {
            let variance = variance
                .as_ref()
                .map(|key| document.number(key, Domain::POSITIVE));
            GaussianAutoregression::companion(&ar.entries, variance.unwrap_or(Ok(1.0))?)
        }
        _ => return Err(ar.wrong_shape("[k] or [n, n]")),
    };
    kernel.map_err(|error| document.place(key).error(error))
}

fn read_reward(
    section: &Section<'_>,
    key: &Key<Value<RewardTerms>>,
    size: usize,
) -> Result<Reward, Error> {
    let document = section.document;
    let Value::Table(terms) = &key.value else {
        return Err(document.wrong(
            key,
            "a table of terms, such as { constant = 1, quadratic = -1 }",
        ));
    };
    let constant = terms.constant.map_or(0.0, |constant| constant.0);
    let linear = terms
        .linear
        .as_ref()
        .map(|key| Array::vector(document, key, Some(size)));
    let linear = linear.unwrap_or_else(|| Ok(vec![0.0; size]))?;
    let quadratic = terms
        .quadratic
        .as_ref()
        .map(|key| read_square(document, key, Domain::FINITE, size))
        .transpose()?;
    let reward = Reward::quadratic(constant, &linear, quadratic.as_ref().map(Matrix::as_ref));
    let mut reward = reward.map_err(|error| explain(section, error, key.at()))?;
    match &terms.exponent {
        None => document.forbid(&terms.scale, "with `exponent`")?,
        Some(exponent) => {
            let power = Reward::power(
                size,
                terms.scale.as_ref().map_or(1.0, |scale| scale.0),
                exponent.0,
            );
            reward.terms.extend(
                power
                    .map_err(|error| explain(section, error, exponent.at()))?
                    .terms,
            );
        }
    }
    Ok(reward)
}
