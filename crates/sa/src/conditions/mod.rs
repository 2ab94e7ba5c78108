//! The step-size assumptions A4 and A5.
