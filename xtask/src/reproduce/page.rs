//! The Markdown page of the results.

use std::fmt::{self, Write};

use super::PAGE;
use super::claims::Claim;
use super::findings::Findings;
use super::measure::Effort;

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
    let mut page = format!("# The paper's claims, tested\n\n{INTRODUCTION}\n\n");
    let full = if effort.multiple > 1 { " --full" } else { "" };
    writeln!(
        page,
        "`cargo xtask reproduce --seed {}{full} --bless` writes this page.",
        effort.seed
    )?;
    writeln!(
        page,
        "`--list` names the claims, a name runs one, and `--full` uses ten times the replicas."
    )?;
    writeln!(
        page,
        "The points of each plot go to `target/reproduce` as CSV.\n\n{PROBLEMS}"
    )?;
    for (claim, findings) in results {
        writeln!(
            page,
            "\n## {}\n\n{}\n\n{}",
            claim.title, claim.statement, claim.method
        )?;
        let verdicts: Vec<Vec<String>> = (findings.checks.iter())
            .map(|check| {
                vec![
                    check.label(),
                    check.requirement.to_string(),
                    check.measured.to_string(),
                    check.verdict().into(),
                ]
            })
            .collect();
        for extra in &findings.tables {
            table(&mut page, &extra.header, &extra.rows)?;
        }
        table(
            &mut page,
            &["quantity", "required", "measured", "verdict"],
            &verdicts,
        )?;
        table(
            &mut page,
            &["problem", "steps", "mean-square limit"],
            &findings.steps,
        )?;
        for figure in &findings.figures {
            writeln!(page, "\n![{}]({PAGE}/{}.svg)", figure.title, figure.name)?;
        }
    }
    Ok(page)
}

fn table(page: &mut String, header: &[&str], rows: &[Vec<String>]) -> fmt::Result {
    if rows.is_empty() {
        return Ok(());
    }
    writeln!(
        page,
        "\n| {} |\n|{}",
        header.join(" | "),
        "---|".repeat(header.len())
    )?;
    rows.iter().try_for_each(|row| {
        let cells: Vec<String> = row.iter().map(|cell| cell.replace('|', "\\|")).collect();
        writeln!(page, "| {} |", cells.join(" | "))
    })
}
