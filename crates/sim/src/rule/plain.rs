//! Plain TD and LMS on a finite chain, written as a rule. It moves the error `θ − θ*`, and not `θ`.

use surestep_kernels::{TraceKind, can_subtract, is_addressable};
use surestep_rule::{Definition, Program, Rule, Setting};
use surestep_sa::source::RankOneChain;

const TD_ERROR: &str = "(reward - dot(x - gamma*next, theta))";

/// Nothing where a truncated trace is too long for a rule, or cannot subtract its oldest row.
pub(super) fn as_rule(chain: &RankOneChain) -> Option<Program> {
    let decay = chain.trace().decay();
    let traced = |text: String| Definition::new(text).vector("z").parameter("decay", decay);
    let definition = match TraceKind::of(chain) {
        _ if !is_addressable(chain) => return None,
        TraceKind::None => Definition::new(format!("theta += alpha*rho*{TD_ERROR}*x")),
        TraceKind::Full => traced(format!(
            "z = rho*(decay*z + x)\ntheta += alpha*{TD_ERROR}*z"
        ))
        .clear("z"),
        TraceKind::Truncated(length) if can_subtract(chain) => {
            let text = format!(
                "z += x - oldest*past(x, {length})\ntheta += alpha*{TD_ERROR}*z\nz = decay*z"
            );
            traced(text).parameter("oldest", decay.powi(length as i32))
        }
        TraceKind::Truncated(_) => return None,
    };
    let data = chain
        .resampling()
        .map_or_else(|| chain.edges(), |own| own.data());
    let is_unweighted = data.iter().all(|datum| datum.weight == 1.0);
    let setting =
        Setting::td(chain.features().dimension(), chain.discount()).on_policy(is_unweighted);
    Rule::new(definition).ok()?.compile(&setting).ok()
}
