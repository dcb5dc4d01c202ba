//! What the rows of the legacy API need on their way to hipSPARSE.

pub mod arguments;
pub mod gemvi;
pub mod info;
pub mod properties;
pub mod transpose;
