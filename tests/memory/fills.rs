//! Fills.

use cuhip_testkit::*;

#[test]
fn every_form_fills_its_elements_and_no_others() {
    let gpu = gpu();
    let stream = gpu.stream();
    let forms: [(usize, usize, crate::Form); 12] = [
        (1, 1, &|to| status!(cuMemsetD8_v2(to, 1, 3))),
        (2, 1, &|to| status!(cuMemsetD16_v2(to, 0x201, 3))),
        (4, 1, &|to| status!(cuMemsetD32_v2(to, 0x403_0201, 3))),
        (1, 1, &|to| status!(cuMemsetD8Async(to, 1, 3, stream))),
        (2, 1, &|to| status!(cuMemsetD16Async(to, 0x201, 3, stream))),
        (4, 1, &|to| status!(cuMemsetD32Async(to, 0x403_0201, 3, stream))),
        (1, 3, &|to| status!(cuMemsetD2D8_v2(to, 16, 1, 3, 3))),
        (2, 3, &|to| status!(cuMemsetD2D16_v2(to, 16, 0x201, 3, 3))),
        (4, 3, &|to| status!(cuMemsetD2D32_v2(to, 16, 0x403_0201, 3, 3))),
        (1, 3, &|to| status!(cuMemsetD2D8Async(to, 16, 1, 3, 3, stream))),
        (2, 3, &|to| status!(cuMemsetD2D16Async(to, 16, 0x201, 3, 3, stream))),
        (4, 3, &|to| status!(cuMemsetD2D32Async(to, 16, 0x403_0201, 3, 3, stream))),
    ];
    for (index, (size, rows, form)) in forms.into_iter().enumerate() {
        let target = gpu.zeros(64);
        gpu.synchronize();
        ok!(form(target));
        gpu.synchronize();
        let expected = (0..64).map(|at| if at % 16 < 3 * size && at / 16 < rows { (at % size + 1) as u8 } else { 0 });
        assert_eq!(gpu.read::<u8>(target, 64), Vec::from_iter(expected), "form {index}");
    }
}

#[test]
fn a_misaligned_fill_is_refused() {
    let gpu = gpu();
    fails!(cuMemsetD32_v2(gpu.zeros(16) + 2, 0, 1), CUDA_ERROR_INVALID_VALUE);
}
