//! Arrays in `.npy` files.

use crate::folder::{Folder, assert_close, npy, problem, theta_star};

/// One state whose matrix is in `a.npy`. With `[[1, 2], [0, 4]]`, `θ*` is `(3, 2)`.
pub fn with_matrix(bytes: Vec<u8>) -> Folder {
    problem("[lsa]\ntransition = [[1]]\na = 'a.npy'\nb = [[7, 8]]").with("a.npy", bytes)
}

#[test]
fn every_numeric_type_and_order_gives_the_same_matrix() {
    for (fortran, entries) in [(false, [1u8, 2, 0, 4]), (true, [1, 0, 2, 4])] {
        for (descr, data) in [
            ("<f8", entries.map(|x| f64::from(x).to_le_bytes()).concat()),
            (">f8", entries.map(|x| f64::from(x).to_be_bytes()).concat()),
            ("<f4", entries.map(|x| f32::from(x).to_le_bytes()).concat()),
            ("<i8", entries.map(|x| i64::from(x).to_le_bytes()).concat()),
            ("<i4", entries.map(|x| i32::from(x).to_le_bytes()).concat()),
            ("<u2", entries.map(|x| u16::from(x).to_le_bytes()).concat()),
            ("|u1", entries.to_vec()),
        ] {
            let problem = with_matrix(npy(descr, fortran, "1, 2, 2", data)).load();
            assert_close(theta_star(&problem), &[3.0, 2.0], 1e-14);
        }
    }
}

#[test]
fn fortran_order_is_undone_on_every_axis() {
    let typed = "[[[1, 2], [3, 4]], [[5, 6], [7, 9]], [[0, 1], [1, 0]]]";
    let load = |a: &str| {
        let rest =
            "transition = [[0, 1, 0], [0, 0.5, 0.5], [1, 0, 0]]\nb = [[1, 0], [0, 1], [1, 1]]";
        let data = [1, 5, 0, 3, 7, 1, 2, 6, 1, 4, 9, 0];
        problem(&format!("[lsa]\na = {a}\n{rest}"))
            .with("a.npy", npy("|i1", true, "3, 2, 2", data))
            .load()
    };
    assert_eq!(theta_star(&load("'a.npy'")), theta_star(&load(typed)));
}

#[test]
fn start_and_theta0_may_be_files() {
    let text = "[lsa]\ntransition = [[0, 1], [1, 0]]\na = [[[1]], [[1]]]\nb = [[1], [1]]\nstart = 's.npy'\n[run]\ntheta0 = 't.npy'";
    let folder = problem(text).with("s.npy", npy("|b1", false, "2,", [0, 1]));
    let lsa = folder
        .with("t.npy", npy("|u1", false, "1,", [9]))
        .load()
        .lsa()
        .unwrap()
        .clone();
    assert_eq!(lsa.theta0(), [9.0]);
    assert_eq!(lsa.source().finite_chain().unwrap().start().states(), [1]);
}

#[test]
fn wrong_files_are_refused() {
    let with_nan = [1.0, 2.0, f64::NAN, 4.0].map(f64::to_le_bytes).concat();
    for (bytes, place, cause) in [
        (
            npy("<f8", false, "1, 2, 2", with_nan),
            "a.npy",
            "[0, 1, 0] must be a finite number, but is NaN",
        ),
        (
            npy("<f8", false, "1, 2, 2", [0; 20]),
            "a.npy",
            "not a whole .npy file",
        ),
        (
            npy("<c16", false, "1, 2, 2", [0; 64]),
            "a.npy",
            "complex numbers",
        ),
        (
            npy("|O", false, "1, 2, 2", []),
            "a.npy",
            "save it as float64",
        ),
        (
            npy("|u1", false, "2, 3", [1; 6]),
            "problem.toml:3",
            "shape [1, d, d]",
        ),
        (
            npy("<f8", false, "100000, 1000, 1000", []),
            "a.npy",
            "past the limit",
        ),
        (
            npy("<f8", false, "4294967296, 4294967296, 1", []),
            "a.npy",
            "past the limit",
        ),
        (b"1,2\n0,4\n".to_vec(), "a.npy", "not a whole .npy file"),
    ] {
        with_matrix(bytes).refuses(place, cause);
    }
}
