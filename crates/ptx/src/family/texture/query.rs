//! `txq` and `suq`.

use std::mem::offset_of;

use super::Handle;
use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::ir::{Ty, Value};
use crate::layouts::Image;
use crate::syntax::Type::{B32, S32};

#[derive(Clone, Copy)]
enum Query {
    Size(usize),
    Field(usize),
    Flag(u32),
    Constant(u32),
}

const OF_ANY: [(&str, Query); 6] = [
    ("width", Query::Size(0)),
    ("height", Query::Size(1)),
    ("depth", Query::Size(2)),
    ("array_size", Query::Field(offset_of!(Image, layers))),
    ("channel_data_type", Query::Field(offset_of!(Image, queried_format))),
    ("channel_order", Query::Field(offset_of!(Image, queried_format) + 4)),
];

const OF_TEXTURES: [(&str, Query); 4] = [
    ("num_mipmap_levels", Query::Field(offset_of!(Image, level_count))),
    ("num_samples", Query::Constant(1)),
    ("normalized_coords", Query::Flag(Image::NORMALIZED)),
    ("filter_mode", Query::Flag(Image::LINEAR)),
];

pub fn query(d: &mut Decoder<'_>) -> Result<Done> {
    if d.any(&["force_unnormalized_coords", "addr_mode_0", "addr_mode_1", "addr_mode_2", "memory_layout"]).is_some() {
        return Err(d.unsupported("this property belongs to OpenCL's samplers and images"));
    }
    let is_texture = d.opcode() == "txq";
    let has_level = is_texture && d.flag("level");
    let query = match if is_texture && !has_level { d.choice(&OF_TEXTURES) } else { None } {
        Some(query) => query,
        None => d.one_of(if has_level { &OF_ANY[..3] } else { &OF_ANY })?,
    };
    let ty = d.ty(&[B32])?;
    let (result, parts) = (d.destination(ty)?, d.image()?);
    d.ensure(parts.len() == 1, "takes no coordinates")?;
    let (object, level) = (Handle::of(d, &parts[0])?, if has_level { Some(d.source(S32)?) } else { None });
    d.emit(|e| {
        let image = object.image(e);
        let last = e.sub(image.word(offset_of!(Image, level_count)), 1);
        let level = level.map_or(Value::i32(0), |level| e.intrinsic("umin", &[e.get(level), last]));
        let value = match query {
            Query::Size(axis) => image.size(level, axis),
            Query::Field(offset) => image.word(offset),
            Query::Flag(flag) => e.zext(image.has(flag), Ty::I32),
            Query::Constant(value) => Value::i32(value),
        };
        e.set(result, value);
    })
}
