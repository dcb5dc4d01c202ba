//! An image, made ready for one kind of GPU.

use std::borrow::Cow;
use std::sync::Mutex;

use cuhip_host::environment;
use cuhip_image::amd::CodeObject;
use cuhip_image::{Code, Preference, Selection};
use cuhip_ptx::{LinkInput, Module, SLOT_TABLE};

use crate::emit::EMBEDDED_PTX;
use crate::process::{lock, state};
use crate::{Error, ErrorKind, Output, SourceOutput, Target, cache, cuda_c, finalize, spirv};

/// The GPUs whose code our tests execute.
const TESTED: [&str; 5] = ["gfx1030", "gfx1100", "gfx1201", "gfx90a", "gfx942"];

/// The other GPUs that this process has warned of.
#[derive(Default)]
pub(crate) struct Untested(Mutex<Vec<Target>>);

/// Says once for each such GPU that no test has executed code for it.
pub fn warn_if_untested(target: &Target) {
    if TESTED.contains(&target.processor()) {
        return;
    }
    let (mut warned, target) = (lock(&state().untested.0), target.without_features());
    if !warned.contains(&target) {
        log::warn!("no test has executed code for {target}, only for {}. Check its results", TESTED.join(", "));
        warned.push(target);
    }
}

/// All that an image has for one kind of GPU.
#[derive(Debug)]
pub struct Program<'a> {
    /// Usually one. A host library has one for each source file.
    pub parts: Vec<Part<'a>>,
    /// Warnings, for the JIT's information log.
    pub log: String,
    /// Why some source files of a host library gave no part. A kernel that is not found may have been in one.
    pub skipped: Vec<Error>,
}

/// The code of one source file.
#[derive(Debug)]
pub enum Part<'a> {
    /// Checked PTX, whose kernels are compiled one by one.
    Ptx(Box<Module>),
    /// A code object.
    Native(Native<'a>),
}

/// A checked code object that HIP can load as it is.
#[derive(Debug)]
pub struct Native<'a> {
    /// Its bytes. They are the image's own when it needed no unpacking or compiling.
    pub bytes: Cow<'a, [u8]>,
    /// Its kernels and variables.
    pub object: CodeObject,
}

impl Program<'_> {
    /// The same program, independent of the image.
    pub fn into_owned(self) -> Program<'static> {
        let own = |part| match part {
            Part::Ptx(module) => Part::Ptx(module),
            Part::Native(Native { bytes, object }) => Part::Native(Native { bytes: bytes.into_owned().into(), object }),
        };
        Program { parts: self.parts.into_iter().map(own).collect(), log: self.log, skipped: self.skipped }
    }
}

/// Picks the code in `image` for `target`, checks it, and compiles whatever is not PTX. CUDA C becomes PTX.
///
/// `name` says where the image came from, and starts each message.
pub fn load<'a>(name: &str, image: &'a [u8], target: &Target) -> Result<Program<'a>, Error> {
    let Selection { parts, skipped } = select(name, image, target)?;
    let skipped = skipped.into_iter().map(|error| Error::from(error).within(name)).collect();
    let mut program = Program { parts: Vec::new(), log: String::new(), skipped };
    let mut texts = Vec::new();
    for code in parts {
        match with_cuda_c_as_ptx(name, code, &mut program.log)? {
            Code::Ptx(text) => texts.push(text),
            code => {
                let (native, log) = native(code, target).map_err(|error| error.within(name))?;
                program.parts.push(Part::Native(native));
                program.log += &log;
            }
        }
    }
    program.parts.extend(load_ptx(name, &texts)?.into_iter().map(|module| Part::Ptx(Box::new(module))));
    Ok(program)
}

/// [`cuhip_image::select`] with the user's preference. A code object that carries its PTX gives the PTX.
pub(crate) fn select<'a>(name: &str, image: &'a [u8], target: &Target) -> Result<Selection<'a>, Error> {
    warn_if_untested(target);
    let preference = if environment::flag("CUHIP_FORCE_SPIRV") { Preference::Spirv } else { Preference::Native };
    let mut selection =
        cuhip_image::select(image, target, preference).map_err(|error| Error::from(error).within(name))?;
    for code in &mut selection.parts {
        if let Code::Executable(bytes) = code
            && let Some(text) = cuhip_image::amd::initial_value(bytes, EMBEDDED_PTX)
        {
            *code = Code::Ptx(text.to_vec().into());
        }
    }
    Ok(selection)
}

/// Compiles the code if it is CUDA C, and adds the warnings to `log`.
pub(crate) fn with_cuda_c_as_ptx<'a>(name: &str, code: Code<'a>, log: &mut String) -> Result<Code<'a>, Error> {
    let Code::Source(text) = &code else { return Ok(code) };
    let Some(ptx) = cuda_c::image::to_ptx(text).map_err(|error| error.within(name))? else { return Ok(code) };
    *log += &ptx.log;
    Ok(Code::Ptx(ptx.bytes.into()))
}

/// Loads the PTX of one image. Modules that were compiled separately use each other's symbols, and are linked.
pub(crate) fn load_ptx(name: &str, texts: &[Cow<'_, [u8]>]) -> Result<Vec<Module>, Error> {
    let apart = texts.iter().map(|text| cache::load_module(name, text)).collect::<Result<_, _>>();
    if apart.is_ok() || texts.len() == 1 {
        return Ok(apart?);
    }
    let inputs = texts.iter().map(|text| LinkInput::load(name, &**text)).collect::<Result<Vec<_>, _>>()?;
    Ok(vec![Module::load(name, cuhip_ptx::link(&inputs, None)?)?])
}

/// Makes a code object of anything but PTX. Returns the compiler's warnings too.
pub(crate) fn native<'a>(code: Code<'a>, target: &Target) -> Result<(Native<'a>, String), Error> {
    let compiled = |Output { bytes, log }| (Cow::Owned(bytes), log);
    let (bytes, log) = match code {
        Code::Executable(bytes) => (bytes, String::new()),
        Code::Relocatable(bytes) => compiled(finalize::link(&[&bytes], target)?),
        Code::Bitcode(bytes) => compiled(finalize::bitcode(&[&bytes], target)?),
        Code::Spirv(bytes) => compiled(spirv::compile(&bytes, target)?),
        Code::Source(text) => compiled(cuda_c::image::as_hip(&text).compile(target, SourceOutput::CodeObject)?),
        Code::Ptx(_) => return Err(Error::new(ErrorKind::InvalidImage, "PTX has no single code object")),
    };
    let object = CodeObject::parse(&bytes)?;
    if object.variables.iter().any(|variable| variable.name == SLOT_TABLE) {
        let problem =
            "this code object comes from cuhip's cache and is incomplete. Load its PTX, or use `cuhip compile`";
        return Err(Error::new(ErrorKind::InvalidImage, problem));
    }
    Ok((Native { bytes, object }, log))
}
