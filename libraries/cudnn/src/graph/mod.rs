//! The backend API, in which every object is a descriptor: a kind, and a list of attributes.
//!
//! A descriptor keeps copies of those that it is given, so the program may destroy them in any order.

mod finalize;
mod program;
mod schema;

use std::sync::Arc;

use parking_lot::Mutex;

use crate::prelude::*;
use program::Program;

#[derive(Clone)]
struct Attribute {
    name: cudnnBackendAttributeName_t,
    ty: cudnnBackendAttributeType_t,
    /// The bits of each element, unless those are descriptors.
    words: Vec<u64>,
    children: Vec<Arc<Descriptor>>,
}

#[derive(Clone, Default)]
struct Descriptor {
    kind: cudnnBackendDescriptorType_t,
    attributes: Vec<Attribute>,
    is_final: bool,
    /// What a graph computes. Its engines and their plans have it too.
    program: Option<Arc<Program>>,
}

fn attribute_name(name: cudnnBackendAttributeName_t) -> impl std::fmt::Display {
    cuhip_boundary::trace::constant_name::<Api>("cudnnBackendAttributeName_t", name.into())
}

fn missing(name: cudnnBackendAttributeName_t) -> Error {
    Error::invalid_value(format!("{} has not been set", attribute_name(name)))
}

impl Descriptor {
    fn find(&self, name: u32) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    fn put(&mut self, name: u32, ty: u32, words: Vec<u64>, children: Vec<Arc<Self>>) {
        self.attributes.retain(|attribute| attribute.name != name);
        self.attributes.push(Attribute { name, ty, words, children });
    }

    fn numbers(&self, name: u32) -> Vec<i64> {
        self.find(name).iter().flat_map(|attribute| &attribute.words).map(|word| word.cast_signed()).collect()
    }

    fn number(&self, name: u32) -> Result<i64> {
        self.numbers(name).first().copied().ok_or_else(|| missing(name))
    }

    fn number_or(&self, name: u32, default: i64) -> i64 {
        self.numbers(name).first().copied().unwrap_or(default)
    }

    fn real_or(&self, name: u32, default: f64) -> f64 {
        match self.find(name).map(|attribute| (attribute.ty, &attribute.words[..])) {
            Some((CUDNN_TYPE_FLOAT, &[bits])) => f32::from_bits(bits as u32).into(),
            Some((_, &[bits])) => f64::from_bits(bits),
            _ => default,
        }
    }

    fn child(&self, name: u32, kind: cudnnBackendDescriptorType_t) -> Result<&Self> {
        let child = self.find(name).and_then(|attribute| attribute.children.first()).ok_or_else(|| missing(name))?;
        require(child.kind == kind, "an attribute holds the wrong kind of descriptor").map(|()| &**child)
    }
}

static DESCRIPTORS: Table<u64, (u64, Mutex<Arc<Descriptor>>)> = Table::new(Kind::Backend);

fn finalized(handle: u64) -> Result<Arc<Descriptor>> {
    let descriptor = DESCRIPTORS.get(handle)?.1.lock().clone();
    let unready = Error::new(CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED, "a descriptor has not been finalized");
    descriptor.is_final.then_some(descriptor).ok_or(unready)
}

fn change(handle: cudnnBackendDescriptor_t, body: impl FnOnce(&mut Descriptor) -> Result) -> Result {
    let slot = DESCRIPTORS.get(handle as u64)?;
    let mut descriptor = slot.1.lock();
    require(!descriptor.is_final, "the descriptor has been finalized")?;
    body(Arc::make_mut(&mut descriptor))
}

pub fn create(_: &Call, kind: cudnnBackendDescriptorType_t, out: Out<cudnnBackendDescriptor_t>) -> Result {
    out.check().and(schema::check_kind(kind))?;
    let descriptor = Mutex::new(Arc::new(Descriptor { kind, ..Descriptor::default() }));
    out.write(DESCRIPTORS.insert(|handle| (handle, descriptor))?.0 as _)
}

pub fn destroy(_: &Call, handle: cudnnBackendDescriptor_t) -> Result {
    let is_done = handle.is_null() || DESCRIPTORS.remove(handle as u64).is_some();
    is_done.then_some(()).ok_or_else(|| DESCRIPTORS.invalid(handle as u64, CUDNN_STATUS_BAD_PARAM))
}

pub fn finalize(_: &Call, handle: cudnnBackendDescriptor_t) -> Result {
    change(handle, Descriptor::finalize)
}

/// # Safety
/// The pointer must be null or lead to `count` elements of that type.
unsafe fn read_words(elements: *const c_void, ty: u32, count: usize) -> Result<Vec<u64>> {
    let size = schema::element_bytes(ty);
    // SAFETY: the caller's promise.
    let bytes = unsafe { In::new(elements.cast::<u8>()).slice(count.saturating_mul(size)) }?;
    Ok(bytes.chunks(size).map(|bytes| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))).collect())
}

/// # Safety
/// The pointer must be null or lead to `count` elements of that type.
#[rustfmt::skip]
pub unsafe fn set(_: &Call, handle: cudnnBackendDescriptor_t, name: u32, ty: u32, count: i64, elements: *const c_void) -> Result {
    let rule = schema::rule(DESCRIPTORS.get(handle as u64)?.1.lock().kind, name, ty)?;
    require(rule.takes(count), "the attribute cannot be set, or not to that many elements")?;
    // SAFETY: the caller's promise.
    let mut words = unsafe { read_words(elements, ty, count as usize) }?;
    let handles = if ty == CUDNN_TYPE_BACKEND_DESCRIPTOR { std::mem::take(&mut words) } else { Vec::new() };
    let children = handles.into_iter().map(finalized).collect::<Result<_>>()?;
    change(handle, |descriptor| {
        descriptor.put(name, ty, words, children);
        Ok(())
    })
}

/// # Safety
/// The pointer must be null or have room for `room` elements of that type. Descriptors there are the program's, to fill.
#[rustfmt::skip]
pub unsafe fn get(
    _: &Call, handle: cudnnBackendDescriptor_t, name: u32, ty: u32, room: i64, count: Out<i64>, elements: *mut c_void,
) -> Result {
    let descriptor = finalized(handle as u64)?;
    schema::rule(descriptor.kind, name, ty).and(require(room >= 0, "a count is negative"))?;
    let (words, children) = descriptor.find(name).map_or((&[][..], &[][..]), |it| (&it.words, &it.children));
    let all = words.len() + children.len();
    if room == 0 || elements.is_null() {
        return count.write(all as i64);
    }
    let given = all.min(room as usize);
    if ty == CUDNN_TYPE_BACKEND_DESCRIPTOR {
        // SAFETY: the caller's promise.
        for (target, child) in unsafe { read_words(elements, ty, given) }?.into_iter().zip(children) {
            let slot = DESCRIPTORS.get(target)?;
            let mut target = slot.1.lock();
            require(target.kind == child.kind, "a descriptor to fill is of the wrong kind")?;
            *target = child.clone();
        }
    } else {
        let word = |&word: &u64| match (descriptor.find(name).map(|it| it.ty), ty) {
            (Some(CUDNN_TYPE_FLOAT), CUDNN_TYPE_DOUBLE) => descriptor.real_or(name, 0.0).to_bits(),
            (Some(CUDNN_TYPE_DOUBLE), CUDNN_TYPE_FLOAT) => (f64::from_bits(word) as f32).to_bits().into(),
            _ => word,
        };
        let bytes = words[..given].iter().flat_map(|it| word(it).to_le_bytes().into_iter().take(schema::element_bytes(ty)));
        // SAFETY: the caller's promise.
        unsafe { Out::new(elements.cast()).write_all(bytes) }?;
    }
    count.write_if_given(given as i64);
    Ok(())
}

pub fn execute(
    _: &Call,
    handle: cudnnHandle_t,
    plan: cudnnBackendDescriptor_t,
    pack: cudnnBackendDescriptor_t,
) -> Result {
    let (plan, pack) = (finalized(plan as u64)?, finalized(pack as u64)?);
    let kinds = [CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR];
    require([plan.kind, pack.kind] == kinds, "this needs a plan and a variant pack")?;
    let [ids, pointers] =
        [CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS].map(|it| pack.numbers(it));
    let address = |id| {
        let found = ids.iter().position(|&known| known == id).map(|index| pointers[index].cast_unsigned());
        found
            .filter(|&address| address != 0)
            .ok_or_else(|| Error::invalid_value(format!("the tensor {id} has no pointer")))
    };
    let workspace = pack.number_or(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, 0).cast_unsigned();
    plan.program()?.run(handle, &address, (workspace, plan.number(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)? as usize))
}
