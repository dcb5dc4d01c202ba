//! Texture and surface references: a module's variables that hold an image, which the driver rewrites.

use cuhip_jit::ptx::Opaque;
use parking_lot::Mutex;

use super::calls::usable;
use super::code::symbol_name;
use super::loaded::Module;
use crate::array::{self, Binding, Target};
use crate::prelude::*;

struct Reference<H> {
    handle: H,
    /// The module and the variable's address. One from `cuTexRefCreate` has none, and no kernel can read it.
    home: Option<(Arc<Module>, CUdeviceptr)>,
    binding: Mutex<Binding>,
}

static TEXTURES: Table<CUtexref, Reference<CUtexref>> = Table::new(Kind::TextureReference);
static SURFACES: Table<CUsurfref, Reference<CUsurfref>> = Table::new(Kind::SurfaceReference);
/// Held while a module's references are looked up or removed, so that each has one handle.
static LOOKUP: Mutex<()> = Mutex::new(());

impl<H> Reference<H> {
    fn is_in(&self, module: &Module) -> bool {
        self.home.as_ref().is_some_and(|(home, _)| home.handle == module.handle)
    }

    /// After an error the reference is as it was.
    fn change<T>(&self, edit: impl FnOnce(&mut Binding) -> Result<T>) -> Result<T> {
        let mut binding = self.binding.lock();
        let mut new = binding.clone();
        let (outcome, image) = (edit(&mut new)?, new.image()?);
        if let Some((module, address)) = &self.home
            && bytemuck::bytes_of(&image) != bytemuck::bytes_of(&binding.image()?)
        {
            module.rewrite(*address, bytemuck::bytes_of(&image))?;
        }
        *binding = new;
        Ok(outcome)
    }

    fn array(&self) -> Result<CUarray> {
        if let Target::Array(array) = &self.binding.lock().target { Ok(array.handle) } else { Err(unbound()) }
    }
}

fn unbound() -> Error {
    Error::invalid_value("the reference is not bound to that kind of memory")
}

fn find<H: Handle + Send + Sync>(
    table: &'static Table<H, Reference<H>>,
    kind: Opaque,
    module: CUmodule,
    name: In<c_char>,
) -> Result<H> {
    let _lookup = LOOKUP.lock();
    let module = usable(module)?;
    let address = module.reference(&symbol_name(&name)?, kind)?;
    match table.iter().find(|known| known.home.as_ref().is_some_and(|home| home.1 == address)) {
        Some(known) => Ok(known.handle),
        None => {
            let home = Some((Arc::clone(&module), address));
            Ok(table.insert(|handle| Reference { handle, home, binding: Mutex::default() })?.handle)
        }
    }
}

pub(super) fn forget(module: &Module) {
    let _lookup = LOOKUP.lock();
    TEXTURES.remove_where(|reference| reference.is_in(module));
    SURFACES.remove_where(|reference| reference.is_in(module));
}

pub fn texture(_: &Call, out: Out<CUtexref>, module: CUmodule, name: In<c_char>) -> Result {
    out.write(find(&TEXTURES, Opaque::Texture, module, name)?)
}

pub fn surface(_: &Call, out: Out<CUsurfref>, module: CUmodule, name: In<c_char>) -> Result {
    out.write(find(&SURFACES, Opaque::Surface, module, name)?)
}

pub fn create(_: &Call, out: Out<CUtexref>) -> Result {
    out.check()?;
    out.write(TEXTURES.insert(|handle| Reference { handle, home: None, binding: Mutex::default() })?.handle)
}

/// A module's reference lasts as long as the module.
pub fn destroy(_: &Call, handle: CUtexref) -> Result {
    if TEXTURES.get(handle)?.home.is_none() {
        TEXTURES.remove(handle);
    }
    Ok(())
}

pub fn set_surface_array(_: &Call, handle: CUsurfref, given: CUarray, flags: u32) -> Result {
    let reference = SURFACES.get(handle)?;
    require(flags == 0, "the flags must be 0")?;
    require(array::get(given)?.shape.has(CUDA_ARRAY3D_SURFACE_LDST), "the array was not made for surfaces")?;
    reference.change(|binding| binding.bind_array(given))
}

pub fn surface_array(_: &Call, out: Out<CUarray>, handle: CUsurfref) -> Result {
    out.write(SURFACES.get(handle)?.array()?)
}

fn set(handle: CUtexref, edit: impl FnOnce(&mut Binding)) -> Result {
    TEXTURES.get(handle)?.change(|binding| {
        edit(binding);
        Ok(())
    })
}

fn get(handle: CUtexref) -> Result<Binding> {
    Ok(TEXTURES.get(handle)?.binding.lock().clone())
}

fn check_array_flags(flags: u32) -> Result {
    require(flags & !CU_TRSA_OVERRIDE_FORMAT == 0, "CUDA has no such flag")
}

pub fn set_array(_: &Call, handle: CUtexref, array: CUarray, flags: u32) -> Result {
    TEXTURES.get(handle)?.change(|binding| check_array_flags(flags).and_then(|()| binding.bind_array(array)))
}

pub fn set_mipmap(_: &Call, handle: CUtexref, mipmap: CUmipmappedArray, flags: u32) -> Result {
    TEXTURES.get(handle)?.change(|binding| check_array_flags(flags).and_then(|()| binding.bind_mipmap(mipmap)))
}

pub fn set_address(_: &Call, out: Out<usize>, handle: CUtexref, start: CUdeviceptr, bytes: usize) -> Result {
    TEXTURES.get(handle)?.change(|binding| {
        let offset = binding.bind_line(start, bytes);
        require(offset == 0 || !out.is_null(), "the address is misaligned, and there is no output for the offset")?;
        out.write_if_given(offset);
        Ok(())
    })
}

pub fn set_rows(
    _: &Call,
    handle: CUtexref,
    shape: In<CUDA_ARRAY_DESCRIPTOR>,
    start: CUdeviceptr,
    pitch: usize,
) -> Result {
    TEXTURES.get(handle)?.change(|binding| binding.bind_rows(shape.read()?, start, pitch))
}

pub fn array(_: &Call, out: Out<CUarray>, handle: CUtexref) -> Result {
    out.write(TEXTURES.get(handle)?.array()?)
}

pub fn mipmap(_: &Call, out: Out<CUmipmappedArray>, handle: CUtexref) -> Result {
    if let Target::Mipmap(mipmap, _) = get(handle)?.target { out.write(mipmap) } else { Err(unbound()) }
}

pub fn address(_: &Call, out: Out<CUdeviceptr>, handle: CUtexref) -> Result {
    if let Target::Line(start, _) | Target::Rows(start, ..) = get(handle)?.target {
        out.write(start)
    } else {
        Err(unbound())
    }
}

pub fn set_format(_: &Call, handle: CUtexref, format: CUarray_format, channels: i32) -> Result {
    set(handle, |binding| binding.format = (format, channels as u32))
}

pub fn format(_: &Call, format: Out<CUarray_format>, channels: Out<i32>, handle: CUtexref) -> Result {
    let found = get(handle)?.format;
    require(!format.is_null() || !channels.is_null(), "both outputs are null")?;
    format.write_if_given(found.0);
    channels.write_if_given(found.1 as i32);
    Ok(())
}

fn axis(number: i32) -> Result<usize> {
    require((0..3).contains(&number), "a texture has three axes").map(|()| number as usize)
}

pub fn set_address_mode(_: &Call, handle: CUtexref, number: i32, mode: CUaddress_mode) -> Result {
    let axis = axis(number)?;
    set(handle, |binding| binding.sampling.addressMode[axis] = mode)
}

pub fn address_mode(_: &Call, out: Out<CUaddress_mode>, handle: CUtexref, number: i32) -> Result {
    out.write(get(handle)?.sampling.addressMode[axis(number)?])
}

pub fn set_level_range(_: &Call, handle: CUtexref, least: f32, most: f32) -> Result {
    set(handle, |Binding { sampling, .. }| (sampling.minMipmapLevelClamp, sampling.maxMipmapLevelClamp) = (least, most))
}

pub fn level_range(_: &Call, least: Out<f32>, most: Out<f32>, handle: CUtexref) -> Result {
    let sampling = get(handle)?.sampling;
    least.write(sampling.minMipmapLevelClamp).and(most.write(sampling.maxMipmapLevelClamp))
}

pub fn set_border(_: &Call, handle: CUtexref, colour: List<f32>) -> Result {
    let colour = colour.get()?;
    set(handle, |binding| binding.sampling.borderColor.copy_from_slice(colour))
}

pub fn border(_: &Call, out: Room<f32>, handle: CUtexref) -> Result {
    out.fill(get(handle)?.sampling.borderColor)
}

/// The calls that set and get one field of the sampling.
macro_rules! fields {
    ($($field:ident: $setter:ident($given:ty), $getter:ident($returned:ty);)*) => {$(
        pub fn $setter(_: &Call, handle: CUtexref, value: $given) -> Result {
            set(handle, |binding| binding.sampling.$field = value)
        }

        pub fn $getter(_: &Call, out: Out<$returned>, handle: CUtexref) -> Result {
            out.write(get(handle)?.sampling.$field as _)
        }
    )*};
}

fields! {
    filterMode: set_filter(CUfilter_mode), filter(CUfilter_mode);
    mipmapFilterMode: set_level_filter(CUfilter_mode), level_filter(CUfilter_mode);
    mipmapLevelBias: set_level_bias(f32), level_bias(f32);
    maxAnisotropy: set_anisotropy(u32), anisotropy(i32);
    flags: set_flags(u32), flags(u32);
}
