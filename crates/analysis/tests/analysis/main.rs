//! The analysis of problems in memory.

mod logs;
mod recordings;
mod tuning;

use surestep_analysis::{Analysis, Request};
use surestep_answer::Tuning;
use surestep_problem::Problem;

fn budget(steps: u64) -> Request {
    Request {
        steps: Some(steps),
        ..Request::default()
    }
}

#[track_caller]
fn analyzed(problem: &Problem, request: Request) -> Tuning {
    let answer = Analysis::new(problem, request).analyze().unwrap();
    answer
        .tuning
        .get()
        .unwrap_or_else(|| panic!("{:?}", answer.notes))
        .clone()
}

#[track_caller]
fn tuned(problem: &Problem, request: Request, target: Option<f64>) -> Tuning {
    let answer = Analysis::new(problem, request).tune(target).unwrap();
    answer
        .tuning
        .get()
        .unwrap_or_else(|| panic!("{:?}", answer.notes))
        .clone()
}
