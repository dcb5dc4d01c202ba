//! Addresses, loads, stores, copies and atomics.

use std::fmt::Display;

use smallvec::smallvec;

use super::Writer;
use super::code::{Class, Code, Lane, Lanes, Space, Word};
use crate::Result;
use crate::syntax::Operation;
use crate::types::{Layout, Leaf, Type};

/// A copy or fill of more pieces than this becomes a loop.
const MOST_UNROLLED: u64 = 64;

/// Where a value lies.
#[derive(Clone)]
pub struct Place {
    /// The modifiers of `ld` and `st`.
    access: String,
    space: Space,
    base: String,
    offset: u64,
    /// Of `base`.
    align: u64,
}

impl Place {
    pub fn named(space: Space, base: impl Display, align: u64) -> Self {
        Self { access: space.to_string(), space, base: base.to_string(), offset: 0, align: align.max(1) }
    }

    pub fn after(&self, bytes: u64) -> Self {
        Self { offset: self.offset + bytes, ..self.clone() }
    }

    /// Private and constant memory have no such modifiers, and need none.
    fn with(self, modifiers: &str) -> Self {
        let is_shared = matches!(self.space, Space::Generic | Space::Global | Space::Shared);
        if is_shared { Self { access: format!("{modifiers}{}", self.space), ..self } } else { self }
    }

    /// The widest access that may start `bytes` further on.
    fn widest(&self, bytes: u64) -> u64 {
        1 << (self.align | (self.offset + bytes) | 16).trailing_zeros()
    }

    /// The pieces in which `size` bytes are accessed, each with its offset.
    fn pieces(&self, size: u64) -> Vec<(Leaf, u64)> {
        let (mut pieces, mut at) = (Vec::new(), 0);
        while at < size {
            let bytes = self.widest(at).min(1 << (size - at).ilog2()).min(8);
            pieces.push((Leaf::Int(8 * bytes as u32), at));
            at += bytes;
        }
        pieces
    }

    fn takes_whole(&self, leaf: Leaf) -> bool {
        matches!(leaf.bits(), 8 | 16 | 32 | 64) && self.widest(0) >= leaf.bytes()
    }

    /// How many of the first leaves one vector access covers.
    fn run(&self, leaves: &[(Leaf, u64)]) -> usize {
        let (leaf, start) = leaves[0];
        let fits = |&count: &usize| {
            let follows = |(index, &next): (u64, _)| next == (leaf, start + index * leaf.bytes());
            leaves.get(..count).is_some_and(|run| (0..).zip(run).all(follows))
                && self.widest(start) >= leaf.bytes() * count as u64
        };
        [4, 2].into_iter().filter(|_| matches!(leaf.bits(), 32 | 64)).find(fits).unwrap_or(1)
    }
}

/// The type modifiers and the register operand of an access.
fn form(lanes: &[Lane]) -> (String, String) {
    let ty = match lanes[0].leaf {
        Leaf::Int(bits) => format!("u{bits}"),
        leaf => Class::of(leaf).to_string(),
    };
    match lanes {
        [only] => (ty, only.low.to_string()),
        _ => (format!("v{}.{ty}", lanes.len()), braced(lanes.iter().map(|lane| lane.low))),
    }
}

pub fn braced(words: impl IntoIterator<Item = Word>) -> String {
    format!("{{{}}}", words.into_iter().map(|word| word.to_string()).collect::<Vec<_>>().join(", "))
}

/// The scalars of a type in memory. A vector of bits is packed.
fn stored_leaves(ty: &Type) -> Result<Vec<(Leaf, u64)>> {
    match *ty {
        Type::Vector(count, leaf) if leaf.bits() % 8 != 0 => Type::Leaf(Leaf::Int(count as u32 * leaf.bits())).leaves(),
        _ => ty.leaves(),
    }
}

impl Code {
    pub fn place(&mut self, pointer: Lane, align: u64) -> Place {
        Place::named(pointer.space, self.in_register(pointer.low), align)
    }

    pub fn load(&mut self, place: &Place, ty: &Type) -> Result<Lanes> {
        let lanes = self.load_leaves(place, &stored_leaves(ty)?)?;
        match *ty {
            Type::Vector(count, leaf) if leaf.bits() % 8 != 0 => self.repack(&lanes, (0..count).map(|_| leaf)),
            _ => Ok(lanes),
        }
    }

    fn load_leaves(&mut self, place: &Place, mut leaves: &[(Leaf, u64)]) -> Result<Lanes> {
        let mut lanes = Lanes::new();
        while let Some(&(leaf, offset)) = leaves.first() {
            let (at, count) = (place.after(offset), place.run(leaves));
            if at.takes_whole(leaf) {
                let run: Lanes = (0..count).map(|_| self.lane(leaf)).collect();
                let (ty, registers) = form(&run);
                self.line(format_args!("ld{}.{ty} {registers}, [{}+{}]", at.access, at.base, at.offset));
                lanes.extend(run);
            } else {
                let pieces = self.load_leaves(&at, &at.pieces(leaf.bytes()))?;
                lanes.extend(self.repack(&pieces, [leaf])?);
            }
            leaves = &leaves[count..];
        }
        Ok(lanes)
    }

    pub fn store(&mut self, place: &Place, ty: &Type, lanes: &[Lane]) -> Result<()> {
        let leaves = stored_leaves(ty)?;
        let lanes =
            if leaves.len() == lanes.len() { lanes.into() } else { self.repack(lanes, leaves.iter().map(|it| it.0))? };
        self.store_leaves(place, &leaves, &lanes)
    }

    fn store_leaves(&mut self, place: &Place, leaves: &[(Leaf, u64)], lanes: &[Lane]) -> Result<()> {
        let mut index = 0;
        while let Some(&(leaf, offset)) = leaves.get(index) {
            let (at, count) = (place.after(offset), place.run(&leaves[index..]));
            if at.takes_whole(leaf) {
                let run: Lanes = lanes[index..][..count].iter().map(|&lane| self.generic(lane)).collect();
                let (ty, registers) = form(&run);
                self.line(format_args!("st{}.{ty} [{}+{}], {registers}", at.access, at.base, at.offset));
            } else {
                let (bits, pieces) = (self.as_integer(lanes[index]), at.pieces(leaf.bytes()));
                let bits = self.resize(bits, 8 * leaf.bytes() as u32, false);
                let parts = self.repack(&[bits], pieces.iter().map(|piece| piece.0))?;
                self.store_leaves(&at, &pieces, &parts)?;
            }
            index += count;
        }
        Ok(())
    }

    /// Loads everything before it stores, so the two may overlap.
    pub fn copy_bytes(&mut self, to: &Place, from: &Place, size: u64) -> Result<()> {
        let pieces = words(size, to.widest(0).min(from.widest(0)));
        let lanes = self.load_leaves(from, &pieces)?;
        self.store_leaves(to, &pieces, &lanes)
    }

    pub fn advanced(&mut self, pointer: Lane, bytes: Lane) -> Lane {
        match bytes.known() {
            Some(0) => pointer,
            _ => Lane::pointer(pointer.space, self.op(Class::B64, "add.s64", &[pointer.low, bytes.low])),
        }
    }
}

/// Pieces of at most 32 bits, which is what most fields have.
fn words(size: u64, align: u64) -> Vec<(Leaf, u64)> {
    Place::named(Space::Generic, "", align.min(4)).pieces(size)
}

/// What a block of memory is set from.
#[derive(Clone, Copy)]
pub enum Contents {
    Byte(Lane),
    Copy { from: Lane, may_overlap: bool },
}

impl<'a> Writer<'_, 'a> {
    /// Declares room in `.local`, and gives its address.
    pub fn reserve(&mut self, layout: Layout) -> Lane {
        let name = self.fresh_name("local");
        self.locals += &format!("\t.local .align {} .b8 {name}[{}];\n", layout.align, layout.size.max(1));
        Lane::pointer(Space::Local, self.code.moved(Class::B64, name))
    }

    pub fn allocate(&mut self, operation: &Operation<'a>) -> Result<Lane> {
        let Layout { size, align } = operation.ty.layout();
        let count = if operation.operands.is_empty() { Lane::int(64, 1_u8) } else { self.scalar(operation, 0)? };
        let (count, align) = (self.code.resize(count, 64, false), align.max(operation.align));
        if let Some(count) = count.known().filter(|_| self.is_in_entry) {
            return Ok(self.reserve(Layout { size: size.saturating_mul(count as u64), align }));
        }
        let bytes = self.code.binary("mul", count, count.like(size));
        Ok(Lane::pointer(Space::Local, self.code.op(Class::B64, "alloca.u64", &[bytes.low, Lane::int(32, align).low])))
    }

    pub fn element_address(&mut self, operation: &Operation<'a>) -> Result<Lane> {
        let (mut pointer, mut constant) = (self.scalar(operation, 0)?, 0_u64);
        let mut ty = Type::Array(0, operation.ty.clone().into());
        for position in 1..operation.operands.len() {
            let index = self.scalar(operation, position)?;
            let index = self.code.resize(index, 64, true);
            let (part, offset) = match index.known() {
                Some(known) => ty.part(known as u64)?,
                None => {
                    let (part, stride) = ty.part(1)?;
                    let bytes = if stride == 1 { index } else { self.code.binary("mul", index, index.like(stride)) };
                    pointer = self.code.advanced(pointer, bytes);
                    (part, 0)
                }
            };
            (ty, constant) = (part, constant.wrapping_add(offset));
        }
        Ok(self.code.advanced(pointer, Lane::int(64, constant)))
    }

    /// LLVM's atomics come only from builtins such as `__atomic_load_n`. They get the widest scope, and fences.
    fn fenced<T>(&mut self, operation: &Operation<'a>, access: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let has_any = |orders: [&str; 3]| orders.iter().any(|order| operation.has(order));
        if has_any(["release", "acq_rel", "seq_cst"]) {
            self.code.line("membar.sys");
        }
        let result = access(self)?;
        if has_any(["acquire", "acq_rel", "seq_cst"]) {
            self.code.line("membar.sys");
        }
        Ok(result)
    }

    fn accessed(&mut self, operation: &Operation<'a>, position: usize) -> Result<Place> {
        let pointer = self.scalar(operation, position)?;
        let place = self.code.place(pointer, operation.align);
        Ok(if operation.has("volatile") || operation.has("atomic") { place.with(".volatile") } else { place })
    }

    pub fn load(&mut self, operation: &Operation<'a>) -> Result<Lanes> {
        if let Some(special) = self.built_in_field(operation) {
            return Ok(smallvec![special]);
        }
        let place = self.accessed(operation, 0)?;
        let lanes = self.fenced(operation, |this| this.code.load(&place, &operation.ty))?;
        // What the host puts in a kernel's parameters cannot point at shared or local memory.
        let is_global = place.space == Space::Parameter && matches!(operation.ty, Type::Leaf(_));
        Ok(lanes
            .into_iter()
            .map(|lane| if is_global { self.code.in_space(lane, Space::Global) } else { lane })
            .collect())
    }

    pub fn store(&mut self, operation: &Operation<'a>) -> Result<()> {
        let (lanes, place) = (self.lanes(operation, 0)?, self.accessed(operation, 1)?);
        self.fenced(operation, |this| this.code.store(&place, &operation.operands[0].ty, &lanes))
    }

    /// `atomicrmw` and `cmpxchg`.
    pub fn atomic(&mut self, operation: &Operation<'a>) -> Result<Lanes> {
        let (pointer, mut value) = (self.scalar(operation, 0)?, self.scalar(operation, 1)?);
        let kind = operation.words.iter().find(|&&word| word != "volatile" && word != "weak").copied();
        let opcode = match kind.unwrap_or_default() {
            _ if value.bits() != 32 && value.bits() != 64 => return Err("this atomic needs 32 or 64 bits".into()),
            _ if operation.opcode == "cmpxchg" => "cas.b",
            "xchg" => "exch.b",
            "add" => "add.u",
            "sub" => {
                value = self.code.binary("sub", value.like(0_u8), value);
                "add.u"
            }
            "fadd" => "add.f",
            "and" => "and.b",
            "or" => "or.b",
            "xor" => "xor.b",
            "min" => "min.s",
            "max" => "max.s",
            "umin" => "min.u",
            "umax" => "max.u",
            "uinc_wrap" => "inc.u",
            "udec_wrap" => "dec.u",
            other => return Err(format!("PTX has no atomic `{other}`")),
        };
        let pointer =
            if matches!(pointer.space, Space::Global | Space::Shared) { pointer } else { self.code.generic(pointer) };
        let (value, old) = (self.code.generic(value), self.code.lane(value.leaf));
        let mut sources = value.low.to_string();
        if operation.opcode == "cmpxchg" {
            let new = self.scalar(operation, 2)?;
            sources += &format!(", {}", self.code.generic(new).low);
        }
        let (space, address, bits) = (pointer.space, self.code.in_register(pointer.low), value.bits());
        self.fenced(operation, |this| {
            this.code.line(format_args!("atom.sys{space}.{opcode}{bits} {}, [{address}], {sources}", old.low));
            Ok(())
        })?;
        Ok(if operation.opcode == "cmpxchg" {
            smallvec![old, self.code.compare("eq", old, value)]
        } else {
            smallvec![old]
        })
    }

    /// Copies or fills `size` bytes. Both ends are aligned to `align`.
    pub fn set_memory(
        &mut self,
        to: Lane,
        contents: Contents,
        size: Lane,
        align: u64,
        is_volatile: bool,
    ) -> Result<()> {
        let (size, align) = (self.code.resize(size, 64, false), align.clamp(1, 16));
        let set = |code: &mut Code, offset: Lane, bytes: u64| {
            let mut place = |pointer| {
                let pointer = code.advanced(pointer, offset);
                code.place(pointer, if offset.known().is_some() { align } else { bytes }).with(if is_volatile {
                    ".volatile"
                } else {
                    ""
                })
            };
            match (place(to), contents) {
                (to, Contents::Copy { from, .. }) => {
                    let from = place(from);
                    code.copy_bytes(&to, &from, bytes)
                }
                (to, Contents::Byte(byte)) => {
                    let word = match byte.known() {
                        Some(known) => Lane::int(32, known * 0x0101_0101),
                        None => code.repack(&[byte; 4], [Leaf::Int(32)])?[0],
                    };
                    let pieces = words(bytes, to.align);
                    let lanes: Lanes = pieces.iter().map(|piece| code.resize(word, piece.0.bits(), false)).collect();
                    code.store_leaves(&to, &pieces, &lanes)
                }
            }
        };
        let step = match size.known().map(|size| size as u64) {
            Some(size) if size / align.min(4) <= MOST_UNROLLED => {
                return set(&mut self.code, Lane::int(64, 0_u8), size);
            }
            Some(size) => 1 << (size | align).trailing_zeros(),
            None => 1,
        };
        let (again, done, code) = (self.fresh_name("again"), self.fresh_name("done"), &mut self.code);
        let count = code.lane(Leaf::Int(64));
        code.copy(count, size.like(0_u8));
        code.text += &format!("{again}:\n");
        let is_done = code.compare("uge", count, size);
        code.line(format_args!("@{} bra {done}", is_done.low));
        let (next, mut offset) = (code.binary("add", count, count.like(step)), count);
        if let Contents::Copy { from, may_overlap: true } = contents {
            let (goes_down, from_end) = (code.compare("ugt", to, from), code.binary("sub", size, next));
            offset = code.select(goes_down, from_end, count);
        }
        set(code, offset, step)?;
        code.copy(count, next);
        code.text += &format!("\tbra {again};\n{done}:\n");
        Ok(())
    }
}
