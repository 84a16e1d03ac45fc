//! One file a format.

pub mod graph;
pub mod json;
pub mod probe;
mod style;
pub mod text;
pub mod why;
