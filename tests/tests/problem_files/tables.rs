//! Tables as people and their tools save them.

use crate::folder::{Folder, TABULAR, assert_close, assert_note, problem, theta_star};

const CLEAN: &str =
    "from,to,probability,reward,terminal\n3,4,0.25,-1.5,0\n3,3,0.75,2,1\n4,3,1,0,0\n";

fn table(bytes: impl AsRef<[u8]>) -> Folder {
    problem(&format!("{TABULAR}start = '3'")).with("t.csv", bytes)
}

fn by_line(rewrite: impl Fn(usize, &str) -> String) -> String {
    CLEAN
        .lines()
        .enumerate()
        .map(|(index, line)| rewrite(index, line) + "\n")
        .collect()
}

#[track_caller]
fn assert_reads_as_clean(name: &str, bytes: impl AsRef<[u8]>) {
    let problem = table(bytes)
        .try_load()
        .unwrap_or_else(|error| panic!("{name}: {error}"));
    assert_eq!(problem.labels, ["3", "4"], "{name}");
    assert_close(theta_star(&problem), &[1.2, 0.6], 1e-14);
}

#[test]
fn each_way_to_save_a_table_gives_the_same_result() {
    let index = |i: usize| i.checked_sub(1).map_or(String::new(), |i| i.to_string());
    for (name, text) in [
        ("clean", CLEAN.to_owned()),
        ("no final line end", CLEAN.trim_end().to_owned()),
        ("CRLF", CLEAN.replace('\n', "\r\n")),
        ("CR", CLEAN.replace('\n', "\r")),
        ("byte-order mark", format!("\u{feff}{CLEAN}")),
        ("semicolons", CLEAN.replace(',', ";")),
        ("decimal commas", CLEAN.replace(',', ";").replace('.', ",")),
        (
            "quoted decimal commas",
            by_line(|_, line| format!("\"{}\"", line.replace(',', "\",\"").replace('.', ","))),
        ),
        ("tabs", CLEAN.replace(',', "\t")),
        ("bars", CLEAN.replace(',', "|")),
        (
            "savetxt",
            format!(
                "# {}",
                CLEAN.replace(',', " ").replace("3 ", "3.000e+00   ")
            ),
        ),
        ("padding", CLEAN.replace(',', " , ")),
        ("header case", CLEAN.to_uppercase()),
        (
            "column order",
            by_line(|_, line| line.rsplit(',').collect::<Vec<_>>().join(",")),
        ),
        ("blank rows", CLEAN.replace('\n', "\n\n  \n,,,,\n")),
        (
            "title",
            format!("Transitions from run 7, to check\n\nsep=,\n{CLEAN}"),
        ),
        (
            "comments and fence",
            format!("```csv\n{CLEAN}# the end\n```\n"),
        ),
        (
            "pandas index",
            by_line(|i, line| format!("{},{line}", index(i))),
        ),
        ("trailing separator", CLEAN.replace('\n', ",\n")),
        (
            "True and False",
            CLEAN.replace(",0\n", ",False\n").replace(",1\n", ",True\n"),
        ),
        (
            "whole numbers with a point",
            CLEAN.replace('3', "3.0").replace(",1\n", ",1.0\n"),
        ),
        ("typographic minus", CLEAN.replace('-', "−")),
        ("fractions", CLEAN.replace("0.25", "1/4")),
        (
            "other names",
            CLEAN
                .replace("probability", "prob")
                .replace("terminal", "done"),
        ),
    ] {
        assert_reads_as_clean(name, text);
    }
    let utf16 = format!("\u{feff}{}", CLEAN.replace(',', "\t"));
    assert_reads_as_clean(
        "UTF-16",
        utf16
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
}

#[test]
fn a_column_that_is_not_used_is_named() {
    let text =
        by_line(|i, line| format!("{line},{}", if i == 0 { "action" } else { "\"go,\nleft\"" }));
    assert_reads_as_clean("a cell of two lines", &text);
    assert_note(&table(text).load(), "not used: `action`");
}

#[test]
fn the_index_of_pandas_is_not_a_feature() {
    let folder = table(CLEAN).with(
        "problem.toml",
        format!("{}start = 3", TABULAR.replace("tabular", "f.csv")),
    );
    let problem = folder
        .with("f.csv", ",Unnamed: 0,State,x,y\n0,0,4.0,0,1\n1,1,3.0,1,0\n")
        .load();
    assert_eq!(problem.labels, ["x", "y"]);
    assert_close(theta_star(&problem), &[1.2, 0.6], 1e-14);
}

#[test]
fn labels_that_only_look_alike_stay_apart() {
    let rows = "from,to,probability,reward\n1,01,1,0\n01,1.1,1,0\n1.1,1.10,1,0\n1.10,1e1,1,0\n1e1,<b>,1,0\n<b>,1,1,1";
    assert_eq!(
        problem(TABULAR).with("t.csv", rows).load().labels,
        ["1", "01", "1.1", "1.10", "1e1", "<b>"]
    );
}

#[test]
fn the_line_is_right_whatever_ends_and_blank_rows_come_before() {
    for end in ["\n", "\r\n", "\r"] {
        let text = [
            "title",
            "",
            "from,to,probability,reward,note",
            "",
            "3,3,0.5,1,\"a",
            "b\"",
            "",
            "3,3,0.5,x,",
        ]
        .join(end);
        table(&text).refuses("t.csv:8", "`x`");
        table(text + end).refuses("t.csv:8", "`x`");
    }
}

#[test]
fn the_line_is_right_far_into_a_file() {
    let rows = "3,3,0,1\r\n".repeat(300_000);
    table(format!("from,to,probability,reward\r\n{rows}3,3,1,?\r\n"))
        .refuses("t.csv:300002", "`?`");
}

#[test]
fn what_is_ambiguous_gets_a_message() {
    let semicolons = CLEAN.replace(',', ";");
    for (text, place, cause) in [
        (
            "from;to;probability;reward\n3;3;1;1,234".to_owned(),
            "t.csv:2",
            "decimals or thousands",
        ),
        (
            semicolons.replace("-1.5", "-1,5"),
            "t.csv:2",
            "write all numbers one way",
        ),
        (
            CLEAN.replace("0.75,2,1", "0,75,2,1"),
            "t.csv:3",
            "6 cells and the header 5",
        ),
        (
            CLEAN.replace("terminal", "terminl"),
            "t.csv:1",
            "did you mean `terminal`",
        ),
        (
            CLEAN.replace("terminal", "reward"),
            "t.csv:1",
            "more than one column",
        ),
        (
            CLEAN.replace("reward", "rewrad"),
            "t.csv:1",
            "no column `reward`; did you mean `rewrad`",
        ),
        (CLEAN.replace("3,3,", "3,\"3,"), "t.csv:3", "quote"),
        (
            CLEAN.replace("2,1\n", "2,\n"),
            "t.csv:3",
            "`terminal` has no value",
        ),
        (CLEAN.replace("2,1\n", "2,2\n"), "t.csv:3", "true or false"),
        (CLEAN.replace("4,3,", "nan,3,"), "t.csv:4", "a label"),
        (
            CLEAN.lines().next().unwrap().to_owned(),
            "t.csv:1",
            "no rows",
        ),
        (String::new(), "t.csv", "no rows"),
        (
            format!("{CLEAN}{}", "9".repeat(3 << 20)),
            "t.csv:5",
            "past the limit",
        ),
    ] {
        table(text).refuses(place, cause);
    }
    table([CLEAN.as_bytes(), b"caf\xe9,3,1,0,0\n"].concat()).refuses("t.csv:5", "not UTF-8");
}

#[test]
fn one_plain_decimal_comma_settles_the_others() {
    let problem = table("from;to;probability;reward\n3;3;0,5;1,250\n3;3;0,5;1,750").load();
    assert_close(theta_star(&problem), &[3.0], 1e-14);
}

#[test]
fn flags_are_features_and_remarks_are_not() {
    let features = |text: &str| {
        let settings = format!("{}start = 3", TABULAR.replace("tabular", "f.csv"));
        table(CLEAN)
            .with("problem.toml", settings)
            .with("f.csv", text)
    };
    let problem = features("state,remark,x,y\n3,,True,False\n4,checked,False,True").load();
    assert_close(theta_star(&problem), &[1.2, 0.6], 1e-14);
    assert_note(&problem, "not used: `remark`");
    for spoilt in ["50%", "", "inf", "#DIV/0!"] {
        features(&format!("state,x,y\n3,1,{spoilt}\n4,0,{spoilt}"))
            .refuses("f.csv:2", "column `y`");
    }
}

#[test]
fn long_rows_and_a_stray_quote_do_not_upset_the_chunks() {
    let row = |note: &str| format!("3,3,0,1,{note}\n");
    let filler = row("").repeat(150_000);
    let long = row(&"w".repeat(500_000));
    let rows = [&filler, &long, &row("5\" disk"), &filler, &long]
        .map(String::as_str)
        .concat();
    table(format!("from,to,probability,reward,note\n{rows}3,3,1,?,"))
        .refuses("t.csv:300005", "`?`");
}

#[test]
fn a_mark_for_a_missing_value_is_never_a_state() {
    for mark in [
        "NA", "<NA>", "NULL", "None", "null", "NaN", "N/A", "#N/A", "\"NA\"",
    ] {
        let cause = format!("`{}`, which marks a missing value", mark.trim_matches('"'));
        table(CLEAN.replace("3,4,", &format!("3,{mark},"))).refuses("t.csv:2", &cause);
        let log = format!("state,reward,next_state\na,1,a\na,1,{mark}\n{mark},1,a");
        let keys = TABULAR.replace("transitions", "log");
        problem(&keys).with("t.csv", log).refuses("t.csv:3", &cause);
        // The end of an episode has no next state.
        assert_reads_as_clean(mark, CLEAN.replace("3,3,", &format!("3,{mark},")));
    }
    let words = "from,to,probability,reward\nnone,Na,1,0\nNa,none,1,1";
    assert_eq!(
        problem(TABULAR).with("t.csv", words).load().labels,
        ["none", "Na"]
    );
}

#[test]
fn the_row_numbers_of_r_are_not_a_feature() {
    let labels = |keys: &str, features: &str| {
        let settings = format!("{}start = 3\n{keys}", TABULAR.replace("tabular", "f.csv"));
        table(CLEAN)
            .with("problem.toml", settings)
            .with("f.csv", features)
            .load()
            .labels
    };
    assert_eq!(
        labels("", "\"\",\"X\",\"state\",\"f\"\n\"1\",1,3,1\n\"2\",2,4,2"),
        ["f"]
    );
    assert_eq!(labels("", "...1,state,f\n1,3,1\n2,4,2"), ["f"]);
    assert_eq!(
        labels("", "\"X\" \"state\" \"f\"\n\"1\" 1 3 1\n\"2\" 2 4 2"),
        ["f"]
    );
    assert_eq!(
        labels("feature_columns = ['X']", "X,state,f\n1,3,1\n2,4,2"),
        ["X"]
    );
    assert_eq!(labels("", "state,X,f\n3,1,1\n4,2,0"), ["X", "f"]);
    assert_eq!(labels("", "X,state,f\n2,3,1\n1,4,0"), ["X", "f"]);
    assert_eq!(labels("", "x,state,f\n1,3,1\n2,4,0"), ["x", "f"]);
}

#[test]
fn the_tables_that_r_writes_have_no_heading_over_the_row_names() {
    for (separator, quote) in [
        (" ", "\""),
        ("\t", "\""),
        (",", "\""),
        (";", "\""),
        (" ", ""),
        ("\t", ""),
    ] {
        let text = by_line(|index, line| match index {
            0 => format!(
                "{quote}{}{quote}",
                line.replace(',', &format!("{quote},{quote}"))
            ),
            _ => format!("{quote}{index}{quote},{line}"),
        });
        assert_reads_as_clean(&text, text.replace(',', separator));
    }
    let names = "\"from\" \"to\" \"probability\" \"reward\"\n\"7\" \"a  \\\"b\\\" c\" \"a  \\\"b\\\" c\" 1 1";
    assert_eq!(
        problem(TABULAR).with("t.csv", names).load().labels,
        ["a  \"b\" c"]
    );
    // Decimal commas without quotes also give every row one more cell.
    table("from,to,probability,reward\n1,2,1,0,5\n2,1,1,1,5")
        .refuses("t.csv:2", "5 cells and the header 4");
}

#[test]
fn a_quoted_cell_may_hold_line_breaks_and_separators() {
    for note in [
        "up, down, left, right, or stays,\nas the policy says",
        "a,b,c,d,e,f\r\n\r\ng,h,i,j,k,l",
        "\"\"x\"\"\n",
    ] {
        let cell = |index: usize| {
            if index == 0 {
                "note".to_owned()
            } else {
                format!("\"{note}\"")
            }
        };
        assert_reads_as_clean(
            note,
            by_line(|index, line| format!("{line},{}", cell(index))),
        );
        assert_reads_as_clean(
            note,
            by_line(|index, line| format!("{},{line}", cell(index))),
        );
    }
    let label = "from,to,probability,reward\n\"a,\nb\",\"a,\nb\",1,1";
    assert_eq!(
        problem(TABULAR).with("t.csv", label).load().labels,
        ["a,\nb"]
    );
}

#[test]
fn stray_quotes_never_swallow_a_row() {
    for notes in [
        ["note", "\"5 inch", "", "\"6 inch"],
        ["note", "\"", "\"", ""],
        ["note", "\"open", "", ""],
    ] {
        table(by_line(|index, line| format!("{line},{}", notes[index])))
            .refuses("t.csv:2", "a quote opens");
    }
}
