//! Comparisons, which give one bit for each lane.

use super::operation::{Operation, op};
use crate::relation::Relation;
use crate::value::{Input, Type};

pub fn find(name: &str) -> Option<Operation> {
    let (relation, ty) = name.strip_prefix("cmp_").or_else(|| name.strip_prefix("cmpx_"))?.split_once('_')?;
    if relation == "class" {
        let operation = match ty {
            "f16" => op(|a: u16, mask: u16| is_in_class(a.into(), mask.into(), 5, 10)).reading(&[Type::RawF16]),
            "f32" => op(|a: u32, mask: u32| is_in_class(a.into(), mask, 8, 23)),
            "f64" => op(|a: u64, mask: u32| is_in_class(a, mask, 11, 52)).reading(&[Type::F64]),
            _ => return None,
        };
        return Some(operation.keeping_denormal_inputs());
    }
    let relation = Relation::parse(relation)?;
    Some(match ty {
        "f16" => compare::<f32>(relation).on_halves(),
        "f32" => compare::<f32>(relation),
        "f64" => compare::<f64>(relation),
        "i16" => compare::<i16>(relation),
        "i32" => compare::<i32>(relation),
        "i64" => compare::<i64>(relation),
        "u16" => compare::<u16>(relation),
        "u32" => compare::<u32>(relation),
        "u64" => compare::<u64>(relation),
        _ => return None,
    })
}

fn compare<T: Input + PartialOrd + 'static>(relation: Relation) -> Operation {
    op(move |a: T, b: T| relation.holds(a, b))
}

/// The mask's bits are: signalling NaN, quiet NaN, then from negative infinity up to positive infinity.
#[inline(always)]
fn is_in_class(bits: u64, mask: u32, exponent_bits: u32, fraction_bits: u32) -> bool {
    let sign = 1 << (exponent_bits + fraction_bits);
    let (magnitude, smallest_normal) = (bits & (sign - 1), 1 << fraction_bits);
    let infinity = sign - smallest_normal;
    let rank = u32::from(magnitude > 0) + u32::from(magnitude >= smallest_normal) + u32::from(magnitude >= infinity);
    let class = if magnitude > infinity {
        (magnitude >> (fraction_bits - 1)) as u32 & 1
    } else if bits & sign != 0 {
        5 - rank
    } else {
        6 + rank
    };
    mask >> class & 1 != 0
}
