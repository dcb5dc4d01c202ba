//! A CUDA runtime that is linked into a file is redirected to ours, whole or not at all.

use std::process::Command;

use crate::user::*;

/// Prints the runtime's major or the stand-in's status, from a constructor, and the result of a function of its own.
const CLIENT: &str = "#include <stdio.h>\n\
    int cudaRuntimeGetVersion(int *), cudaFromALaterRelease(void);\n\
    __attribute__((noinline)) int outside_the_runtime(int value) { return value; }\n\
    __attribute__((noinline)) int cudaOfTheProgram(void) { return 5; }\n\
    __attribute__((constructor)) static void report(void) { int version, status = cudaRuntimeGetVersion(&version);\n\
        printf(\"%d %d\\n\", status ? status : version / 1000, cudaOfTheProgram()); }\n\
    int main(int count, char **words) { return words[count - 1][0] == 'l' && cudaFromALaterRelease() != 801; }";
const UNTOUCHED: &str = "77 5\n";

/// Makes `FOLDER/libcudart_static.a`. Each release has other code.
fn archive(user: &User, folder: &str, major: u32, release: u32) {
    let source = user.write("runtime.c", include_str!("static_runtime.c"));
    let flags = [format!("-DMAJOR={major}"), format!("-DRELEASE={release}")];
    user.cc().arg(source).args(flags).args(["-c", "-O1", "-fPIC", "-fno-toplevel-reorder"]).succeeds();
    let path = user.write(&format!("{folder}/libcudart_static.a"), "!<arch>\n");
    Command::new("ar").arg("rs").args([path, user.path("runtime.o")]).succeeds();
}

fn link(user: &User, output: &str, folder: &str, flags: &[&str]) {
    let source = user.write("client.c", CLIENT);
    user.cc().arg(source).args(["-fPIC", "-o", output, "-L", folder, "-lcudart_static"]).args(flags).succeeds();
}

#[test]
fn each_major_gets_its_own_runtime_before_any_constructor() {
    let user = User::new();
    for (major, flags, expected) in
        [(13, &[][..], "13 5\n"), (12, &["-no-pie", "-Wl,--gc-sections"], "12 5\n"), (11, &[], UNTOUCHED)]
    {
        archive(&user, "toolkit", major, 0);
        link(&user, "program", "toolkit", flags);
        let before = std::fs::read(user.path("program")).unwrap();
        assert_eq!(user.start(&["run"], "./program").succeeds().out, expected);
        assert!(std::fs::read(user.path("program")).unwrap() == before);
    }
}

#[test]
fn a_function_that_we_lack_fails_by_name() {
    let user = User::new();
    archive(&user, "toolkit", 13, 0);
    link(&user, "program", "toolkit", &[]);
    let said = user.start(&["run"], "./program").arg("later").succeeds().err;
    assert!(said.contains("cudaFromALaterRelease") && said.contains("not supported"), "{said}");
}

#[test]
fn a_library_is_redirected_each_time_that_it_is_opened() {
    let user = User::new();
    for major in [12, 13] {
        archive(&user, "toolkit", major, 0);
        link(&user, &format!("plugin{major}.so"), "toolkit", &["-shared"]);
    }
    let opens = "#include <dlfcn.h>\nint main(int count, char **words) { while (--count) dlclose(dlopen(*++words, RTLD_NOW)); }";
    user.cc().arg(user.write("opens.c", opens)).args(["-o", "opens"]).succeeds();
    let plugins = ["./plugin13.so", "./plugin12.so", "./plugin13.so"];
    assert_eq!(user.start(&["run"], "./opens").args(plugins).succeeds().out, "13 5\n12 5\n13 5\n");
}

#[test]
fn a_stripped_file_needs_the_very_archive_that_it_was_linked_with() {
    for stripping in [&["--strip-all"][..], &["--strip-symbol=cudaFromALaterRelease"]] {
        let user = User::new();
        archive(&user, "toolkit", 13, 0);
        link(&user, "program", "toolkit", &[]);
        Command::new("strip").args(stripping).arg(user.path("program")).succeeds();
        let run =
            |name: &str, value: &str| user.start(&["run"], "./program").env(name, user.path(value)).succeeds().out;
        archive(&user, "other/lib64", 13, 1);
        assert_eq!(run("CUDA_HOME", "other"), UNTOUCHED);
        assert_eq!(run("CUHIP_CUDART_ARCHIVE", "toolkit/libcudart_static.a"), "13 5\n");
        archive(&user, "env/lib/python3.12/site-packages/nvidia/cu13/lib", 13, 0);
        assert_eq!(run("VIRTUAL_ENV", "env"), "13 5\n");
        // A wheel's files lie beside NVIDIA's wheels.
        archive(&user, "nvidia/cu13/lib", 13, 0);
        assert_eq!(run("CUDA_HOME", "other"), "13 5\n");
    }
}

#[test]
fn a_program_that_was_linked_with_our_folder_runs_stripped() {
    let user = User::new();
    for major in ["12", "13"] {
        let printed = user.cuhip(&["env", &format!("--link={major}")]).succeeds().out;
        let script = format!("{printed}\ncc -x c - -s -o program $NVCC_PREPEND_FLAGS -lcudart_static");
        let source = "int cudaRuntimeGetVersion(int *); int main(void) { int it; return cudaRuntimeGetVersion(&it) || printf(\"%d\", it / 1000) < 0; }";
        let source = std::fs::File::open(user.write("uses.c", format!("#include <stdio.h>\n{source}"))).unwrap();
        Command::new("sh").args(["-c", &script]).current_dir(user.path("")).stdin(source).succeeds();
        assert_eq!(user.start(&["run"], "./program").succeeds().out, major);
    }
}

#[test]
fn a_damaged_file_gives_all_its_functions_in_order_or_none() {
    let user = User::new();
    archive(&user, "toolkit", 13, 0);
    link(&user, "program", "toolkit", &[]);
    let (sound, mut random) = (std::fs::read(user.path("program")).unwrap(), fastrand::Rng::with_seed(1));
    assert_eq!(cuhip_redirect::find(&sound, c"").unwrap().functions.len(), 8);
    for _ in 0..2000 {
        let mut file = sound.clone();
        for _ in 0..random.usize(1..40) {
            // The tables are at the end.
            let at = if random.bool() { random.usize(..1024) } else { file.len() - random.usize(1..4096) };
            file[at] = random.u8(..);
        }
        if let Ok(runtime) = cuhip_redirect::find(&file, c"") {
            assert!(runtime.functions.array_windows().all(|[one, next]| next.1 - one.1 >= cuhip_redirect::ROOM_BYTES));
        }
    }
}
