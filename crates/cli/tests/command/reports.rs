//! `--html` and `--csv`.

use std::collections::HashMap;

use crate::support::{Folder, TWO_STATE, number};

#[test]
fn the_page_is_whole_and_a_state_called_script_stays_text() {
    let folder = Folder::new();
    folder.write_named_states("named.toml", ["<script>", "</td><img src=x>"]);
    let text = folder.text("analyze named.toml --html report.html");
    let page = folder.read("report.html");
    assert!(page.contains("&lt;script&gt;") && page.contains("&lt;img src=x&gt;"));
    for absent in ["<script", "<img", "url(", "@import", "https:", "NaN"] {
        assert!(!page.contains(absent), "{absent}");
    }
    for part in [
        "Recommendation",
        "Growth of the mean square",
        "mean-square limit",
        "Learning curve",
        "class=\"band\"",
        "Error after 1,000 steps",
        "UE1",
        "α_∞",
    ] {
        assert!(page.contains(part), "{part}");
    }
    assert_eq!(
        text.split("\n\n").next(),
        folder.text("analyze named.toml").split("\n\n").next()
    );
}

#[test]
fn every_command_writes_a_page_whatever_diverges() {
    let folder = Folder::new();
    for (arguments, plots) in [
        ("limits two.toml", 2),
        ("tune two.toml", 1),
        ("bounds two.toml", 0),
        ("predict two.toml --step 5 --steps 5000", 1),
        (
            "simulate two.toml --step 0.05,5 --steps 5000 --replicas 1",
            1,
        ),
        ("analyze --example baird", 3),
    ] {
        folder.text(&format!("{arguments} --html report.html"));
        let page = folder.read("report.html");
        assert_eq!(page.matches("<figure>").count(), plots, "{arguments}");
        assert!(
            page.ends_with("</html>") && !page.contains("NaN"),
            "{arguments}"
        );
    }
}

#[test]
fn the_table_holds_the_curves_of_the_json_and_no_formula() {
    let folder = Folder::new();
    folder.write("=1+1.toml", TWO_STATE);
    let result = folder.json("analyze =1+1.toml --csv curves.csv");
    let mut reader = csv::Reader::from_path(folder.path("curves.csv")).unwrap();
    let rows: Vec<HashMap<String, String>> = reader.deserialize().map(Result::unwrap).collect();
    assert!(rows.iter().all(|row| row["problem"] == "'=1+1.toml"));
    let values = |curve: &str, quantity: &str| -> Vec<f64> {
        let chosen = rows
            .iter()
            .filter(|row| row["curve"] == curve && row["quantity"] == quantity);
        chosen.map(|row| row["value"].parse().unwrap()).collect()
    };
    let column = |points: &serde_json::Value, field: &str| -> Vec<f64> {
        points
            .as_array()
            .unwrap()
            .iter()
            .map(|point| number(point, field))
            .collect()
    };
    assert_eq!(
        values("prediction", "averaged_mse"),
        column(&result["prediction"]["curve"], "/averaged_mse")
    );
    assert_eq!(
        values("simulation", "mse"),
        [0, 1]
            .map(|run| column(&result["simulation"][run]["curve"], "/mse"))
            .concat()
    );
    assert_eq!(values("sweep", "mse"), column(&result["sweep"], "/value"));
    // The growth rate changes sign at the limit.
    let limit = number(&result, "/limits/mean_square/value");
    let steps = column(&result["growth"], "/step");
    assert!(
        steps.len() > 10
            && steps
                .iter()
                .zip(values("growth", "growth_rate"))
                .all(|(&step, rate)| (step < limit) == (rate < 0.0))
    );
}
