//! Logs with labels and with columns of features.

use approx::assert_relative_eq;
use surestep_linalg::dot;
use surestep_markov::stream;

use crate::examples::start_value;
use crate::folder::{Folder, assert_close, assert_note, problem, theta_star};

pub const LABELLED: &str = "[td]\nlog = 'log.csv'\nfeatures = 'tabular'\ndiscount = 0.9\n";
pub const FEATURED: &str = "[td]\nlog = 'log.csv'\nfeature_columns = ['x']\ndiscount = 0.9\n";

/// Episodes of five steps with reward 1. `row` is given the episode, and 1 on its last step.
fn episodes(settings: &str, header: &str, row: impl Fn(usize, u8) -> String) -> Folder {
    let rows: String = (0..40)
        .map(|n| row(n / 5, u8::from(n % 5 == 4)) + "\n")
        .collect();
    problem(settings).with("log.csv", format!("{header}\n{rows}"))
}

#[test]
fn an_episode_that_is_cut_short_is_not_terminal() {
    for folder in [
        episodes(LABELLED, "state,reward,next_state,truncated", |_, last| {
            format!("s,1,s,{last}")
        }),
        episodes(LABELLED, "episode,state,reward,next_state", |episode, _| {
            format!("{episode},s,1,s")
        }),
        episodes(FEATURED, "x,next_x,reward,truncated", |_, last| {
            format!("1,1,1,{last}")
        }),
        episodes(FEATURED, "x,reward,truncated", |_, last| {
            format!("1,1,{last}")
        }),
        episodes(FEATURED, "episode,x,reward", |episode, _| {
            format!("{episode},1,1")
        }),
    ] {
        let problem = folder.load();
        assert_close(theta_star(&problem), &[10.0], 1e-12);
    }
}

#[test]
fn a_terminal_row_has_no_next_state_even_if_it_is_also_truncated() {
    for folder in [
        episodes(
            LABELLED,
            "state,reward,next_state,terminated,truncated",
            |_, last| format!("s,1,{},{last},{last}", if last == 1 { "" } else { "s" }),
        ),
        episodes(FEATURED, "x,reward,terminal", |_, last| {
            format!("1,1,{last}")
        }),
    ] {
        assert_close(theta_star(&folder.load()), &[1.0 / 0.28], 1e-12);
    }
}

#[test]
fn done_is_refused_as_it_could_mean_either() {
    episodes(LABELLED, "state,reward,next_state,done", |_, last| {
        format!("s,1,s,{last}")
    })
    .refuses("log.csv:1", "name it `terminal` or `truncated`");
}

#[test]
fn a_state_seen_only_at_the_end_is_no_trap() {
    let log = "state,reward,next_state\na,1,b\nb,1,a\na,1,b\nb,1,end";
    let problem = problem(LABELLED).with("log.csv", log).load();
    assert_eq!(problem.labels, ["a", "b", "end"]);
    assert_close(
        problem
            .lsa()
            .unwrap()
            .source()
            .finite_chain()
            .unwrap()
            .stationary(),
        &[0.5, 0.5, 0.0],
        1e-14,
    );
}

#[test]
fn labels_keep_their_features_when_the_log_reorders_them() {
    let log = "state,reward,next_state,terminal,truncated\na,0,c,0,1\nb,5,,1,0\nc,10,,1,0";
    let folder = problem(&LABELLED.replace("tabular", "f.csv")).with("log.csv", log);
    let folder = folder.with("f.csv", "state,is_a,is_b,is_c\nc,0,0,1\nb,0,1,0\na,1,0,0");
    assert_close(theta_star(&folder.load()), &[9.0, 5.0, 10.0], 1e-13);
    folder
        .with("f.csv", "state,x\na,1\nc,1")
        .refuses("log.csv:3", "state `b` has no row of features in f.csv");
}

#[test]
fn next_columns_come_all_or_none() {
    let folder =
        problem(&FEATURED.replace("'x'", "'x', 'y'")).with("log.csv", "x,y,next_x,reward\n1,0,1,1");
    folder.refuses("log.csv:1", "no column `next_y`");
}

#[test]
fn replicates_differ_and_follow_their_seed() {
    let reward = |episode: usize| episode * episode % 7;
    for folder in [
        episodes(LABELLED, "state,reward,next_state,terminal", |k, last| {
            format!("s,{},s,{last}", reward(k))
        }),
        episodes(FEATURED, "x,reward,terminal", |k, last| {
            format!("1,{},{last}", reward(k))
        }),
    ] {
        let fitted = folder.load();
        let replicate = |index| {
            fitted
                .resample(&mut stream(0, index))
                .unwrap()
                .theta_star()
                .unwrap()[0]
        };
        assert_eq!(fitted.data().observations().unwrap(), 40);
        assert_eq!(replicate(0), replicate(0));
        assert!((1..5).any(|index| replicate(index) != replicate(0)));
    }
}

#[test]
fn mountain_car_matches_least_squares() {
    let problem = surestep_files::Problem::load(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/data/mountain-car-log"
    ))
    .unwrap();
    assert_eq!(problem.data().observations().unwrap(), 4760);
    assert_relative_eq!(
        dot(theta_star(&problem), theta_star(&problem)),
        4821.7158,
        max_relative = 1e-7
    );
    assert_relative_eq!(start_value(&problem), -71.073, epsilon = 5e-4);
}

#[test]
fn a_long_log_keeps_count_of_its_lines() {
    // Episodes of seven steps end only where their label changes, and a note spans two lines.
    let row = |n: usize| {
        format!(
            "e{},s{},{},s{},\"a,\nb\"\r\n",
            n / 7,
            n % 7,
            n % 7,
            (n + 1) % 7
        )
    };
    let log = format!(
        "episode,state,reward,next_state,note\r\n{}",
        (0..140_000).map(row).collect::<String>()
    );
    let folder = problem(&LABELLED.replace("0.9", "0")).with("log.csv", &log);
    let problem = folder.load();
    assert_eq!(problem.data().observations().unwrap(), 140_000);
    assert_close(
        theta_star(&problem),
        &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0],
        1e-12,
    );
    assert_note(&problem, "(19999)");
    folder
        .with("log.csv", log + "e,s0,?,s1,")
        .refuses("log.csv:280002", "`?`");
}

#[test]
fn episodes_logged_side_by_side_are_refused() {
    for (settings, log) in [
        (FEATURED, "episode,x,reward\n0,1,1\n1,1,1\n0,1,1"),
        (
            LABELLED,
            "episode,state,reward,next_state\n0,s,1,s\n1,s,1,s\n0.0,s,1,s",
        ),
    ] {
        let folder = problem(settings).with("log.csv", log);
        folder.refuses("log.csv:4", "episode `0` comes back");
    }
}

#[test]
fn the_label_of_a_finished_episode_may_be_used_again() {
    let folder = episodes(FEATURED, "episode,x,reward,terminal", |episode, last| {
        format!("{},1,1,{last}", episode % 2)
    });
    assert_close(theta_star(&folder.load()), &[1.0 / 0.28], 1e-12);
}

#[test]
fn next_may_come_after_the_name() {
    let folder = problem(FEATURED).with("log.csv", "x,x_next,reward\n1,0.5,1\n1,0.5,1");
    assert_close(theta_star(&folder.load()), &[1.0 / 0.55], 1e-12);
}

#[test]
fn a_feature_called_weight_is_no_importance_ratio() {
    let log = "weight,reward,terminal\n1,1,1\n2,7,1";
    let folder = problem(&FEATURED.replace("'x'", "'weight'")).with("log.csv", log);
    assert_close(theta_star(&folder.load()), &[3.0], 1e-12);
}

#[test]
fn a_likely_importance_ratio_is_not_passed_over() {
    let folder = problem(LABELLED).with("log.csv", "state,reward,next_state,rho\ns,1,s,2");
    folder.refuses("log.csv:1", "did you mean `weight`?");
}
