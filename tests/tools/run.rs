//! `cuhip run` and `cuhip env`.

use std::fs::File;
use std::os::unix::process::ExitStatusExt;

use crate::user::*;

/// Starts the driver, and prints every file that is then in the process.
const LIST_LIBRARIES: &str =
    "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0); print(open('/proc/self/maps').read())";
const MOCK_FOLDER: &str = "/lib/cuhip/mock/";

#[test]
fn streams_arguments_and_status_are_the_programs() {
    let user = User::new();
    let mut command = user.start(&["run"], "sh");
    command.args(["-c", "cat; printf %s \"$1\" >&2; exit 42", "--mock", AWKWARD]);
    let printed = command.stdin(File::open(user.write("input", "typed")).unwrap()).exits_with(42);
    assert_eq!((&*printed.out, &*printed.err), ("typed", AWKWARD));
}

#[test]
fn a_signal_that_ends_the_program_is_seen() {
    let user = User::new();
    let status = user.start(&["run"], "sh").args(["-c", "kill -TERM $$"]).status().unwrap();
    assert_eq!(status.signal(), Some(libc::SIGTERM));
}

#[test]
fn a_program_that_cannot_start_gives_a_shells_status() {
    let user = User::new();
    for subcommand in ["run", "trace"] {
        assert_has(&user.start(&[subcommand], "./absent").exits_with(127).err, &["./absent"]);
        user.start(&[subcommand], user.write("text", "")).exits_with(126);
    }
}

#[test]
fn the_mock_is_loaded_only_when_asked_for() {
    let user = User::new();
    let libraries = |before: &[&str]| {
        let mut command = user.cuhip(before);
        command.args(["--", "python3", "-c", LIST_LIBRARIES]).env("CUHIP_MOCK_DEVICES", "gfx1100").succeeds().out
    };
    assert_has(&libraries(&["run", "--mock"]), &[MOCK_FOLDER, "libamdhip64"]);

    let mut by_search_path = user.command("python3");
    by_search_path.args(["-c", LIST_LIBRARIES]).env("LD_LIBRARY_PATH", dist("lib"));
    let nested = ["run", "--mock", "--", user.cuhip.to_str().unwrap(), "run"];
    for libraries in [libraries(&["run"]), libraries(&nested), by_search_path.succeeds().out] {
        assert_has(&libraries, &["libamdhip64"]);
        assert!(!libraries.contains(MOCK_FOLDER), "{libraries}");
    }
}

#[test]
fn env_sets_what_run_sets() {
    let user = User::new();
    let sorted_environment = |script: &str| {
        let mut shell = user.command("sh");
        shell.args(["-c", script]).arg(&user.cuhip).env("LD_LIBRARY_PATH", AWKWARD).succeeds().out
    };
    let from_env = sorted_environment(r#"eval "$("$0" env --mock=gfx942,gfx1100)"; env -0 | sort -z"#);
    assert_eq!(from_env, sorted_environment(r#""$0" run --mock=gfx942,gfx1100 env -0 | sort -z"#));
    assert_has(&from_env, &[AWKWARD, "CUHIP_MOCK_DEVICES=gfx942,gfx1100\0"]);
}

#[test]
fn our_nvidia_smi_comes_first_and_the_users_path_stays() {
    let user = User::new();
    let theirs = format!("{}:/usr/bin:/bin", user.path("bin").display());
    user.write("bin/nvidia-smi", "#!/bin/sh\nexit 9");
    user.command("chmod").args(["+x", "bin/nvidia-smi"]).succeeds();
    let mut shell = user.start(&["run"], "sh");
    let printed = shell.args(["-c", "nvidia-smi --version && echo \"$PATH\""]).env("PATH", &theirs).succeeds();
    assert_has(&printed.out, &["(cuhip ", &format!("\n{}:{theirs}\n", dist("lib/cuhip/bin").display())]);
    assert!(!user.cuhip(&["env"]).env_remove("PATH").succeeds().out.contains("export PATH="));
}

#[test]
fn the_tree_works_from_a_folder_with_any_name() {
    let mut user = User::new();
    user.command("cp").arg("-a").arg(dist("")).arg(AWKWARD).succeeds();
    user.cuhip = user.path(AWKWARD).join("bin/cuhip");
    assert_eq!(user.squares(&["run"]).says_ok().err, "");
}

#[test]
fn libraries_in_the_working_directory_are_not_used() {
    let user = User::new();
    for name in ["libcuda.so.1", "libamdhip64.so.6", "libamdhip64.so.7", "libamd_comgr.so.2", "libstdc++.so.6"] {
        user.write(name, "not a library");
    }
    user.squares(&["run"]).env("LD_LIBRARY_PATH", "").says_ok();
}

#[test]
fn a_cxx_program_can_load_hip() {
    let user = User::new();
    let source = user.write(
        "uses_cxx.py",
        "import ctypes, runpy, sys\nctypes.CDLL('libstdc++.so.6')\nrunpy.run_path(sys.argv[1], run_name='__main__')",
    );
    user.start(&["run"], "python3").arg(source).arg(repository("examples/squares.py")).says_ok();
}

#[test]
fn an_ignored_signal_stays_ignored_and_no_other_is() {
    let user = User::new();
    let ignored = |traps: &str, wrapper: &str| {
        let script = format!("{traps}; exec {wrapper} grep -E 'SigIgn|SigBlk' /proc/self/status");
        user.command("bash").args(["-c", &script]).arg(&user.cuhip).succeeds().out
    };
    for traps in [":", "trap '' PIPE HUP INT CHLD"] {
        for wrapper in ["\"$0\" run --", "\"$0\" trace --"] {
            assert_eq!(ignored(traps, wrapper), ignored(traps, ""));
        }
    }
}

#[test]
fn the_rocm_that_was_found_stays_found() {
    let user = User::new();
    std::fs::create_dir_all(user.path("cache/cuhip")).unwrap();
    std::os::unix::fs::symlink(provided("CUHIP_ROCM_PATH"), user.path("cache/cuhip/rocm")).unwrap();
    let mut command = user.start(&["run"], "env");
    command.args(["-u", "XDG_CACHE_HOME", "HOME=/nonexistent", "CUDA_CACHE_DISABLE=1", "python3"]);
    command.arg(repository("examples/squares.py")).env_remove("CUHIP_ROCM_PATH").says_ok();
}

#[test]
#[ignore = "installs 900 MB with micromamba: cargo xtask test --full"]
fn pycuda_compiles_and_launches() {
    // PyPI has PyCUDA only as source.
    const PACKAGES: [&str; 4] = ["python=3.12", "pycuda=2025.1.2", "cuda-version=12.9", "cuda-nvcc-impl"];
    let user = User::new();
    let mut install = user.command("micromamba");
    install
        .args(["create", "--yes", "--quiet", "--channel=conda-forge", "--prefix"])
        .arg(user.path("conda"))
        .args(PACKAGES);
    install.env("CONDA_OVERRIDE_CUDA", "12.9").succeeds();
    let path = format!("{}:{}", user.path("conda/bin").display(), std::env::var("PATH").unwrap());
    user.start(&["run"], "python").arg(repository("tests/tools/pycuda_kernels.py")).env("PATH", path).says_ok();
}

#[test]
fn a_new_error_is_printed_however_many_came_before() {
    let loads = "import ctypes; cuda, handle = ctypes.CDLL('libcuda.so.1'), ctypes.byref(ctypes.c_void_p())
cuda.cuInit(0); cuda.cuCtxCreate_v2(handle, 0, 0)
for index in range(4200): cuda.cuModuleLoadData(handle, b'.version 7.0\\n.target sm_75\\n.address_size 64\\njunk%d' % index)";
    assert_has(&User::new().start(&["run"], "python3").args(["-c", loads]).succeeds().err, &["junk4199"]);
}
