//! Markov kernels, drift and small-set certificates, mixing and couplings.
