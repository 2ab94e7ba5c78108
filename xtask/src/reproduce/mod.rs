//! Runs and judges every claim of the paper, through the crates' public interfaces alone.

mod claims;
mod figure;
mod findings;
mod measure;
mod measured;
mod page;
mod problems;

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use indicatif::{ProgressBar, ProgressStyle};
use surestep::output::write_whole;

use self::claims::{CLAIMS, Claim};
use self::findings::Findings;
use self::measure::Effort;
use crate::workspace_root;

/// The page, and the folder beside it that holds its plots and tables.
const PAGE: &str = "claims";

#[derive(clap::Args)]
pub struct Arguments {
    /// The claims to run [default: all]
    #[arg(value_parser = PossibleValuesParser::new(CLAIMS.map(|claim| claim.name)))]
    claims: Vec<String>,
    /// List the claims, and run none
    #[arg(long)]
    list: bool,
    /// The seed of everything random
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Use ten times the replicas
    #[arg(long)]
    full: bool,
    /// Copy the page and its plots to docs/, if every claim holds
    #[arg(long, conflicts_with = "claims")]
    bless: bool,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let named = |claim: &&Claim| {
        arguments.claims.is_empty() || arguments.claims.iter().any(|name| name == claim.name)
    };
    let chosen: Vec<&Claim> = CLAIMS.iter().filter(named).collect();
    if arguments.list {
        chosen
            .iter()
            .for_each(|claim| println!("{:<10} {}: {}", claim.name, claim.title, claim.statement));
        return Ok(());
    }
    let effort = Effort {
        seed: arguments.seed,
        multiple: if arguments.full { 10 } else { 1 },
    };
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {msg}")?;
    let bar = ProgressBar::new(chosen.len() as u64).with_style(style);
    bar.enable_steady_tick(std::time::Duration::from_millis(250));
    let mut results = Vec::new();
    for claim in chosen {
        bar.set_message(claim.title);
        let mut findings = Findings::default();
        (claim.run)(&effort, &mut findings)?;
        bar.suspend(|| print_findings(claim, &findings));
        bar.inc(1);
        results.push((claim, findings));
    }
    bar.finish_and_clear();

    let folder = workspace_root().join("target/reproduce");
    publish(&folder, &results, &effort)?;
    write_tables(&folder.join(PAGE), &results)?;
    println!(
        "The page is {}.md, beside its plots and tables.",
        folder.join(PAGE).display()
    );
    let checks = || results.iter().flat_map(|(_, findings)| &findings.checks);
    let failed = checks().filter(|check| !check.passes()).count();
    println!("{} passed, {failed} failed", checks().count() - failed);
    ensure!(failed == 0, "{failed} of the verdicts went the wrong way");
    if arguments.bless {
        publish(&workspace_root().join("docs"), &results, &effort)?;
    }
    Ok(())
}

fn print_findings(claim: &Claim, findings: &Findings) {
    println!("{}: {}", claim.title, claim.statement);
    for check in &findings.checks {
        println!(
            "  {}: {}; measured {}: {}",
            check.label(),
            check.requirement,
            check.measured,
            check.verdict()
        );
    }
    println!();
}

/// Writes the page and its plots, in place of any earlier ones.
fn publish(folder: &Path, results: &[(&Claim, Findings)], effort: &Effort) -> Result<()> {
    let plots = folder.join(PAGE);
    fs::create_dir_all(&plots)?;
    for figure in results.iter().flat_map(|(_, findings)| &findings.figures) {
        let path = plots.join(format!("{}.svg", figure.name));
        write_whole(&path, figure.svg().as_bytes())?;
    }
    let page = page::markdown(results, effort)?;
    Ok(write_whole(&plots.with_extension("md"), page.as_bytes())?)
}

fn write_tables(folder: &Path, results: &[(&Claim, Findings)]) -> Result<()> {
    let mut verdicts = csv::Writer::from_writer(Vec::new());
    verdicts.write_record([
        "claim", "check", "required", "value", "lower", "upper", "verdict",
    ])?;
    for (claim, findings) in results {
        for check in &findings.checks {
            let number = check.measured.interval();
            let required = check.requirement.to_string();
            verdicts.serialize((
                claim.name,
                check.label(),
                required,
                number.value,
                number.lower,
                number.upper,
                check.verdict(),
            ))?;
        }
        for figure in &findings.figures {
            write_whole(&folder.join(format!("{}.csv", figure.name)), &figure.csv()?)?;
        }
    }
    Ok(write_whole(
        &folder.join("verdicts.csv"),
        &verdicts.into_inner()?,
    )?)
}
