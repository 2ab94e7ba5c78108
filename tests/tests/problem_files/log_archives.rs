//! Logs in `.npz` archives, and the features of their observations.

use std::io::{Cursor, Write};

use npyz::zip::CompressionMethod::{self, Deflated, Stored};
use npyz::zip::write::{FileOptions, ZipWriter};
use surestep_problem::Data;

use crate::folder::{Folder, assert_close, npy, problem, theta_star};

pub const OBSERVED: &str = "[td]\nlog = 'log.npz'\nfeatures = 'observations'\ndiscount = 0.5\n";

pub fn npz(method: CompressionMethod, arrays: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in arrays {
        let options = FileOptions::default().compression_method(method);
        zip.start_file(format!("{name}.npy"), options).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn floats(shape: &str, entries: &[f32]) -> Vec<u8> {
    npy(
        "<f4",
        false,
        shape,
        entries.iter().flat_map(|x| x.to_le_bytes()),
    )
}

pub fn bytes(descr: &str, entries: &[u8]) -> Vec<u8> {
    npy(
        descr,
        false,
        &format!("{},", entries.len()),
        entries.to_vec(),
    )
}

fn archived(settings: &str, arrays: &[(&str, Vec<u8>)]) -> Folder {
    problem(settings).with("log.npz", npz(Deflated, arrays))
}

/// One episode 1 → 2 → end, and one 1 → 3 → 4 that is cut short, as Minari stores them.
pub fn minari() -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("observations", bytes("|i1", &[1, 2, 9, 1, 3, 4])),
        ("rewards", floats("4,", &[1.0, 2.0, 3.0, 4.0])),
        ("terminations", bytes("|b1", &[0, 1, 0, 0])),
        ("truncations", bytes("|b1", &[0, 0, 0, 1])),
    ]
}

#[test]
fn the_layouts_of_d4rl_and_minari_give_what_a_table_does() {
    // A = 1·(1 − 1) + 2·2 + 1·(1 − 1.5) + 3·(3 − 2), and b = 1 + 4 + 3 + 12.
    let expected = [20.0 / 6.5];
    let d4rl = vec![
        ("actions", floats("4, 2", &[0.5; 8])),
        ("infos/note", npy("|O", false, "4,", [0x80; 9])),
        (
            "next_observations",
            floats("4, 1", &[2.0, f32::NAN, 3.0, 4.0]),
        ),
        ("observations", floats("4, 1", &[1.0, 2.0, 1.0, 3.0])),
        ("rewards", floats("4, 1", &[1.0, 2.0, 3.0, 4.0])),
        ("terminals", floats("4,", &[0.0, 1.0, 0.0, 0.0])),
        ("timeouts", bytes("|u1", &[0, 0, 0, 1])),
    ];
    let renamed = ["x", "pay", "dead", "late"].into_iter().zip(minari());
    let renamed: Vec<_> = renamed.map(|(name, array)| (name, array.1)).collect();
    let names = "columns = { state = 'x', reward = 'pay', terminal = 'dead', truncated = 'late' }";
    let table = "obs,reward,new_obs,terminal,truncated\n1,1,2,0,0\n2,2,,1,0\n1,3,3,0,0\n3,4,4,0,1";
    for folder in [
        archived(OBSERVED, &d4rl),
        archived(OBSERVED, &minari()),
        problem(OBSERVED).with("log.npz", npz(Stored, &minari())),
        archived(&format!("{OBSERVED}{names}"), &renamed),
        problem(&OBSERVED.replace("npz", "csv")).with("log.csv", table),
    ] {
        assert_close(theta_star(&folder.load()), &expected, 1e-14);
    }
}

#[test]
fn whole_numbers_are_states() {
    let tabular = OBSERVED.replace("observations", "tabular");
    let problem = archived(&tabular, &minari()).load();
    assert_eq!(problem.labels, ["1", "2", "3", "4"]);
    assert_close(theta_star(&problem), &[3.5, 2.0, 4.0, 0.0], 1e-14);

    let mut arrays = minari();
    arrays[0].1 = floats("4, 2", &[0.0, 1.0, 0.0, 2.0, 0.0, 1.0, 5.0, 5.0]);
    let problem = archived(&tabular, &arrays).load();
    assert_eq!(problem.labels, ["(0, 1)", "(0, 2)", "(5, 5)"]);
    assert_close(theta_star(&problem), &[2.5, 2.0, 0.0], 1e-14);

    arrays[0].1 = floats("4,", &[1.0, 2.5, 1.0, 3.0]);
    archived(&tabular, &arrays).refuses("log.npz, array `observations`", "is a family");
}

#[test]
fn faults_name_their_array() {
    for (index, array, cause) in [
        (0, floats("3,", &[1.0; 3]), "each of the 4 rewards"),
        (0, floats("4,", &[1.0, f32::NAN, 1.0, 1.0]), "row 1"),
        (0, floats("4, 0", &[]), "shape [4, 0]"),
        (0, floats("4, 100000000", &[]), "the number of entries"),
        (0, npy("|O", false, "4,", [0; 32]), "save it as float64"),
        (
            1,
            floats("4, 2", &[1.0; 8]),
            "one number for each transition",
        ),
        (2, bytes("|u1", &[0, 2, 0, 0]), "0 or 1"),
    ] {
        let mut arrays = minari();
        arrays[index].1 = array;
        let place = format!("log.npz, array `{}`", arrays[index].0);
        archived(OBSERVED, &arrays).refuses(&place, cause);
    }
    archived(OBSERVED, &minari()[..1]).refuses("log.npz", "reward");
    let mut spoilt = npz(Stored, &minari());
    let last = spoilt.windows(4).position(|w| w == 4f32.to_le_bytes());
    spoilt[last.unwrap()] = 1;
    let folder = problem(OBSERVED).with("log.npz", spoilt);
    folder.refuses("log.npz, array `rewards`", "checksum");
}

#[test]
fn an_archive_that_would_unpack_past_the_limit_is_refused_from_its_directory() {
    let mut bytes = npz(Deflated, &minari());
    let entry = bytes.windows(4).position(|w| w == b"PK\x01\x02").unwrap();
    bytes[entry + 24..][..4].copy_from_slice(&3_000_000_000u32.to_le_bytes());
    let folder = problem(OBSERVED).with("log.npz", bytes);
    folder.refuses("log.npz", "packed or unpacked");
}

#[test]
fn families_apply_to_arrays_and_to_columns() {
    let table = "obs_0,reward,terminal\n0,1,1\n1,3,1\n2,5,1\n";
    let arrays = [
        ("observations", floats("3, 1", &[0.0, 1.0, 2.0])),
        ("rewards", floats("3,", &[1.0, 3.0, 5.0])),
        ("terminals", bytes("|b1", &[1; 3])),
    ];
    for (family, expected) in [
        ("{ family = 'polynomial', degree = 1 }", &[1.0, 2.0][..]),
        (
            "['observations', { family = 'polynomial', degree = 0 }]",
            &[2.0, 1.0],
        ),
        (
            "{ family = 'fourier', order = 1, low = 0, high = 2 }",
            &[3.0, -2.0],
        ),
        ("{ family = 'tiles', tilings = 1, tiles = 2 }", &[2.0, 5.0]),
        ("{ family = 'radial', centres = [1], width = 0.01 }", &[3.0]),
    ] {
        let settings = OBSERVED.replace("'observations'", family);
        let in_table = problem(&settings.replace("npz", "csv")).with("log.csv", table);
        for folder in [archived(&settings, &arrays), in_table] {
            assert_close(theta_star(&folder.load()), expected, 1e-12);
        }
    }
    for (family, cause) in [
        ("{ family = 'tiles', tiles = 2 }", "needs the key `tilings`"),
        (
            "{ family = 'tiles', tilings = 2, tiles = 2, low = [0, 0] }",
            "shape [1]",
        ),
        (
            "{ family = 'tiles', tilings = 2, tiles = 2, low = 1, high = 0 }",
            "above low",
        ),
        (
            "{ family = 'polynomial', degree = 1, low = 0 }",
            "applies only",
        ),
    ] {
        let settings = OBSERVED.replace("'observations'", family);
        archived(&settings, &arrays).refuses("problem.toml:3", cause);
    }
}

/// The reference values are from NumPy: the formula of the tiles, and the mean of the squared returns.
#[test]
fn mountain_car_has_the_tiles_and_the_returns_that_numpy_finds() {
    let problem = Folder::example("mountain-car-tiles").load();
    let Data::FeatureLog { td, episodes } = problem.data() else {
        panic!("it is a log of features");
    };
    let sizes = (episodes.rows(), episodes.count(), episodes.dimension());
    assert_eq!(sizes, (29_299, 200, 1668));
    let folds = td.folds(episodes, 5).unwrap();
    let squares: f64 = (0..5)
        .map(|index| folds.fold(index).unwrap())
        .map(|fold| fold.loss.floor() * fold.scored_rows as f64)
        .sum();
    assert_close(&[squares / 29_299.0], &[2843.11691], 1e-7);
}
