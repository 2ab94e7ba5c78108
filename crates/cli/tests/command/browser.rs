//! The report in headless Chromium, found on the `PATH` or named by `CHROMIUM`:
//! `cargo test -p surestep --test command -- --ignored browser`.

use std::process::Command;

use serde_json::Value;

use crate::support::{Folder, number};

/// What `browser.html` measured of the report at each width.
fn measure(folder: &Folder, dark: bool) -> Vec<Value> {
    let mut chromium = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()));
    chromium
        .args([
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-sync",
        ])
        .args([
            "--disable-background-networking",
            "--disable-component-update",
            "--host-resolver-rules=MAP * ~NOTFOUND",
        ])
        .args(["--allow-file-access-from-files", "--dump-dom"])
        .arg(format!(
            "--blink-settings=preferredColorScheme={}",
            u8::from(!dark)
        ))
        .arg(format!(
            "--user-data-dir={}",
            folder.path("profile").display()
        ));
    // Chromium does not start as root with its sandbox on.
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&folder.path("report.html").metadata().unwrap()) == 0 {
        chromium.arg("--no-sandbox");
    }
    let output = chromium
        .arg(folder.path("browser.html"))
        .output()
        .expect("Chromium is not installed");
    let page = String::from_utf8_lossy(&output.stdout);
    let measured = page
        .split_once("<pre>")
        .and_then(|(_, rest)| rest.split_once("</pre>"));
    let (json, _) =
        measured.unwrap_or_else(|| panic!("{page}{}", String::from_utf8_lossy(&output.stderr)));
    serde_json::from_str(json).unwrap()
}

#[test]
#[ignore = "needs Chromium"]
fn the_report_is_readable_on_a_phone_and_a_desktop_in_light_and_dark() {
    let folder = Folder::new();
    folder.write_named_states("named.toml", ["<script>", &"long".repeat(40)]);
    folder.text("analyze named.toml --html report.html");
    folder.write("browser.html", include_str!("browser.html"));
    for dark in [false, true] {
        let views = measure(&folder, dark);
        assert_eq!(
            views
                .iter()
                .map(|view| number(view, "/plotColumns"))
                .collect::<Vec<_>>(),
            [1.0, 2.0]
        );
        for view in &views {
            assert_eq!(view["dark"], dark, "{view}");
            assert_eq!(
                [&view["scriptIsText"], &view["recommendationOnFirstScreen"]],
                [true; 2],
                "{view}"
            );
            assert_eq!(
                [
                    &view["sidewaysScroll"],
                    &view["scripts"],
                    &view["requests"],
                    &view["clippedLabels"]
                ],
                [0; 4],
                "{view}"
            );
            assert_eq!(view["plots"], 4, "{view}");
            assert!(
                number(view, "/smallestPlotText") >= 9.5 && number(view, "/leastContrast") >= 4.5,
                "{view}"
            );
        }
    }
}
