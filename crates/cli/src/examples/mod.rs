//! The embedded examples.
