//! LLVM's types, laid out as on `nvptx64`.

use std::rc::Rc;

use crate::Result;

/// The most scalars that one value may have.
const MOST_LEAVES: u64 = 1 << 16;

/// A type that is not made of others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leaf {
    Int(u32),
    Half,
    BFloat,
    Float,
    Double,
    Pointer,
}

#[derive(Clone, Debug)]
pub enum Type {
    /// Also whatever else has no values, such as an opaque struct.
    Void,
    Leaf(Leaf),
    Vector(u64, Leaf),
    Array(u64, Rc<Type>),
    Struct(Rc<Record>),
}

#[derive(Debug)]
pub struct Record {
    /// Each with its offset.
    fields: Vec<(Type, u64)>,
    layout: Layout,
    leaves: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub size: u64,
    pub align: u64,
}

impl Leaf {
    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) => bits,
            Self::Half | Self::BFloat => 16,
            Self::Float => 32,
            Self::Double | Self::Pointer => 64,
        }
    }

    /// How many bytes a store writes.
    pub fn bytes(self) -> u64 {
        self.bits().div_ceil(8).into()
    }
}

impl Type {
    pub fn record(types: Vec<Self>, is_packed: bool) -> Self {
        let (mut layout, mut leaves) = (Layout { size: 0, align: 1 }, 0_u64);
        let place = |ty: Self| {
            let Layout { size, align } = ty.layout();
            let align = if is_packed { 1 } else { align };
            let offset = aligned(layout.size, align);
            layout = Layout { size: offset.saturating_add(size), align: layout.align.max(align) };
            leaves = leaves.saturating_add(ty.leaf_count());
            (ty, offset)
        };
        let fields = types.into_iter().map(place).collect();
        layout.size = aligned(layout.size, layout.align);
        Self::Struct(Rc::new(Record { fields, layout, leaves }))
    }

    pub fn layout(&self) -> Layout {
        match self {
            Self::Void => Layout { size: 0, align: 1 },
            Self::Leaf(leaf) => {
                let align = leaf.bytes().next_power_of_two().min(16);
                Layout { size: aligned(leaf.bytes(), align), align }
            }
            Self::Vector(count, leaf) => {
                let size = (count * u64::from(leaf.bits())).div_ceil(8).next_power_of_two();
                Layout { size, align: size }
            }
            Self::Array(count, element) => {
                let Layout { size, align } = element.layout();
                Layout { size: size.saturating_mul(*count), align }
            }
            Self::Struct(record) => record.layout,
        }
    }

    /// The type and offset of an element or a field.
    pub fn part(&self, index: u64) -> Result<(Self, u64)> {
        match self {
            Self::Vector(_, leaf) => Ok((Self::Leaf(*leaf), index.wrapping_mul(leaf.bytes()))),
            Self::Array(_, element) => Ok(((**element).clone(), index.wrapping_mul(element.layout().size))),
            Self::Struct(record) if let Some(field) = record.fields.get(index as usize) => Ok(field.clone()),
            _ => Err(format!("a type has no part {index}")),
        }
    }

    pub fn leaf_count(&self) -> u64 {
        match self {
            Self::Void => 0,
            Self::Leaf(_) => 1,
            Self::Vector(count, _) => *count,
            Self::Array(count, element) => count.saturating_mul(element.leaf_count()),
            Self::Struct(record) => record.leaves,
        }
    }

    /// How many scalars come before an element or a field.
    pub fn leaves_before(&self, index: u64) -> Result<u64> {
        Ok(match self {
            Self::Struct(record) => record.fields.iter().take(index as usize).map(|field| field.0.leaf_count()).sum(),
            _ => self.part(0)?.0.leaf_count().saturating_mul(index),
        })
    }

    /// The scalars in order, each with its offset.
    pub fn leaves(&self) -> Result<Vec<(Leaf, u64)>> {
        if self.leaf_count() > MOST_LEAVES {
            return Err(format!("a value of more than {MOST_LEAVES} numbers cannot be held in registers"));
        }
        let mut leaves = Vec::new();
        self.add_leaves(0, &mut leaves);
        match leaves.iter().find(|(leaf, _)| leaf.bits() > 128) {
            Some((leaf, _)) => Err(format!("an integer has {} bits, and the most is 128", leaf.bits())),
            None => Ok(leaves),
        }
    }

    fn add_leaves(&self, at: u64, leaves: &mut Vec<(Leaf, u64)>) {
        match self {
            _ if self.leaf_count() == 0 => {}
            Self::Void => {}
            Self::Leaf(leaf) => leaves.push((*leaf, at)),
            Self::Vector(count, leaf) => leaves.extend((0..*count).map(|index| (*leaf, at + index * leaf.bytes()))),
            Self::Array(count, element) => {
                (0..*count).for_each(|index| element.add_leaves(at + index * element.layout().size, leaves));
            }
            Self::Struct(record) => record.fields.iter().for_each(|(ty, offset)| ty.add_leaves(at + offset, leaves)),
        }
    }

    /// The type itself, or that of a vector's elements.
    pub fn element(&self) -> Result<Leaf> {
        match *self {
            Self::Leaf(leaf) | Self::Vector(_, leaf) if leaf.bits() <= 128 => Ok(leaf),
            _ => Err("an operand is not a number of up to 128 bits".into()),
        }
    }
}

pub fn aligned(offset: u64, align: u64) -> u64 {
    offset.checked_next_multiple_of(align).unwrap_or(u64::MAX)
}
