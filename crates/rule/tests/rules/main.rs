//! Rules against plain loops, closed forms and bad input.

mod faults;
mod filters;
mod normal_form;
mod support;
mod td;
