//! Each kind of image, from the load call to a kernel's result.

use crate::support::client::{Client, Home};
use crate::support::containers::*;
use crate::support::stand_in::StandIn;
use crate::support::{ptx, *};

#[track_caller]
fn result_of(gpu: &Gpu, image: impl AsRef<[u8]>) -> u32 {
    run_named(gpu, load(image).unwrap(), "answer")
}

fn ptx_entry(sm: usize, flags: u64) -> Vec<u8> {
    fatbin_entry(PTX, sm, flags, answer(sm as u32).as_bytes())
}

fn sass_only() -> Vec<u8> {
    fatbin(&[80, 90].map(|sm| fatbin_entry(SASS, sm, 0, &cubin(sm, None))))
}

#[test]
fn a_fatbin_gives_its_best_ptx() {
    let gpu = gpu();
    for flags in [0, LZ4, ZSTD] {
        let entries = [52, 90, 80].map(|sm| ptx_entry(sm, flags));
        assert_eq!(
            result_of(&gpu, fatbin(&[&entries[..], &[fatbin_entry(SASS, 86, 0, &cubin(86, None))]].concat())),
            80
        );
    }
    let image = fatbin(&[ptx_entry(75, ZSTD)]);
    let wrapper = pack(&[(0x4662_43B1, 4), (1, 4), (image.as_ptr() as usize, 8), (0, 8)]);
    assert_eq!(result_of(&gpu, wrapper), 75);
    assert_eq!(result_of(&gpu, host_library(".nv_fatbin", &[sass_only(), image])), 75);
}

#[test]
fn a_cubin_loads_from_its_debug_text() {
    assert_eq!(result_of(&gpu(), cubin(86, Some(answer(1).as_bytes()))), 1);
}

#[test]
fn sass_is_refused_with_its_architectures_its_library_and_the_cure() {
    let (_gpu, folder) = (gpu(), tempdir().unwrap());
    let bytes: String = sass_only().iter().map(|byte| format!("{byte},")).collect();
    let path = folder.path().join("libvendor_kernels.so");
    cc(&format!("const unsigned char image[] = {{{bytes}}};"), &path, &[&"-shared", &"-fPIC"]);
    // SAFETY: the library holds only that array, and is never closed.
    let image = unsafe { libc::dlsym(libc::dlopen(c_path(&path).as_ptr(), libc::RTLD_NOW), c"image".as_ptr()) };
    let (code, message) = Options::new(&[]).load(image).unwrap_err();
    assert_eq!(code, CUDA_ERROR_NO_BINARY_FOR_GPU);
    mentions(&message, &["sm_80, sm_90", path.to_str().unwrap(), "-gencode arch=compute_86,code=compute_86"]);

    let program = std::env::current_exe().unwrap();
    refused(sass_only(), CUDA_ERROR_NO_BINARY_FOR_GPU, &[program.file_name().unwrap().to_str().unwrap()]);
}

#[test]
fn a_bundle_gives_the_entry_for_the_gpu_packed_or_not() {
    let (gpu, target) = (gpu(), amd::processor());
    let other = amd::other_than(&target);
    let plain = bundle(&[(other, &amd::answer_object(other, 1)), (&target, &amd::answer_object(&target, 2))]);
    for (version, method) in [(1, 0), (2, 1), (3, 1)] {
        assert_eq!(result_of(&gpu, compressed_bundle(version, method, &plain)), 2);
    }
    let mut module = CUmodule::NULL;
    let calls = record_hip(|| ok!(cuModuleLoadData(&mut module, plain.as_ptr().cast())));
    let given = calls.iter().find(|call| call.name == "hipModuleLoadData").unwrap().arguments()[1];
    assert!(plain.as_ptr_range().contains(&(given as *const u8)), "the entry was copied");
    assert_eq!(run_named(&gpu, module, "answer"), 2);
}

#[test]
fn of_two_gpus_the_one_without_code_fails_alone() {
    only_if!(is_mock(), "the mock device");
    let (home, _gpu) = (Home::new(), gpu());
    let by_xnack = [("gfx942:xnack+", 1), ("gfx942:xnack-", 2)].map(|(id, value)| (id, amd::answer_object(id, value)));
    let image = bundle(&by_xnack.each_ref().map(|(id, object)| (*id, &object[..])));
    let mut client = Client::start(home.command().env("CUHIP_MOCK_DEVICES", "gfx1100,gfx942"));
    client.expect(&client.loading(&image), "CUDA_ERROR_NO_BINARY_FOR_GPU");
    mentions(&client.messages(), &["no code for gfx1100", "gfx942:xnack+", "--offload-arch=gfx1100"]);
    client.expect("device 1", "ok").load(&image).expect("run answer", 2);
    client.run_answer(3).expect("device 0", "ok").run_answer(3);
}

#[test]
fn a_library_serves_the_gpus_that_it_has_code_for() {
    only_if!(is_mock(), "the mock device");
    isolated(&[("CUHIP_MOCK_DEVICES", "gfx1100,gfx942")], || {
        let gpu = gpu();
        let library = library(bundle(&[("gfx942", &amd::answer_object("gfx942", 4))]));
        let kernel = as_function(get!(cuLibraryGetKernel(_, library, c"answer".as_ptr())));
        fails!(gpu.try_launch(kernel, 1, 1, 0, CUstream::NULL, params![0_u64]), CUDA_ERROR_NO_BINARY_FOR_GPU);
        get!(cuCtxCreate_v2(_, 0, 1));
        assert_eq!(run(&gpu, kernel), 4);
    });
}

#[test]
fn objects_and_bitcode_are_finished_and_other_gpus_are_refused() {
    let (gpu, target) = (gpu(), amd::processor());
    let (source, other) = (amd::source("", "3"), amd::other_than(&target));
    for make in [amd::code_object, amd::relocatable, amd::bitcode] {
        assert_eq!(result_of(&gpu, make(&target, &source)), 3);
        refused(make(other, &source), CUDA_ERROR_NO_BINARY_FOR_GPU, &[&target, other]);
    }
    let with_library =
        amd::source("extern \"C\" __attribute__((device)) float __ocml_sqrt_f32(float);", "__ocml_sqrt_f32(*out + 49)");
    assert_eq!(result_of(&gpu, amd::bitcode(&target, &with_library)), 7);
}

#[test]
fn a_damaged_code_object_never_reaches_hip() {
    let _gpu = gpu();
    let mut object = amd::answer_object(&amd::processor(), 1);
    let sections = object.len() - 256;
    object[sections..].fill(0x7f);
    let calls = record_hip(|| refused(object, CUDA_ERROR_INVALID_IMAGE, &["code object"]));
    assert_eq!(calls.len(), 0, "{calls:?}");
}

#[test]
fn an_image_that_ends_before_it_says_is_refused_without_a_crash() {
    const PAGE: usize = 4096;
    let _gpu = gpu();
    let image = fatbin(&[ptx_entry(75, 0)]);
    // SAFETY: the mapping is new. The start of the image is put at the end of its first page.
    let start = unsafe {
        let pages = libc::mmap(null_mut(), 2 * PAGE, libc::PROT_NONE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0);
        libc::mprotect(pages, PAGE, libc::PROT_READ | libc::PROT_WRITE);
        pages.byte_add(PAGE - 96).copy_from(image.as_ptr().cast(), 96);
        pages.byte_add(PAGE - 96)
    };
    assert_eq!(Options::new(&[]).load(start).unwrap_err().0, CUDA_ERROR_INVALID_IMAGE);
}

#[test]
fn a_decompression_bomb_is_refused() {
    let _gpu = gpu();
    let bomb = fatbin(&[raw_fatbin_entry(PTX, 75, ZSTD, &zstd(&[0; 1 << 16]), 1 << 32)]);
    refused(bomb, CUDA_ERROR_INVALID_IMAGE, &["too large", "limit"]);
}

#[test]
fn source_compiles_and_its_errors_reach_the_caller() {
    let gpu = gpu();
    let cuda = "extern \"C\" __global__ void answer(unsigned *out) { *out = 4 + blockDim.x + threadIdx.x; }";
    assert_eq!(result_of(&gpu, cuda), 5);
    assert_eq!(
        result_of(
            &gpu,
            format!("#include <hip/hip_runtime.h>\n{}", cuda.replace("threadIdx.x", "__hip_get_block_dim_x()"))
        ),
        6
    );
    refused(cuda.replace("4 +", "undeclared +"), CUDA_ERROR_INVALID_SOURCE, &[":1:", "undeclared identifier"]);
}

#[test]
fn spirv_is_translated_once_when_nothing_else_fits_or_when_forced() {
    let (comgr, _gpu, target) = (StandIn::new(), gpu(), amd::processor());
    write(&comgr.home.0, "translated.bc", amd::bitcode(&target, &amd::source("", "1")));
    let alone = bundle(&[("amdgcnspirv", &spirv())]);
    let beside_native = bundle(&[("amdgcnspirv", &spirv()), (&target, &amd::answer_object(&target, 2))]);

    let mut client = Client::start(comgr.command().env("CUDA_CACHE_DISABLE", "1"));
    assert_eq!(client.load(&beside_native).expect("run answer", 2).compiles(), 0);
    // The mock's GPUs are all of one kind.
    for device in 0..if is_mock() { 2 } else { 1 } {
        client.expect(&format!("device {device}"), "ok").load(&alone).expect("run answer", 1);
    }
    assert_eq!(["translated", "linked-libraries"].map(|event| comgr.events(event).len()), [1, 1]);
    Client::start(comgr.command().env("CUHIP_FORCE_SPIRV", "1")).load(&beside_native).expect("run answer", 1);
}

#[test]
fn a_comgr_without_the_translator_says_so() {
    // The ROCm builds that go with the mock have none, and a real machine's may.
    only_if!(is_mock(), "the mock");
    isolated(&[("PATH", "/nowhere")], || {
        let _gpu = gpu();
        refused(bundle(&[("amdgcnspirv", &spirv())]), CUDA_ERROR_NO_BINARY_FOR_GPU, &["no SPIR-V translator"]);
    });
}

#[test]
fn real_spirv_runs_through_an_installed_translator() {
    let is_installed = std::process::Command::new("llvm-spirv-19").arg("--version").output().is_ok();
    only_if!(is_installed && amd::llvm_version() >= 19, "llvm-spirv-19, and a comgr that reads its bitcode");
    let (gpu, image) = (gpu(), bundle(&[("amdgcnspirv", include_bytes!("spirv.spv"))]));
    let (out, terms) = (gpu.zeros(8), [10, 20, 30, 9_f32.to_bits()]);
    gpu.launch(gpu.function(load(image).unwrap(), "sum"), 1, 96, params![out, terms]);
    let near = |t: u32| terms[t as usize % 3] + 1 + 10 + [3, 4][t as usize % 2] + 3 + t.count_ones();
    assert_eq!(gpu.read::<u32>(out, 2), [(0..96).map(|t| t * near(95 - t)).sum(), 512]);
    let unknown_opcode = [&include_bytes!("spirv.spv")[..20], &[0xFF, 0xFF, 1, 0]].concat();
    refused(bundle(&[("amdgcnspirv", &unknown_opcode)]), CUDA_ERROR_INVALID_SOURCE, &["did not translate"]);
}

#[test]
fn the_output_of_cuhip_compile_loads() {
    let (gpu, folder, target) = (gpu(), tempdir().unwrap(), amd::processor());
    for (text, kernel, value) in
        [(answer(1), "answer", 1), (counting(), "bump", 8), (ptx(&[&answering("$odd", 2)]), "$odd", 2)]
    {
        let (input, output) = (write(&folder, "input.ptx", text), folder.path().join("output"));
        Finished::run(cuhip().args(["compile", "--arch", &target]).arg(input).arg("-o").arg(&output));
        assert_eq!(run_named(&gpu, load(std::fs::read(output).unwrap()).unwrap(), kernel), value);
    }
}

#[test]
fn only_what_is_compiled_chooses_the_language() {
    let gpu = gpu();
    let language = |before: &str, after: &str| {
        let which = "#ifdef __HIPCC_RTC__\n#define HIP 1\n#else\n#define HIP 0\n#endif";
        result_of(&gpu, amd::source(&format!("{before}\n{which}"), &format!("HIP + {after}")))
    };
    let mentions = "// <hip/hip_runtime.h>\n#if 0\n#include <hip/hip_runtime.h>\n#endif";
    assert_eq!(language(mentions, "0 * sizeof(\"hipThreadIdx_x\")"), 0);
    assert_eq!(language("/**/ # include \"hip/hip_runtime.h\"", "0"), 1);
    assert_eq!(language("", "hipThreadIdx_x"), 1);
}

#[test]
fn text_with_any_line_ends_loads_and_wide_text_is_named() {
    let (gpu, text) = (gpu(), format!("// a comment\n{}", answer(4)));
    assert_eq!(result_of(&gpu, text.replace('\n', "\r")), 4);
    let wide: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    refused(wide, CUDA_ERROR_INVALID_IMAGE, &["UTF-16"]);
}

#[test]
fn one_bundle_serves_several_gpus() {
    let (gpu, folder, target) = (gpu(), tempdir().unwrap(), amd::processor());
    let part = |name, value| fatbin(&[fatbin_entry(PTX, 75, 0, ptx(&[&answering(name, value)]).as_bytes())]);
    for image in [part("answer", 1), host_library(".nv_fatbin", &[part("other", 2), part("answer", 1)])] {
        let (input, output) = (write(&folder, "input", image), folder.path().join("output"));
        let both = format!("--arch={},{target}", amd::other_than(&target));
        Finished::run(cuhip().args(["compile", &both]).arg(input).arg("-o").arg(&output));
        assert_eq!(result_of(&gpu, std::fs::read(output).unwrap()), 1);
    }
}
