//! Problem files, through real files on disk.

mod any_bytes;
mod arrays;
mod audio;
mod chains;
mod decisions;
mod examples;
mod faults;
mod folder;
mod formats;
mod gaussian;
mod log_actions;
mod log_archives;
mod log_columns;
mod logs;
mod manual;
mod matrices;
mod misreads;
mod series;
mod signals;
mod tables;
