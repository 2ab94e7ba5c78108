//! A learner on your own stream: two weights learn to predict a tone from its last two samples.

use surestep_sa::{Error, Learner, Observation, Row, Schedule};

const FREQUENCY: f64 = 0.9;

fn main() -> Result<(), Error> {
    let tone: Vec<f64> = (0..2000)
        .map(|n| (FREQUENCY * f64::from(n)).sin())
        .collect();
    let mut learner = Learner::new(vec![0.0; 2], Schedule::constant(0.1)?)?;
    for window in tone.windows(3) {
        learner.observe(Observation::regression(Row::Dense(&window[..2]), window[2]))?;
    }
    println!("learned {:.4?}", learner.theta());
    println!("exact   {:.4?}", [-1.0, 2.0 * FREQUENCY.cos()]);
    Ok(())
}
