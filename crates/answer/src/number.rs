//! Numbers as people read them.

/// `value` to `digits` significant digits, with an exponent only where it is tiny or huge.
pub fn significant(value: f64, digits: usize) -> String {
    if value.is_nan() {
        return "undefined".to_owned();
    }
    if value.is_infinite() {
        return if value > 0.0 { "∞" } else { "-∞" }.to_owned();
    }
    if value == 0.0 {
        return "0".to_owned();
    }
    let rounded = round(value, digits);
    if (1e-4..1e6).contains(&rounded.abs()) {
        format!("{rounded}")
    } else {
        format!("{rounded:e}")
    }
}

/// `value` to three significant digits, as most of the output shows it.
pub fn short(value: f64) -> String {
    significant(value, 3)
}

/// `value` rounded to `digits` significant digits.
pub fn round(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits.saturating_sub(1))
        .parse()
        .unwrap_or(value)
}

/// The largest number of `digits` significant digits that is at most the positive `value`.
///
/// A limit is shown this way, so that the number that a reader copies is still within it.
pub fn round_down(value: f64, digits: usize) -> f64 {
    match round(value, digits) {
        nearest if nearest > value => round(nearest - last_digit(value, digits), digits),
        nearest => nearest,
    }
}

/// The least number of `digits` significant digits that is at least the positive `value`.
pub fn round_up(value: f64, digits: usize) -> f64 {
    match round(value, digits) {
        nearest if nearest < value => round(nearest + last_digit(value, digits), digits),
        nearest => nearest,
    }
}

/// What one unit in the last of `digits` significant digits of `value` is worth.
fn last_digit(value: f64, digits: usize) -> f64 {
    10f64.powf(value.log10().floor() + 1.0 - digits as f64)
}

/// A count with its thousands marked: `100,000`.
pub fn count(value: u64) -> String {
    indicatif::HumanCount(value).to_string()
}

/// A count and its noun: `1 state`, `2,000 states`.
pub fn counted(value: u64, noun: &str) -> String {
    let plural = if value == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", count(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exponents_appear_only_at_the_extremes() {
        let shown = [
            0.0,
            0.017712,
            1.0,
            999_999.0,
            20807.1,
            2.1e-5,
            -1e31,
            f64::INFINITY,
        ]
        .map(short);
        assert_eq!(
            shown,
            ["0", "0.0177", "1", "1e6", "20800", "2.1e-5", "-1e31", "∞"]
        );
    }

    #[test]
    fn a_limit_is_never_rounded_up() {
        let rounded =
            [1.1996, 0.099_999, 0.1, 2.0 / 3.0, 2.159e-5].map(|value| round_down(value, 3));
        assert_eq!(rounded, [1.19, 0.0999, 0.1, 0.666, 2.15e-5]);
        assert_eq!(
            [1.191, 0.9991, 0.1].map(|value| round_up(value, 3)),
            [1.2, 1.0, 0.1]
        );
    }

    #[test]
    fn counts_agree_with_their_nouns() {
        assert_eq!(
            [counted(1, "state"), counted(2000, "state")],
            ["1 state", "2,000 states"]
        );
    }
}
