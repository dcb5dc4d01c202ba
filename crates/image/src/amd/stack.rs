//! Gives kernels that recurse a stack of a chosen size. HIP 6 would cut a dynamic one to 16 KiB without a word.

use std::ops::Range;

use object::LittleEndian as LE;
use object::read::elf::SectionHeader;
use rmpv::Value;

use super::{DESCRIPTOR_BYTES, Elf, METADATA_NOTE, damaged};
use crate::Error;

/// Places in a kernel's descriptor.
const PRIVATE_BYTES: Range<usize> = 4..8;
const DYNAMIC_STACK: (usize, u8) = (57, 1 << 3);

/// Changes a code object to say that each kernel needs just `bytes` of private memory for a thread.
pub fn fix_stack_size(object: &mut [u8], bytes: u32) -> Result<(), Error> {
    let file = Elf::parse(object)?;
    let mut notes = Vec::new();
    for section in file.sections.iter() {
        for note in section.notes(LE, file.bytes).map_err(damaged)?.into_iter().flatten() {
            let note = note.map_err(damaged)?;
            if note.name() == b"AMDGPU" && note.n_type(LE) == METADATA_NOTE {
                let start = note.desc().as_ptr().addr() - object.as_ptr().addr();
                notes.push(start..start + note.desc().len());
            }
        }
    }
    let descriptors = file.objects()?.into_iter().filter(|it| it.name.ends_with(".kd") && it.size == DESCRIPTOR_BYTES);
    for place in descriptors.filter_map(|descriptor| descriptor.in_file) {
        let descriptor = &mut object[place];
        descriptor[PRIVATE_BYTES].copy_from_slice(&bytes.to_le_bytes());
        descriptor[DYNAMIC_STACK.0] &= !DYNAMIC_STACK.1;
    }
    notes.into_iter().try_for_each(|note| fix_metadata(&mut object[note], bytes))
}

/// Dropping the flag makes room for the larger number. Readers ignore what is left over at the end.
fn fix_metadata(mut note: &mut [u8], bytes: u32) -> Result<(), Error> {
    let mut metadata = rmpv::decode::read_value(&mut &*note).map_err(damaged)?;
    if let Some(Value::Array(kernels)) = field(&mut metadata, "amdhsa.kernels") {
        for kernel in kernels {
            *field(kernel, ".private_segment_fixed_size").ok_or_else(|| damaged("a kernel has no stack size"))? =
                bytes.into();
            if let Value::Map(fields) = kernel {
                fields.retain(|(name, _)| name.as_str() != Some(".uses_dynamic_stack"));
            }
        }
    }
    note.fill(0);
    rmpv::encode::write_value(&mut note, &metadata).map_err(damaged)
}

fn field<'a>(map: &'a mut Value, name: &str) -> Option<&'a mut Value> {
    let Value::Map(fields) = map else { return None };
    fields.iter_mut().find(|(key, _)| key.as_str() == Some(name)).map(|(_, value)| value)
}
