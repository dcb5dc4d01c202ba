//! Textures and surfaces, in software on every GPU, since CDNA3 has no image hardware.
//!
//! An object's handle is the address of an [`Image`](crate::layouts::Image).

mod fetch;
mod image;
mod query;
mod sample;
mod surface;

use image::ImageAt;

use super::Rule;
use crate::Opaque;
use crate::decode::{Decoder, Source};
use crate::diagnostic::Result;
use crate::ir::Ty;
use crate::lower::Emitter;
use crate::syntax::Type::U64;
use crate::syntax::{Name, Operand, OperandKind, Space};

pub fn rule(opcode: &str) -> Option<Rule> {
    Some(match opcode {
        "tex" | "tld4" => fetch::fetch,
        "txq" | "suq" => query::query,
        "suld" | "sust" | "sured" => surface::access,
        "istypep" => |d| Err(d.unsupported("a handle does not record whether it is of a texture or a surface")),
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
                d.unsupported("separate samplers belong to OpenCL")
            } else {
                d.invalid("needs coordinates")
            });
        };
        let (given, first) = (d.parts(coordinates), usize::from(self.is_layered));
        d.ensure((first + self.axes..=4).contains(&given.len()), "the number of coordinates is wrong")?;
        let layer = self.is_layered.then(|| d.as_source(&given[0], crate::syntax::Type::B32)).transpose()?;
        let coordinates =
            given[first..][..self.axes].iter().map(|part| d.as_source(part, ty)).collect::<Result<_>>()?;
        Ok(Location { handle: Handle::of(d, object)?, layer, coordinates })
    }
}

struct Location {
    handle: Handle,
    layer: Option<Source>,
    coordinates: crate::decode::Sources,
}

/// How an instruction names its texture or surface.
#[derive(Clone, Copy)]
enum Handle {
    Object(Source),
    /// A module's reference, which is itself the image.
    Reference(Name),
    /// A reference that is a kernel's parameter, and holds a handle.
    Parameter(Name),
}

impl Handle {
    fn of(d: &Decoder<'_>, operand: &Operand<'_>) -> Result<Self> {
        let OperandKind::Name(name, 0) = operand.kind else { return d.as_source(operand, U64).map(Self::Object) };
        let wanted = if d.opcode().starts_with('t') { Opaque::Texture } else { Opaque::Surface };
        match d.context.layout(name).map(|layout| (layout.opaque, layout.space)) {
            Some((Some(Opaque::Sampler), _)) => Err(d.unsupported("separate samplers belong to OpenCL")),
            Some((Some(kind), Space::Global)) if kind == wanted => Ok(Self::Reference(name)),
            Some((Some(kind), Space::Param)) if kind == wanted => Ok(Self::Parameter(name)),
            _ => Err(d.expected(operand, "a register, or a reference of the kind that the instruction reads")),
        }
    }

    fn image<'e, 'a>(self, e: &'e Emitter<'a>) -> ImageAt<'e, 'a> {
        let handle = match self {
            Self::Object(source) => e.get(source),
            Self::Reference(name) => e.to_integer(e.address_of(name)),
            Self::Parameter(name) => e.load(Ty::I64, e.address_of(name), 8),
        };
        ImageAt { e, handle }
    }
}
