//! Decides whether a backend reads a value's bytes as NVIDIA's API writes them.

use crate::enums::Map;
use crate::inventory::{Field, Inventory, Kind, Type, primitive};

/// What the bytes of a plain value mean.
#[derive(Clone, PartialEq)]
enum Class {
    /// Or an address.
    Integer,
    Float,
    /// The whole of a struct or union.
    Record,
    /// By the struct's tag.
    Handle(String),
    /// By the backend's name.
    Enum(String),
}

/// The offset, size and class of every plain value in a type.
type Layout = Vec<(usize, usize, Class)>;

/// One API, and for NVIDIA's the enums that have the backend's values.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub api: &'a Inventory,
    pub maps: Option<&'a [Map]>,
}

/// The Rust that hands a parameter over as it is, if both APIs read its bytes in the same way.
pub fn unchanged(word: &str, (front, cuda): (Side, &Type), (backend, wanted): (Side, &Type)) -> Option<String> {
    let (from, to) = (front.api.resolve(cuda), backend.api.resolve(wanted));
    if cuda.pointers > 0 && !cuda.is_untyped_pointer() {
        let given = front.layout(&from.pointee()?)?;
        let same = to.is_untyped_pointer() || given == backend.layout(&to.pointee()?)?;
        return same.then(|| format!("{word}.as_ptr() as _"));
    }
    match (front.api.get(&from.name), backend.api.get(&to.name)) {
        (Some(Kind::Callback { params, .. }), Some(Kind::Callback { params: wanted, .. })) => {
            params.iter().map(|p| &p.1).eq(wanted.iter().map(|p| &p.1)).then(|| word.to_owned())
        }
        (Some(Kind::Handle { .. }), _) => (front.layout(&from)? == backend.layout(&to)?).then(|| word.to_owned()),
        (Some(Kind::Record { .. }), _) => {
            (front.layout(&from)? == backend.layout(&to)?).then(|| format!("std::mem::transmute({word})"))
        }
        _ => {
            let ((narrow, class), (wide, wanted)) = (scalar(&from)?, scalar(&to)?);
            let cast = if from == to { "" } else { " as _" };
            (narrow <= wide && class == wanted).then(|| format!("{word}{cast}"))
        }
    }
}

/// Whether a whole number would lose bits as `to`.
pub fn is_narrower(from: &Type, to: &Type) -> bool {
    let size = |ty: &Type| scalar(ty).filter(|(_, class)| ty.pointers == 0 && *class == Class::Integer).map(|it| it.0);
    size(from).zip(size(to)).is_some_and(|(from, to)| to < from)
}

fn scalar(ty: &Type) -> Option<(usize, Class)> {
    if ty.pointers > 0 {
        return Some((size_of::<usize>(), Class::Integer));
    }
    let (name, size) = primitive(&ty.name)?;
    Some((size, if name.starts_with('f') { Class::Float } else { Class::Integer }))
}

impl Side<'_> {
    /// A type that needs converting has none.
    fn layout(self, ty: &Type) -> Option<Layout> {
        let ty = self.api.resolve(ty);
        // What a pointer leads to must be fit to pass too.
        if let Some(pointee) = ty.pointee().filter(|_| self.maps.is_some()) {
            self.layout(&pointee)?;
        }
        let (size, class) = match self.api.get(&ty.name).filter(|_| ty.pointers == 0) {
            Some(Kind::Record { size, fields, .. }) => {
                return Some([(0, *size, Class::Record)].into_iter().chain(self.field_layout(fields)?).collect());
            }
            Some(Kind::Callback { .. }) => (size_of::<usize>(), Class::Integer),
            Some(Kind::Handle { tag }) => (size_of::<usize>(), Class::Handle(tag.clone())),
            Some(Kind::Enum { .. }) => {
                let in_backend =
                    |maps: &[Map]| maps.iter().find(|map| map.front.as_ref() == Some(&ty.name))?.identical_to.clone();
                (size_of::<u32>(), Class::Enum(self.maps.map_or(Some(ty.name.clone()), in_backend)?))
            }
            _ => scalar(&ty)?,
        };
        Some(vec![(0, size, class)])
    }

    fn field_layout(self, fields: &[Field]) -> Option<Layout> {
        let mut parts = Vec::new();
        for field in fields {
            match &field.ty {
                None => parts.extend(self.field_layout(&field.fields)?),
                Some(ty) => {
                    let (start, length) = (field.offset?, field.length.unwrap_or(1));
                    let placed = |(offset, size, class)| (start + offset, size * length, class);
                    parts.extend(self.layout(ty)?.into_iter().map(placed));
                }
            }
        }
        Some(parts)
    }
}
