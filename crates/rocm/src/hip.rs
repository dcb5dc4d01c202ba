//! HIP's types and functions.
