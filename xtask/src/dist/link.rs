//! Links a library's archive for one major of CUDA.
//!
//! Cargo cannot: it gives a crate one file, and its own list of symbols leaves no room for NVIDIA's versions.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use cuhip_catalog::{Library, Major};

use crate::workspace;

/// `-Bsymbolic` keeps our calls of our own functions away from NVIDIA's. With `nodelete`, callbacks stay valid. The run
/// path leads to the driver.
const OPTIONS: &str = "-Wl,-Bsymbolic,-z,nodelete,-z,now,-z,relro,--no-undefined,--gc-sections,\
                       --disable-new-dtags,-rpath,$ORIGIN/../..";

/// Every library of ours exports this, with the number of its major.
const MAJOR: &str = "cuhip_major";

fn script(library: &Library, major: &Major) -> String {
    let symbols = library.symbols.iter().filter(|symbol| symbol.majors.contains(major.number));
    let number = format!("cuhip{}_major", major.number);
    let names = symbols.map(|symbol| (symbol.name, symbol.code.unwrap_or(symbol.name))).chain([(MAJOR, &*number)]);
    let (mut text, mut exported) = (String::new(), String::new());
    for (name, code) in names {
        text += &format!("EXTERN({code})\n");
        text.extend((name != code).then(|| format!("{name} = {code};\n")));
        exported += &format!("{name}; ");
    }
    let version = if major.is_versioned { major.soname } else { "" };
    format!("{text}VERSION {{ {version} {{ global: {exported}local: *; }}; }}\n")
}

/// Returns the shared library, which is kept beside the archive.
pub fn link(library: &Library, major: &Major, archive: &Path) -> Result<PathBuf> {
    let folder = archive.with_file_name("linked");
    let (file, script_file) = (folder.join(major.soname), folder.join(format!("{}.ld", major.soname)));
    // The names of private functions would be a sixth of a large library.
    let is_release = archive.parent().is_some_and(|folder| folder.ends_with("release"));
    let strip = if is_release { "-Wl,--strip-all" } else { "-Wl,--strip-debug" };
    let script = format!("/* {OPTIONS} {strip} */\n{}", script(library, major));
    let changed = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
    if changed(&file) > changed(archive) && fs::read_to_string(&script_file).is_ok_and(|old| old == script) {
        return Ok(file);
    }
    fs::create_dir_all(&folder)?;
    fs::remove_file(&file).ok();
    fs::write(&script_file, script)?;
    let mut cc = Command::new("cc");
    cc.args(["-shared", OPTIONS, &format!("-Wl,-soname,{}", major.soname), "-o"]).args([&file, &script_file]);
    workspace::run(cc.arg(archive).arg(strip).args(["-Wl,--as-needed", "-lm", "-ldl", "-lpthread"]))?;
    Ok(file)
}
