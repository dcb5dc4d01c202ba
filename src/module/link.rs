//! `cuLink*`.

use cuhip_host::guest::with_room;
use cuhip_image::Format;
use cuhip_jit::Linker;
use parking_lot::Mutex;

use super::image::Image;
use super::options::JitOptions;
use crate::prelude::*;

struct Link {
    handle: CUlinkState,
    state: Mutex<State>,
}

struct State {
    linker: Linker,
    jit: JitOptions,
    /// The caller reads this until the link is destroyed. Programs expect an image to be aligned.
    result: Option<Vec<u64>>,
}

static LINKS: Table<CUlinkState, Link> = Table::new(Kind::Link);

pub fn create(call: &Call, jit: Result<JitOptions>, out: Out<CUlinkState>) -> Result {
    out.check()?;
    let jit = jit?;
    let mut linker = Linker::new(call.context()?.device.target()?);
    linker.max_registers = jit.options.max_registers;
    let state = Mutex::new(State { linker, jit, result: None });
    out.write(LINKS.insert(|handle| Link { handle, state })?.handle)
}

pub fn add_data<'a>(
    _: &Call,
    link: CUlinkState,
    kind: CUjitInputType,
    image: impl FnOnce() -> Result<Image<'a>>,
    jit: Result<JitOptions>,
) -> Result {
    LINKS.get(link)?.add(kind, &image()?, jit?)
}

pub fn add_file(
    _: &Call,
    link: CUlinkState,
    kind: CUjitInputType,
    path: In<c_char>,
    jit: Result<JitOptions>,
) -> Result {
    LINKS.get(link)?.add(kind, &Image::in_file(path)?, jit?)
}

impl Link {
    /// `own` holds the options of this one input, whose logs get its messages too.
    fn add(&self, kind: CUjitInputType, image: &Image, mut own: JitOptions) -> Result {
        require(kind < CU_JIT_NUM_INPUT_TYPES, "the input type is unknown")?;
        let State { linker, jit, result } = &mut *self.state.lock();
        require(result.is_none(), "the link is complete")?;
        // The bytes say what an input is, because our own "cubins" may be PTX or AMD's formats.
        let mut add = |_: &mut JitOptions| {
            if kind == CU_JIT_INPUT_NVVM && !matches!(cuhip_image::identify(&image.bytes), Ok(Format::Ptx)) {
                return Err(Error::unsupported("NVVM IR is for NVIDIA's compiler only; compile to PTX without -dlto"));
            }
            Ok(with_room(|| linker.add(&image.name, &image.bytes))?)
        };
        jit.record(|jit| {
            own.record(&mut add)?;
            if jit.is_verbose {
                jit.inform(&format!("added {}", image.name));
            }
            Ok(())
        })
    }
}

pub fn complete(_: &Call, link: CUlinkState, image: Out<*mut c_void>, size: Out<usize>) -> Result {
    let link = LINKS.get(link)?;
    image.check()?;
    let State { linker, jit, result } = &mut *link.state.lock();
    if result.is_some() {
        return Err(Error::new(CUDA_ERROR_INVALID_HANDLE, "the link is complete"));
    }
    let linked = jit.record(|jit| Ok(with_room(|| linker.finish()).inspect(|linked| jit.inform(&linked.log))?))?.bytes;
    let word = |bytes: &[u8]| u64::from_ne_bytes(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)));
    size.write_if_given(linked.len());
    image.write(result.insert(linked.chunks(8).map(word).collect()).as_mut_ptr().cast())
}

pub fn destroy(_: &Call, link: CUlinkState) -> Result {
    LINKS.remove(link).map(drop).ok_or_else(|| LINKS.invalid(link, CUDA_ERROR_INVALID_HANDLE))
}
