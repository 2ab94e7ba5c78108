//! Chores: reproduce the paper's claims, benchmark against peers, test on Slurm.
fn main() {}
