//! The one search over steps, which every probe of stability shares.

const MAX_PROBES: usize = 80;
const LONGEST_STRIDE: f64 = 4.0;

/// What a probe says of one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// The probe sees no growth. That shows stability only if the probe is an exact solve.
    Stable,
    Unstable,
    /// The probe failed, as it can far past the limit. That is a reason to step back.
    Unknown,
    /// There is no work left for it.
    Spent,
}

impl Verdict {
    pub fn unstable_if(grows: bool) -> Self {
        if grows { Self::Unstable } else { Self::Stable }
    }
}

/// The steps on either side of a crossing: 0 and infinity until a probe says more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Crossing {
    pub stable: f64,
    pub unstable: f64,
}

impl Crossing {
    /// The geometric middle, once both sides are known.
    pub fn middle(self) -> Option<f64> {
        Some(self.stable * (self.unstable / self.stable).sqrt()).filter(|step| step.is_normal())
    }
}

/// Where a search starts and how it moves.
#[derive(Clone, Copy)]
pub(crate) struct Search {
    pub start: f64,
    /// The first factor between steps. It is squared until there is a step on either side.
    pub stride: f64,
    /// The factor between the two sides at which to stop.
    pub resolution: f64,
}

impl Search {
    pub fn run(self, mut probe: impl FnMut(f64) -> Verdict) -> Crossing {
        let mut stable = 0.0;
        let mut unstable = f64::INFINITY;
        // The least step that is not known to be stable.
        let mut ceiling = f64::INFINITY;
        let mut step = self.start;
        let mut stride = self.stride;
        for _ in 0..MAX_PROBES {
            if !step.is_normal() || ceiling <= self.resolution * stable {
                break;
            }
            match probe(step) {
                Verdict::Stable => stable = step,
                Verdict::Unstable => (unstable, ceiling) = (step, step),
                Verdict::Unknown => ceiling = step,
                Verdict::Spent => break,
            }
            step = if stable == 0.0 {
                ceiling / stride
            } else if ceiling.is_infinite() {
                stable * stride
            } else {
                stable * (ceiling / stable).sqrt()
            };
            stride = (stride * stride).min(LONGEST_STRIDE);
        }
        Crossing { stable, unstable }
    }
}
