//! `surestep compare`, against the commands that give each of its numbers alone.

use approx::assert_relative_eq;
use serde_json::{Value, json};

use crate::support::{Folder, flowed, number};

fn rows(result: &Value) -> &[Value] {
    result["comparison"].as_array().unwrap()
}

/// Copies an example to `name`, with this line added to its first table and this text at its end.
fn edited(folder: &Folder, example: &str, name: &str, key: &str, end: &str) {
    folder.text(&format!("init {example} {name}"));
    let path = format!("{name}/problem.toml");
    let changed = key.split(' ').next().unwrap();
    let text = folder.read(&path);
    let kept: Vec<&str> = text
        .lines()
        .filter(|line| !line.starts_with(&format!("{changed} ")))
        .collect();
    folder.write(
        &path,
        kept.join("\n").replacen("]\n", &format!("]\n{key}\n"), 1) + "\n" + end,
    );
}

#[test]
fn each_row_has_the_step_and_the_error_of_its_own_problem_file() {
    let folder = Folder::new();
    let result = folder.json("compare --example collision --algorithms td,tdc --vary lambda=0,0.5 --vary eta=2^-1,4 --measure mean");
    assert_eq!(rows(&result).len(), 2 + 4);
    assert!(rows(&result).is_sorted_by_key(|row| number(row, "/error")));
    let row = rows(&result)
        .iter()
        .find(|row| row["parameters"] == json!({ "lambda": 0.5, "eta": 4.0 }))
        .unwrap();
    assert_eq!([&row["algorithm"], &row["method"]], ["tdc", "exact"]);

    edited(
        &folder,
        "collision",
        "one",
        "lambda = 0.5",
        "[algorithm]\nname = 'tdc'\neta = 4\n",
    );
    let alone = folder.json("analyze one --measure mean");
    assert_relative_eq!(
        number(row, "/error"),
        number(&alone, "/tuning/error"),
        max_relative = 2e-3
    );
    assert_relative_eq!(
        number(row, "/limits/mean_square/value"),
        number(&alone, "/limits/mean_square/value"),
        max_relative = 1e-3
    );
    let end = number(row, "/good_steps/0");
    let there = folder.json(&format!("predict one --measure mean --step {end}"));
    assert_relative_eq!(
        number(&there, "/prediction/error"),
        1.1 * number(row, "/error"),
        max_relative = 0.01
    );
}

#[test]
fn an_unstable_combination_is_the_last_row() {
    let folder = Folder::new();
    let command = "compare --example baird --algorithms td,tdc";
    let result = folder.json(&format!("{command} --csv study.csv --html study.html"));
    let [first, last] = rows(&result) else {
        panic!("{result}")
    };
    assert_eq!([&first["algorithm"], &last["algorithm"]], ["tdc", "td"]);
    assert!(last["step"].is_null() && last["error"].is_null());
    assert!(flowed(&folder.text(command)).contains("td 0 none - -"));
    assert_eq!(folder.read("study.html").matches("<figure>").count(), 2);
    let table = folder.read("study.csv");
    assert!(
        table.starts_with(
            "problem,rank,algorithm,eta,quantity,step,steps,method,value,lower,upper\n"
        )
    );
    assert!(
        table.contains("baird,2,td,,error,,1000,exact,,,\n"),
        "{table}"
    );
}

const SIMULATED: &str = "compare --example random-walk-19 --algorithms td,true-online --vary lambda=0.4,0.8 --episodes 10 --measure mean --root --effort quick --replicas 200";

#[test]
fn simulated_rows_share_fresh_paths_and_merge_from_shards() {
    let folder = Folder::new();
    let result = folder.json(SIMULATED);
    let half = |row: &Value, ends: [&str; 2]| number(row, ends[1]) - number(row, ends[0]);
    // Independent runs would make the interval of a difference wider than that of either error.
    let second = &rows(&result)[1];
    assert!(
        half(second, ["/difference/lower", "/difference/upper"])
            < half(second, ["/error_interval/0", "/error_interval/1"])
    );

    let row = rows(&result)
        .iter()
        .find(|row| row["algorithm"] == "td" && row["parameters"]["lambda"] == 0.8)
        .unwrap();
    edited(&folder, "random-walk-19", "one", "lambda = 0.8", "");
    let runs = folder.json(&format!(
        "simulate one --episodes 10 --measure mean --root --replicas 200 --step {}",
        row["step"]
    ));
    assert_relative_eq!(
        number(row, "/error"),
        number(&runs, "/simulation/0/error"),
        max_relative = 1e-9
    );

    // The curve over the steps comes from the same runs as the table.
    let mut sweep = row["sweep"].as_array().unwrap().iter();
    let own = sweep
        .find(|point| (number(point, "/step") / number(row, "/step") - 1.0).abs() < 1e-9)
        .unwrap();
    assert_relative_eq!(
        number(own, "/value"),
        number(row, "/error"),
        max_relative = 1e-9
    );

    for index in 1..=3 {
        folder.text(&format!(
            "{SIMULATED} --threads 1 --shard {index}/3 --output {index}.json"
        ));
    }
    assert_eq!(folder.json("merge 3.json 1.json 2.json"), result);
    folder.refuses("merge 1.json 3.json", &["--array=2"]);
    folder.text(&format!(
        "{SIMULATED} --seed 5 --shard 2/3 --output other.json"
    ));
    folder.refuses(
        "merge 1.json other.json 3.json",
        &["other.json is of another"],
    );
}

#[test]
fn a_short_filter_does_not_win_by_its_poor_wiener_solution() {
    let folder = Folder::new();
    folder.write("plant.toml", "[lms]\nsymbols = 'bpsk'\nchannel = [0.3, 1, 0.3]\nnoise_variance = 0.001\ndesired_delay = 3\ntaps = 7\n");
    let result = folder.json("compare plant.toml --vary taps=2,7 --steps 2^10 --effort quick");
    assert_eq!(rows(&result)[0]["parameters"], json!({ "taps": 7.0 }));
    // Two taps never see the symbol three samples back at full size, so nearly all of its power stays.
    assert!(number(&rows(&result)[1], "/error") > 0.5);
}

#[test]
fn a_replayed_row_has_the_error_of_its_analysis() {
    let folder = Folder::new();
    let result = folder.json("compare --example sunspots --vary taps=1,4 --steps 250");
    let row = rows(&result)
        .iter()
        .find(|row| row["parameters"]["taps"] == 4.0)
        .unwrap();
    edited(&folder, "sunspots", "one", "taps = 4", "");
    let alone = folder.json("analyze one --steps 250");

    assert_relative_eq!(
        number(row, "/error") + number(row, "/minimum_error"),
        number(&alone, "/filter/replay/mean_squared_error"),
        max_relative = 0.02
    );
}

#[test]
fn a_wrong_design_is_refused_before_any_work() {
    let folder = Folder::new();
    let cases: [(&str, &[&str]); 8] = [
        ("--algorithms tdx", &["tdx", "tdc"]),
        ("--algorithms td --vary eta=1,2", &["\"eta\"", "lambda"]),
        ("--vary lambda=0,1.5", &["from 0 to 1", "1.5"]),
        ("--vary lambda=0 --vary lambda=1", &["twice"]),
        ("--vary lambda=0;1", &["lambda=0,0.4,0.9"]),
        ("--vary taps=3", &["\"taps\""]),
        ("--algorithms true-online", &["true-online"]),
        ("--algorithms td --step 1/n", &["constant"]),
    ];
    for (options, parts) in cases {
        folder.refuses(&format!("compare --example collision {options}"), parts);
    }
    folder.refuses("compare two.toml --algorithms td", &["[td] or [lms]"]);
    folder.refuses(
        "compare --example haykin-equaliser --vary epsilon=1",
        &["--vary epsilon=1", "normalized"],
    );
    folder.refuses(
        "compare --example sunspots --vary taps=6,5000",
        &["--vary taps=5000 does not suit", "problem.toml: "],
    );
}

#[test]
fn a_combination_that_cannot_settle_is_a_row_and_does_not_end_the_study() {
    let folder = Folder::new();
    folder.write(
        "filter.toml",
        "[lms]\nar = [0.5]\nresponse = [1, 0.5]\nnoise_variance = 0.01\ntaps = 2\n",
    );
    let command = "compare filter.toml --algorithms momentum-lms --vary momentum=0.5,1 --steps 200 --effort quick";
    let text = flowed(&folder.text(command));
    assert!(
        text.contains("Best of 2 combinations: momentum-lms with momentum = 0.5"),
        "{text}"
    );
    assert!(text.contains("`velocity` does not settle"), "{text}");
}
