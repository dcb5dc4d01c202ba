//! Links images into one that any process can load.
//!
//! PTX links with PTX and gives PTX text. AMD's objects, bitcode and source link with each other and give a code object.
//! The two have different calling conventions, so they cannot use each other's symbols; a mix gives a bundle of both.

use std::collections::HashSet;

use cuhip_image::amd::CodeObject;
use cuhip_image::{Code, bundle};
use cuhip_ptx::{Diagnostic, LinkInput, Module};

use crate::{Error, ErrorKind, Output, Source, SourceOutput, Target, cuda_c, finalize, program};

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
    ptx: Vec<LinkInput>,
    sources: Vec<Vec<u8>>,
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

    /// Starts a link for any GPU. It takes PTX, or the text of our NVRTC, which becomes one source.
    pub fn portable() -> Self {
        Self { is_portable: true, ..Self::new(cuda_c::any_target()) }
    }

    /// Checks an image and adds its code. After an error the link is as it was.
    pub fn add(&mut self, name: &str, image: &[u8]) -> Result<(), Error> {
        let mut new = Inputs::default();
        for code in program::select(name, image, &self.target)?.parts {
            match code {
                Code::Ptx(text) => new.ptx.push(LinkInput::load(name, text)?),
                Code::Source(text) if self.is_portable && cuda_c::is_packed(&text) => {
                    new.sources.push(text.into_owned())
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
        self.inputs.ptx.extend(new.ptx);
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
                let mut source = Source::from_image(&text);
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
        if !self.inputs.sources.is_empty() {
            return self.join_sources();
        }
        let Output { bytes: linked, log } = self.link_amd()?.unwrap_or_default();
        let mut parts: Vec<&[u8]> = self.inputs.executables.iter().map(Vec::as_slice).collect();
        parts.extend((!linked.is_empty()).then_some(linked.as_slice()));
        let mut kernels = Vec::new();
        for part in &parts {
            kernels.extend(CodeObject::parse(part)?.kernels.into_iter().map(|kernel| kernel.name));
        }

        let text;
        if !self.inputs.ptx.is_empty() {
            text = cuhip_ptx::link(&self.inputs.ptx, self.max_registers)
                .map_err(|diagnostic| explain(diagnostic, &parts))?
                + "\0";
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

    fn join_sources(&self) -> Result<Output, Error> {
        if !self.inputs.ptx.is_empty() {
            return Err(Error::new(
                ErrorKind::Rejected,
                "PTX and CUDA C can be linked only if NVIDIA's NVRTC is installed",
            ));
        }
        let text = self.inputs.sources.join(&b'\n');
        let Output { log, .. } = Source::from_image(&text).compile(&self.target, SourceOutput::CodeObject)?;
        Ok(Output { bytes: [&text[..], b"\0"].concat(), log })
    }

    fn link_amd(&self) -> Result<Option<Output>, Error> {
        let bitcode: Vec<_> = self.inputs.bitcode.iter().map(Vec::as_slice).collect();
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
