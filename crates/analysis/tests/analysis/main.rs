//! The analysis of problems in memory.

mod tuning;
