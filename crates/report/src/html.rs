//! One page that needs no network and runs no script.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::charts::charts;
use crate::block::Block;
use crate::sections;
use crate::words::row;
use surestep_answer::Answer;
use surestep_answer::Bounds;
use surestep_answer::number::{counted, significant};

/// Past this many coordinates, the rest of `θ*` is left to the JSON.
const MOST_COORDINATES: usize = 2000;
/// A table of more rows than this scrolls by itself, so that what follows stays within reach.
const LONG_TABLE: usize = 40;
/// A table of more columns than this scrolls on a phone, with each cell on one line.
const WIDE_TABLE: usize = 5;

/// The whole answer with its plots. Every text from the user is escaped.
pub fn html(answer: &Answer) -> String {
    let charts = charts(answer);
    let remarks = answer.remarks();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                link rel="icon" href="data:,";
                title { (answer.problem.name) " · surestep" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { main {
                h1 { (answer.problem.name) }
                @if let Some(headline) = sections::headline(answer) {
                    section #recommendation { (block(&headline)) }
                }
                @for section in sections::body(answer) {
                    section {
                        h2 { (section.title) }
                        @for part in &section.blocks { (block(part)) }
                    }
                }
                @if !charts.is_empty() {
                    section {
                        h2 { "Plots" }
                        .plots {
                            @for (plot, caption) in &charts {
                                figure { (PreEscaped(plot.svg())) figcaption { (caption) } }
                            }
                        }
                    }
                }
                @if !remarks.is_empty() {
                    section { h2 { "Notes" } ul { @for remark in remarks { li { (remark) } } } }
                }
                @if answer.comparison.is_empty() { (solution(answer)) }
                @if let Some(bounds) = &answer.bounds { (paper(bounds)) }
                footer { "surestep " (env!("CARGO_PKG_VERSION")) ". A number is proved, exact (solved to tolerance), or an estimate with its interval." }
            } }
        }
    };
    page.into_string()
}

fn block(block: &Block) -> Markup {
    match block {
        Block::Paragraph(text) => html! { p { (text) } },
        Block::Table(rows) => table(rows),
    }
}

fn table(rows: &[Vec<String>]) -> Markup {
    let Some((header, body)) = rows.split_first() else {
        return html! {};
    };
    html! {
        .scroll.long[body.len() > LONG_TABLE].wide[header.len() > WIDE_TABLE] { table {
            thead { tr { @for cell in header { th { (cell) } } } }
            tbody { @for row in body { tr { @for cell in row { td .detail[cell.starts_with(' ')] { (cell.trim_start()) } } } } }
        } }
    }
}

fn solution(answer: &Answer) -> Markup {
    let problem = &answer.problem;
    let Some(theta_star) = &problem.theta_star else {
        return html! {};
    };
    let rounding = 1e-14 * surestep_linalg::norm(theta_star);
    let entries = problem.labels.iter().zip(theta_star).take(MOST_COORDINATES);
    let mut rows = vec![row(&["Coordinate", "θ*"])];
    for (label, &entry) in entries {
        let shown = if entry.abs() < rounding { 0.0 } else { entry };
        rows.push(row(&[label, &significant(shown, 6)]));
    }
    html! {
        section #solution {
            h2 { "The solution" }
            details open[theta_star.len() <= 16] {
                summary { "θ* has " (counted(theta_star.len() as u64, "coordinate")) " (" (super::words::solved(answer)) ")" }
                (table(&rows))
                @if theta_star.len() > MOST_COORDINATES { p { "The JSON result holds the rest." } }
            }
        }
    }
}

fn paper(bounds: &Bounds) -> Markup {
    let mut assumptions = vec![row(&["Assumption", "holds", "detail"])];
    for one in &bounds.assumptions {
        let holds = (one.holds).map_or("-", |holds| if holds { "yes" } else { "no" });
        assumptions.push(row(&[&one.name.to_string(), holds, &one.detail]));
    }
    let groups = bounds.constants.chunk_by(|a, b| a.group == b.group);
    let groups = groups.map(|group| {
        let mut rows = vec![row(&["Symbol", "value", "from", "meaning"])];
        for one in group {
            rows.push(row(&[&one.symbol, &one.value, &one.equation, &one.meaning]));
        }
        (&group[0].group, rows)
    });
    html! {
        section #paper {
            h2 { "The paper's assumptions and constants" }
            p { "Durmus, Moulines, Naumov, Samsonov and Wai (COLT 2021), in the " (bounds.reading) " reading." }
            @for paragraph in bounds.verdict.lines() { p { (paragraph) } }
            (table(&assumptions))
            @for (group, rows) in groups { details { summary { (group) } (table(&rows)) } }
        }
    }
}
