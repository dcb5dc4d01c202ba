//! `cuLink*`.

use crate::options::{hungry, registers_of_hungry};
use crate::support::client::Home;
use crate::support::*;

struct Link {
    state: CUlinkState,
    options: Options,
}

impl Link {
    fn new(options: &[(CUjit_option, usize)]) -> Self {
        let mut options = Options::new(options);
        let (count, keys, values) = options.parts();
        Self { state: get!(cuLinkCreate_v2(count, keys, values, _)), options }
    }

    fn add(&self, kind: CUjitInputType, input: impl AsRef<[u8]>) -> CUresult {
        let (data, size) = (input.as_ref().as_ptr().cast_mut().cast(), input.as_ref().len());
        status!(cuLinkAddData_v2(self.state, kind, data, size, c"part".as_ptr(), 0, null_mut(), null_mut()))
    }

    #[track_caller]
    fn of(kind: CUjitInputType, inputs: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let link = Self::new(&[]);
        for input in inputs {
            assert_eq!(link.add(kind, input), CUDA_SUCCESS, "{}", link.options.errors());
        }
        link
    }

    fn complete(&self) -> Result<Vec<u8>, (CUresult, String)> {
        let (mut image, mut size) = (null_mut(), 0);
        match status!(cuLinkComplete(self.state, &mut image, &mut size)) {
            // SAFETY: the image lives until the link is destroyed.
            CUDA_SUCCESS => Ok(unsafe { std::slice::from_raw_parts(image.cast(), size) }.to_vec()),
            code => Err((code, self.options.errors())),
        }
    }

    #[track_caller]
    fn module(&self) -> CUmodule {
        load(self.complete().unwrap()).unwrap()
    }

    #[track_caller]
    fn is_refused_for(&self, name: &str) {
        let (code, log) = self.complete().unwrap_err();
        assert_eq!(code, CUDA_ERROR_INVALID_SOURCE, "{log}");
        mentions(&log, &[name]);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        status!(cuLinkDestroy(self.state));
    }
}

fn declared(name: &str) -> String {
    format!(".extern .func (.reg .b32 %y) {name}(.reg .b32 %a);")
}

fn caller_of(name: &str) -> String {
    ptx(&[&declared(name), &entry("answer", "", &format!("mov.u32 %r0, 10; call (%value), {name}, (%r0);"))])
}

fn tripled() -> String {
    ptx(&[&device_function("tripled", "mul.lo.u32 %x, %x, 3;")])
}

const AMD_DECLARATIONS: &str =
    r#"extern "C" __attribute__((device)) unsigned tripled(unsigned); extern __attribute__((device)) unsigned base;"#;
const AMD_DEFINITIONS: &str = r#"extern "C" __attribute__((device)) unsigned tripled(unsigned x) { return 3 * x; } __attribute__((device)) unsigned base = 5;"#;

#[test]
fn dozens_of_modules_link_and_the_result_runs_in_another_process() {
    const STEPS: u32 = 40;
    let gpu = gpu();
    // Each step adds its own `private`, and the `shown` of the next module.
    let step = |index: u32| {
        let next = index + 1;
        let body = format!(
            ".reg .b32 %t; ld.global.u32 %t, [private]; add.u32 %x, %x, %t; ld.global.u32 %t, [shown{next}];
             add.u32 %t, %x, %t; call (%x), step{next}, (%t);"
        );
        let variables = format!(
            ".global .u32 private = {index}; .visible .global .u32 shown{index} = 1000; .extern .global .u32 shown{next};"
        );
        ptx(&[&variables, &declared(&format!("step{next}")), &device_function(&format!("step{index}"), &body)])
    };
    let last =
        ptx(&[&format!(".visible .global .u32 shown{STEPS} = 1000;"), &device_function(&format!("step{STEPS}"), "")]);
    let link = Link::of(CU_JIT_INPUT_PTX, (0..STEPS).map(step).chain([caller_of("step0"), last]));
    let (image, sum) = (link.complete().unwrap(), 10 + (0..STEPS).sum::<u32>() + 1000 * STEPS);
    ok!(cuLinkDestroy(link.state));
    fails!(cuLinkDestroy(link.state), CUDA_ERROR_INVALID_HANDLE);

    let module = load(&image).unwrap();
    ok!(cuMemsetD32_v2(get!(cuModuleGetGlobal_v2(_, null_mut(), module, c"shown7".as_ptr())), 1001, 1));
    assert_eq!(run_named(&gpu, module, "answer"), sum + 1);
    Home::new().client().load(&image).expect("run answer", sum);
}

#[test]
fn files_fatbins_archives_and_earlier_results_are_inputs() {
    let (gpu, folder) = (gpu(), tempdir().unwrap());
    let fatbin =
        containers::fatbin(&[containers::fatbin_entry(containers::PTX, 75, containers::ZSTD, tripled().as_bytes())]);
    let object = containers::host_library("__nv_relfatbin", std::slice::from_ref(&fatbin));
    let earlier = Link::of(CU_JIT_INPUT_PTX, [tripled()]).complete().unwrap();
    for (kind, input) in [
        (CU_JIT_INPUT_LIBRARY, containers::archive(std::slice::from_ref(&object))),
        (CU_JIT_INPUT_OBJECT, object),
        (CU_JIT_INPUT_FATBINARY, fatbin),
        (CU_JIT_INPUT_CUBIN, earlier),
    ] {
        let (link, path) =
            (Link::of(CU_JIT_INPUT_PTX, [caller_of("tripled")]), c_path(&write(&folder, "input", input)));
        ok!(cuLinkAddFile_v2(link.state, kind, path.as_ptr(), 0, null_mut(), null_mut()));
        assert_eq!(run_named(&gpu, link.module(), "answer"), 30);
    }
}

#[test]
fn the_first_versions_of_the_calls_work_too() {
    let (gpu, folder, mut caller) = (gpu(), tempdir().unwrap(), caller_of("tripled"));
    let state = get!(cuLinkCreate(0, null_mut(), null_mut(), _));
    let path = c_path(&write(&folder, "input", tripled()));
    ok!(cuLinkAddData(
        state,
        CU_JIT_INPUT_PTX,
        caller.as_mut_ptr().cast(),
        caller.len(),
        null(),
        0,
        null_mut(),
        null_mut()
    ));
    ok!(cuLinkAddFile(state, CU_JIT_INPUT_PTX, path.as_ptr(), 0, null_mut(), null_mut()));
    let module = get!(cuModuleLoadData(_, get!(cuLinkComplete(state, _, null_mut()))));
    ok!(cuLinkDestroy(state));
    assert_eq!(run_named(&gpu, module, "answer"), 30);
}

#[test]
fn amd_objects_bitcode_and_source_link_with_each_other() {
    let (gpu, target) = (gpu(), amd::processor());
    let caller = amd::source(AMD_DECLARATIONS, "tripled(base)");
    let [object, bitcode] =
        [amd::relocatable, amd::bitcode].map(|make| [make(&target, &caller), make(&target, AMD_DEFINITIONS)]);
    let source = caller.into_bytes();
    for inputs in
        [[&object[0], &object[1]], [&bitcode[0], &bitcode[1]], [&bitcode[0], &object[1]], [&source, &bitcode[1]]]
    {
        assert_eq!(run_named(&gpu, Link::of(CU_JIT_INPUT_OBJECT, inputs).module(), "answer"), 15);
    }
    Link::of(CU_JIT_INPUT_OBJECT, [&object[0]]).is_refused_for("tripled");
    let foreign = amd::relocatable(amd::other_than(&target), AMD_DEFINITIONS);
    assert_eq!(Link::new(&[]).add(CU_JIT_INPUT_OBJECT, foreign), CUDA_ERROR_NO_BINARY_FOR_GPU);
}

#[test]
fn ptx_and_amd_objects_share_an_image_but_no_symbols() {
    let (gpu, target) = (gpu(), amd::processor());
    let object = amd::relocatable(&target, &amd::source("", "1"));
    let image = Link::of(CU_JIT_INPUT_CUBIN, [counting().as_bytes(), &object]).complete().unwrap();
    assert_eq!(get!(cuModuleGetFunctionCount(_, load(&image).unwrap())), 4);
    assert_eq!(run_named(&gpu, load(&image).unwrap(), "bump"), 8);
    Home::new().client().load(&image).expect("run answer", 1).expect("run bump", 8);

    Link::of(CU_JIT_INPUT_CUBIN, [answer(2).as_bytes(), &object]).is_refused_for("answer");
    let callee = amd::relocatable(&target, AMD_DEFINITIONS);
    Link::of(CU_JIT_INPUT_CUBIN, [caller_of("tripled").as_bytes(), &callee]).is_refused_for("tripled");
}

#[test]
fn a_missing_or_doubled_symbol_is_named() {
    let _gpu = gpu();
    Link::of(CU_JIT_INPUT_PTX, [caller_of("tripled")]).is_refused_for("tripled");
    Link::of(CU_JIT_INPUT_PTX, [tripled(), tripled()]).is_refused_for("tripled");
    let reader = ptx(&[".extern .global .u32 elsewhere;", &entry("answer", "", "ld.global.u32 %value, [elsewhere];")]);
    Link::of(CU_JIT_INPUT_PTX, [reader]).is_refused_for("elsewhere");
}

#[test]
fn a_bad_input_is_logged_and_leaves_the_link_usable() {
    let gpu = gpu();
    let link = Link::new(&[(CU_JIT_LOG_VERBOSE, 1), (CU_JIT_WALL_TIME, 0)]);
    fails!(link.add(CU_JIT_INPUT_PTX, broken()), CUDA_ERROR_INVALID_PTX);
    mentions(&link.options.errors(), &["part:8:", "frobnicate"]);
    fails!(link.add(CU_JIT_INPUT_PTX, "plain words"), CUDA_ERROR_INVALID_IMAGE);
    fails!(link.add(CU_JIT_INPUT_PTX, ""), CUDA_ERROR_INVALID_VALUE);
    fails!(link.add(CU_JIT_NUM_INPUT_TYPES, answer(1)), CUDA_ERROR_INVALID_VALUE);
    fails!(link.add(CU_JIT_INPUT_CUBIN, containers::cubin(86, None)), CUDA_ERROR_NO_BINARY_FOR_GPU);
    let missing =
        status!(cuLinkAddFile_v2(link.state, CU_JIT_INPUT_PTX, c"/no/such/file".as_ptr(), 0, null_mut(), null_mut()));
    assert_eq!(missing, CUDA_ERROR_FILE_NOT_FOUND);

    ok!(link.add(CU_JIT_INPUT_PTX, answer(1)));
    assert_eq!(run_named(&gpu, link.module(), "answer"), 1);
    mentions(&link.options.information(), &["part"]);
    assert_ne!(link.options.value(CU_JIT_WALL_TIME), 0);
    fails!(link.add(CU_JIT_INPUT_PTX, tripled()), CUDA_ERROR_INVALID_VALUE);
    assert_eq!(link.complete().unwrap_err().0, CUDA_ERROR_INVALID_HANDLE);
}

#[test]
fn a_links_register_limit_travels_with_its_image() {
    let gpu = gpu();
    let link = Link::new(&[(CU_JIT_MAX_REGISTERS, 64)]);
    ok!(link.add(CU_JIT_INPUT_PTX, hungry()));
    assert!(registers_of_hungry(&gpu, link.module()) <= 64);
}

#[test]
fn an_empty_link_gives_an_empty_module() {
    let _gpu = gpu();
    assert_eq!(get!(cuModuleGetFunctionCount(_, Link::new(&[]).module())), 0);
}
