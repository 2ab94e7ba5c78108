use anyhow::Result;
use surestep_limits::Bracket;
use surestep_markov::ForwardRecurrence;
use surestep_report::plot::Axis;

use super::Claim;
use crate::reproduce::figure::Figure;
use crate::reproduce::findings::Findings;
use crate::reproduce::findings::Requirement::{AtLeast, AtMost, Near};
use crate::reproduce::measure::Effort;

pub const CLAIM: Claim = Claim {
    name: "example-1",
    title: "Example 1",
    statement: "On a chain with heavy-tailed returns, E|θ_n| grows without bound at every step, although the mean is Hurwitz.",
    method: "E|θ_n| is exact, by the renewal recursion, with ε = 0.3. The heavy tail is P(Y ≥ k) = 1/k², and the\n\
        geometric Y has the same mean, so both chains have the same A. The growth is that of ln E|θ_n| per unit of\n\
        Σα over the later half of Σα ≤ 600, of which the plot shows the first tenth. One endless excursion grows at ln(1 + αε)/α. The heavy-tailed chain has no\n\
        safe step.",
    run,
};

const PUSH: f64 = 0.3;
const HORIZON: f64 = 600.0;

fn run(_: &Effort, findings: &mut Findings) -> Result<()> {
    let heavy = ForwardRecurrence::heavy_tailed(2.0)?;
    let light = ForwardRecurrence::geometric(heavy.renewal_rate())?;
    let mean = heavy.mean_gain(PUSH);
    findings.claim("the mean A", AtLeast(0.0), mean);
    let title = "A Hurwitz mean does not make the error decay";
    let mut figure = Figure::new("example-1", title, Axis::linear("α·n"), Axis::log("E|θₙ|"));
    for step in [0.5, 0.1, 0.02] {
        let steps = (HORIZON / step).round() as usize;
        let mut growth = |label: &str, chain: &ForwardRecurrence| -> Result<f64> {
            let means = chain.mean_magnitudes(step, PUSH, steps)?;
            let shown = (0..=60)
                .map(|k| k * steps / 600)
                .map(|n| (step * n as f64, means[n].value().into()));
            figure.curve(format!("{label}, α = {step}"), shown.collect());
            Ok((means[steps].ln() - means[steps / 2].ln()) / (HORIZON / 2.0))
        };
        let grows = growth("heavy tail", &heavy)?;
        let decays = growth("geometric", &light)?;
        // The theorem's rate a/4 is A/4 in one dimension.
        let excursion = (step * PUSH).ln_1p() / step;
        let promised = AtMost(-mean / 4.0);
        findings.claim(
            format!("growth, heavy tail, α = {step}"),
            Near(excursion, 0.02),
            grows,
        );
        findings.claim(format!("growth, geometric, α = {step}"), promised, decays);
        findings.control(
            format!("the decay of Theorem 2 without UE1, heavy tail, α = {step}"),
            promised,
            grows,
        );
    }
    // The geometric chain draws Ā independently, so E(1 − αĀ)² = 1 at α = 2·E[Ā]/E[Ā²].
    let second_moment = light.renewal_rate() + (1.0 - light.renewal_rate()) * PUSH * PUSH;
    let limit = Bracket::solved(2.0 * mean / second_moment, 0.0);
    findings.used_steps("geometric", "0.02 to 0.5".to_owned(), &limit);
    figure.guide("slope ε", PUSH, 1.0);
    findings.figures.push(figure);
    Ok(())
}
