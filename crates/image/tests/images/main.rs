//! Every format, on images that the tests build themselves.

mod build;
mod damage;
mod selection;
