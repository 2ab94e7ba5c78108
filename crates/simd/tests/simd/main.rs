//! Every vector operation against scalar code.

mod instructions;
mod lanes;
