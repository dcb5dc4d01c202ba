//! Versions, properties, and what is refused before rocFFT sees it.

use crate::support::*;

#[test]
fn each_major_has_its_version() {
    only_if!(is_cuhip(), "cuhip");
    assert_eq!([MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL].map(|part| get!(cufftGetProperty(part, _))), [12, 0, 0]);
    assert_eq!(get!(cufftGetVersion(_)), 12_000);
    fails!(cufftGetProperty(3, &mut 0), CUFFT_INVALID_TYPE);
    let (older, mut version) = (library_symbol("cufft", 12, "cufftGetVersion"), 0);
    ok!(std::mem::transmute::<*mut c_void, unsafe extern "C" fn(*mut i32) -> u32>(older)(&mut version));
    assert_eq!(version, 11_401);
}

#[test]
fn properties_read_back_until_the_plan_is_made() {
    let (_gpu, plan) = (start(), get!(cufftCreate(_)));
    let [patience, threads] = [NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT, NVFFT_PLAN_PROPERTY_INT64_MAX_NUM_HOST_THREADS];
    ok!(cufftSetPlanPropertyInt64(plan, patience, 1));
    assert_eq!(get!(cufftGetPlanPropertyInt64(plan, patience, _)), 1);
    if is_cuhip() {
        ok!(cufftSetPlanPropertyInt64(plan, threads, 3));
        assert_eq!(get!(cufftGetPlanPropertyInt64(plan, threads, _)), 3);
    }
    ok!(cufftResetPlanProperty(plan, patience));
    assert_eq!(get!(cufftGetPlanPropertyInt64(plan, patience, _)), 0);
    fails!(cufftSetPlanPropertyInt64(plan, 9, 1), CUFFT_INVALID_VALUE);
    get!(cufftMakePlan1d(plan, 8, CUFFT_C2C, 1, _));
    fails!(cufftSetPlanPropertyInt64(plan, patience, 1), CUFFT_NOT_SUPPORTED);
    fails!(cufftMakePlan1d(plan, 8, CUFFT_C2C, 1, &mut 0), CUFFT_INVALID_PLAN);
}

#[test]
fn bad_shapes_get_nvidias_status() {
    const COMPLEX_BFLOAT16: u32 = 15;
    let (_gpu, out, plan) = (start(), Array::scalar(I64), get!(cufftCreate(_)));
    let (twos, huge) = (Array::of(I32, &[2.0; 4]), Array::of(I64, &[1e12; 2]));
    let (brain, none) = (COMPLEX_BFLOAT16, 0);
    let cases = [
        (attempt!("Plan1d", out, 0, CUFFT_C2C, 1), CUFFT_INVALID_SIZE),
        (attempt!("Plan1d", out, 8, CUFFT_C2C, 0), CUFFT_INVALID_SIZE),
        (attempt!("Plan1d", out, 8, 5, 1), CUFFT_INVALID_TYPE),
        (attempt!("Plan1d", none, 8, CUFFT_C2C, 1), CUFFT_INVALID_VALUE),
        (attempt!("Plan3d", out, 2, 0, 2, CUFFT_R2C), CUFFT_INVALID_SIZE),
        (attempt!("PlanMany", out, 4, twos, none, 1, 0, none, 1, 0, CUFFT_C2C, 1), CUFFT_INVALID_VALUE),
        (attempt!("PlanMany", out, 1, none, none, 1, 0, none, 1, 0, CUFFT_C2C, 1), CUFFT_INVALID_VALUE),
        (attempt!("PlanMany", out, 1, twos, twos, 0, 2, twos, 1, 2, CUFFT_C2C, 1), CUFFT_INVALID_VALUE),
        (attempt!("PlanMany", out, 1, twos, twos, 1, 0, twos, 1, 2, CUFFT_C2C, 2), CUFFT_INVALID_VALUE),
        (attempt!("MakePlanMany64", plan, 2, huge, none, 1, 0, none, 1, 0, CUFFT_C2C, 1, out), CUFFT_INVALID_SIZE),
        (attempt!("XtMakePlanMany", plan, 1, huge, none, 1, 0, S, none, 1, 0, Z, 1, out, Z), CUFFT_INVALID_TYPE),
        (
            attempt!("XtMakePlanMany", plan, 1, huge, none, 1, 0, brain, none, 1, 0, brain, 1, out, brain),
            CUFFT_NOT_SUPPORTED,
        ),
        (attempt!("MakePlan1d", -1, 0, CUFFT_C2C, 1, out), CUFFT_INVALID_PLAN),
        (attempt!("GetSize", plan, out), CUFFT_INVALID_PLAN),
    ];
    assert_eq!(cases.map(|(got, _)| got), cases.map(|(_, expected)| expected));
    if is_cuhip() {
        out.expect_changes([]);
    }
}

#[test]
fn the_plan_decides_the_type_whatever_the_functions_name() {
    let (_gpu, x, y) = (start(), Array::some(C, 8), Array::some(C, 8));
    run!("ExecZ2Z", eights(1), x, y, FORWARD);
    y.expect(fourier(&x.values, &[8], FORWARD));
}

#[test]
fn a_bad_transform_touches_nothing() {
    only_if!(is_cuhip(), "cuhip");
    let (_gpu, plan, x) = (start(), eights(1), Array::some(Z, 9));
    let cases = [
        (attempt!("ExecC2C", get!(cufftCreate(_)), x, x, FORWARD), CUFFT_INVALID_PLAN),
        (attempt!("ExecC2C", plan, x, x, 0), CUFFT_INVALID_VALUE),
        (attempt!("ExecC2C", plan, 0, x, FORWARD), CUFFT_INVALID_VALUE),
        (attempt!("ExecC2C", plan, x, x.address + 4, FORWARD), CUFFT_INVALID_VALUE),
        (attempt!("ExecC2R", Odd::new().plan, x, x), CUFFT_INVALID_VALUE),
        (attempt!("Destroy", plan), CUFFT_SUCCESS),
        (attempt!("ExecC2C", plan, x, x, FORWARD), CUFFT_INVALID_PLAN),
        (attempt!("Destroy", plan), CUFFT_INVALID_PLAN),
    ];
    assert_eq!(cases.map(|(got, _)| got), cases.map(|(_, expected)| expected));
    x.expect_changes([]);
}
