//! A batch that is spread over two GPUs.

use crate::support::*;

/// Three transforms, of which the first GPU has two.
fn spread_plan(length: usize, code: cufftType) -> i32 {
    let (plan, mut sizes) = (get!(cufftCreate(_)), [usize::MAX; 3]);
    ok!(cufftXtSetGPUs(plan, 2, [1, 0].as_mut_ptr()));
    ok!(cufftMakePlan1d(plan, length as i32, code, 3, sizes.as_mut_ptr()));
    assert_eq!(sizes.map(|size| size == usize::MAX), [false, false, true]);
    plan
}

fn filled(plan: i32, format: cufftXtSubFormat, values: &Array) -> u64 {
    let descriptor = get!(cufftXtMalloc(plan, _, format)) as u64;
    run!("XtMemcpy", plan, descriptor, *values, CUFFT_COPY_HOST_TO_DEVICE);
    descriptor
}

fn expect(plan: i32, descriptor: u64, kind: Kind, values: Vec<Number>) {
    let result = Array::host(kind, &vec![Number::ZERO; values.len()]);
    run!("XtMemcpy", plan, result, descriptor, CUFFT_COPY_DEVICE_TO_HOST);
    result.expect(values);
}

fn owner(start: *mut c_void) -> i32 {
    let mut ordinal = -1;
    ok!(cuPointerGetAttribute((&raw mut ordinal).cast(), CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, start as u64));
    ordinal
}

fn on_two_gpus(body: impl FnOnce()) {
    let _gpu = start();
    only_if!(get!(cuDeviceGetCount(_)) >= 2, "two GPUs");
    body();
}

#[test]
fn complex_batches_run_in_place() {
    on_two_gpus(|| {
        for (kind, name, code) in [(C, "C2C", CUFFT_C2C), (Z, "Z2Z", CUFFT_Z2Z)] {
            let (plan, x) = (spread_plan(8, code), Array::host(kind, &kind.samples(24)));
            let data = filled(plan, CUFFT_XT_FORMAT_INPLACE, &x);
            let copy = get!(cufftXtMalloc(plan, _, CUFFT_XT_FORMAT_INPLACE));
            let inner = status!(*(*copy).descriptor);
            assert_eq!((&inner.GPUs[..2], &inner.size[..2]), (&[1, 0][..], &[16, 8].map(|it| it * kind.bytes())[..]));
            assert_eq!([owner(inner.data[0]), owner(inner.data[1])], [1, 0]);

            run!("XtMemcpy", plan, copy as u64, data, CUFFT_COPY_DEVICE_TO_DEVICE);
            run!("XtExecDescriptor{name}", plan, data, data, FORWARD);
            ok!(cufftXtExecDescriptor(plan, copy, copy, INVERSE));
            expect(plan, data, kind, fourier(&x.values, &[8], FORWARD));
            expect(plan, copy as u64, kind, fourier(&x.values, &[8], INVERSE));
            assert_eq!(attempt!("XtExec", plan, x, x, FORWARD), CUFFT_INVALID_PLAN);
            ok!(cufftDestroy(plan));
            ok!(cufftXtFree(copy));
            fails!(cuMemFree_v2(inner.data[1] as u64), CUDA_ERROR_INVALID_VALUE);
            fails!(cufftXtFree(copy), CUFFT_INVALID_VALUE);
        }
    });
}

#[test]
fn real_batches_go_there_and_back() {
    on_two_gpus(|| {
        for (kind, length, [there, back], codes) in
            [(C, 8, ["R2C", "C2R"], [CUFFT_R2C, CUFFT_C2R]), (Z, Odd::LENGTH, ["D2Z", "Z2D"], [CUFFT_D2Z, CUFFT_Z2D])]
        {
            let [forward, inverse] = codes.map(|code| spread_plan(length, code));
            let x = Array::host(kind.real(), &kind.real().samples(3 * length));
            let input = filled(forward, CUFFT_XT_FORMAT_INPUT, &x);
            let [spectrum, result] =
                [forward, inverse].map(|plan| get!(cufftXtMalloc(plan, _, CUFFT_XT_FORMAT_OUTPUT)) as u64);
            run!("XtExecDescriptor{there}", forward, input, spectrum);
            expect(forward, spectrum, kind, halves(&fourier(&x.values, &[length], FORWARD), length));
            run!("XtExecDescriptor{back}", inverse, spectrum, result);
            expect(inverse, result, kind.real(), x.values.iter().map(|value| value * length as f64).collect());
            assert_eq!(attempt!("XtExecDescriptor{there}", forward, input, input), CUFFT_INVALID_VALUE);
        }
    });
}

#[test]
fn each_gpu_takes_its_own_work_area() {
    on_two_gpus(|| {
        let (plan, x) = (spread_plan(Odd::LENGTH, CUFFT_D2Z), Array::host(D, &D.samples(3 * Odd::LENGTH)));
        let (input, output) =
            (filled(plan, CUFFT_XT_FORMAT_INPUT, &x), get!(cufftXtMalloc(plan, _, CUFFT_XT_FORMAT_OUTPUT)));
        // The second of the plan's GPUs is the current one. The first borrows.
        let area = Array::some(D, 1024);
        ok!(cufftXtSetWorkArea(plan, [null_mut(), area.address as _].as_mut_ptr()));
        ok!(cufftXtExecDescriptorD2Z(plan, input as _, output));
        expect(plan, output as u64, Z, halves(&fourier(&x.values, &[Odd::LENGTH], FORWARD), Odd::LENGTH));
        assert_ne!(area.read(), area.values);
    });
}

#[test]
fn one_transform_is_not_split() {
    on_two_gpus(|| {
        let plan = get!(cufftCreate(_));
        fails!(cufftXtSetGPUs(plan, 1, &mut 0), CUFFT_INVALID_VALUE);
        fails!(cufftXtSetGPUs(plan, 2, [0, 99].as_mut_ptr()), CUFFT_INVALID_DEVICE);
        ok!(cufftXtSetGPUs(plan, 2, [0, 1].as_mut_ptr()));
        fails!(cufftMakePlan1d(plan, 8, CUFFT_C2C, 1, [0; 2].as_mut_ptr()), CUFFT_NOT_SUPPORTED);
    });
}
