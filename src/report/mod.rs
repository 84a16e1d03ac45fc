//! One file a format.

pub mod dockerfile;
pub mod github;
pub mod graph;
pub mod html;
pub mod json;
pub mod markdown;
pub mod probe;
mod remarks;
pub mod sarif;
pub mod script;
pub mod size;
pub mod steps;
mod style;
pub mod support;
pub mod text;
pub mod why;
