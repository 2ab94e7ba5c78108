//! A few exact solves that correct an estimate of the mean-square limit.
//!
//! The exact limit takes some sixty solves, but one tells whether a given step is stable, however
//! rare the states that decide it.

use surestep_sa::Estimate;

use surestep_moments::Error;
use surestep_moments::stability::Prober;

/// The solves that are worth starting on.
pub(super) const FEWEST_SOLVES: f64 = 4.0;
const MAX_SOLVES: usize = 40;
/// The factor between the steps tried, until there is one on either side of the limit.
const STRIDE: f64 = 2.0;
/// The factor to which the limit is enclosed.
const RESOLUTION: f64 = 1.05;

/// Steps on either side of the limit, searched from the lower end of `found` for as long as the
/// solver's budget lasts. If that end fails and no lower step is shown stable, `cautious` is one.
pub(super) fn enclose(
    prober: &mut Prober,
    found: Estimate,
    cautious: impl FnOnce() -> Result<f64, Error>,
) -> Result<Estimate, Error> {
    let (mut stable, mut unstable) = (None::<f64>, None::<f64>);
    let mut step = found.lower;
    for _ in 0..MAX_SOLVES {
        let mut family = vec![0.0; prober.operator().size()];
        match prober.probe(step, 0.0, &mut family, 0.05) {
            Ok(true) => stable = Some(step),
            Ok(false) => unstable = Some(step),
            // Far past the limit a solve can fail. That is a reason to step back, but proves nothing.
            Err(Error::Linalg(_)) if stable.is_none() => {}
            Err(_) => break,
        }
        step = match (stable, unstable) {
            (Some(low), Some(high)) if high <= RESOLUTION * low => break,
            (Some(low), Some(high)) => low * (high / low).sqrt(),
            (Some(_), None) => step * STRIDE,
            (None, _) => step / STRIDE,
        };
    }
    let lower = match (stable, unstable) {
        (Some(low), _) => low,
        (None, Some(high)) => cautious()?.min(high / STRIDE),
        (None, None) => cautious()?.min(found.lower),
    };
    let upper = unstable.unwrap_or(found.upper.max(STRIDE * lower));
    let middle = lower * (upper / lower).sqrt();
    let contradicted = !(lower..upper).contains(&found.value);
    Ok(Estimate {
        value: if contradicted { middle } else { found.value },
        lower,
        upper,
    })
}
