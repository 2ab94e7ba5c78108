//! The operator and its solver, against Kronecker products.

use surestep_linalg::{apply, norm};
use surestep_moments::operator::{Direction, Moment, Operator, Solver};
use surestep_sa::{EdgeModel, TraceRule};
use surestep_simd::InstructionSet;

use surestep_fixtures::*;

const DIRECTIONS: [Direction; 2] = [Direction::Forward, Direction::Adjoint];
const FIRST: Moment = Moment::First { columns: 1 };

fn models() -> Vec<EdgeModel> {
    let trace = TraceRule::new(0.5, Some(2)).unwrap();
    let mut problems = vec![
        random_dense(1, 4, 3),
        random_dense(2, 7, 5),
        random_tabular(3, 9),
        td(&random_moves(4, 5), random_features(4, 5, 2), 0.9, trace),
    ];
    problems.extend([1, 3, 8, 11, 17].map(|d| random_td(d as u64, 12, d)));
    let mut models: Vec<_> = problems.iter().map(model).collect();
    models.extend([1, 6].map(|index| models[index].independent().unwrap()));
    models.extend(algorithms::all());
    models.extend(algorithms::of_low_rank());
    models
}

/// Blocks that are symmetric if they are square.
fn blocks(size: usize, d: usize, block: usize) -> Vec<f64> {
    let entry = |k: usize| {
        let i = k % block / d;
        let j = k % d;
        ((k / block + 3 * i * j + i + j) as f64).sin()
    };
    (0..size).map(entry).collect()
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    norm(&a.iter().zip(b).map(|(a, b)| a - b).collect::<Vec<_>>()) / norm(b)
}

#[test]
fn operators_equal_the_kronecker_products_on_every_instruction_set() {
    for model in models() {
        for (moment, order) in [(FIRST, 1), (Moment::Second, 2)] {
            let matrix = forward_matrix(&model, 0.3, order);
            for (direction, matrix) in DIRECTIONS
                .into_iter()
                .zip([matrix.as_ref(), matrix.transpose()])
            {
                for instructions in InstructionSet::available() {
                    let operator =
                        Operator::new(&model, moment, direction).with_instructions(instructions);
                    let d = model.dimension();
                    let block = operator.block();
                    let x = blocks(operator.size(), d, block);
                    let mut out = vec![f64::NAN; x.len()];
                    operator.apply(0.3, &x, &mut out);
                    assert!(distance(&out, &apply(matrix, &x)) < 1e-14);
                    let mirror = |k: usize| k - k % block + k % d * d + k % block / d;
                    assert!(order == 1 || (0..out.len()).all(|k| out[k] == out[mirror(k)]));
                }
            }
        }
    }
}

fn solve_and_check(
    model: &EdgeModel,
    moment: Moment,
    direction: Direction,
    step: f64,
    shift: f64,
) -> usize {
    let mut solver = Solver::new(model, moment, direction).unwrap();
    let operator = solver.operator().clone();
    let rhs = blocks(operator.size(), model.dimension(), operator.block());
    let mut x = vec![0.0; rhs.len()];
    let mut image = vec![0.0; rhs.len()];
    let iterations = solver.solve(step, shift, &rhs, &mut x, 1e-11).unwrap();
    operator.apply(step, &x, &mut image);
    image
        .iter_mut()
        .zip(&x)
        .for_each(|(image, x)| *image = shift * x - *image);
    assert!(
        distance(&image, &rhs) < 1e-8,
        "{moment:?} {direction:?} {step} {shift}"
    );
    iterations
}

#[test]
fn solutions_satisfy_their_equation() {
    for model in models() {
        let fourth = (model.dimension() < 6).then_some(Moment::Fourth);
        for moment in [FIRST, Moment::First { columns: 3 }, Moment::Second]
            .into_iter()
            .chain(fourth)
        {
            for direction in DIRECTIONS {
                for (step, shift) in [(1e-3, 1.0), (0.2, 1.0), (0.01, 1.02)] {
                    assert!(solve_and_check(&model, moment, direction, step, shift) < 80);
                }
            }
        }
    }
}

#[test]
fn the_tuning_for_small_steps_gives_the_same_solution() {
    let model = model(&random_td(1, 30, 4));
    for direction in DIRECTIONS {
        let usual = Solver::new(&model, Moment::Second, direction).unwrap();
        let [tuned, usual] = [usual.clone().for_small_steps(), usual].map(|mut solver| {
            let rhs = blocks(30 * 16, 4, 16);
            let mut x = vec![0.0; 30 * 16];
            solver.solve(0.01, 1.0, &rhs, &mut x, 1e-11).unwrap();
            x
        });
        assert!(distance(&tuned, &usual) < 1e-8);
    }
}

#[test]
fn a_long_episode_takes_few_iterations() {
    let moves: Vec<_> = (0..500)
        .map(|x| (x, (x < 499).then_some(x + 1), 1.0))
        .collect();
    let model = model(&td(
        &moves,
        random_features(0, 500, 6),
        0.9,
        TraceRule::NONE,
    ));
    for direction in DIRECTIONS {
        for step in [1e-5, 0.01, 0.5] {
            assert!(solve_and_check(&model, Moment::Second, direction, step, 1.0) < 20);
        }
    }
}

#[test]
fn a_slow_walk_is_solved_through_its_poisson_equation() {
    let step_from = |x: usize| {
        [
            (x, Some(x.saturating_sub(1)), 0.5),
            (x, Some((x + 1).min(999)), 0.5),
        ]
    };
    let moves: Vec<_> = (0..1000).flat_map(step_from).collect();
    let model = model(&td(
        &moves,
        random_features(0, 1000, 2),
        0.9,
        TraceRule::NONE,
    ));
    for direction in DIRECTIONS {
        assert!(solve_and_check(&model, Moment::Second, direction, 1e-5, 1.0) < 160);
    }
}

#[test]
fn an_equation_that_comes_again_is_factored_and_gives_the_same_solution() {
    let moves: Vec<_> = (0..30)
        .map(|x| (x, (x < 29).then_some(x + 1), 1.0))
        .collect();
    let features = random_features(0, 30, 4);
    let model = model(&td(&moves, features, 0.9, TraceRule::NONE));
    let rhs = blocks(30 * 16, 4, 16);
    for direction in DIRECTIONS {
        let mut solver = Solver::new(&model, Moment::Second, direction).unwrap();
        let [first, again, other] = [0.2, 0.2, 0.1].map(|step| {
            let mut x = vec![0.0; rhs.len()];
            let iterations = solver.solve(step, 1.001, &rhs, &mut x, 1e-10).unwrap();
            (x, iterations)
        });
        assert!(first.1 > 0 && again.1 == 0 && other.1 > 0);
        assert!(distance(&first.0, &again.0) < 1e-8);
    }
}
