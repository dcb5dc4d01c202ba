//! Under `cuhip run`, our libraries take the place of NVIDIA's, and programs that use none do not notice.

use std::os::unix::fs::symlink;

use crate::user::*;

/// Stands for NVIDIA's NVRTC. Ours passes on its version, and has a function that it lacks.
const NVRTC: &str = "int nvrtcVersion(int *major, int *minor) { *major = 12; *minor = 77; return 0; }";
/// Prints the file that holds a function.
const USES: &str = "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <stdio.h>\nint USED();\n\
    int main(void) { Dl_info info; return !dladdr(USED, &info) || puts(info.dli_fname) < 0; }";
/// Opens each argument, and prints the file that the last one's function is in.
const OPENS: &str = "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <stdio.h>\n\
    int main(int count, char **words) { Dl_info info; void *library = 0; int major, minor;\n\
        for (int at = 1; at < count; at++) {\n\
            if (!(library = dlopen(words[at], RTLD_NOW))) return puts(dlerror()), 1;\n\
            int (*version)(int *, int *) = dlsym(library, \"nvrtcVersion\");\n\
            version(&major, &minor), dladdr(version, &info);\n\
        }\n\
        return printf(\"%d %s\\n\", minor, info.dli_fname) < 0; }";

fn build(user: &User, output: &str, source: &str, flags: &[&str]) {
    let (source, output) = (user.write("source.c", source), user.write(output, ""));
    user.cc().arg(source).args(["-fPIC", "-o"]).arg(output).args(flags).succeeds();
}

fn rival(user: &User, path: &str, soname: &str, source: &str) {
    build(user, path, source, &["-shared", &format!("-Wl,-soname,{soname}")]);
}

fn ours(name: &str) -> String {
    format!("{}\n", dist("lib/cuhip/names").join(name).canonicalize().unwrap().display())
}

#[test]
fn each_of_our_names_wins_over_a_run_path_of_either_kind() {
    let user = User::new();
    let names =
        dist("lib/cuhip/names").read_dir().unwrap().map(|name| name.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = names.filter(|name| !name.starts_with("libcuhip")).collect();
    assert!(["libcuda.so.1", "libnvrtc.so.12", "libnvJitLink.so"].iter().all(|name| names.contains(&name.to_string())));
    for (name, tags) in names.iter().zip(["--disable-new-dtags", "--enable-new-dtags"].iter().cycle()) {
        rival(&user, &format!("nvidia/{name}"), name, "int nothing;");
        let link = [&format!("-Wl,--no-as-needed,{tags},-rpath,$ORIGIN/nvidia"), &*format!("nvidia/{name}")];
        build(
            &user,
            "program",
            "#include <stdlib.h>\nint main(void) { return system(\"cat /proc/$PPID/maps\"); }",
            &link,
        );
        // Scripts often replace the search path.
        let mapped = user.start(&["run"], "env").args(["LD_LIBRARY_PATH=", "./program"]).succeeds().out;
        assert!(mapped.contains(&ours(name)) && !mapped.contains("/nvidia/"), "{name}: {mapped}");
    }
}

#[test]
fn two_names_of_one_library_can_be_needed_with_their_versions() {
    let user = User::new();
    for (major, soname) in [("12", "libnvrtc-0a1b2c3d.so.12"), ("13", "libnvrtc.so.13")] {
        let script = user.write("versions", format!("libnvrtc.so.{major} {{ global: *; }};"));
        let flags = format!("-Wl,-soname,{soname},--version-script={}", script.display());
        build(&user, soname, NVRTC, &["-shared", &flags]);
    }
    let inner = "int nvrtcVersion(); int inner(void) { return nvrtcVersion(0, 0); }";
    build(&user, "inner.so", inner, &["-shared", "libnvrtc-0a1b2c3d.so.12", "-Wl,-rpath,$ORIGIN"]);
    let flags = ["-DUSED=nvrtcVersion", "-Wl,--no-as-needed,-rpath,$ORIGIN", "libnvrtc.so.13", "./inner.so"];
    build(&user, "program", USES, &flags);
    assert_eq!(user.start(&["run"], "./program").succeeds().out, ours("libnvrtc.so.13"));
}

#[test]
fn a_path_gives_ours_which_still_reaches_the_file_behind_it() {
    let user = User::new();
    build(&user, "opens", OPENS, &[]);
    rival(&user, "cuda/lib/libnvrtc.so.12.9.86", "libnvrtc.so.12", NVRTC);
    rival(&user, "old/libnvrtc.so.11.2", "libnvrtc.so.11.2", NVRTC);
    for (link, file) in [("cuda/lib/libnvrtc.so.12", "libnvrtc.so.12.9.86"), ("old/libnvrtc.so", "libnvrtc.so.11.2")] {
        symlink(file, user.path(link)).unwrap();
    }
    let opened = |names: &[&str]| {
        let mut command = user.start(&["run"], "./opens");
        command.args(names).env("CUHIP_NVRTC", user.path("cuda/lib/libnvrtc.so.12")).succeeds().out
    };
    let whole = user.path("cuda/lib/libnvrtc.so.12").display().to_string();
    for last in [&*whole, "cuda/lib/libnvrtc.so.12.9.86", "libnvrtc.so.12"] {
        assert_eq!(opened(&[last]), format!("77 {}", ours("libnvrtc.so.12")));
        assert_eq!(opened(&["libnvrtc.so.13", last]), format!("77 {}", ours("libnvrtc.so.12")));
    }
    assert_eq!(opened(&["old/libnvrtc.so"]), "77 old/libnvrtc.so\n");
}

#[test]
fn nvrtc_is_found_in_the_programs_own_environment() {
    let user = User::new();
    build(&user, "conda/bin/python", OPENS, &[]);
    build(&user, "base/bin/python", OPENS, &[]);
    std::fs::create_dir_all(user.path("venv/bin")).unwrap();
    symlink(user.path("base/bin/python"), user.path("venv/bin/python")).unwrap();
    rival(&user, "conda/lib/libnvrtc.so.12", "libnvrtc.so.12", NVRTC);
    rival(&user, "venv/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12", "libnvrtc.so.12", NVRTC);
    for python in ["conda/bin/python", "venv/bin/python", "./conda/../venv/bin/python"] {
        let printed = user.start(&["run"], python).arg("libnvrtc.so.12").env_remove("CUHIP_NVRTC").succeeds();
        assert!(printed.out.starts_with("77 "), "{python}: {printed:?}");
    }
}

#[test]
fn a_program_that_uses_none_loads_none() {
    let mapped = User::new().cuhip(&["run", "--", "cat", "/proc/self/maps"]).succeeds().out;
    let mut extra = mapped.lines().filter(|line| line.contains(dist("").to_str().unwrap()) || line.contains("stdc++"));
    assert!(extra.clone().count() > 0 && extra.all(|line| line.ends_with("libcuhip-audit.so")), "{mapped}");
}

#[test]
fn libraries_with_much_thread_local_storage_still_start() {
    let user = User::new();
    for (name, bytes) in [("small", 3000), ("large", 800_000)] {
        let source = format!("__thread char {name}[{bytes}]; char *in_{name}(void) {{ return {name}; }}");
        build(&user, &format!("{name}.so"), &source, &["-shared", "-ftls-model=initial-exec"]);
    }
    let source = "#include <stdio.h>\n#include <stdlib.h>\nchar *in_small(void), *in_large(void);\n\
        int main(int count, char **words) { in_small()[2999] = in_large()[799999] = 1; puts(words[count - 1]);\n\
            fflush(stdout); return system(\"cat /proc/$PPID/comm; echo $GLIBC_TUNABLES\"); }";
    build(&user, "program", source, &["./small.so", "./large.so"]);
    let theirs = "glibc.rtld.optional_static_tls=0x400";
    let printed = user.start(&["run"], "./program").arg(AWKWARD).env("GLIBC_TUNABLES", theirs).succeeds();
    assert_eq!(printed.out, format!("{AWKWARD}\nprogram\n{theirs}\n"));
}
