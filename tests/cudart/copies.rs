//! Copies and fills of linear memory and of variables.

use crate::support::*;

const BYTES: [u8; 24] = *b"abcdefghijklmnopqrstuvwx";

#[test]
fn every_kind_of_copy_in_every_form() {
    let (_runtime, stream) = (runtime(), stream());
    let forms: [&dyn Fn(*mut c_void, *const c_void, usize, cudaMemcpyKind) -> cudaError_t; 4] = [
        &|to, from, count, kind| status!(cudaMemcpy(to, from, count, kind)),
        &|to, from, count, kind| status!(cudaMemcpy_ptds(to, from, count, kind)),
        &|to, from, count, kind| status!(cudaMemcpyAsync(to, from, count, kind, stream)),
        &|to, from, count, kind| status!(cudaMemcpyAsync_ptsz(to, from, count, kind, DEFAULT)),
    ];
    let named = [cudaMemcpyHostToDevice, cudaMemcpyDeviceToDevice, cudaMemcpyDeviceToHost, cudaMemcpyHostToHost];
    for (copy, kinds) in forms.into_iter().flat_map(|form| [(form, named), (form, [cudaMemcpyDefault; 4])]) {
        let places = [pinned(b"abcd"), upload(b"...."), upload(b"...."), pinned(b"...."), pinned(b"....")];
        places.windows(2).zip(kinds).for_each(|(pair, kind)| ok!(copy(pair[1], pair[0], 3, kind)));
        assert_eq!(&bytes_at(places[4]), b"abc.");
        ok!(copy(null_mut(), null(), 0, 9));
        fails!(copy(places[1], places[0], 1, 9), cudaErrorInvalidMemcpyDirection);
        fails!(copy(places[1], source(&BYTES), 1, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
    }
}

#[test]
fn rows_and_boxes() {
    let _runtime = runtime();
    let (data, back) = (upload(&[b'.'; 24]), pinned(b"...."));
    ok!(cudaMemcpy2D(data, 4, source(&BYTES), 5, 3, 2, cudaMemcpyHostToDevice));
    ok!(cudaMemcpy2DAsync(back, 2, data.wrapping_add(1), 4, 1, 2, cudaMemcpyDefault, DEFAULT));
    assert_eq!((&bytes_at(data), &bytes_at(back)), (b"abc.fgh.", b"b.g."));
    fails!(cudaMemcpy2D(data, 4, source(&BYTES), 8, 6, 2, cudaMemcpyHostToDevice), cudaErrorInvalidPitchValue);

    let mut copy = cudaMemcpy3DParms {
        srcPtr: pitched(source(&BYTES), 4, 3),
        srcPos: cudaPos { x: 1, y: 1, z: 0 },
        dstPtr: pitched(data, 4, 2),
        dstPos: cudaPos { x: 2, y: 0, z: 1 },
        extent: extent(2, 2, 2),
        kind: cudaMemcpyHostToDevice,
        ..Default::default()
    };
    ok!(cudaMemcpy3D(&copy));
    (copy.dstPos.x, copy.extent.width) = (0, 1);
    ok!(cudaMemcpy3DAsync(&copy, DEFAULT));
    assert_eq!(&bytes_at(data), b"abc.fgh.f.fgj.jkr.rsv.vw");
}

pub fn in_order() -> cudaMemcpyAttributes {
    cudaMemcpyAttributes { srcAccessOrder: cudaMemcpySrcAccessOrderStream, ..Default::default() }
}

pub fn batched_row(to: *mut c_void, from: *mut c_void, width: usize) -> cudaMemcpy3DBatchOp {
    let end = |ptr| {
        let mut end = cudaMemcpy3DOperand { r#type: cudaMemcpyOperandTypePointer, ..Default::default() };
        end.op.ptr.ptr = ptr;
        end
    };
    cudaMemcpy3DBatchOp {
        src: end(from),
        dst: end(to),
        extent: extent(width, 1, 1),
        srcAccessOrder: cudaMemcpySrcAccessOrderStream,
        flags: 0,
    }
}

#[test]
fn batches() {
    only_if!(is_cuhip(), "cuhip, whose runtime has the functions of CUDA 13.1 and later");
    let (_runtime, stream) = (runtime(), stream());
    let (from, data) = (pinned(&BYTES), upload(&[b'.'; 12]));
    let at = |offset| data.wrapping_add(offset);
    let (mut targets, mut sources) = ([at(0), at(3)], [from.cast_const(); 2]);
    ok!(cudaMemcpyBatchAsync(
        targets.as_mut_ptr(),
        sources.as_mut_ptr(),
        [2, 1].as_ptr(),
        2,
        &mut in_order(),
        &mut 0,
        1,
        stream
    ));
    ok!(cudaMemcpyWithAttributesAsync(at(5), from, 2, &mut in_order(), stream));
    ok!(cudaMemcpy3DBatchAsync(1, &mut batched_row(at(7), from, 3), 0, stream));
    ok!(cudaMemcpy3DWithAttributesAsync(&mut batched_row(at(11), from, 1), 0, stream));
    assert_eq!(&bytes_at(data), b"ab.a.ababc.a");
}

#[test]
fn fills_use_the_low_byte() {
    let _runtime = runtime();
    let data = upload(&[b'.'; 24]);
    let (at, letter) = (|offset| data.wrapping_add(offset), |letter: u8| 0x100 | i32::from(letter));
    ok!(cudaMemset3D(pitched(data, 4, 3), letter(b'a'), extent(1, 2, 2)));
    ok!(cudaMemset3DAsync(pitched(at(1), 4, 2), letter(b'b'), extent(1, 2, 2), DEFAULT));
    ok!(cudaMemset2D(at(2), 8, letter(b'c'), 1, 2));
    ok!(cudaMemset2DAsync(at(3), 12, letter(b'd'), 1, 2, DEFAULT));
    ok!(cudaMemset(at(20), letter(b'e'), 2));
    ok!(cudaMemsetAsync(at(23), letter(b'f'), 1, DEFAULT));
    // NVIDIA's runtime fills the slices that fit before it fails.
    if is_cuhip() {
        fails!(cudaMemset3D(pitched(data, 4, 3), 0, extent(1, 2, 3)), cudaErrorInvalidValue);
    }
    assert_eq!(&bytes_at(data), b"abcdab...bc.ab.da...ee.f");
}

#[test]
fn variables() {
    let (_runtime, table) = (runtime(), table());
    let (mut first, back) = (0_u32, pinned(&[0_u32; 3]));
    ok!(cudaMemcpyToSymbol(table, source(&1), 4, 4, cudaMemcpyHostToDevice));
    ok!(cudaMemcpyToSymbolAsync(table, upload(&[2_u32]), 4, 12, cudaMemcpyDeviceToDevice, DEFAULT));
    ok!(cudaMemcpyFromSymbolAsync(back, table, 12, 4, cudaMemcpyDefault, DEFAULT));
    ok!(cudaMemcpyFromSymbol(target(&mut first), table, 4, 0, cudaMemcpyDeviceToHost));
    assert_eq!((first, read::<u32, 3>(back), get!(cudaGetSymbolSize(_, table))), (10, [1, 30, 2], 16_usize));
    fails!(cudaMemcpyToSymbol(table, back, 8, 12, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
    fails!(cudaMemcpyToSymbol(table, back, 4, usize::MAX, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
    fails!(cudaMemcpyFromSymbol(back, table, 4, 0, cudaMemcpyHostToDevice), cudaErrorInvalidMemcpyDirection);
    fails!(cudaGetSymbolSize(&mut 0, kernel(c"append")), cudaErrorInvalidSymbol);
}
