//! SPIR-V to a code object, through comgr's translator or else through Khronos's `llvm-spirv`.

mod builtins;
mod retarget;

use std::ffi::CString;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use cuhip_host::child::{Child, End};
use cuhip_rocm::comgr::{Action, Kind, Language};

use crate::worker::{self, Input, Job, Step};
use crate::{Error, ErrorKind, Output, Target, cache, finalize};

/// Older ones write typed pointers.
const OLDEST_TRANSLATOR: u32 = 17;

/// Translates SPIR-V and compiles it.
pub(crate) fn compile(module: &[u8], target: &Target) -> Result<Output, Error> {
    let subject = format!("SPIR-V for {}", target.processor());
    let target = target.without_features();
    let run = |kind, bytes: &[u8], steps| Job::new(&target, vec![Input::unnamed(kind, 0, bytes)], steps).run(&subject);
    cache::output(&subject, ("SPIR-V", module, &target), || {
        match run(Kind::Spirv, module, vec![Step::new(Action::TranslateSpirv, &[])]) {
            Ok(bitcode) => {
                let codegen = Step { link_device_libraries: true, ..Step::new(Action::BitcodeToRelocatable, &["-O3"]) };
                run(Kind::Bitcode, &bitcode.bytes, vec![codegen, Step::new(Action::LinkExecutable, &[])])
            }
            Err(error) if error.kind != ErrorKind::NoCodeForGpu && !error.message.contains("COMGR_DISABLE_SPIRV") => {
                Err(error)
            }
            Err(error) => {
                let llvm = worker::llvm_version()?;
                let translator =
                    installed_translator(llvm).ok_or_else(|| no_translator(&target, llvm).with_cause(&error))?;
                let bitcode = translated(&translator, module)?;
                let for_spir = ["-triple", "spir64-unknown-unknown", "-target-cpu", ""].map(|it| ["-Xclang", it]);
                let as_it_is = [&["-S", "-nogpulib", "-O0", "-Qunused-arguments"], for_spir.as_flattened()].concat();
                let print = Step::new(Action::SourceToBitcode, &as_it_is).in_language(Language::LlvmIr);
                let text = run(Kind::Bitcode, &bitcode, vec![print]).map_err(|error| {
                    error.within(format_args!(
                        "comgr cannot read what {} gives; use llvm-spirv-{llvm}",
                        translator.display()
                    ))
                })?;
                finalize::bitcode(&[retarget::for_amd(&String::from_utf8_lossy(&text.bytes))?.as_bytes()], &target)
            }
        }
    })
}

fn no_translator(target: &Target, llvm: u32) -> Error {
    let problem = format!(
        "it has only SPIR-V for {target}, and this comgr has no SPIR-V translator. \
         Install llvm-spirv-{llvm}, use AMD's build of ROCm 6.4 or later, or rebuild with --offload-arch={target}"
    );
    Error::new(ErrorKind::NoCodeForGpu, problem)
}

/// comgr reads the bitcode of its own LLVM and of older ones.
fn installed_translator(llvm: u32) -> Option<PathBuf> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH")?).filter(|folder| folder.is_absolute()).collect();
    let names =
        (OLDEST_TRANSLATOR..=llvm).rev().map(|version| format!("llvm-spirv-{version}")).chain(["llvm-spirv".into()]);
    names.flat_map(|name| folders.iter().map(move |folder| folder.join(&name))).find(|path| path.is_file())
}

fn translated(translator: &Path, module: &[u8]) -> Result<Vec<u8>, Error> {
    let attempt = || -> io::Result<Result<Vec<u8>, String>> {
        let folder = tempfile::tempdir()?;
        let [input, output, log] = ["input.spv", "output.bc", "log"].map(|name| folder.path().join(name));
        fs::write(&input, module)?;
        let flags = ["-r", "--spirv-target-env=SPV-IR", "-o"].map(Path::new);
        let arguments = [translator].into_iter().chain(flags).chain([&*output, &input]);
        let arguments: Vec<_> =
            arguments.map(|it| CString::new(it.as_os_str().as_bytes())).collect::<Result<_, _>>()?;
        let search =
            env::var_os("LD_LIBRARY_PATH").map(|path| CString::new([b"LD_LIBRARY_PATH=", path.as_bytes()].concat()));
        let (mut child, mut socket) =
            Child::spawn(&arguments, search.transpose()?.as_slice(), &fs::File::create(&log)?, None)?;
        // The socket is its input, and closes when it ends.
        socket.set_read_timeout(Some(worker::time_limit()))?;
        socket.read_to_end(&mut Vec::new()).inspect_err(|_| child.kill())?;
        match child.wait() {
            End::Status(0) => fs::read(output).map(Ok),
            end => Ok(Err(format!("{end:?}: {}", String::from_utf8_lossy(&fs::read(log)?).trim_end()))),
        }
    };
    let failure =
        |kind, why| Error::new(kind, why).within(format_args!("{} did not translate the SPIR-V", translator.display()));
    attempt()
        .map_err(|error| failure(ErrorKind::CompilerFailed, error.to_string()))?
        .map_err(|log| failure(ErrorKind::Rejected, log))
}
