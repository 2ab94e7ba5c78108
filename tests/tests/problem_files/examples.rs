//! The embedded examples against published and independently computed values, and `init`.

use std::fs;

use approx::assert_relative_eq;
use surestep::problem::Problem;
use surestep_files::examples;
use surestep_linalg::{dot, least_real_part};
use surestep_sa::Source;

use crate::folder::{Folder, assert_close, theta_star};

/// The fitted value, averaged over the start of an episode.
pub fn start_value(problem: &surestep_problem::Problem) -> f64 {
    let Source::RankOne(source) = problem.lsa().unwrap().source() else {
        panic!("not TD on a finite chain")
    };
    let value = |state: usize| {
        let edge = source.chain().kernel().edges_from(state)[0];
        source
            .observation(edge as usize)
            .features
            .dot(theta_star(problem))
    };
    source
        .chain()
        .start()
        .iter()
        .map(|(state, share)| share * value(state))
        .sum()
}

#[test]
fn gymnasium_tables_match_a_dense_solve() {
    for (name, visited, listed, span, value, squared_norm) in [
        ("frozen-lake", 11, 16, 11, 0.01235613733, 0.2466326626),
        ("frozen-lake-8x8", 53, 64, 28, 0.2623156585, 0.3724872261),
        ("cliff-walking", 37, 48, 12, -45.5102769, 3653.131685),
        ("taxi", 400, 500, 400, 1.002091421, 20807.12877),
    ] {
        let problem = Problem::example(name).unwrap();
        assert_eq!(
            (problem.states(), problem.state_labels.len()),
            (Some(visited), listed),
            "{name}"
        );
        assert_eq!(problem.lsa().unwrap().span().dimension(), span, "{name}");
        assert_relative_eq!(start_value(&problem), value, max_relative = 2e-9);
        assert_relative_eq!(
            dot(theta_star(&problem), theta_star(&problem)),
            squared_norm,
            max_relative = 2e-9
        );
    }
}

#[test]
fn tabular_features_give_the_true_values() {
    for (name, value) in [
        ("frozen-lake-8x8", 0.2642660547),
        ("cliff-walking", -45.80332225),
    ] {
        let folder = Folder::example(name);
        let text = folder
            .text("problem.toml")
            .replace("features.csv", "tabular");
        assert_relative_eq!(
            start_value(&folder.with("problem.toml", text).load()),
            value,
            max_relative = 2e-9
        );
    }
}

#[test]
fn boyan_has_the_published_solution() {
    assert_close(
        theta_star(&Problem::example("boyan").unwrap()),
        &[-24.0, -16.0, -8.0, 0.0],
        1e-12,
    );
}

#[test]
fn the_random_walk_has_the_published_values_and_period_two() {
    let problem = Problem::example("random-walk-19").unwrap();
    let values: Vec<f64> = (-9..=9).map(|tenths| f64::from(tenths) / 10.0).collect();
    assert_close(theta_star(&problem), &values, 1e-12);
    let chain = problem
        .lsa()
        .unwrap()
        .source()
        .finite_chain()
        .unwrap()
        .kernel();
    assert_eq!(chain.period(&(0..19).collect::<Vec<_>>()), 2);
}

#[test]
fn baird_has_a_negative_eigenvalue() {
    let lsa = Problem::example("baird").unwrap().lsa().unwrap().clone();
    assert_eq!((lsa.dimension(), lsa.span().dimension()), (8, 7));
    assert_eq!(lsa.theta0()[6], 10.0);
    assert_relative_eq!(
        least_real_part(lsa.span_mean().unwrap()).unwrap(),
        -0.2392504642,
        max_relative = 1e-9
    );
}

#[test]
fn sunspots_are_fitted_by_least_squares_with_the_newest_sample_first() {
    let rows = include_str!("../../../crates/files/problems/sunspots/sunspots.csv").lines();
    let activity = |row: &str| row.split_once(',').unwrap().1.parse::<f64>().unwrap();
    let series: Vec<f64> = rows.skip(1).map(activity).collect();
    let problem = Problem::example("sunspots").unwrap().contents;
    // The residuals are orthogonal to every lag.
    let mut products = [0.0; 9];
    let mut sizes = [0.0; 9];
    for window in series.windows(10) {
        let lags = || window[..9].iter().rev();
        let fit: f64 = lags().zip(theta_star(&problem)).map(|(x, w)| x * w).sum();
        for (lag, x) in lags().enumerate() {
            products[lag] += x * (window[9] - fit);
            sizes[lag] += x * window[9];
        }
    }
    assert!(
        products
            .iter()
            .zip(sizes)
            .all(|(product, size)| product.abs() < 1e-13 * size)
    );
    assert_eq!(problem.data().observations().unwrap(), 300);
    let rules = problem.solution().unwrap().filter().unwrap().rules();
    assert_relative_eq!(rules.trace, 5.3e-5, max_relative = 0.01);
    assert_relative_eq!(rules.any_order.unwrap(), 1.48e-5, max_relative = 0.005);
}

#[test]
fn gaussian_lms_finds_its_system() {
    let problem = Problem::example("gaussian-lms").unwrap();
    assert_close(theta_star(&problem), &[1.0, 0.5, -0.25, 0.1], 1e-12);
    assert!(problem.states().is_none() && problem.data().observations().is_none());
}

#[test]
fn each_copy_is_the_same_problem_and_carries_its_credit() {
    for example in examples::all() {
        let embedded = Problem::example(example.name).unwrap();
        let folder = Folder::example(example.name);
        let copy = Problem::load(folder.path()).unwrap();
        assert_eq!(
            (&copy.fingerprint, &copy.run),
            (&embedded.fingerprint, &embedded.run)
        );
        let has_notice = example.credit.contains("Gymnasium");
        if has_notice {
            let notice = folder.text("LICENSE-GYMNASIUM");
            assert!(
                notice.contains("Farama Foundation")
                    && notice.contains("Permission is hereby granted")
            );
        }
        assert_eq!(
            copy.files.len() + usize::from(has_notice),
            fs::read_dir(folder.path()).unwrap().count()
        );
        assert!(embedded.files.is_empty());
        assert_eq!(copy.labels.len(), copy.lsa().unwrap().dimension());
        let text = folder.text("problem.toml");
        assert!(text.contains(example.credit) && text.contains(example.licence));
    }
}

#[test]
fn init_never_overwrites_and_then_writes_nothing() {
    let folder = Folder::new().with("transitions.csv", "mine");
    let error = examples::find("boyan")
        .unwrap()
        .write_to(folder.path())
        .unwrap_err();
    assert!(
        error.to_string().contains("exists already")
            && error.place().file.ends_with("transitions.csv")
    );
    assert_eq!(folder.text("transitions.csv"), "mine");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn init_makes_its_folder_and_leaves_only_the_example() {
    let scratch = Folder::new();
    let folder = scratch.path().join("new/boyan");
    let paths = examples::find("boyan").unwrap().write_to(&folder).unwrap();
    assert_eq!(paths[0], folder.join("problem.toml"));
    assert_eq!(
        (paths.len(), fs::read_dir(&folder).unwrap().count()),
        (3, 3)
    );
}

#[test]
fn an_unknown_example_suggests_the_nearest() {
    let message = Problem::example("frozenlake").unwrap_err().to_string();
    assert_eq!(
        message,
        "frozenlake: there is no such example; did you mean `frozen-lake`?"
    );
}

#[test]
fn the_fingerprint_follows_the_model_and_not_its_layout() {
    let fingerprint = |file: &str, from: &str, to: &str| {
        let folder = Folder::example("boyan");
        let text = folder.text(file).replacen(from, to, 1);
        let features = folder.text("features.csv");
        folder
            .with("renamed.csv", features)
            .with(file, text)
            .load()
            .fingerprint
    };
    let original = Problem::example("boyan").unwrap().contents.fingerprint;
    for (from, to) in [
        ("discount = 1", "discount=1.0 # no discount"),
        ("0.05", "0.1"),
        ("features.csv", "renamed.csv"),
    ] {
        assert_eq!(fingerprint("problem.toml", from, to), original, "{to}");
    }
    for (file, from, to) in [
        ("problem.toml", "discount = 1", "discount = 0.9"),
        ("problem.toml", "\"12\"", "\"11\""),
        ("problem.toml", "[run]", "[run]\ntheta0 = 1"),
        ("transitions.csv", "-3", "-4"),
        ("features.csv", "0.75", "0.76"),
    ] {
        assert_ne!(fingerprint(file, from, to), original, "{to}");
    }
}
