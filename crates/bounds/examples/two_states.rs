//! The assumptions and constants of an LSA whose second state pushes away from the solution.

use surestep_bounds::{Analysis, Options};
use surestep_linalg::from_rows;
use surestep_markov::FiniteChain;
use surestep_sa::Lsa;
use surestep_sa::source::{DenseChain, StartedChain};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let kernel = FiniteChain::from_matrix(from_rows(&[vec![0.9, 0.1], vec![0.2, 0.8]])?.as_ref())?;
    let matrices = vec![from_rows(&[vec![1.0]])?, from_rows(&[vec![-0.5]])?];
    let source = DenseChain::new(
        StartedChain::new(kernel, None)?,
        matrices,
        vec![vec![1.0], vec![0.0]],
    )?;

    let analysis = Analysis::new(&Lsa::finite(source, None)?, &Options::default())?;
    for assumption in &analysis.assumptions {
        println!("{:4} {}", assumption.name, assumption.detail);
    }
    print!("{}", analysis.table());
    Ok(())
}
