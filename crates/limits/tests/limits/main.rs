//! Limits against dense spectral radii and closed forms.

mod certificate;
mod critical;
mod estimated;
mod fixtures;
mod unseen;
