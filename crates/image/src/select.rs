//! Picks and unpacks the code in an image that suits one GPU.

use std::borrow::Cow;
use std::ops::Range;

use crate::compression::Allowance;
use crate::{Error, Format, MAX_IMAGE_BYTES, Target, amd, bundle, identify, nvidia, split, text};

/// One piece of code, out of its container. It borrows from the image unless that was compressed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Code<'a> {
    /// PTX text, with no NUL.
    Ptx(Cow<'a, [u8]>),
    /// HIP or CUDA C text, with no NUL.
    Source(Cow<'a, [u8]>),
    /// A checked code object for the GPU.
    Executable(Cow<'a, [u8]>),
    /// A relocatable object for the GPU.
    Relocatable(Cow<'a, [u8]>),
    /// LLVM bitcode. Only LLVM can read which GPU it is for.
    Bitcode(Cow<'a, [u8]>),
    /// A SPIR-V module.
    Spirv(Cow<'a, [u8]>),
}

impl Code<'_> {
    /// The same code, independent of the image.
    pub fn into_owned(self) -> Code<'static> {
        let own = |bytes: Cow<'_, [u8]>| Cow::Owned(bytes.into_owned());
        match self {
            Self::Ptx(bytes) => Code::Ptx(own(bytes)),
            Self::Source(bytes) => Code::Source(own(bytes)),
            Self::Executable(bytes) => Code::Executable(own(bytes)),
            Self::Relocatable(bytes) => Code::Relocatable(own(bytes)),
            Self::Bitcode(bytes) => Code::Bitcode(own(bytes)),
            Self::Spirv(bytes) => Code::Spirv(own(bytes)),
        }
    }
}

/// What to take from a bundle that has both native code and SPIR-V.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Preference {
    /// Code for the GPU, if there is any.
    #[default]
    Native,
    /// SPIR-V, if there is any.
    Spirv,
}

/// The code that an image has for one GPU.
#[derive(Debug, Default)]
pub struct Selection<'a> {
    /// At least one part. All of them belong to the module.
    pub parts: Vec<Code<'a>>,
    /// For a host file: why some of its images gave nothing.
    pub skipped: Vec<Error>,
}

/// Picks the code in `image` for `target`.
pub fn select<'a>(image: &'a [u8], target: &Target, preference: Preference) -> Result<Selection<'a>, Error> {
    Error::limit("image", "bytes", image.len(), MAX_IMAGE_BYTES)?;
    let mut selector = Selector { target, preference, allowance: Allowance::for_image(image.len()) };
    let mut selection = Selection::default();
    for image in split(image)? {
        match selector.image(image) {
            Ok(parts) => selection.parts.extend(parts),
            Err(error) if error.is_missing_code() => selection.skipped.push(error),
            Err(error) => return Err(error),
        }
    }
    if selection.parts.is_empty() {
        return Err(selection.skipped.into_iter().next().unwrap_or(Error::NoKernels));
    }
    Ok(selection)
}

/// The AMD GPUs that one image (see [`split`]) has machine code or bundled bitcode for.
pub fn amd_targets(image: &[u8]) -> Result<Vec<Target>, Error> {
    match identify(image)? {
        Format::Executable | Format::Relocatable => Ok(vec![amd::target(image)?]),
        Format::Bundle => {
            Ok(bundle::entries(image)?.iter().filter_map(|entry| Target::from_triple(&entry.id)).collect())
        }
        Format::CompressedBundle => amd_targets(&bundle::decompress(image, &mut Allowance::for_image(image.len()))?),
        _ => Ok(Vec::new()),
    }
}

struct Selector<'t> {
    target: &'t Target,
    preference: Preference,
    allowance: Allowance,
}

impl Selector<'_> {
    fn image<'a>(&mut self, image: &'a [u8]) -> Result<Vec<Code<'a>>, Error> {
        let as_ptx = |texts: Vec<Cow<'a, [u8]>>| texts.into_iter().map(|text| Code::Ptx(trim(text))).collect();
        match identify(image)? {
            Format::Fatbin => nvidia::fatbin_ptx(image, &mut self.allowance).map(as_ptx),
            Format::Cubin => nvidia::cubin_ptx(image).map(as_ptx),
            Format::Bundle => self.bundle(image),
            Format::CompressedBundle => {
                let bundle = bundle::decompress(image, &mut self.allowance)?;
                Ok(self.bundle(&bundle)?.into_iter().map(Code::into_owned).collect())
            }
            _ => Ok(vec![self.code(image)?]),
        }
    }

    fn bundle<'a>(&self, bundle: &'a [u8]) -> Result<Vec<Code<'a>>, Error> {
        let entries = bundle::entries(bundle)?;
        let code = |range: &Range<usize>| {
            self.code(&bundle[range.clone()]).map_err(|error| match error {
                Error::Unrecognised => Error::damaged(Format::Bundle.name(), "an entry holds no code that we know"),
                error => error,
            })
        };
        if bundle::are_parts(&entries) {
            // Entries that overlap would multiply the work and the memory.
            let total = entries.iter().map(|entry| entry.range.len()).sum();
            Error::limit(Format::Bundle.name(), "bytes of parts", total, bundle.len())?;
            return entries.iter().map(|entry| code(&entry.range)).collect();
        }
        let targets: Vec<_> =
            entries.iter().filter_map(|entry| Some((Target::from_triple(&entry.id)?, entry))).collect();
        let fitting = targets.iter().filter_map(|(target, entry)| Some((target.fit(self.target)?, *entry)));
        let native = fitting.rev().max_by_key(|(fit, _)| *fit).map(|(_, entry)| entry);
        let spirv = entries.iter().find(|entry| entry.id.ends_with("amdgcnspirv"));
        let chosen = if self.preference == Preference::Spirv { spirv.or(native) } else { native.or(spirv) };
        let chosen = chosen.ok_or_else(|| self.wrong_target(targets.iter().map(|(target, _)| target)))?;
        let inner = &bundle[chosen.range.clone()];
        if inner.starts_with(bundle::MAGIC) && bundle::are_parts(&bundle::entries(inner)?) {
            return self.bundle(inner);
        }
        Ok(vec![code(&chosen.range)?])
    }

    /// An image that is not a container.
    fn code<'a>(&self, bytes: &'a [u8]) -> Result<Code<'a>, Error> {
        let format = identify(bytes)?;
        if matches!(format, Format::Executable | Format::Relocatable) {
            let built_for = amd::target(bytes)?;
            built_for.fit(self.target).ok_or_else(|| self.wrong_target([&built_for]))?;
        }
        Ok(match format {
            Format::Ptx => Code::Ptx(trim(bytes.into())),
            Format::Source => Code::Source(trim(bytes.into())),
            Format::Executable => amd::CodeObject::parse(bytes).map(|_| Code::Executable(bytes.into()))?,
            Format::Relocatable => Code::Relocatable(bytes.into()),
            Format::Bitcode => Code::Bitcode(bytes.into()),
            Format::Spirv => Code::Spirv(bytes.into()),
            _ => return Err(Error::Unrecognised),
        })
    }

    fn wrong_target<'f>(&self, found: impl IntoIterator<Item = &'f Target>) -> Error {
        Error::WrongTarget { wanted: self.target.clone(), found: found.into_iter().map(Target::to_string).collect() }
    }
}

/// The text up to its NUL, with line ends that the PTX parser knows.
fn trim(text: Cow<'_, [u8]>) -> Cow<'_, [u8]> {
    let mut text: Cow<'_, [u8]> = match text {
        Cow::Borrowed(text) => text::until_nul(text).into(),
        Cow::Owned(mut text) => {
            text.truncate(text::until_nul(&text).len());
            text.into()
        }
    };
    if text::has_cr_lines(&text) {
        text.to_mut().iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
    }
    text
}
