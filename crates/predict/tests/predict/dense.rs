//! The plain recursion on the second moments of `(θ̃, the running sum, 1)`.

use approx::assert_relative_eq;
use surestep_linalg::{Matrix, add_scaled, apply, identity, kronecker, product};
use surestep_markov::{Distribution, Target};
use surestep_predict::Point;
use surestep_sa::{EdgeModel, Schedule};

use crate::problems::{constant, curve, periodic, polynomial, traced, with_loss};
use surestep_fixtures::{model, random_dense, random_tabular, random_td};

/// Each move from state to state, with its probability and its matrix.
fn moves(model: &EdgeModel, step: f64) -> Vec<(usize, usize, f64, Matrix)> {
    let chain = model.chain().kernel();
    let d = model.dimension();
    let mut moves = Vec::new();
    for (index, edge) in chain.edges().iter().enumerate() {
        let (factor, offset) = model.factor(index, step);
        let mut map = identity(2 * d + 1);
        for i in 0..2 * d {
            (0..d).for_each(|j| map[(i, j)] = factor[(i % d, j)]);
            map[(i, 2 * d)] = offset[i % d];
        }
        let targets = match edge.to {
            Target::State(state) => Distribution::point(state),
            Target::Restart(restart) => chain.restarts()[restart].clone(),
        };
        moves.extend(
            targets
                .iter()
                .map(|(to, share)| (edge.from, to, share * edge.probability, map.clone())),
        );
    }
    moves
}

fn start(model: &EdgeModel, error: &[f64]) -> Vec<Matrix> {
    let x = [error, &vec![0.0; error.len()], &[1.0]].concat();
    let at = |state| {
        Matrix::from_fn(x.len(), x.len(), |i, j| {
            model.chain().start().probability(state) * x[i] * x[j]
        })
    };
    (0..model.chain().kernel().states()).map(at).collect()
}

fn total(blocks: &[Matrix]) -> Matrix {
    Matrix::from_fn(blocks[0].nrows(), blocks[0].ncols(), |i, j| {
        blocks.iter().map(|block| block[(i, j)]).sum()
    })
}

/// The moments at each of these increasing times.
pub fn by_steps(
    model: &EdgeModel,
    error: &[f64],
    schedule: &Schedule,
    times: &[u64],
) -> Vec<Matrix> {
    let mut blocks = start(model, error);
    let mut found = Vec::new();
    for n in 0..=times[times.len() - 1] {
        if times.contains(&n) {
            found.push(total(&blocks));
        }
        let mut next = vec![Matrix::zeros(blocks[0].nrows(), blocks[0].ncols()); blocks.len()];
        for (from, to, probability, map) in moves(model, schedule.step(n + 1)) {
            let half = product(map.as_ref(), blocks[from].as_ref());
            add_scaled(
                next[to].as_mut(),
                probability,
                product(half.as_ref(), map.transpose()).as_ref(),
            );
        }
        blocks = next;
    }
    found
}

/// The same at a constant step, by squaring the whole matrix of the recursion.
pub fn by_squaring(model: &EdgeModel, step: f64, times: &[u64]) -> Vec<Matrix> {
    let blocks = start(model, model.initial_error());
    let size = 2 * model.dimension() + 1;
    let block = size * size;
    let mut power = Matrix::zeros(blocks.len() * block, blocks.len() * block);
    for (from, to, probability, map) in moves(model, step) {
        let corner = power
            .as_mut()
            .submatrix_mut(to * block, from * block, block, block);
        add_scaled(
            corner,
            probability,
            kronecker(map.as_ref(), map.as_ref()).as_ref(),
        );
    }
    let flat: Vec<f64> = (0..power.nrows())
        .map(|k| blocks[k / block][(k % size, k % block / size)])
        .collect();
    let mut states = vec![flat; times.len()];
    for bit in 0..=times[times.len() - 1].ilog2() {
        for (state, _) in states
            .iter_mut()
            .zip(times)
            .filter(|(_, time)| **time >> bit & 1 == 1)
        {
            *state = apply(power.as_ref(), state);
        }
        power = product(power.as_ref(), power.as_ref());
    }
    let sum = |state: &Vec<f64>| {
        Matrix::from_fn(size, size, |i, j| {
            state[j * size + i..].iter().step_by(block).sum()
        })
    };
    states.iter().map(sum).collect()
}

pub fn assert_matches(model: &EdgeModel, point: &Point, moments: &Matrix, tolerance: f64) {
    let d = model.dimension();
    let size = model.judged_dimension();
    let n = point.steps as f64;
    let parts = [
        (0, 1.0, point.mse, point.loss.map(|split| split.total)),
        (d, n, point.averaged_mse, point.averaged_loss),
    ];
    for (at, count, mse, loss) in parts.into_iter().filter(|part| part.1 > 0.0) {
        let second = |i: usize, j: usize| moments[(at + i, at + j)] / count / count;
        assert_relative_eq!(
            mse,
            (0..size).map(|i| second(i, i)).sum(),
            max_relative = tolerance,
            epsilon = 0.0
        );
        if let Some(form) = model.prediction_loss() {
            let curvature = form.curvature_matrix();
            let row = |i: usize| {
                2.0 * form.slope()[i] * moments[(at + i, 2 * d)] / count
                    + (0..size)
                        .map(|j| curvature[(i, j)] * second(i, j))
                        .sum::<f64>()
            };
            assert_relative_eq!(
                loss.unwrap(),
                form.floor() + (0..size).map(row).sum::<f64>(),
                max_relative = tolerance
            );
        }
    }
    let mean = model.span().lift(&moments.col_as_slice(2 * d)[..size]);
    for (found, expected) in point.mean_error.iter().zip(mean) {
        assert_relative_eq!(*found, expected, epsilon = tolerance * point.mse.sqrt());
    }
}

#[test]
fn single_steps_match_the_dense_recursion() {
    let problems = [
        with_loss(random_dense(1, 4, 3)),
        with_loss(random_dense(2, 3, 9)),
        random_dense(3, 1, 1),
        with_loss(random_td(4, 12, 8)),
        with_loss(random_td(5, 20, 17)),
        with_loss(random_tabular(6, 10)),
        traced(7, 5, 3),
        periodic(Some(4)),
    ];
    let listed = Schedule::listed(vec![0.1, 0.5, 0.02, 0.3]).unwrap();
    let times = [0, 1, 2, 9, 70];
    for model in problems
        .iter()
        .map(model)
        .flat_map(|model| [model.independent().unwrap(), model])
    {
        for schedule in [constant(0.2), polynomial(1.0, 3.0, 0.7), listed.clone()] {
            let expected = by_steps(&model, model.initial_error(), &schedule, &times);
            for (point, moments) in curve(&model, &schedule, &times).iter().zip(&expected) {
                assert_matches(&model, point, moments, 1e-11);
            }
        }
    }
}

#[test]
fn the_split_follows_its_definition_and_adds_up() {
    for lsa in [with_loss(random_dense(8, 3, 2)), traced(9, 4, 2)] {
        let model = model(&lsa);
        let schedule = constant(0.002);
        let steps = 3000;
        let d = model.dimension();
        let loss = model.prediction_loss().unwrap();
        let mean = |error: &[f64]| {
            by_steps(&model, error, &schedule, &[steps])[0].col_as_slice(2 * d)[..d].to_vec()
        };
        let at_mean = loss.at(&mean(model.initial_error()));
        let at_bias = loss.at(&mean(&vec![0.0; d]));
        let split = curve(&model, &schedule, &[steps])[0].loss.unwrap();
        let slack = 1e-7 * split.total;
        assert_eq!(split.approximation, loss.floor());
        assert_relative_eq!(split.bias, at_bias - loss.floor(), epsilon = slack);
        assert_relative_eq!(split.transient, at_mean - at_bias, epsilon = slack);
        assert_relative_eq!(split.variance, split.total - at_mean, epsilon = slack);
        let sum = split.approximation + split.transient + split.bias + split.variance;
        assert_relative_eq!(sum, split.total, max_relative = 1e-12);
    }
}

#[test]
fn means_over_a_run_are_the_means_of_its_errors() {
    for lsa in [
        with_loss(random_dense(8, 3, 2)),
        traced(9, 4, 2),
        periodic(Some(4)),
    ] {
        let model = model(&lsa);
        let times: Vec<u64> = (1..=40).collect();
        let points = curve(&model, &polynomial(1.0, 3.0, 0.7), &times);
        let mean = |error: fn(&Point) -> f64| points.iter().map(error).sum::<f64>() / 40.0;
        assert_relative_eq!(
            points[39].mean_mse.unwrap(),
            mean(|point| point.mse),
            max_relative = 1e-12
        );
        assert_relative_eq!(
            points[39].mean_loss.unwrap(),
            mean(|point| point.loss.unwrap().total),
            max_relative = 1e-12
        );
    }
}
