//! JIT options and their logs.

use crate::support::*;

#[test]
fn the_error_log_is_cut_to_fit_and_its_size_is_its_length() {
    let _gpu = gpu();
    for capacity in [1, 10, 4000] {
        let mut options = Options::new(&[(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, capacity)]);
        let (code, log) = options.load_text(&broken()).unwrap_err();
        assert_eq!((code, options.value(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)), (CUDA_ERROR_INVALID_PTX, log.len()));
        assert!(if capacity == 4000 { log.contains("frobnicate") } else { log.len() == capacity - 1 }, "{log}");
    }
}

#[test]
fn a_good_load_leaves_empty_logs_unless_it_is_verbose() {
    let _gpu = gpu();
    let mut quiet = Options::new(&[]);
    quiet.load_text(&answer(1)).unwrap();
    assert_eq!([quiet.information(), quiet.errors()], ["", ""]);
    let mut verbose = Options::new(&[(CU_JIT_LOG_VERBOSE, 1)]);
    verbose.load_text(&assorted()).unwrap();
    mentions(&verbose.information(), &["tiled", "mixed"]);
    assert_eq!(verbose.value(CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES), verbose.information().len());
}

#[test]
fn the_compilers_warnings_reach_the_information_log() {
    let _gpu = gpu();
    let mut options = Options::new(&[]);
    options.load_text(&amd::source("#warning take care", "1")).unwrap();
    mentions(&options.information(), &["take care"]);
}

#[test]
fn figures_come_back_through_their_values() {
    let _gpu = gpu();
    let mut options = Options::new(&[(CU_JIT_WALL_TIME, 0), (CU_JIT_THREADS_PER_BLOCK, 1)]);
    options.load_text(&ptx(&[&entry("bounded", ".maxntid 96", "")])).unwrap();
    assert!(f32::from_bits(options.value(CU_JIT_WALL_TIME) as u32).is_normal());
    assert_eq!(options.value(CU_JIT_THREADS_PER_BLOCK), 96);
}

/// A kernel that wants many registers, since all its volatile loads come before the first store.
pub fn hungry() -> String {
    let each = |line: fn(usize) -> String| (0..100).map(line).collect::<String>();
    let loads = each(|index| format!("ld.volatile.global.u32 %many{index}, [%rd0+{}];\n", 4 * index));
    let stores = each(|index| format!("st.volatile.global.u32 [%rd0+{}], %many{index};\n", 4 * (99 - index)));
    let start =
        ".reg .b32 %many<100>; ld.param.u64 %rd0, [out]; mov.u32 %r0, %tid.x; mad.wide.u32 %rd0, %r0, 400, %rd0;";
    ptx(&[&entry("hungry", "", &format!("{start}\n{loads}{stores}mov.u32 %value, %many99;"))])
}

/// Runs `hungry`, and gives its registers.
pub fn registers_of_hungry(gpu: &Gpu, module: CUmodule) -> i32 {
    let (function, data) = (gpu.function(module, "hungry"), gpu.upload(&Vec::from_iter(0..100_u32)));
    gpu.launch(function, 1, 1, params![data]);
    assert_eq!(gpu.read::<u32>(data, 100), Vec::from_iter((0..100).rev()));
    get!(cuFuncGetAttribute(_, CU_FUNC_ATTRIBUTE_NUM_REGS, function))
}

#[test]
fn the_register_limit_holds() {
    let gpu = gpu();
    let registers = |options: &[_]| registers_of_hungry(&gpu, Options::new(options).load_text(&hungry()).unwrap());
    assert!(registers(&[]) > 64);
    for limit in [24, 38, 57, 64] {
        assert!(registers(&[(CU_JIT_MAX_REGISTERS, limit)]) as usize <= limit, "{limit}");
    }
}

#[test]
fn bad_options_are_refused() {
    let _gpu = gpu();
    for option in
        [(9999, 0), (CU_JIT_OPTIMIZATION_LEVEL, 5), (CU_JIT_MAX_REGISTERS, 0), (CU_JIT_GLOBAL_SYMBOL_COUNT, 1)]
    {
        assert_eq!(
            Options::new(&[option]).load_text(&answer(1)).unwrap_err().0,
            CUDA_ERROR_INVALID_VALUE,
            "{option:?}"
        );
    }
    let image = terminated(answer(1));
    let result =
        status!(cuModuleLoadDataEx(&mut CUmodule::default(), image.as_ptr().cast(), 1, null_mut(), null_mut()));
    assert_eq!(result, CUDA_ERROR_INVALID_VALUE);
}
