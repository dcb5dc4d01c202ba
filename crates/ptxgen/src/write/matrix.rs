//! The intrinsics that clang makes of the builtins in `mma.h`.

use super::Writer;
use super::code::{Lane, Lanes, Space};
use super::intrinsic::unknown;
use super::memory::braced;
use crate::Result;
use crate::syntax::Operation;
use crate::types::Leaf;

/// The types of `wmma.mma` in PTX, from those in the intrinsic's name, and how many registers hold `a`.
fn product_form(shape: &str, types: &[&str]) -> Option<(String, usize)> {
    let share = |of_square: usize| match shape {
        "m32n8k16" => 2 * of_square,
        "m8n32k16" => of_square / 2,
        _ => of_square,
    };
    Some(match *types {
        [d @ ("f16" | "f32"), c] => (format!("{d}.{c}"), 8),
        [ty @ ("s8" | "u8")] => (format!("s32.{ty}.{ty}.s32"), share(2)),
        [ty @ ("s4" | "u4" | "b1")] => (format!("s32.{ty}.{ty}.s32"), 1),
        [ty @ ("bf16" | "tf32")] => (format!("f32.{ty}.{ty}.f32"), share(4)),
        ["f64"] => ("f64.f64.f64.f64".into(), 1),
        _ => return None,
    })
}

impl<'a> Writer<'_, 'a> {
    /// A pair of halves takes one register.
    fn fragment_registers(&mut self, lanes: &[Lane]) -> Result<Lanes> {
        let lanes = if lanes.len() == 2 { self.code.repack(lanes, [Leaf::Int(32)])? } else { lanes.into() };
        Ok(lanes.into_iter().map(|lane| Lane { low: self.code.in_register(lane.low), ..lane }).collect())
    }

    /// `form` is what follows `llvm.nvvm.wmma.`.
    pub fn matrix(&mut self, form: &str, operation: &Operation<'a>) -> Result<Lanes> {
        let (mut inputs, leaves) = (Lanes::new(), operation.ty.leaves()?);
        for position in 1..operation.operands.len() {
            let lanes = self.lanes(operation, position)?;
            inputs.extend(self.fragment_registers(&lanes)?);
        }
        let is_packed = leaves.first().is_some_and(|first| first.0 == Leaf::Half);
        let register = |pair: &[(Leaf, u64)]| self.code.lane(if is_packed { Leaf::Int(32) } else { pair[0].0 });
        let outputs: Lanes = leaves.chunks(if is_packed { 2 } else { 1 }).map(register).collect();
        let list = |lanes: &[Lane]| braced(lanes.iter().map(|lane| lane.low));
        let (parts, refusal) = (Vec::from_iter(form.split('.')), || unknown(&format!("nvvm.wmma.{form}")));
        match (&parts[..], &inputs[..]) {
            (&[shape, access, matrix, layout, "stride", ty, _], &[pointer, ref values @ .., stride]) => {
                let pointer = if matches!(pointer.space, Space::Global | Space::Shared) {
                    pointer
                } else {
                    self.code.generic(pointer)
                };
                let opcode = format!("wmma.{access}.{matrix}.sync.aligned.{layout}.{shape}{}.{ty}", pointer.space);
                let (address, stride) = (pointer.low, stride.low);
                match access {
                    "load" => self.code.line(format_args!("{opcode} {}, [{address}], {stride}", list(&outputs))),
                    _ => self.code.line(format_args!("{opcode} [{address}], {}, {stride}", list(values))),
                }
            }
            (&[shape, "mma", ref rest @ ..], _) => {
                let (bitwise, rest) = rest.split_at(if rest.contains(&"popc") { 2.min(rest.len()) } else { 0 });
                let (layouts, rest) = rest.split_at_checked(2).ok_or_else(refusal)?;
                let (types, saturation) = rest.strip_suffix(&["satfinite"]).map_or((rest, ""), |it| (it, ".satfinite"));
                let (ptx_types, of_a) = product_form(shape, types).ok_or_else(refusal)?;
                let factors = if types.len() == 2 { 16 } else { inputs.len().saturating_sub(outputs.len()) };
                let (factors, c) = inputs.split_at_checked(factors).ok_or_else(refusal)?;
                let (a, b) = factors.split_at_checked(of_a).ok_or_else(refusal)?;
                let opcode = [&["wmma", "mma"], bitwise, &["sync", "aligned"], layouts, &[shape]].concat().join(".");
                let operands = [&outputs[..], a, b, c].map(list).join(", ");
                self.code.line(format_args!("{opcode}.{ptx_types}{saturation} {operands}"));
            }
            _ => return Err(refusal()),
        }
        if is_packed { self.code.repack(&outputs, leaves.iter().map(|leaf| leaf.0)) } else { Ok(outputs) }
    }
}
