//! Plain TD and LMS on a finite chain, written as a rule. It moves the error `θ − θ*`, and not `θ`.

use surestep_kernels::{TraceKind, is_addressable, trace_factor};
use surestep_rule::limits::MAX_LAG;
use surestep_rule::{Definition, Program, Rule, Setting};
use surestep_sa::Source;
use surestep_sa::source::RankOneChain;

/// Up to this decay, the rounding of the rows that a truncated trace subtracts dies away quickly enough.
const SLOWEST_DECAY: f64 = 0.999;

const TD_ERROR: &str = "(reward - dot(x - gamma*next, theta))";

#[derive(Clone, Copy, Debug)]
pub(super) struct Plain<'a> {
    pub(super) chain: &'a RankOneChain,
    /// Whether the trace comes with the data, as `x`, and the regressor as `next`.
    pub(super) writes_trace: bool,
}

impl<'a> Plain<'a> {
    pub(super) fn new(source: &'a Source) -> Option<(Self, Program)> {
        let Source::RankOne(chain) = source else {
            return None;
        };
        if !is_addressable(chain) {
            return None;
        }
        let decay = chain.trace().decay();
        let is_steady = || (0..chain.edge_count()).all(|edge| trace_factor(chain, edge) == decay);
        let mut writes_trace = false;
        let traced = |text: String| Definition::new(text).vector("z").parameter("decay", decay);
        let definition = match TraceKind::of(chain) {
            TraceKind::None => Definition::new(format!("theta += alpha*rho*{TD_ERROR}*x")),
            TraceKind::Full => Definition { cleared: vec!["z".into()], ..traced(format!("z = rho*(decay*z + x)\ntheta += alpha*{TD_ERROR}*z")) },
            TraceKind::Truncated(length) if length <= MAX_LAG && decay <= SLOWEST_DECAY && is_steady() => {
                let text = format!("z += x - oldest*past(x, {length})\ntheta += alpha*{TD_ERROR}*z\nz = decay*z");
                traced(text).parameter("oldest", decay.powi(length as i32))
            }
            TraceKind::Truncated(_) => {
                writes_trace = true;
                Definition::new("theta += alpha*rho*(reward - dot(next, theta))*x")
            }
        };
        let data = chain.resampling().map_or_else(|| chain.edges(), |own| own.data());
        let is_unweighted = data.iter().all(|datum| datum.weight == 1.0);
        let setting = Setting::td(source.dimension(), chain.discount()).on_policy(is_unweighted);
        let program = Rule::new(definition).ok()?.compile(&setting).ok()?;
        Some((Self { chain, writes_trace }, program))
    }
}
