//! The key `ar`: TD on a Gaussian autoregression, with named families of features.

use surestep_formats::{Array, Domain, Error, Key, Labels, Shape, Value, forbid, if_given};
use surestep_linalg::Matrix;
use surestep_markov::GaussianAutoregression;
use surestep_problem::Problem;
use surestep_td::{Function, Reward};

use super::families;
use super::keys::RewardTerms;
use super::section::{Section, assemble};
use crate::limits;
use crate::square::{read_square, square};

pub(super) fn load(section: &Section, ar: &Key<Value>) -> Result<Problem, Error> {
    forbid(&section.feature_columns, "to a table of features or a log")?;
    let kernel = read_kernel(ar, &section.variance)?;
    let size = kernel.dimension();
    let features = families::of_gaussian_state(section, size)?;
    let reward = read_reward(section, section.require("reward", &section.reward)?, size)?;
    let start = if_given(&section.start, |key| Array::vector(key, Some(size)))?;
    let names = features.iter().map(Function::to_string).collect();
    let td = section.td(features.len())?;
    let built = td.on_gaussian(&kernel, features, &reward, start);
    let built = built.map_err(|error| section.explain(error, section.place()))?;
    let problem = Problem::from_td(built);
    let mut problem = assemble(problem, names, &Labels::default(), Vec::new());
    problem.autoregression = Some(kernel);
    Ok(problem)
}

/// A list gives the coefficients of one series, and a matrix a vector autoregression.
fn read_kernel(
    key: &Key<Value>,
    variance: &Option<Key<Value>>,
) -> Result<GaussianAutoregression, Error> {
    let ar = Array::read(key, Domain::FINITE, Shape::Any)?;
    let longest = ar.shape.iter().copied().max().unwrap_or(1);
    limits::COORDINATES.check(longest, || key.place())?;
    let kernel = match ar.shape[..] {
        [size, columns] if size == columns => {
            let noise = if_given(variance, |key| read_square(key, Domain::FINITE, size))?;
            let noise = noise.unwrap_or_else(|| Matrix::identity(size, size));
            GaussianAutoregression::new(square(&ar.entries, size).as_ref(), noise.as_ref())
        }
        _ if ar.is_vector() => {
            let variance = if_given(variance, |key| key.number(Domain::POSITIVE))?;
            GaussianAutoregression::companion(&ar.entries, variance.unwrap_or(1.0))
        }
        _ => return Err(ar.wrong_shape("[k] or [n, n]")),
    };
    kernel.map_err(|error| key.error(error))
}

fn read_reward(
    section: &Section,
    key: &Key<Value<RewardTerms>>,
    size: usize,
) -> Result<Reward, Error> {
    let Value::Table(terms) = &key.value else {
        return Err(key.wrong("a table of terms, such as { constant = 1, quadratic = -1 }"));
    };
    let constant = terms.constant.map_or(0.0, |constant| constant.0);
    let linear = if_given(&terms.linear, |key| Array::vector(key, Some(size)))?;
    let linear = linear.unwrap_or_else(|| vec![0.0; size]);
    let quadratic = if_given(&terms.quadratic, |key| {
        read_square(key, Domain::FINITE, size)
    })?;
    let reward = Reward::quadratic(constant, &linear, quadratic.as_ref().map(Matrix::as_ref));
    let mut reward = reward.map_err(|error| section.explain(error, key.place()))?;
    match &terms.exponent {
        None => forbid(&terms.scale, "with `exponent`")?,
        Some(exponent) => {
            let scale = terms.scale.as_ref().map_or(1.0, |scale| scale.0);
            let power = Reward::power(size, scale, exponent.0);
            let power = power.map_err(|error| section.explain(error, exponent.place()))?;
            reward.terms.extend(power.terms);
        }
    }
    Ok(reward)
}
