/// At most `count` evenly spaced step counts, which end at `steps`.
pub fn even_checkpoints(steps: u64, count: usize) -> Vec<u64> {
    let count = u128::from(steps).min(count as u128).max(1);
    (1..=count)
        .map(|k| (k * u128::from(steps) / count) as u64)
        .collect()
}

/// At most `count` step counts from 1 to `steps`, evenly spaced on a logarithmic axis.
pub fn geometric_checkpoints(steps: u64, count: usize) -> Vec<u64> {
    let at =
        |k: usize| ((steps as f64).powf(k as f64 / (count - 1) as f64).round() as u64).min(steps);
    let mut checkpoints: Vec<u64> = (0..count.saturating_sub(1))
        .map(at)
        .chain([steps])
        .collect();
    checkpoints.dedup();
    checkpoints
}
