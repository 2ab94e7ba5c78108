//! Numbers and schedules as they are typed on the command line.

use std::num::NonZeroUsize;

use surestep_sa::Schedule;
use surestep_sim::MAX_STEPS;

/// More threads than this only cost memory.
const MAX_THREADS: usize = 4096;

#[derive(Debug, thiserror::Error)]
pub enum ValueError {
    #[error("expected a whole number from 1 to {0}")]
    Count(u64),
    #[error("expected a positive number")]
    Positive,
    #[error("expected a number of at least 1")]
    Moment,
    #[error("expected a step such as 0.1, or a schedule such as '10/(n+100)' or '2/(n+30)^0.75'")]
    Shape,
    #[error("a comma separates steps, and only `simulate` takes several; write a half as 0.5")]
    Comma,
    #[error("expected a name and its values, such as lambda=0,0.4,0.9 or eta=2^-2,1")]
    Variation,
    #[error(transparent)]
    Range(#[from] surestep_sa::Error),
}

/// `0.125`, `1.25e-1`, `2^-3` or `2**-3`.
fn number(text: &str) -> Option<f64> {
    let text: String = text.replace("**", "^").split_whitespace().collect();
    let Some((base, exponent)) = text.split_once('^') else {
        return text.parse().ok();
    };
    let base: f64 = base.parse().ok()?;
    let exponent = within("(", exponent).unwrap_or(exponent).parse().ok()?;
    Some(base.abs().powf(exponent).copysign(base))
}

/// What stands between this `opening` and a closing bracket.
fn within<'a>(opening: &str, text: &'a str) -> Option<&'a str> {
    text.strip_prefix(opening)?.strip_suffix(')')
}

/// `eta=1,4,2^4`.
pub fn variation(text: &str) -> Result<(String, Vec<f64>), ValueError> {
    let (name, values) = text.split_once('=').ok_or(ValueError::Variation)?;
    let finite = |value| number(value).filter(|value| value.is_finite());
    let values: Option<_> = values.split(',').map(finite).collect();
    Ok((name.trim().to_owned(), values.ok_or(ValueError::Variation)?))
}

/// `100000`, `100_000` or `1e5`.
pub fn count(text: &str) -> Result<u64, ValueError> {
    let value = number(&text.replace('_', "")).unwrap_or(f64::NAN);
    let valid = (1.0..=MAX_STEPS as f64).contains(&value) && value.fract() == 0.0;
    valid
        .then_some(value as u64)
        .ok_or(ValueError::Count(MAX_STEPS))
}

pub fn size(text: &str) -> Result<usize, ValueError> {
    usize::try_from(count(text)?).map_err(|_| ValueError::Count(usize::MAX as u64))
}

pub fn threads(text: &str) -> Result<NonZeroUsize, ValueError> {
    match text.parse::<NonZeroUsize>() {
        Ok(threads) if threads.get() <= MAX_THREADS => Ok(threads),
        _ => Err(ValueError::Count(MAX_THREADS as u64)),
    }
}

pub fn positive(text: &str) -> Result<f64, ValueError> {
    number(text)
        .filter(|value| *value > 0.0 && value.is_finite())
        .ok_or(ValueError::Positive)
}

pub fn moment(text: &str) -> Result<f64, ValueError> {
    number(text)
        .filter(|moment| (1.0..f64::INFINITY).contains(moment))
        .ok_or(ValueError::Moment)
}

/// `0.1`, or `scale/(n+offset)^power` where the offset and the power may be left out.
pub fn schedule(text: &str) -> Result<Schedule, ValueError> {
    if text.contains(',') {
        return Err(ValueError::Comma);
    }
    let text: String = text.replace("**", "^").split_whitespace().collect();
    let number = |text: &str| number(text).ok_or(ValueError::Shape);
    let Some((scale, denominator)) = text.split_once('/') else {
        return Ok(Schedule::constant(number(&text)?)?);
    };
    let (base, power) = denominator.split_once('^').unwrap_or((denominator, "1"));
    // Without brackets, 1/n+5 would mean something else.
    let offset = match within("(n", base) {
        None if base == "n" => 0.0,
        Some("") => 0.0,
        Some(offset) if offset.starts_with(['+', '-']) => number(offset)?,
        _ => return Err(ValueError::Shape),
    };
    let schedule = Schedule::polynomial(number(scale)?, offset, number(power)?);
    Ok(schedule?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::answer::Step;

    #[test]
    fn schedules_read_as_they_are_written() {
        let cases = [
            ("0.25", 0.25),
            ("2^-2", 0.25),
            ("2 ** (-1)/n^0.5", 0.25),
            ("1/n", 0.25),
            ("1/n^0.5", 0.5),
            ("10/(n+96)", 0.1),
            ("2 / (n + 12) ** 0.75", 0.25),
            ("7/(n-0.5)", 2.0),
        ];
        for (text, fourth_step) in cases {
            let read = schedule(text).unwrap();
            approx::assert_relative_eq!(read.step(4), fourth_step);
            assert_eq!(schedule(&Step::from(&read).to_string()).unwrap(), read);
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in [
            "", "-1", "0", "nan", "inf", "0,1", "1/n+5", "1/(n5)", "1/(m+1)", "1/n^2", "1/(n-1)",
            "-2^2", "2^", "2^3^2",
        ] {
            assert!(schedule(text).is_err(), "{text}");
        }
        for text in ["0", "-3", "1.5", "1e300", "nan", "many"] {
            assert!(count(text).is_err(), "{text}");
        }
        assert_eq!(
            ["1e5", "100_000"].map(|text| count(text).unwrap()),
            [100_000; 2]
        );
    }
}
