//! Links images into one that any process can load.
//!
//! PTX and CUDA C link with each other and give PTX text. AMD's objects, bitcode and HIP source give a code object.
//! The two have different calling conventions, so they cannot use each other's symbols; a mix gives a bundle of both.
//! CUDA C that shares symbols with AMD's objects is therefore compiled as HIP.

use std::collections::HashSet;

use cuhip_image::amd::CodeObject;
use cuhip_image::{Code, bundle};
use cuhip_ptx::{Diagnostic, LinkInput, Module};

use crate::{Error, ErrorKind, Output, SourceOutput, Target, cuda_c, finalize, program};

const EMPTY_MODULE: &[u8] = b".version 7.0\n.target sm_50\n.address_size 64\n\0";

/// A link in progress.
#[derive(Debug)]
pub struct Linker {
    target: Target,
    /// Whether the result must suit any GPU.
    is_portable: bool,
    /// For the PTX kernels that have no limit of their own.
    pub max_registers: Option<u32>,
    inputs: Inputs,
}

#[derive(Debug, Default)]
struct Inputs {
    /// What was CUDA C comes first.
    ptx: Vec<LinkInput>,
    /// The name and the source of each of those.
    sources: Vec<(String, Vec<u8>)>,
    bitcode: Vec<Vec<u8>>,
    relocatables: Vec<Vec<u8>>,
    /// These are fully linked already, and only go along.
    executables: Vec<Vec<u8>>,
    log: String,
}

impl Linker {
    /// Starts a link. The target matters only to inputs that are not PTX.
    pub fn new(target: Target) -> Self {
        Self { target, is_portable: false, max_registers: None, inputs: Inputs::default() }
    }

    /// Starts a link for any GPU. It takes PTX and CUDA C.
    pub fn portable() -> Self {
        Self { is_portable: true, ..Self::new(cuda_c::any_target()) }
    }

    /// Checks an image and adds its code. After an error the link is as it was.
    pub fn add(&mut self, name: &str, image: &[u8]) -> Result<(), Error> {
        let mut new = Inputs::default();
        for code in program::select(name, image, &self.target)?.parts {
            let source = if let Code::Source(text) = &code { Some(text.to_vec()) } else { None };
            match program::with_cuda_c_as_ptx(name, code, &mut new.log)? {
                Code::Ptx(text) => {
                    new.sources.extend(source.map(|text| (name.into(), text)));
                    new.ptx.push(LinkInput::load(name, text)?);
                }
                _ if self.is_portable => {
                    return Err(Error::new(
                        ErrorKind::InvalidImage,
                        format!("{name}: only cuLinkAddData links code for AMD GPUs"),
                    ));
                }
                code => self.add_amd(&mut new, code).map_err(|error| error.within(name))?,
            }
        }
        let place = if new.sources.is_empty() { self.inputs.ptx.len() } else { self.inputs.sources.len() };
        self.inputs.ptx.splice(place..place, new.ptx);
        self.inputs.sources.extend(new.sources);
        self.inputs.bitcode.extend(new.bitcode);
        self.inputs.relocatables.extend(new.relocatables);
        self.inputs.executables.extend(new.executables);
        self.inputs.log += &new.log;
        Ok(())
    }

    fn add_amd(&self, new: &mut Inputs, code: Code<'_>) -> Result<(), Error> {
        match code {
            Code::Relocatable(bytes) => new.relocatables.push(bytes.into_owned()),
            Code::Bitcode(bytes) => new.bitcode.push(bytes.into_owned()),
            Code::Source(text) => {
                let mut source = cuda_c::image::as_hip(&text);
                source.options.push("-fgpu-rdc".into());
                let Output { bytes, log } = source.compile(&self.target, SourceOutput::Bitcode)?;
                new.bitcode.push(bytes);
                new.log += &log;
            }
            code => new.executables.push(program::native(code, &self.target)?.0.bytes.into_owned()),
        }
        Ok(())
    }

    /// The linked image, and the compiler's warnings. PTX text ends in a NUL.
    pub fn finish(&self) -> Result<Output, Error> {
        let Inputs { ptx, sources, bitcode, relocatables, .. } = &self.inputs;
        let apart = self.link(ptx, bitcode);
        if apart.is_ok() || sources.is_empty() || bitcode.is_empty() && relocatables.is_empty() {
            return apart;
        }
        let mut as_hip = Inputs { bitcode: bitcode.clone(), ..Inputs::default() };
        for (name, text) in sources {
            self.add_amd(&mut as_hip, Code::Source(text.into())).map_err(|error| error.within(name))?;
            log::warn!("{name} shares symbols with AMD's objects, so it is compiled as HIP, with HIP's warps");
        }
        self.link(&ptx[sources.len()..], &as_hip.bitcode)
    }

    fn link(&self, ptx: &[LinkInput], bitcode: &[Vec<u8>]) -> Result<Output, Error> {
        let Output { bytes: linked, log } = self.link_amd(bitcode)?.unwrap_or_default();
        let mut parts: Vec<&[u8]> = self.inputs.executables.iter().map(Vec::as_slice).collect();
        parts.extend((!linked.is_empty()).then_some(linked.as_slice()));
        let mut kernels = Vec::new();
        for part in &parts {
            kernels.extend(CodeObject::parse(part)?.kernels.into_iter().map(|kernel| kernel.name));
        }

        let text;
        if !ptx.is_empty() {
            text = cuhip_ptx::link(ptx, self.max_registers).map_err(|diagnostic| explain(diagnostic, &parts))? + "\0";
            if !parts.is_empty() {
                kernels.extend(Module::load("link", &*text)?.kernels().iter().map(|kernel| kernel.name.to_string()));
            }
            parts.push(text.as_bytes());
        }
        let mut seen = HashSet::new();
        if let Some(twice) = kernels.iter().find(|&name| !seen.insert(name)) {
            return Err(Error::new(ErrorKind::Rejected, format!("two inputs define the kernel `{twice}`")));
        }
        let bytes = match parts[..] {
            [] => EMPTY_MODULE.into(),
            [only] => only.to_vec(),
            _ => bundle::of_parts(&parts),
        };
        Ok(Output { bytes, log: self.inputs.log.clone() + &log })
    }

    fn link_amd(&self, bitcode: &[Vec<u8>]) -> Result<Option<Output>, Error> {
        let bitcode: Vec<_> = bitcode.iter().map(Vec::as_slice).collect();
        let objects: Vec<_> = self.inputs.relocatables.iter().map(Vec::as_slice).collect();
        match (&bitcode[..], &objects[..]) {
            ([], []) => Ok(None),
            ([], objects) => finalize::link(objects, &self.target).map(Some),
            (bitcode, []) => finalize::bitcode(bitcode, &self.target).map(Some),
            (bitcode, objects) => {
                let compiled = finalize::bitcode_to_relocatable(bitcode, &self.target)?;
                finalize::link(&[objects, &[&compiled.bytes]].concat(), &self.target).map(Some)
            }
        }
    }
}

/// Each input is valid, so this is a failed link and not bad PTX.
fn explain(diagnostic: Diagnostic, amd_parts: &[&[u8]]) -> Error {
    let mut error = Error::new(ErrorKind::Rejected, diagnostic);
    if !amd_parts.is_empty() {
        error.message += "\nnote: PTX cannot use the functions or variables of AMD objects";
    }
    error
}
