//! Floating-point arithmetic in every format, from `f16` and `bf16` pairs to `f64`.
//!
//! A NaN result is some NaN. NVIDIA's has one payload, and forcing it would cost two instructions in every three.

mod approximate;
mod arithmetic;
pub mod bfloat;
mod divide;
pub mod form;
pub mod rounding;
mod sign;

use super::Rule;

pub fn rule(opcode: &str) -> Option<Rule> {
    Some(match opcode {
        "add" | "sub" | "mul" => arithmetic::binary,
        "fma" | "mad" => arithmetic::fused,
        "min" | "max" => sign::extreme,
        "abs" | "neg" => sign::change,
        "copysign" => sign::copy,
        "div" => divide::divide,
        "rcp" | "sqrt" => divide::reciprocal_or_root,
        "rsqrt" | "ex2" | "lg2" | "sin" | "cos" | "tanh" => approximate::function,
        _ => return None,
    })
}
