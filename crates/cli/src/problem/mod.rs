//! Problem files and the tables, logs and signals that they name.
