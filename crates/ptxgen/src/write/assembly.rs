//! Inline PTX.

use super::Writer;
use super::code::{Class, Lane, Lanes, Space, Word};
use crate::Result;
use crate::syntax::Operation;
use crate::types::Leaf;

/// In our own headers, this modifier stands for the state space of the statement's pointer, which is then passed as it is.
const SPACE: &str = ".__space";

/// The type that an operand has in PTX.
fn register_type(constraint: &str) -> Result<Leaf> {
    Ok(match constraint.trim_start_matches(['=', '&', '%']) {
        "b" => Leaf::Int(1),
        "c" | "h" => Leaf::Half,
        "r" => Leaf::Int(32),
        "l" | "N" => Leaf::Int(64),
        "f" => Leaf::Float,
        "d" => Leaf::Double,
        other => return Err(format!("the constraint \"{other}\" is not supported in inline PTX")),
    })
}

/// Puts the operands into a template, in which clang writes `$0` or `${0:x}` for one and `$$` for a dollar.
fn filled(mut template: &str, operands: &[String], unique: &str) -> Result<String> {
    let mut text = String::new();
    while let Some((before, after)) = template.split_once('$') {
        let digits = after.find(|next: char| !next.is_ascii_digit()).unwrap_or(after.len());
        let (reference, rest) = match after.strip_prefix('{').and_then(|inside| inside.split_once('}')) {
            Some(braced) => braced,
            None => after.split_at(after.ceil_char_boundary(digits.max(1))),
        };
        text += before;
        text += match reference {
            "$" => "$",
            ":uid" => unique,
            _ => {
                let operand =
                    reference.split(':').next().and_then(|number| operands.get(number.parse::<usize>().ok()?));
                operand.ok_or_else(|| format!("inline PTX has no operand `{reference}`"))?
            }
        };
        template = rest;
    }
    // NVIDIA's compiler takes this for one sign in a statement without operands too.
    Ok((text + template).replace("%%", "%"))
}

impl<'a> Writer<'_, 'a> {
    fn converted(&mut self, lane: Lane, to: Leaf) -> Lane {
        if Class::of(lane.leaf) == Class::of(to) && lane.bits() == to.bits() {
            return Lane { leaf: to, ..self.code.generic(lane) };
        }
        let bits = self.code.as_integer(lane);
        let bits = self.code.resize(bits, to.bits(), false);
        self.code.as_leaf(bits, to)
    }

    pub fn inline_ptx(&mut self, operation: &Operation<'a>, template: &str, constraints: &str) -> Result<Lanes> {
        let (mut outputs, mut operands) = (Vec::new(), Vec::new());
        let (mut position, mut space) = (0, Space::Generic);
        for constraint in constraints.split(',').filter(|it| !it.is_empty() && !it.starts_with('~')) {
            if constraint.starts_with('=') {
                outputs.push(self.code.lane(register_type(constraint)?));
                operands.extend(outputs.last().map(|output| output.low.to_string()));
                continue;
            }
            let lanes = self.lanes(operation, position)?;
            let bits = Leaf::Int(lanes.iter().map(|lane| lane.bits()).sum::<u32>().clamp(1, 128));
            let input = if let [only] = lanes[..] { only } else { self.code.repack(&lanes, [bits])?[0] };
            position += 1;
            operands.push(if let Some(&output) = constraint.parse().ok().and_then(|tied: usize| outputs.get(tied)) {
                let input = self.converted(input, output.leaf);
                self.code.copy(output, input);
                output.low.to_string()
            } else if matches!(constraint, "n" | "i") {
                let known = if input.bits() == 1 { input.known().map(|it| it as i128) } else { input.known_signed() };
                known.ok_or("an operand of inline PTX with the constraint \"n\" is not a constant")?.to_string()
            } else if template.contains(SPACE) && matches!(input.space, Space::Global | Space::Shared) {
                space = input.space;
                self.code.in_register(input.low).to_string()
            } else {
                let word: Word = self.converted(input, register_type(constraint)?).low;
                self.code.in_register(word).to_string()
            });
        }
        let unique = self.fresh_name("").replace("$_", "");
        let text = filled(&template.replace(SPACE, &space.to_string()), &operands, &unique)?;
        self.code.text += &format!("\t{text}\n");
        let leaves = operation.ty.leaves()?;
        if leaves.len() != outputs.len() {
            return Err("each output of inline PTX must be one number".into());
        }
        Ok(outputs.into_iter().zip(leaves).map(|(output, (leaf, _))| self.converted(output, leaf)).collect())
    }
}
