//! Recordings from tables and arrays: several files, several inputs, delays, gaps and dates.

use surestep_problem::{Data, Problem};

use crate::folder::{Folder, assert_close, assert_note, npy, problem, theta_star, wav};

/// The first input and the desired output of the whole windows, with NaN between two stretches.
pub fn samples(problem: &Problem) -> (Vec<f64>, Vec<f64>) {
    let Data::Recording { recording, .. } = problem.data() else {
        panic!("there is no recording")
    };
    let inputs: Vec<&[f64]> = recording
        .stretches()
        .map(|stretch| stretch.inputs[0])
        .collect();
    let desired: Vec<&[f64]> = recording
        .stretches()
        .map(|stretch| stretch.desired)
        .collect();
    (inputs.join(&f64::NAN), desired.join(&f64::NAN))
}

fn noise(seed: u32) -> Vec<f64> {
    (1..=60)
        .map(|n| f64::from((n * n * n + seed * n * n) % 67) - 33.0)
        .collect()
}

pub fn array(shape: &str, entries: &[f64]) -> Vec<u8> {
    npy(
        "<f8",
        false,
        shape,
        entries.iter().flat_map(|entry| entry.to_le_bytes()),
    )
}

fn column(header: &str, entries: &[f64]) -> Vec<u8> {
    let rows: String = entries.iter().map(|entry| format!("{entry:?}\n")).collect();
    format!("{header}{rows}").into_bytes()
}

fn predictor(text: &str) -> Folder {
    problem("[lms]\nseries = 's.csv'\ntaps = 1").with("s.csv", text)
}

#[test]
fn an_echo_in_two_files_of_any_kind_is_found_behind_its_delay() {
    let far = noise(1);
    let echo = |n: usize| {
        if n < 6 {
            0.0
        } else {
            2.0 * far[n - 5] - far[n - 6]
        }
    };
    let mic: Vec<f64> = (0..50).map(echo).collect();
    type Writer = fn(&[f64]) -> Vec<u8>;
    let writers: [Writer; 5] = [
        |samples| wav(1, 32, true, samples),
        |samples| array(&format!("{},", samples.len()), samples),
        |samples| array(&format!("1, {}", samples.len()), samples),
        |samples| column("volts\n", samples),
        |samples| column("", samples),
    ];
    for (write_far, write_mic) in writers.iter().zip(writers.iter().cycle().skip(1)) {
        let folder = problem(
            "[lms]\ninput = 'far.x'\ndesired = 'mic.x'\ninput_delay = 7\ndesired_delay = 2\ntaps = 2",
        );
        let problem = folder
            .with("far.x", write_far(&far))
            .with("mic.x", write_mic(&mic))
            .load();
        assert_close(theta_star(&problem), &[2.0, -1.0], 1e-13);
        assert_eq!(problem.labels, ["far[n-5]", "far[n-6]"]);
        assert_eq!(problem.data().observations(), Some(44));
        assert_note(&problem, "end with the 50 samples of");
    }
}

#[test]
fn a_regression_reads_the_same_from_a_table_an_array_or_files() {
    let [heat, load] = [noise(2), noise(5)];
    let output: Vec<f64> = heat
        .iter()
        .zip(&load)
        .map(|(heat, load)| 2.0 * heat - 0.5 * load + 7.0)
        .collect();
    let rows: Vec<[f64; 3]> = (0..60).map(|n| [heat[n], load[n], output[n]]).collect();
    let text: String = rows
        .iter()
        .map(|[a, b, c]| format!("{a},{b},{c}\n"))
        .collect();
    let inputs: Vec<f64> = rows.iter().flat_map(|row| [row[0], row[1]]).collect();
    let mut folder = problem("")
        .with("named.csv", format!("Heat,load,output\n{text}"))
        .with("bare.csv", text)
        .with("columns.npy", array("60, 3", &rows.concat()))
        .with(
            "rows.npy",
            array("3, 60", &[&heat[..], &load, &output].concat()),
        )
        .with("x.npy", array("60, 2", &inputs))
        .with("heat.csv", column("", &heat))
        .with("y.npy", array("60, 1", &output));
    for keys in [
        "series = 'named.csv'\ninput = ['heat', 'load']\ndesired = 'output'",
        "series = 'bare.csv'\ninput = [0, 1]\ndesired = 2",
        "series = 'columns.npy'\ninput = [0, 1]\ndesired = 2",
        "series = 'rows.npy'\ninput = [0, 1]\ndesired = 2",
        "input = 'x.npy'\ndesired = 'y.npy'",
        "input = ['heat.csv', { file = 'named.csv', column = 'load' }]\ndesired = 'y.npy'",
    ] {
        folder = folder.with(
            "problem.toml",
            format!("[lms]\ntaps = 2\nintercept = true\n{keys}"),
        );
        let problem = folder.load();
        assert_close(theta_star(&problem), &[2.0, 0.0, -0.5, 0.0, 7.0], 1e-12);
        assert_eq!(problem.labels[4], "intercept");
    }
}

#[test]
fn a_gap_leaves_out_its_windows_and_is_never_read_as_zero() {
    let marked = ["", "NaN", "NA", "#N/A", "null"]
        .map(|mark| format!("hour,x\n1,1\n2,3\n3,{mark}\n4,5\n5,15"));
    let others = [
        "time,x\n1,1\n2,3\n3\n4,5\n5,15",
        "x\n1\n3\n\n5\n15",
        "x\r\n1\r\n3\r\n\r\n5\r\n15",
        "x\n1\n3\n\"\"\n5\n15",
        "1\n3\nnan\n5\n15",
    ];
    let tables = marked
        .iter()
        .map(String::as_str)
        .chain(others)
        .map(predictor);
    let saved = problem("[lms]\nseries = 's.npy'\ntaps = 1")
        .with("s.npy", array("5,", &[1.0, 3.0, f64::NAN, 5.0, 15.0]));
    for folder in tables.chain([saved]) {
        let problem = folder.load();
        assert_close(theta_star(&problem), &[3.0], 1e-14);
        assert_note(&problem, "miss a sample: 2 of 4");
    }
    predictor("x\n1\nNA\n2").refuses("s.csv", "without a missing sample");
}

#[test]
fn an_empty_row_never_shifts_one_file_against_another() {
    let folder = |far: &str| {
        problem("[lms]\ninput = 'far.csv'\ndesired = 'mic.csv'\ntaps = 1")
            .with("far.csv", far)
            .with("mic.csv", "d\n2\n4\n6")
    };
    assert_close(theta_star(&folder("x\n1\n\n3").load()), &[2.0], 1e-14);
    folder("x\n1\n\n2\n3").refuses("far.csv:3", "empty row");
    folder("x\n\"\"\n2\n3").refuses("far.csv:2", "empty row");
}

#[test]
fn a_dated_series_needs_no_input() {
    for (header, first, second) in [
        ("day of sale", "2024-01-31", "2024-02-01"),
        ("when", "31/01/2024", "01/02/2024"),
        ("Datum", "31.01.2024", "01.02.2024"),
        ("period", "Jan 2024", "Feb 2024"),
        ("period", "2023Q4", "2024Q1"),
        ("at", "23:59", "00:00"),
        ("at", "2024-01-31T10:00:00Z", "2024-01-31T11:00:00Z"),
        ("Year", "1700", "1701"),
        ("year,month", "2023,12", "2024,1"),
    ] {
        let problem = predictor(&format!("{header},sales\n{first},2\n{second},6")).load();
        assert_close(theta_star(&problem), &[3.0], 1e-14);
        assert_eq!(problem.labels, ["sales[n-1]"]);
    }
    predictor("date,a,b\n2024-01-31,1,2\n2024-02-01,3,4")
        .refuses("problem.toml:1", "needs the key `input`");
    predictor("id,share\n1,5%\n2,7%").refuses("problem.toml:1", "needs the key `input`");
}

#[test]
fn dates_from_new_to_old_are_read_backwards() {
    let problem = predictor("date,x\n2024-02-01,18\n2024-01-31,6\n2024-01-30,2").load();
    assert_eq!(samples(&problem), (vec![2.0, 6.0], vec![6.0, 18.0]));
    assert_note(&problem, "from new to old");
}

#[test]
fn wrong_recordings_are_refused_at_their_file() {
    let folder = |keys: &str| {
        problem(&format!("[lms]\ntaps = 2\n{keys}"))
            .with("x.npy", array("3,", &[1.0, 2.0, 3.0]))
            .with("huge.npy", array("3,", &[1.0, 2e200, 3.0]))
            .with("endless.npy", array("3,", &[1.0, f64::INFINITY, 3.0]))
            .with("cube.npy", array("1, 1, 1", &[1.0]))
            .with("x.parquet", b"PAR1\0\0")
    };
    for (keys, place, cause) in [
        (
            "input = 'x.npy'\ndesired = 'huge.npy'",
            "huge.npy",
            "overflow",
        ),
        (
            "input = 'endless.npy'",
            "endless.npy",
            "[1] must be a finite sample",
        ),
        ("series = 'cube.npy'", "cube.npy", "shape [1, 1, 1]"),
        ("input = 'x.parquet'", "x.parquet", "read_parquet"),
        (
            "input = 'x.npy'\ndesired = 'x.npy'\ninput_delay = 2",
            "x.npy",
            "needs at least 4",
        ),
        (
            "input = 'x.npy'\ndesired = 'x.npy'\ndesired_delay = 3",
            "x.npy",
            "needs at least 4",
        ),
        (
            "input = 'x.npy'\ninput_delay = 99999999",
            "problem.toml:4",
            "past the limit",
        ),
        (
            "input = ['x.npy', 'x.npy']",
            "problem.toml:1",
            "needs the key `desired`",
        ),
        ("input = []", "problem.toml:3", "one input or more"),
        (
            "desired = 'x.npy'",
            "problem.toml:1",
            "needs the key `input`",
        ),
        ("input = 'heat'", "problem.toml:3", "`series`"),
        (
            "input = 'x.npy'\ndrift_variance = 1",
            "problem.toml:4",
            "only with `ar`",
        ),
        ("", "problem.toml:1", "exactly one of"),
    ] {
        folder(keys).refuses(place, cause);
    }
}
