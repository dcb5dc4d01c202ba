//! AMD's intermediate forms to code objects: relocatable objects and bitcode.

use cuhip_rocm::comgr::{Action, Kind, Language};

use crate::worker::{self, Input, Job, Step};
use crate::{Error, ErrorKind, Output, Target, cache};

fn inputs(kind: Kind, files: &[&[u8]]) -> Vec<Input> {
    files.iter().enumerate().map(|(index, &bytes)| Input::unnamed(kind, index, bytes)).collect()
}

/// Links relocatable objects. The linker ignores the target, so the caller must have checked theirs.
pub(crate) fn link(objects: &[&[u8]], target: &Target) -> Result<Output, Error> {
    let steps = vec![Step::new(Action::LinkExecutable, &[])];
    let job = Job::new(&target.without_features(), inputs(Kind::Relocatable, objects), steps);
    cache::run(&format!("relocatable code for {}", target.processor()), &job)
}

/// Links bitcode modules with the device libraries, into a code object.
pub(crate) fn bitcode(modules: &[&[u8]], target: &Target) -> Result<Output, Error> {
    with_libraries(modules, target, "executable", |options| {
        vec![Step::new(Action::SourceToExecutable, options).in_language(Language::LlvmIr)]
    })
}

/// The same, but into a relocatable object, so that it may use symbols of other objects.
pub(crate) fn bitcode_to_relocatable(modules: &[&[u8]], target: &Target) -> Result<Output, Error> {
    with_libraries(modules, target, "relocatable", |options| {
        let links_late = worker::llvm_version().is_ok_and(|version| version >= 18);
        let link_now =
            [options, if links_late { &["-Xclang", "-mno-link-builtin-bitcode-postopt"] } else { &[] }].concat();
        vec![
            Step::new(Action::SourceWithLibrariesToBitcode, &link_now).in_language(Language::LlvmIr),
            // Other objects may need what nothing here uses.
            Step::new(Action::BitcodeToRelocatable, &[options, &["-mllvm", "-amdgpu-internalize-symbols=0"]].concat()),
        ]
    })
}

fn with_libraries(
    modules: &[&[u8]],
    target: &Target,
    form: &str,
    steps: impl FnOnce(&[&str]) -> Vec<Step>,
) -> Result<Output, Error> {
    let subject = format!("bitcode for {}", target.processor());
    cache::output(&subject, ("bitcode", form, modules, target), || {
        let mut version = 5;
        for module in modules {
            let text = bitcode_text(module, target)?;
            check_target(&text, target)?;
            // LLVM 17 would ignore this flag, and the kernel would read its block size from the wrong place.
            if text.contains("\"amdhsa_code_object_version\"") && worker::llvm_version()? < 18 {
                return Err(Error::new(ErrorKind::InvalidImage, "the bitcode is from a newer LLVM than comgr's"));
            }
            version = version.max(code_object_version(&text).unwrap_or(5));
        }
        // Left to itself, comgr links the libraries of another code object version.
        let mut steps =
            steps(&["-O3", "-Wno-unused-command-line-argument", &format!("-mcode-object-version={version}")]);
        if modules.len() > 1 {
            steps.insert(0, Step::new(Action::LinkBitcode, &[]));
        }
        Job::new(target, inputs(Kind::Bitcode, modules), steps).run(&subject)
    })
}

/// A bitcode module as IR text.
pub(crate) fn bitcode_text(module: &[u8], target: &Target) -> Result<String, Error> {
    let step = Step::new(Action::SourceToBitcode, &["-S", "-nogpulib", "-O0"]).in_language(Language::LlvmIr);
    let Output { bytes, log } =
        Job::new(target, inputs(Kind::Bitcode, &[module]), vec![step]).run("bitcode").map_err(|error| {
            match error.kind {
                ErrorKind::Rejected | ErrorKind::CompilerFailed => {
                    Error::new(ErrorKind::InvalidImage, "the bitcode is damaged, or from a newer LLVM than comgr's")
                        .with_cause(&error)
                }
                _ => error,
            }
        })?;
    if log.contains("overriding the module target triple") {
        return Err(Error::new(ErrorKind::NoCodeForGpu, format!("the bitcode is not for AMD GPUs such as {target}")));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// comgr compiles another GPU's bitcode without complaint, into an object that cannot run.
fn check_target(ir: &str, target: &Target) -> Result<(), Error> {
    for attributes in ir.lines().filter(|line| line.starts_with("attributes #")) {
        let value = |name| attributes.split_once(&format!("\"{name}\"=\""))?.1.split('"').next();
        let Some(processor) = value("target-cpu") else { continue };
        let features = value("target-features").unwrap_or_default().split(',');
        let settings = features.filter_map(|feature| feature.split_at_checked(1));
        let settings = settings.filter(|(_, name)| ["sramecc", "xnack"].contains(name));
        let built_for = settings.fold(processor.to_owned(), |id, (sign, name)| format!("{id}:{name}{sign}"));
        if built_for.parse::<Target>().ok().and_then(|built_for| built_for.fit(target)).is_none() {
            return Err(cuhip_image::Error::WrongTarget { wanted: target.clone(), found: vec![built_for] }.into());
        }
    }
    Ok(())
}

fn code_object_version(ir: &str) -> Option<u32> {
    let hundreds: u32 = ir.split_once("_code_object_version\", i32 ")?.1.split('}').next()?.parse().ok()?;
    Some(hundreds / 100)
}
