//! The Markdown page of the results.

use std::fmt::{self, Write};

use super::PAGE;
use super::claims::Claim;
use super::findings::Findings;
use super::measure::Effort;
use crate::table::Table;

const INTRODUCTION: &str = "\
Durmus, Moulines, Naumov, Samsonov and Wai (COLT 2021) give no experiments. These are surestep's.
The last four sections redraw figures from other work, each beside a plain loop and with Student's intervals.

**The steps here are far above the paper's limit α_∞,p**, a number too small for any computer to hold.
So the experiments test the rates and shapes that the theorems predict, not the theorems' constants.
Each section gives its steps beside the true mean-square limit.

Brackets hold 95% intervals, by the jackknife over 20 independent batches of replicas. Each tolerance is
fixed in the code. A claim holds if its whole interval lies in the required range. A control is a false
statement put to the same test, and its whole interval must lie outside.";

const PROBLEMS: &str = "\
## The problems

| name | chain | Ā |
|---|---|---|
| finite | three states that mix in a few steps | 2 × 2, not symmetric, and indefinite in two of the states |
| sticky | the same chain, moving half as often | |
| Gaussian | x′ = 0.8·x + ξ, of stationary variance 1 | A + B·sign(x)·√abs(x): unbounded, and within A1 |

Other names are those of `surestep init`.";

pub fn markdown(results: &[(&Claim, Findings)], effort: &Effort) -> Result<String, fmt::Error> {
    let seed = effort.seed;
    let full = if effort.multiple > 1 { " --full" } else { "" };
    let mut page = format!(
        "# The paper's claims, tested\n\n{INTRODUCTION}\n\n\
         `cargo xtask reproduce --seed {seed}{full} --bless` writes this page.\n\
         `--list` names the claims, a name runs one, and `--full` uses ten times the replicas.\n\
         The points of each plot go to `target/reproduce` as CSV.\n\n{PROBLEMS}\n"
    );
    for (claim, findings) in results {
        for paragraph in [
            &format!("## {}", claim.title),
            claim.statement,
            claim.method,
        ] {
            writeln!(page, "\n{paragraph}")?;
        }
        let mut verdicts = Table::new("quantity | required | measured | verdict");
        for check in &findings.checks {
            let label = check.label().replace('|', "\\|");
            let required = check.requirement;
            verdicts.push(format!(
                "{label} | {required} | {} | {}",
                check.measured,
                check.verdict()
            ));
        }
        let mut steps = Table::new("problem | steps | mean-square limit");
        for row in &findings.steps {
            steps.push(row.clone());
        }
        for table in findings.tables.iter().chain([&verdicts, &steps]) {
            if !table.is_empty() {
                write!(page, "\n{table}")?;
            }
        }
        for figure in &findings.figures {
            writeln!(page, "\n![{}]({PAGE}/{}.svg)", figure.title, figure.name)?;
        }
    }
    Ok(page)
}
