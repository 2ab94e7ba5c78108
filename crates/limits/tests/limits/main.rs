//! Limits against dense spectral radii and closed forms.

mod certificate;
mod chains;
mod critical;
mod estimated;
mod fixtures;
mod gaussian;
mod transient;
mod unseen;
