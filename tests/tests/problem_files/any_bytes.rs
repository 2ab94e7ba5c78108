//! Any bytes in any file give a problem or an error, and never a panic.

use std::cell::Cell;
use std::fs;

use npyz::zip::CompressionMethod;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::folder::{Folder, TABULAR, npy, problem, wav};
use crate::{arrays, audio, faults, gaussian, log_archives, logs, series, signals};

/// Pieces that mean something to one of the parsers.
const PIECES: &[&str] = &[
    "",
    ",",
    ";",
    "\t",
    " ",
    "\n",
    "\r",
    "\"",
    "'",
    "#",
    "[",
    "]",
    "{",
    "}",
    "=",
    "-",
    ".",
    "/",
    "0",
    "1",
    "9",
    "1e308",
    "1e-320",
    "nan",
    "inf",
    "true",
    "[]",
    "[[]]",
    "é",
    "\u{feff}",
    "\0",
    "99999999999999999999",
];

/// A place, how many bytes to cut there, and what to put in.
fn edits() -> impl Strategy<Value = Vec<(Index, usize, Vec<u8>)>> {
    let piece = select(PIECES).prop_map(|piece| piece.as_bytes().to_vec());
    let inserted = prop_oneof![3 => piece, 1 => prop::collection::vec(any::<u8>(), 1..3)];
    prop::collection::vec((any::<Index>(), 0..3usize, inserted), 1..4)
}

/// Loads the folder with `file` edited at random, cut short, or replaced by noise.
fn survives(folder: Folder, file: &str) {
    folder.load();
    let path = folder.path().join(file);
    let valid = fs::read(&path).unwrap();
    let edited = edits().prop_map(|edits| {
        edits
            .into_iter()
            .fold(valid.clone(), |mut bytes, (at, cut, inserted)| {
                let at = at.index(bytes.len() + 1);
                bytes.splice(at..bytes.len().min(at + cut), inserted);
                bytes
            })
    });
    let overwritten = (0..valid.len(), any::<u8>())
        .prop_map(|(at, byte)| [&valid[..at], &[byte], &valid[at + 1..]].concat());
    let cut = (0..valid.len()).prop_map(|end| valid[..end].to_vec());
    let noise = prop::collection::vec(any::<u8>(), 0..200);
    let config = Config {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    };
    let accepted = Cell::new(0);
    let outcome = TestRunner::new(config).run(
        &prop_oneof![6 => edited, 3 => overwritten, 1 => cut, 1 => noise],
        |bytes| {
            fs::write(&path, bytes).unwrap();
            match folder.try_load() {
                Ok(problem) => {
                    prop_assert_eq!(problem.labels.len(), problem.lsa().unwrap().dimension());
                    prop_assert!(
                        problem
                            .lsa()
                            .unwrap()
                            .mean_vector()
                            .iter()
                            .all(|entry| entry.is_finite())
                    );
                    accepted.set(accepted.get() + 1);
                }
                Err(error) => {
                    prop_assert!(!error.to_string().contains(char::is_control), "{error:?}")
                }
            }
            Ok(())
        },
    );
    outcome.unwrap();
    assert!(
        accepted.get() > 0,
        "no edit of {file} got as far as a model"
    );
}

#[test]
fn problem_files() {
    let reward = "{ linear = [1, 0], quadratic = 1 }";
    survives(
        gaussian::gaussian("[0.5, 0.1]", gaussian::LINEAR, reward),
        "problem.toml",
    );
    survives(problem(faults::LSA), "problem.toml");
    let traced = format!(
        "{TABULAR}lambda = 0.5\ntrace_length = 2\nstart = {{ a = 1 }}\n[run]\ntheta0 = [1]"
    );
    survives(
        problem(&traced).with("t.csv", "from,to,probability,reward\na,a,1,1"),
        "problem.toml",
    );
    survives(
        problem("[lms]\nar = [0.5, 0.1]\nvariance = 2\ntaps = 2\nresponse = [1, 1]"),
        "problem.toml",
    );
}

#[test]
fn transitions_and_features() {
    let rows =
        "from,to,probability,reward,terminal,weight\n1,2,0.5,1,0,2\n1,1,0.5,0,1,0\n2,1,1,-1,0,1\n";
    survives(
        problem(&format!("{TABULAR}start = 1\nlambda = 1")).with("t.csv", rows),
        "t.csv",
    );
    survives(Folder::example("boyan"), "features.csv");
}

#[test]
fn logs() {
    let rows = "1,0,0,0,2,1\n2,1,0,0,1,2\n1,2,1,0,1,0\n2,1,0,1,3,1\n".repeat(2);
    let episodes = "1,0,0,0,0,1\n2,1,0,0,1,2\n1,2,1,0,1,0\n2,1,0,0,2,1\n1,1,0,1,2,1\n";
    for (settings, header, rows) in [
        (
            logs::LABELLED,
            "state,reward,terminal,truncated,next_state,weight",
            rows.as_str(),
        ),
        (
            logs::FEATURED,
            "x,reward,terminal,truncated,next_x,weight",
            &rows,
        ),
        (
            logs::FEATURED,
            "x,reward,terminal,truncated,episode,weight",
            episodes,
        ),
    ] {
        survives(
            problem(settings).with("log.csv", format!("{header}\n{rows}")),
            "log.csv",
        );
    }
}

#[test]
fn logs_of_observations_and_indices() {
    let tiles = "{ family = 'tiles', tilings = 2, tiles = 3, low = [0], high = 9 }";
    let tiled = log_archives::OBSERVED.replace("'observations'", tiles);
    let tabular = log_archives::OBSERVED.replace("observations", "tabular");
    for (settings, method, file) in [
        (&tiled, CompressionMethod::Stored, "log.npz"),
        (&tabular, CompressionMethod::Deflated, "log.npz"),
        (&tiled, CompressionMethod::Stored, "problem.toml"),
    ] {
        let archive = log_archives::npz(method, &log_archives::minari());
        survives(problem(settings).with("log.npz", archive), file);
    }
    let active = "[td]\nlog = 'log.csv'\nactive_columns = ['i*']\ndiscount = 0.5";
    let rows = "i0,i1,step,reward,terminal,k\n0,2,0,1,0,1\n1,2,1,1,1,0\n0,3,0,1,0,0\n1,,1,2,1,1\n";
    survives(problem(active).with("log.csv", rows), "log.csv");
}

#[test]
fn series_and_recordings() {
    survives(
        problem(signals::SERIES).with("s.csv", "t,x\n1,0.5\n2,-1\n3,4\n4,0\n"),
        "s.csv",
    );
    survives(
        problem(signals::SOUND).with("s.WAV", wav(1, 16, false, &[5i16, -9, 300, 7])),
        "s.WAV",
    );
    survives(
        problem(signals::SOUND).with("s.WAV", wav(1, 32, true, &[0.5f32, -0.25, 1.0])),
        "s.WAV",
    );
}

#[test]
fn audio_of_every_kind() {
    for name in ["extensible.wav", "mu-law.wav", "stereo.flac"] {
        survives(audio::sound(audio::stored(name)), "sound");
    }
    survives(
        audio::sound(wav(2, 64, true, &[0.5, -0.25, 1.0, 0.0])),
        "sound",
    );
}

#[test]
fn signals_in_files_and_models_of_them() {
    let keys = "[lms]\ninput = ['x.npy', { file = 'd.csv', column = 'd' }]\ndesired = 'd.csv'\n\
                taps = 2\ninput_delay = 1\nintercept = true\ncenter = true";
    for file in ["problem.toml", "x.npy", "d.csv"] {
        let folder = problem(keys)
            .with(
                "x.npy",
                series::array("3, 2", &[1.0, 2.0, 0.0, 4.0, -1.0, 3.0]),
            )
            .with(
                "d.csv",
                "date,d\n2024-01-04,1\n2024-01-03,2\n2024-01-02,5\n2024-01-01,4",
            );
        survives(folder, file);
    }
    survives(
        problem(&format!("{}[-1, 1]\nnormalized = true", signals::EQUALISER)),
        "problem.toml",
    );
    let drifting =
        "[lms]\nar = [0.5]\ntaps = 3\nresponse = [1, 2]\ndrift_variance = 1e-6\ndesired_delay = 1";
    survives(problem(drifting), "problem.toml");
}

#[test]
fn arrays() {
    let data = [1.0, 2.0, 0.0, 4.0].map(f64::to_le_bytes).concat();
    survives(
        arrays::with_matrix(npy("<f8", true, "1, 2, 2", data)),
        "a.npy",
    );
}

#[test]
fn matrices() {
    for text in [
        "0.5,0.5\n0.25,0.75\n",
        ",a,b\na,0.5,0.5\nb,1,0\n",
        "\"a\" \"b\"\n\"a\" 0 1\n\"b\" 1 0\n",
        "0,1\n0,1\n1,0\n",
    ] {
        let folder = || {
            let folder = crate::matrices::weather(text, "'r.csv'", "'f.csv'");
            folder
                .with("r.csv", "1;2\n3;4\n")
                .with("f.csv", "x,y\n1,0\n1,2\n")
        };
        survives(folder(), "p.csv");
        survives(
            folder(),
            if text.starts_with(',') {
                "r.csv"
            } else {
                "f.csv"
            },
        );
    }
}

#[test]
fn decision_processes() {
    use crate::decisions::{arrays, table};

    let keys = "start = 'low'\nvalues = 'actions'\npolicy = [[0.5, 0.5], [0.5, 0.5]]\ntarget_policy = { low = 'wait', high = 'climb' }";
    survives(table(keys), "problem.toml");
    survives(
        table("start = 'low'\nvalues = 'actions'\npolicy = 'uniform'"),
        "t.csv",
    );
    for policy in [
        "state,action\nlow,climb\nhigh,wait\n",
        ",wait,climb\nlow,0,1\nhigh,1,0\n",
    ] {
        survives(table("policy = 'pi.csv'").with("pi.csv", policy), "pi.csv");
    }
    let keys = "start = 0\npolicy = [1, 0]\nreward = [[1, 0], [0, 7]]";
    survives(arrays(keys), "p.npy");
    survives(arrays(keys), "problem.toml");
}
