//! The tail sum of the squared steps.

use crate::{Schedule, ScheduleShape};

/// `B_2k/(2k)!`, the coefficients of Euler and Maclaurin's formula.
const BERNOULLI: [f64; 5] = [
    1.0 / 12.0,
    -1.0 / 720.0,
    1.0 / 30_240.0,
    -1.0 / 1_209_600.0,
    1.0 / 47_900_160.0,
];

/// After this many terms the first omitted correction is below rounding.
const SUMMED_TERMS: u32 = 24;

/// `𝒜_n = α_n² + α_{n+1}² + …` of A5, or `None` if it is infinite.
///
/// For a polynomial schedule it is `C²·ζ(2t, n + n0)`, with Hurwitz's zeta function, to rounding.
/// The index 0 counts as 1.
#[doc(alias = "A_n")]
pub fn tail_sum(schedule: &Schedule, n: u64) -> Option<f64> {
    let step = schedule.step(n);
    relative_tail(schedule, n.max(1)).map(|tail| step * tail * step)
}

/// `𝒜_n/α_n²`.
pub(super) fn relative_tail(schedule: &Schedule, n: u64) -> Option<f64> {
    match *schedule.shape() {
        ScheduleShape::Polynomial { offset, power, .. } if power > 0.5 => {
            Some(scaled_zeta(2.0 * power, n as f64 + offset))
        }
        _ => None,
    }
}

/// `x^s·ζ(s, x)`.
fn scaled_zeta(s: f64, x: f64) -> f64 {
    let term = |k: u32| (x / (x + f64::from(k))).powf(s);
    let from = x + f64::from(SUMMED_TERMS);
    let mut rest = from / (s - 1.0) + 0.5;
    let mut derivative = s / from;
    let mut order = s;
    for coefficient in BERNOULLI {
        rest += coefficient * derivative;
        derivative *= (order + 1.0) * (order + 2.0) / from / from;
        order += 2.0;
    }
    (0..SUMMED_TERMS).map(term).sum::<f64>() + term(SUMMED_TERMS) * rest
}
