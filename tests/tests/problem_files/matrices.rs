//! Chains, rewards and features as bare matrices.

use surestep_linalg::dot;

use crate::folder::{
    Folder, assert_close, assert_note, mean_square_limit, npy, problem, theta_star,
};

const CHAIN: [[f64; 3]; 3] = [[0.7, 0.2, 0.1], [0.3, 0.4, 0.3], [0.2, 0.3, 0.5]];
const BARE: &str = "0.7,0.2,0.1\n0.3,0.4,0.3\n0.2,0.3,0.5\n";
const NAMED: &str = ",calm,windy,storm\ncalm,0.7,0.2,0.1\nwindy,0.3,0.4,0.3\nstorm,0.2,0.3,0.5\n";

pub fn floats(shape: &str, entries: &[f64]) -> Vec<u8> {
    npy(
        "<f8",
        false,
        shape,
        entries.iter().flat_map(|entry| entry.to_le_bytes()),
    )
}

pub fn weather(matrix: impl AsRef<[u8]>, reward: &str, features: &str) -> Folder {
    let keys = format!(
        "[td]\ntransitions = 'p.csv'\nreward = {reward}\nfeatures = {features}\ndiscount = 0.9"
    );
    problem(&keys).with("p.csv", matrix)
}

/// The values of the rewards 1, 0 and −2, by value iteration.
fn values() -> [f64; 3] {
    (0..1000).fold([0.0; 3], |values, _| {
        std::array::from_fn(|x| [1.0, 0.0, -2.0][x] + 0.9 * dot(&CHAIN[x], &values))
    })
}

#[track_caller]
fn assert_values(folder: &Folder, name: &str) {
    let problem = folder
        .try_load()
        .unwrap_or_else(|error| panic!("{name}: {error}"));
    assert_eq!(problem.labels.len(), 3, "{name}");
    let gaps = theta_star(&problem)
        .iter()
        .zip(values())
        .map(|(found, value)| (found - value).abs());
    assert!(
        gaps.sum::<f64>() < 1e-11,
        "{name}: {:?}",
        theta_star(&problem)
    );
}

/// The rows of the matrix, each after a name.
fn with_names(header: &str, names: [&str; 3], separator: &str) -> String {
    let rows = BARE
        .lines()
        .zip(names)
        .map(|(row, name)| format!("{name},{row}\n").replace(',', separator));
    format!("{header}\n{}", rows.collect::<String>())
}

#[test]
fn each_way_to_save_a_matrix_gives_the_same_chain() {
    let words = ["calm", "windy", "storm"];
    let quoted = ["\"calm\"", "\"windy\"", "\"storm\""];
    let numbers = ["0", "1", "2"];
    let from_one = ["1", "2", "3"];
    for (text, labels) in [
        (BARE.to_owned(), numbers),
        (BARE.replace(',', " "), numbers),
        (BARE.replace(',', "\t").replace('\n', "\r\n"), numbers),
        (BARE.replace(',', ";").replace('.', ","), numbers),
        (BARE.replace(',', " ").replace('.', ","), numbers),
        (BARE.replace(',', ", "), numbers),
        (BARE.replace("0.", "   0.").replace(',', ""), numbers),
        (BARE.replace("0.5", "1/2"), numbers),
        (
            format!("Weather at 3 stations, 2020\n\n{BARE}\n\n"),
            numbers,
        ),
        (format!("Weather,,\n,,\n{BARE}"), numbers),
        (format!("# seed 7\n{BARE}"), numbers),
        (format!("0,1,2\n{BARE}"), numbers),
        (format!("V1,V2,V3\n{BARE}"), numbers),
        (format!("calm,windy,storm\n{BARE}"), words),
        (
            format!("# calm windy storm\n{}", BARE.replace(',', " ")),
            words,
        ),
        (NAMED.to_owned(), words),
        (NAMED.replace('\n', ",checked\n"), words),
        (NAMED.replace(',', ";").replace('.', ","), words),
        (format!("Weather\n{NAMED}"), words),
        (with_names("", words, ","), words),
        (with_names("from,CALM,WINDY,STORM", words, ","), words),
        (
            with_names("\"\",\"calm\",\"windy\",\"storm\"", quoted, ","),
            words,
        ),
        (
            with_names("\"calm\" \"windy\" \"storm\"", quoted, " "),
            words,
        ),
        (with_names("calm\twindy\tstorm", words, "\t"), words),
        (with_names(",calm,windy,storm", numbers, ","), words),
        (with_names(",0,1,2", numbers, ","), numbers),
        (with_names("state,1,2,3", from_one, ","), from_one),
        (
            with_names("\"V1\" \"V2\" \"V3\"", ["\"1\"", "\"2\"", "\"3\""], " "),
            from_one,
        ),
        (with_names(",S,P,R", ["S", "P", "R"], ","), ["S", "P", "R"]),
        (
            ",storm,calm,windy\ncalm,0.1,0.7,0.2\nwindy,0.3,0.3,0.4\nstorm,0.5,0.2,0.3".to_owned(),
            words,
        ),
    ] {
        let folder = weather(&text, "[1, 0, -2]", "'tabular'");
        assert_values(&folder, &text);
        assert_eq!(folder.load().labels, labels, "{text}");
    }
    assert_values(
        &weather(
            floats("3, 3", CHAIN.as_flattened()),
            "[1, 0, -2]",
            "'tabular'",
        ),
        ".npy",
    );
    let typed = format!(
        "[td]\ntransitions = {CHAIN:?}\nreward = [1, 0, -2]\nfeatures = 'tabular'\ndiscount = 0.9"
    );
    assert_values(&problem(&typed), "typed");
}

#[test]
fn each_way_to_give_the_rewards_gives_the_same_values() {
    for text in [
        "1\n0\n-2",
        "1,0,-2",
        "reward,\n1.0,\n0.0,\n-2.0,",
        "reward\n1\n0\n-2",
        "reward\n1,0\n0,0\n-2,0",
        "0\n1\n0\n-2",
        ",0\n0,1\n1,0\n2,-2",
        "state,reward\nstorm,-2\ncalm,1\nwindy,0",
        "storm,windy,calm\n-2,0,1",
        "\"x\"\n\"1\" 1\n\"2\" 0\n\"3\" -2",
        "1,1,1\n0,0,0\n-2,-2,-2",
        ",storm,windy,calm\ncalm,10,0,0\nwindy,0,0,0\nstorm,0,0,-10",
    ] {
        assert_values(
            &weather(NAMED, "'r.csv'", "'tabular'").with("r.csv", text),
            text,
        );
    }
    for shape in ["3,", "3, 1", "1, 3"] {
        assert_values(
            &weather(NAMED, "'r.npy'", "'tabular'").with("r.npy", floats(shape, &[1.0, 0.0, -2.0])),
            shape,
        );
    }
}

#[test]
fn each_way_to_give_the_features_gives_the_same_values() {
    let with = |bytes: &[u8]| weather(NAMED, "[1, 0, -2]", "'f'").with("f", bytes);
    for text in [
        "1,0,0\n0,1,0\n0,0,1",
        "a,b,c\nTrue,False,False\nFalse,True,False\nFalse,False,True",
        "0,1,2\n1,0,0\n0,1,0\n0,0,1",
        ",0,1,2\n0,1,0,0\n1,0,1,0\n2,0,0,1",
        "name,a,b,c\nstorm,0,0,1\nwindy,0,1,0\ncalm,1,0,0",
        "1.0e+00 0.0e+00 0.0e+00\n0.0e+00 1.0e+00 0.0e+00\n0.0e+00 0.0e+00 1.0e+00",
    ] {
        assert_values(&with(text.as_bytes()), text);
    }
    assert_values(
        &with(&npy("|b1", false, "3, 3", [1, 0, 0, 0, 1, 0, 0, 0, 1])),
        "booleans",
    );
    let halves = [1, 0, 0, 0, 1, 0, 0, 0, 1]
        .map(|one| [0, 0x3c * one])
        .concat();
    assert_values(&with(&npy("<f2", true, "3, 3", halves)), "float16");
    assert_values(
        &weather(NAMED, "[1, 0, -2]", "[[1, 0, 0], [0, 1, 0], [0, 0, 1]]"),
        "typed",
    );
}

#[test]
fn a_state_that_is_a_number_has_the_row_of_that_number() {
    for first in [0, 1] {
        let second = first + 1;
        let rows = format!("from,to,probability,reward\n{second},{first},1,3\n{first},{first},1,1");
        let keys = "[td]\ntransitions = 't.csv'\nfeatures = [[1, 0], [0, 1]]\ndiscount = 0.5\nstart = [0, 1]";
        let problem = problem(keys).with("t.csv", rows).load();
        assert_close(&theta_star(&problem)[..1], &[2.0], 1e-14);
        assert_note(
            &problem,
            &format!("Transient, and so left out of the error: state `{second}`"),
        );
    }
}

#[test]
fn a_recursion_takes_tables_for_all_its_arrays() {
    let keys =
        "[lsa]\ntransition = 'p.csv'\na = [[[1.0]], [[2.0]], [[4.0]]]\nb = [[1.0], [0.0], [2.0]]";
    let bare = problem(keys)
        .with("p.csv", "0,0.5,0.5\n0.25,0.5,0.25\n0.5,0.5,0")
        .load();
    // The stationary law is (1, 2, 1)/4.
    assert_close(theta_star(&bare), &[1.0 / 3.0], 1e-14);
    assert_close(&[mean_square_limit(&bare)], &[0.9203], 1e-4);

    let keys = "[lsa]\ntransition = 'p.csv'\na = 'a.csv'\nb = 'b.csv'\nstart = 0";
    for a in [
        "2,4,0,6\n0,0,0,2",
        "2,4\n0,6\n0,0\n0,2",
        "down,0,0,0,2\nup,2,4,0,6",
    ] {
        let folder = problem(keys)
            .with("p.csv", "up,down\n0,1\n1,0")
            .with("a.csv", a);
        let problem = folder.with("b.csv", "14,0\n0,16").load();
        assert_close(theta_star(&problem), &[3.0, 2.0], 1e-14);
        assert_eq!(problem.state_labels, ["up", "down"]);
    }
}

#[test]
fn a_wrong_matrix_is_refused_with_its_cause() {
    for (text, place, cause) in [
        (
            BARE.replace("0.4", "0.3"),
            "p.csv:2",
            "out of state `1` sum to 0.9",
        ),
        (BARE.replace("0.4", "x"), "p.csv:2", "`x`"),
        (BARE.replace("0.7", "x"), "p.csv:1", "`x`"),
        (BARE.replace("0.7", ""), "p.csv:1", "has no value"),
        (BARE.replace("0.4", "NA"), "p.csv:2", "`NA`"),
        (BARE.replace("0.4", "40"), "p.csv:2", "a probability"),
        (BARE.replace(",0.1", ""), "p.csv:1", "has no value"),
        (BARE.replace(",0.1", ",0.1,0"), "p.csv:1", "4 cells"),
        (format!("{BARE}1,0,0"), "problem.toml:2", "[4, 3]"),
        (
            "0.7,0.3,0.2\n0.2,0.4,0.3\n0.1,0.3,0.5".to_owned(),
            "p.csv",
            "transpose",
        ),
        (
            NAMED.replace("\nwindy", "\ncalm"),
            "p.csv:3",
            "`calm` is given twice",
        ),
        (
            NAMED.replace(",windy", ",breezy"),
            "p.csv",
            "none for the state `windy`",
        ),
    ] {
        weather(text, "[1, 0, -2]", "'tabular'").refuses(place, cause);
    }
    weather(BARE, "[1, 0]", "'tabular'").refuses("problem.toml:3", "there are 3 states, not 2");
    weather(BARE, "1", "[1, 2, 3, 4]").refuses("problem.toml:4", "there are 3 states, not 4");
    weather(NAMED, "1", "'f.csv'")
        .with("f.csv", "calm,1\nstorm,2")
        .refuses("p.csv:3", "`windy` has no row");
    weather(BARE, "1", "'f.csv'")
        .with("f.csv", "x\n0,5\n1,5\n2,5\n3,5")
        .refuses("f.csv:2", "decimals or separate");
    let failed = weather(BARE, "'r.csv'", "'tabular'").with("r.csv", "r\n#DIV/0!\n1\n0\n-2");
    failed.refuses("r.csv:2", "#DIV/0!");
    let no_reward = "[td]\ntransitions = 'p.csv'\nfeatures = 'tabular'\ndiscount = 0.9";
    problem(no_reward)
        .with("p.csv", NAMED)
        .refuses("p.csv", "needs the key `reward`");
    let response = problem("[lms]\nar = []\ntaps = 2\nresponse = 'h.csv'");
    response
        .with("h.csv", "0\n1.0\n0.5")
        .refuses("h.csv:1", "pandas");
}

#[test]
fn a_sparse_chain_is_the_same_as_its_matrix() {
    let keys = "[lsa]\ntransition = 'p.csv'\na = [1, 2, 4]\nb = [1, 0, 2]";
    let rows =
        "from,to,probability\n2,0,0.5\n2,1,0.5\n0,1,0.5\n0,2,0.5\n1,0,0.25\n1,1,0.5\n1,2,0.25";
    let sparse = problem(keys).with("p.csv", rows).load();
    assert_close(theta_star(&sparse), &[1.0 / 3.0], 1e-14);
    assert_close(&[mean_square_limit(&sparse)], &[0.9203], 1e-4);
    problem(keys)
        .with("p.csv", rows.replace("1,2,", "1,3,"))
        .refuses("p.csv:8", "out of state `3` sum to 0");
}

#[test]
fn a_recursion_takes_a_quadratic_loss() {
    let with = |keys: &str| {
        problem(&format!(
            "[lsa]\ntransition = [[1]]\na = [[[1, 0], [0, 1]]]\nb = [[3, 2]]\n{keys}"
        ))
    };
    // The loss at θ = θ* + (1, −1) = (4, 1).
    for (keys, expected) in [
        ("loss = [[2, 1], [1, 3]]", 3.0),
        ("loss = 5", 10.0),
        ("loss = [[2, 1], [1, 3]]\ntarget = [0, 0]", 43.0),
    ] {
        let problem = with(keys).load();
        assert_close(
            &[problem
                .lsa()
                .unwrap()
                .prediction_loss()
                .unwrap()
                .at(&[1.0, -1.0])],
            &[expected],
            1e-14,
        );
    }
    with("loss = [[1, 2], [2, 1]]").refuses("problem.toml:5", "semidefinite");
    with("target = [0, 0]").refuses("problem.toml:5", "only with `loss`");
}

#[test]
fn numbered_columns_in_another_order_are_matched_by_name() {
    let shuffled = ",3,1,2\n1,0.1,0.7,0.2\n2,0.3,0.3,0.4\n3,0.5,0.2,0.3\n";
    assert_values(&weather(shuffled, "[1, 0, -2]", "'tabular'"), "shuffled");
}
