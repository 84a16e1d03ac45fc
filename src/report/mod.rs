//! One file a format.

pub mod graph;
pub mod json;
mod style;
pub mod text;
pub mod why;
