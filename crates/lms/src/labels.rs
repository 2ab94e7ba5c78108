//! The names of a filter's weights.

/// The samples of the input `name` in a window that ends `lag` samples before the target's, newest first.
pub(crate) fn tap_labels(name: &str, lag: isize, taps: usize) -> impl Iterator<Item = String> {
    (lag..lag + taps as isize).map(move |lag| match lag {
        0 => format!("{name}[n]"),
        _ => format!("{name}[n{:+}]", -lag),
    })
}

/// The names of the real and the imaginary part of each complex weight.
pub(crate) fn of_parts(labels: impl Iterator<Item = String>) -> Vec<String> {
    labels
        .flat_map(|label| ["Re", "Im"].map(|part| format!("{part} {label}")))
        .collect()
}
