//! Textures and surfaces, in software on every GPU, since CDNA3 has no image hardware.
//!
//! An object's handle is the address of an [`Image`](crate::layouts::Image).

mod fetch;
mod image;
mod query;
mod sample;
mod surface;

use super::Rule;
use crate::decode::{Decoder, Source};
use crate::diagnostic::Result;
use crate::syntax::Type::U64;
use crate::syntax::{Operand, OperandKind};

pub fn rule(opcode: &str) -> Option<Rule> {
    Some(match opcode {
        "tex" | "tld4" => fetch::fetch,
        "txq" | "suq" => query::query,
        "suld" | "sust" | "sured" => surface::access,
        "istypep" => {
            |d| Err(d.unsupported("it tells texture, sampler and surface references apart, and only objects work"))
        }
        _ => return None,
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Geometry {
    /// The number of coordinates, apart from the layer.
    axes: usize,
    is_layered: bool,
    is_cube: bool,
}

impl Geometry {
    fn take(d: &mut Decoder<'_>) -> Result<Self> {
        if d.any(&["2dms", "a2dms"]).is_some() {
            return Err(d.unsupported("multi-sample textures come only from graphics interoperation"));
        }
        let names = [("1d", 1), ("2d", 2), ("3d", 3), ("a1d", 1), ("a2d", 2), ("cube", 3), ("acube", 3)];
        let is_layered = ["a1d", "a2d", "acube"].iter().any(|name| d.has(name));
        Ok(Self { axes: d.one_of(&names)?, is_layered, is_cube: d.has("cube") || d.has("acube") })
    }

    /// Takes `[handle, {coordinates}]`. The layer comes first, and what follows the last coordinate is padding.
    fn operand(self, d: &mut Decoder<'_>, ty: crate::syntax::Type) -> Result<Location> {
        let parts = d.image()?;
        let [object, coordinates] = &parts[..] else {
            return Err(if parts.len() == 3 {
                d.unsupported("it has a separate sampler; use a texture object")
            } else {
                d.invalid("needs coordinates")
            });
        };
        let (given, first) = (d.parts(coordinates), usize::from(self.is_layered));
        d.ensure((first + self.axes..=4).contains(&given.len()), "the number of coordinates is wrong")?;
        let layer = self.is_layered.then(|| d.as_source(&given[0], crate::syntax::Type::B32)).transpose()?;
        let coordinates =
            given[first..][..self.axes].iter().map(|part| d.as_source(part, ty)).collect::<Result<_>>()?;
        Ok(Location { handle: handle(d, object)?, layer, coordinates })
    }
}

struct Location {
    handle: Source,
    layer: Option<Source>,
    coordinates: crate::decode::Sources,
}

fn handle(d: &Decoder<'_>, operand: &Operand<'_>) -> Result<Source> {
    match operand.kind {
        OperandKind::Name(..) => {
            Err(d.unsupported("it uses a texture or surface reference, which CUDA 12 removed; use an object"))
        }
        _ => d.as_source(operand, U64),
    }
}
