//! Each type, layout and way to plan.

use crate::support::*;

#[test]
fn complex_in_both_directions_and_placements() {
    let _gpu = start();
    for (kind, name, code) in [(C, "C2C", CUFFT_C2C), (Z, "Z2Z", CUFFT_Z2Z)] {
        let plan = written!("Plan1d"; I32, 8, code, 3);
        for direction in [FORWARD, INVERSE] {
            let (x, y) = (Array::some(kind, 24), Array::some(kind, 24));
            run!("Exec{name}", plan, x, y, direction);
            x.expect_changes([]);
            run!("XtExec", plan, x, x, direction);
            [&x, &y].iter().for_each(|it| it.expect(fourier(&x.values, &[8], direction)));
        }
        run!("Destroy", plan);
    }
}

#[test]
fn real_and_back_with_rows_padded_in_place() {
    let _gpu = start();
    for (complex, length, [there, back], codes) in
        [(C, 8, ["R2C", "C2R"], [CUFFT_R2C, CUFFT_C2R]), (Z, Odd::LENGTH, ["D2Z", "Z2D"], [CUFFT_D2Z, CUFFT_Z2D])]
    {
        let (real, row) = (complex.real(), 2 * (length / 2 + 1));
        let [forward, inverse] = codes.map(|code| written!("Plan1d"; I32, length, code, 2));
        let (x, y, z) = (Array::some(real, 2 * length), Array::some(complex, row), Array::some(real, 2 * length));
        let spectrum = halves(&fourier(&x.values, &[length], FORWARD), length);
        let scaled: Vec<_> = x.values.iter().map(|value| value * length as f64).collect();
        run!("Exec{there}", forward, x, y);
        x.expect_changes([]);
        y.expect(spectrum.clone());
        run!("Exec{back}", inverse, y, z);
        z.expect(scaled.clone());

        let pad = |values: &[Number]| [values, &vec![Number::ZERO; row - length]].concat();
        let padded = Array::device(real, &x.values.chunks(length).flat_map(pad).collect::<Vec<_>>());
        run!("XtExec", forward, padded, padded, FORWARD);
        padded.expect(spectrum.iter().flat_map(|value| [value.re, value.im]));
        run!("XtExec", inverse, padded, padded, INVERSE);
        let result: Vec<_> = padded.read().chunks(row).flat_map(|row| row[..length].to_vec()).collect();
        real.assert_close(&result, &scaled);
    }
}

#[test]
fn every_way_to_plan_and_to_measure_agrees() {
    let _gpu = start();
    let (narrow, wide) = (Array::of(I32, &[3.0, 4.0]), Array::of(I64, &[3.0, 4.0]));
    // Without both embeddings, the strides and distances do not count.
    let forms: [(_, &[&dyn Passed], &[usize], _); 5] = [
        ("1d", &[&8, &CUFFT_C2C, &2], &[8], 2),
        ("2d", &[&3, &4, &CUFFT_C2C], &[3, 4], 1),
        ("3d", &[&8, &3, &4, &CUFFT_C2C], &[8, 3, 4], 1),
        ("Many", &[&2, &narrow, &0, &5, &0, &0, &7, &0, &CUFFT_C2C, &2], &[3, 4], 2),
        ("Many64", &[&2, &wide, &0, &5, &0, &0, &7, &0, &CUFFT_C2C, &2], &[3, 4], 2),
    ];
    for (form, shape, lengths, batch) in forms {
        let with = |action: &str, before: &[&dyn Passed], after: &[&dyn Passed]| {
            assert_eq!(call("cufft", &format!("cufft{action}{form}"), &[before, shape, after].concat()), 0, "{action}");
        };
        let (plan, [made, measured, estimated]) = (written!("Create"; I32), [(); 3].map(|()| Array::scalar(I64)));
        with("GetSize", &[&plan], &[&measured]);
        with("MakePlan", &[&plan], &[&made]);
        check_complex(plan as i32, lengths, batch);
        let size = [written!("GetSize", plan; I64) as f64];
        made.expect(size);
        measured.expect(size);
        if form != "Many64" {
            let at_once = Array::scalar(I32);
            with("Estimate", &[], &[&estimated]);
            estimated.expect(size);
            with("Plan", &[&at_once], &[]);
            check_complex(at_once.read()[0].re as i32, lengths, batch);
        }
    }
}

#[test]
fn strides_and_embeddings_place_each_element_and_leave_the_gaps() {
    let _gpu = start();
    let (lengths, input, output) =
        (Array::of(I32, &[3.0, 4.0]), Array::of(I32, &[0.0, 5.0]), Array::of(I32, &[3.0, 6.0]));
    let plan = written!("PlanMany"; I32, 2, lengths, input, 2, 1, output, 1, 20, CUFFT_C2C, 2);
    let places = |row: usize, stride: usize, distance: usize| {
        (0..24).map(move |index| index / 12 * distance + (index % 12 / 4 * row + index % 4) * stride)
    };
    let (x, y) = (Array::some(C, 30), Array::some(C, 40));
    run!("ExecC2C", plan, x, y, INVERSE);
    let gathered: Vec<_> = places(5, 2, 1).map(|place| x.values[place]).collect();
    y.expect_changes(places(6, 1, 20).zip(fourier(&gathered, &[3, 4], INVERSE)));

    let both = Array::some(C, 40);
    run!("ExecC2C", plan, both, both, FORWARD);
    let gathered: Vec<_> = places(5, 2, 1).map(|place| both.values[place]).collect();
    both.expect_changes(places(6, 1, 20).zip(fourier(&gathered, &[3, 4], FORWARD)));
}

#[test]
fn a_plan_from_types_works_in_the_programs_area() {
    only_if!(is_cuhip(), "cuhip");
    let _gpu = start();
    let (plan, length) = (written!("Create"; I32), Array::of(I64, &[Odd::LENGTH as f64]));
    run!("SetAutoAllocation", plan, 0);
    let measured = written!("XtGetSizeMany", plan, 1, length, 0, 1, 0, D, 0, 1, 0, Z, 2; I64, Z);
    let bytes = written!("XtMakePlanMany", plan, 1, length, 0, 1, 0, D, 0, 1, 0, Z, 2; I64, Z);
    assert!(bytes > 0 && bytes == measured, "{bytes} {measured}");
    let [less, enough] = [bytes - 1, bytes].map(|limit| Array::of(I64, &[limit as f64]));
    assert_eq!(attempt!("XtSetWorkAreaPolicy", plan, CUFFT_WORKAREA_USER, less), CUFFT_NOT_SUPPORTED);
    run!("XtSetWorkAreaPolicy", plan, CUFFT_WORKAREA_USER, enough);

    let words = bytes as usize / D.bytes();
    let (odd, area) = (Odd { plan: plan as i32, ..Odd::new() }, Array::some(D, words + 8));
    run!("SetWorkArea", plan, area);
    ok!(odd.start());
    odd.expect();
    let used = area.read();
    assert!(used[..words] != area.values[..words] && used[words..] == area.values[words..]);
}

#[test]
#[ignore = "slow"]
fn half_precision() {
    const COMPLEX_HALF: u32 = 6;
    let _gpu = start();
    let (plan, length, x) = (written!("Create"; I32), Array::of(I64, &[4.0]), Array::some(H, 8));
    written!("XtMakePlanMany", plan, 1, length, 0, 1, 1, COMPLEX_HALF, 0, 1, 1, COMPLEX_HALF, 1; I64, COMPLEX_HALF);
    run!("XtExec", plan, x, x, FORWARD);
    let values: Vec<_> = x.values.chunks(2).map(|parts| Number::new(parts[0].re, parts[1].re)).collect();
    x.expect(fourier(&values, &[4], FORWARD).iter().flat_map(|value| [value.re, value.im]));
}

#[test]
#[ignore = "slow"]
fn a_prime_length_and_a_real_plane() {
    let _gpu = start();
    check_complex(written!("Plan1d"; I32, 101, CUFFT_C2C, 1) as i32, &[101], 1);
    let (x, y) = (Array::some(S, 24), Array::some(C, 15));
    run!("ExecR2C", written!("Plan2d"; I32, 3, 8, CUFFT_R2C), x, y);
    y.expect(halves(&fourier(&x.values, &[3, 8], FORWARD), 8));
}
