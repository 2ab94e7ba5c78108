//! Loading a log of labelled states.

use anyhow::Result;
use serde_json::json;
use surestep::problem::Problem;

use crate::bench::comparison::{Answer, Measured, time};
use crate::bench::files;

/// The values of the states in increasing order, which depend on every count and every reward.
impl Answer for Problem {
    fn values(self) -> Result<Vec<(f64, f64)>> {
        let mut values = self.lsa()?.theta_star()?.to_vec();
        values.sort_by(f64::total_cmp);
        values.values()
    }
}

pub fn load(rows: usize, named: bool) -> Result<Measured> {
    let folder = files::state_log(rows, named)?;
    let ours = time(|| Ok(Problem::load(&folder)?))?;
    let task =
        json!({ "peer": "log", "path": folder.join("log.csv"), "discount": files::DISCOUNT });
    Ok((ours, Some(task)))
}
