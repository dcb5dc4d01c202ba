//! Each kernel is compiled once. These tests count the compiles in `CUHIP_LOG=info`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;

use crate::support::client::{Client, Home};
use crate::support::stand_in::StandIn;
use crate::support::*;

fn three_kernels(last: u32) -> String {
    ptx(&[&answering("one", 1), &answering("two", 2), &answering("three", last)])
}

fn run_all_three(client: &mut Client, last: u32) -> usize {
    client.load(three_kernels(last)).expect("run one", 1).expect("run two", 2).expect("run three", last).compiles()
}

#[test]
fn a_kernel_is_compiled_at_its_first_lookup_and_only_then() {
    let home = Home::new();
    let mut client = home.client();
    assert_eq!(client.load(three_kernels(3)).compiles(), 0);
    assert_eq!(client.workers(), []);
    assert_eq!(client.expect("run two", 2).compiles(), 1);
    assert_eq!(client.expect("run two", 2).compiles(), 0);
    assert_eq!(client.expect("run one", 1).compiles(), 1);
}

#[test]
fn eager_loading_compiles_everything_at_load() {
    let home = Home::new();
    let mut client = Client::start(home.command().env("CUDA_MODULE_LOADING", "EAGER"));
    assert_eq!(client.load(three_kernels(3)).compiles(), 3);
    assert_eq!(client.expect("run three", 3).compiles(), 0);
}

#[test]
fn eager_loading_uses_every_core() {
    let (comgr, cores) = (StandIn::new(), std::thread::available_parallelism().unwrap().get().min(4));
    let kernels: Vec<_> = (0..cores).map(|index| answering(&format!("stand_in_hangs_{index}"), 0)).collect();
    let mut client = Client::start(comgr.command().env("CUDA_MODULE_LOADING", "EAGER"));
    client.send(&client.loading(ptx(&[&kernels.join("\n")])));
    eventually(|| comgr.events("hanging").len() == cores);
    assert_eq!(client.workers().len(), cores);
}

#[test]
fn a_new_process_reads_the_disk_and_starts_no_compiler() {
    let home = Home::new();
    assert_eq!(run_all_three(&mut home.client(), 3), 3);
    let mut second = home.client();
    assert_eq!(run_all_three(&mut second, 3), 0);
    assert_eq!(second.process().children(), []);
}

#[test]
fn a_large_module_is_parsed_once_unless_it_changes() {
    let home = Home::new();
    let uses_symbols = "
        .global .u32 numbers[2] = {5, 37};
        .global .u64 second = generic(numbers) + 4;
        .func (.param .u32 result) five() { st.param.u32 [result], 5; ret; }
        .global .u64 function = five;
        .entry sum(.param .u64 out) {
            .reg .u32 %a, %b;
            .reg .u64 %address;
            .param .u32 result;
            ld.global.u64 %address, [second];
            ld.u32 %a, [%address];
            ld.global.u64 %address, [function];
            signature: .callprototype (.param .u32 _) _ ();
            call (result), %address, (), signature;
            ld.param.u32 %b, [result];
            add.u32 %a, %a, %b;
            ld.param.u64 %address, [out];
            st.u32 [%address], %a;
        }";
    let text = ptx(&[&"// padding\n".repeat(30_000), uses_symbols, &answering("other", 7)]);
    let found_outline = |text: &str, kernel: &str, value: u32| {
        let mut client = Client::start(home.command().env("CUHIP_LOG", "debug"));
        client.load(text).expect(&format!("run {kernel}"), value).messages().contains("found the outline")
    };
    assert!(!found_outline(&text, "other", 7));
    // This kernel is compiled from the outline.
    assert!(found_outline(&text, "sum", 42));
    assert!(!found_outline(&text.replace("37", "38"), "sum", 43));

    let mut client = home.client();
    for _ in 0..2 {
        assert_ne!(client.ask(&client.loading(text.replace("add.u32", "add.u33"))), "ok");
    }
}

#[test]
fn without_a_disk_the_memory_still_serves() {
    let home = Home::new();
    for _ in 0..2 {
        let mut client = Client::start(home.command().env("CUDA_CACHE_DISABLE", "1"));
        assert_eq!(client.run_answer(1).compiles(), 1);
        assert_eq!(client.run_answer(1).compiles(), 0);
    }
    assert!(!home.path("cache").exists());
}

#[test]
fn gpus_of_one_kind_share_their_code() {
    only_if!(is_mock(), "the mock device");
    let home = Home::new();
    let mut command = home.command();
    let mut client =
        Client::start(command.env("CUDA_CACHE_DISABLE", "1").env("CUHIP_MOCK_DEVICES", "gfx1100,gfx1100,gfx942"));
    let compiles = [0, 1, 2].map(|device| client.expect(&format!("device {device}"), "ok").run_answer(1).compiles());
    assert_eq!(compiles, [1, 0, 1]);
}

#[test]
fn editing_one_kernel_recompiles_one() {
    let home = Home::new();
    assert_eq!(run_all_three(&mut home.client(), 3), 3);
    assert_eq!(run_all_three(&mut home.client(), 4), 1);
}

#[test]
fn a_key_holds_what_the_kernel_uses_and_nothing_else() {
    let module = |before: &str, start: u32, step: u32| {
        let caller = entry("answer", "", "ld.global.u32 %r0, [start]; call (%value), next, (%r0);");
        let next = device_function("next", &format!("add.u32 %x, %x, {step};"));
        ptx(&[before, &format!(".global .u32 start = {start};"), &next, &caller])
    };
    let home = Home::new();
    let mut client = home.client();
    let mut compiles = |text: String, value: u32| client.load(text).expect("run answer", value).compiles();
    assert_eq!(compiles(module("", 10, 1), 11), 1);
    let unrelated = format!("// a comment\n.global .u64 other = 5;\n{}", answering("neighbour", 0));
    assert_eq!(compiles(module(&unrelated, 10, 1), 11), 0);
    assert_eq!(compiles(module("", 20, 1), 21), 0, "an initial value is data, not code");
    assert_eq!(compiles(module("", 10, 2), 12), 1, "a callee has changed");
}

#[test]
fn options_that_change_the_code_change_the_key() {
    let folder = tempdir().unwrap();
    let variables = [("CUHIP_CACHE_DIR", folder.path().to_str().unwrap()), ("CUHIP_LOG", "info")];
    let finished = isolated(&variables, || {
        std::fs::remove_dir(folder.path()).unwrap();
        let gpu = gpu();
        for option in [
            (CU_JIT_OPTIMIZATION_LEVEL, 4),
            (CU_JIT_LOG_VERBOSE, 1),
            (CU_JIT_OPTIMIZATION_LEVEL, 1),
            (CU_JIT_MAX_REGISTERS, 32),
            (CU_JIT_GENERATE_LINE_INFO, 1),
        ] {
            assert_eq!(run_named(&gpu, Options::new(&[option]).load_text(&answer(1)).unwrap(), "answer"), 1);
            eprintln!("next");
        }
    });
    let compiles: Vec<_> =
        finished.stderr.split_terminator("next\n").map(|log| log.matches("compiled").count()).collect();
    assert_eq!(compiles[..5], [1, 0, 1, 1, 0]);
}

#[test]
fn another_comgr_compiles_afresh() {
    let comgr = StandIn::new();
    assert_eq!(comgr.home.client().run_answer(1).compiles(), 1);
    assert_eq!(Client::start(&mut comgr.command()).run_answer(1).compiles(), 1);
    assert_eq!(comgr.home.client().run_answer(1).compiles(), 0);
}

#[test]
fn source_and_bitcode_are_cached_too() {
    let (home, _gpu) = (Home::new(), gpu());
    let [cuda, hip] = ["", "#include <hip/hip_runtime.h>"].map(|before| amd::source(before, "5"));
    let bitcode = amd::bitcode(&amd::processor(), &cuda);
    for expected in [3, 0] {
        assert_eq!(home.client().load(&cuda).load(&hip).load(&bitcode).expect("run answer", 5).compiles(), expected);
    }
}

#[test]
fn a_damaged_entry_is_rebuilt() {
    let home = Home::new();
    run_all_three(&mut home.client(), 3);
    let damages: [fn(&mut Vec<u8>); 3] = [Vec::clear, |bytes| bytes.truncate(1000), |bytes| bytes[1000] ^= 1];
    for (entry, damage) in home.entries().iter().zip(damages) {
        let mut bytes = fs::read(entry).unwrap();
        damage(&mut bytes);
        fs::write(entry, bytes).unwrap();
    }
    assert_eq!(run_all_three(&mut home.client(), 3), 3);
    assert_eq!(run_all_three(&mut home.client(), 3), 0);
}

#[test]
fn the_entries_used_longest_ago_are_evicted() {
    let home = Home::new();
    home.client().run_answer(100);
    let bytes = || home.entries().iter().map(|entry| entry.metadata().unwrap().len()).sum::<u64>();
    let limit = bytes() * 5 / 2;
    let limited = || Client::start(home.command().env("CUDA_CACHE_MAXSIZE", limit.to_string()));
    assert_eq!(limited().run_answer(101).run_answer(100).run_answer(102).compiles(), 2);
    assert!(bytes() <= limit);
    let mut client = limited();
    assert_eq!([100, 102, 101].map(|value| client.run_answer(value).compiles()), [0, 0, 1]);
}

#[test]
fn the_folder_is_private_and_what_others_could_write_is_ignored() {
    let home = Home::new();
    home.client().run_answer(1);
    let (folder, entry) = (home.path("cache/v1"), home.entries().remove(0));
    assert_eq!([&folder, &entry].map(|path| path.metadata().unwrap().mode() & 0o777), [0o700, 0o600]);
    for path in [&entry, &folder] {
        fs::set_permissions(path, Permissions::from_mode(0o777)).unwrap();
        assert_eq!(home.client().run_answer(1).compiles(), 1);
    }
}

#[test]
fn the_default_folder_is_in_the_users_cache() {
    let home = Home::new();
    Client::start(home.command().env_remove("CUHIP_CACHE_DIR").env("XDG_CACHE_HOME", home.path("xdg"))).run_answer(1);
    assert_eq!(fs::read_dir(home.path("xdg/cuhip/kernels/v1")).unwrap().count(), 2, "an entry and the total");
}

/// Runs `prepare` in the new process.
fn before_exec(command: &mut Command, prepare: fn()) -> &mut Command {
    // SAFETY: each `prepare` makes only a system call.
    unsafe {
        command.pre_exec(move || {
            prepare();
            Ok(())
        })
    }
}

#[test]
fn a_read_only_folder_is_read() {
    const OVERRIDES_PERMISSIONS: libc::c_ulong = 1;
    let home = Home::new();
    home.client().run_answer(1);
    let set_mode = |mode| fs::set_permissions(home.path("cache/v1"), Permissions::from_mode(mode)).unwrap();
    set_mode(0o500);
    // SAFETY: the call takes no pointer. It fails only for a user who has no such power anyway.
    let obey_permissions = || _ = unsafe { libc::prctl(libc::PR_CAPBSET_DROP, OVERRIDES_PERMISSIONS) };
    let mut client = Client::start(before_exec(&mut home.command(), obey_permissions));
    let compiles = [1, 2].map(|value| client.run_answer(value).compiles());
    set_mode(0o700);
    assert_eq!((compiles, home.entries().len()), ([0, 1], 1));
}

#[test]
fn a_folder_that_cannot_be_made_or_has_gone_costs_only_time() {
    let home = Home::new();
    let beneath_a_file = write(&home.0, "file", "").join("cache");
    assert_eq!(Client::start(home.command().env("CUHIP_CACHE_DIR", beneath_a_file)).run_answer(1).compiles(), 1);
    let mut client = home.client();
    client.run_answer(1);
    fs::remove_dir_all(home.path("cache")).unwrap();
    client.run_answer(2);
    assert_eq!(home.entries().len(), 1);
}

fn on_failing_disk(home: &Home, how: &str) -> Client {
    let library = home.path("failing_disk.so");
    cc(include_str!("support/failing_disk.c"), &library, &[&"-shared", &"-fPIC"]);
    let preloaded = format!("{}:{}", library.display(), std::env::var("LD_PRELOAD").unwrap_or_default());
    Client::start(home.command().env("LD_PRELOAD", preloaded).env("FAILING_DISK", how))
}

#[test]
fn a_full_disk_costs_only_time() {
    let home = Home::new();
    let mut client = on_failing_disk(&home, "full");
    mentions(&client.run_answer(1).messages(), &["No space left"]);
    assert_eq!(fs::read_dir(home.path("cache/v1")).unwrap().count(), 1, "only the total is left");
    assert_eq!(home.client().run_answer(1).compiles(), 1);
}

#[test]
fn a_program_that_is_killed_while_it_writes_leaves_no_entry_and_no_lock() {
    let home = Home::new();
    let mut client = on_failing_disk(&home, "kill");
    assert_eq!(client.load(answer(1)).expect("run answer", "").finish().signal(), Some(libc::SIGKILL));
    assert_eq!(home.entries().len(), 0);
    assert_eq!([(); 2].map(|()| home.client().run_answer(1).compiles()), [1, 0]);
}

#[test]
fn sixteen_processes_compile_each_kernel_once() {
    let home = Home::new();
    let mut clients = [(); 16].map(|()| home.client());
    clients.iter_mut().for_each(|client| client.send(&client.loading(three_kernels(3))));
    assert_eq!(clients.each_mut().map(Client::answer), ["ok"; 16]);
    for (name, value) in [("one", "1"), ("two", "2"), ("three", "3")] {
        clients.iter_mut().for_each(|client| client.send(&format!("run {name}")));
        assert_eq!(clients.each_mut().map(Client::answer), [value; 16]);
    }
    assert_eq!(clients.iter_mut().map(Client::compiles).sum::<usize>(), 3);
}

#[test]
fn a_process_that_waits_for_another_takes_over_when_that_one_dies() {
    let comgr = StandIn::new();
    let [mut first, mut second] = [(); 2].map(|()| Client::start(&mut comgr.command()));
    let text = ptx(&[&answering("stand_in_hangs", 0)]);
    first.load(&text).send("run stand_in_hangs");
    comgr.hanging_worker();
    second.load(&text).send("run stand_in_hangs");
    eventually(|| second.process().open_files().iter().any(|file| file.extension().is_some_and(|end| end == "part")));
    assert_eq!(second.workers(), []);
    drop(first);
    eventually(|| comgr.events("hanging").len() == 2);
}

#[test]
fn a_process_waits_for_one_that_compiles_but_not_for_one_that_is_suspended() {
    let comgr = StandIn::new();
    let [mut first, mut second] = [(); 2].map(|()| Client::start(&mut comgr.command()));
    let text = ptx(&[&answering("stand_in_hangs", 0)]);
    first.load(&text).send("run stand_in_hangs");
    comgr.hanging_worker();
    let partial =
        first.process().open_files().into_iter().find(|file| file.extension().is_some_and(|end| end == "part"));
    let beat = || partial.as_ref().unwrap().metadata().unwrap().modified().unwrap();
    let earlier = beat();
    eventually(|| beat() != earlier);

    first.process().signal(libc::SIGSTOP);
    second.load(&text).send("run stand_in_hangs");
    eventually(|| comgr.events("hanging").len() == 2);
}

#[test]
fn a_process_that_is_suspended_while_it_counts_the_cache_stops_no_other() {
    let home = Home::new();
    home.client().run_answer(1);
    let total = fs::File::open(home.path("cache/v1/cuhip.total")).unwrap();
    total.lock().unwrap();
    home.client().run_answer(2);
    assert_eq!(home.entries().len(), 2);
}

#[test]
fn an_edited_header_is_compiled_again_however_it_is_included() {
    let home = Home::new();
    let header = home.path("my #1 $header.h").display().to_string();
    let forms = [
        format!("\u{feff}#include \"{header}\""),
        format!("/* settings */ %:include \\\n \"{header}\""),
        format!("#define QUOTED(name) #name\n#include QUOTED({})", home.path("plain.h").display()),
    ];
    let mut client = home.client();
    for (source, first) in forms.map(|form| amd::source(&form, "VALUE")).into_iter().zip([1, 3, 5]) {
        // One compile makes the PTX, and one its kernel.
        for (value, compiles) in [(first, 2), (first + 1, 2), (first, 0)] {
            for path in [&header, home.path("plain.h").to_str().unwrap()] {
                fs::write(path, format!("#define VALUE {value}\n")).unwrap();
            }
            assert_eq!(client.load(&source).expect("run answer", value).compiles(), compiles, "{source}");
        }
    }
}

#[test]
fn a_header_that_appears_is_noticed() {
    let home = Home::new();
    let test = format!("#if __has_include({:?})\n#define VALUE 2\n#else\n#define VALUE 1\n#endif", home.path("new.h"));
    let source = amd::source(&test, "VALUE");
    home.client().load(&source).expect("run answer", 1);
    write(&home.0, "new.h", "");
    home.client().load(&source).expect("run answer", 2);
}

#[test]
fn a_source_that_reads_no_file_starts_no_compiler_the_second_time() {
    let (home, source) = (Home::new(), amd::source("#include <cuda_runtime.h>", "3"));
    let workers = [(); 2].map(|()| home.client().load(&source).expect("run answer", 3).workers().len());
    assert_eq!(workers, [1, 0]);
}
