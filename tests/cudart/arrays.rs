//! Arrays, and copies to and from them.

use crate::support::*;

const IN: cudaMemcpyKind = cudaMemcpyHostToDevice;
const OUT: cudaMemcpyKind = cudaMemcpyDeviceToHost;

/// With elements of two bytes.
fn array(width: usize, bytes: &[u8]) -> cudaArray_t {
    let (row, height) = (2 * width, bytes.len() / width / 2);
    let made = get!(cudaMallocArray(_, &channel(16, cudaChannelFormatKindUnsigned), width, height, 0));
    ok!(cudaMemcpy2DToArray(made, 0, 0, source(bytes), row, row, height, IN));
    made
}

fn content<const SIZE: usize>(array: cudaArray_t) -> [u8; SIZE] {
    let mut bytes = [0; SIZE];
    ok!(cudaMemcpyFromArray(target(&mut bytes), array, 0, 0, SIZE, OUT));
    bytes
}

#[test]
fn shapes_and_channels_read_back() {
    let _runtime = runtime();
    let members = |it: cudaChannelFormatDesc| (it.x, it.y, it.z, it.w, it.f);
    let kinds = [
        (16, cudaChannelFormatKindFloat),
        (32, cudaChannelFormatKindSigned),
        (16, cudaChannelFormatKindSignedNormalized16X2),
    ];
    for (bits, f) in kinds {
        let pair = cudaChannelFormatDesc { y: bits, ..channel(bits, f) };
        let made = get!(cudaMalloc3DArray(_, &pair, extent(8, 3, 2), cudaArrayLayered));
        let (channels, size, flags): (_, cudaExtent, u32) = get!(cudaArrayGetInfo(_, _, _, made));
        assert_eq!([channels, get!(cudaGetChannelDesc(_, made))].map(members), [members(pair); 2]);
        assert_eq!((size.width, size.height, size.depth, flags), (8, 3, 2, cudaArrayLayered));
        ok!(cudaFreeArray(made));
        if is_cuhip() {
            assert_ne!(status!(cudaGetChannelDesc(&mut { pair }, made)), cudaSuccess);
        }
    }
    let bad = channel(8, cudaChannelFormatKindFloat);
    fails!(cudaMallocArray(&mut Default::default(), &bad, 8, 3, 0), cudaErrorInvalidChannelDescriptor);
}

#[test]
fn each_level_of_a_mipmap_is_half_the_one_before() {
    let _runtime = runtime();
    let mipmap = get!(cudaMallocMipmappedArray(_, &channel(32, cudaChannelFormatKindFloat), extent(8, 4, 0), 3, 0));
    let size: cudaExtent =
        get!(cudaArrayGetInfo(null_mut(), _, null_mut(), get!(cudaGetMipmappedArrayLevel(_, mipmap, 1))));
    assert_eq!((size.width, size.height), (4, 2));
    ok!(cudaFreeMipmappedArray(mipmap));
    if is_cuhip() {
        assert_ne!(status!(cudaGetMipmappedArrayLevel(&mut Default::default(), mipmap, 0)), cudaSuccess);
    }
}

#[test]
fn offsets_count_bytes_and_positions_count_elements() {
    let _runtime = runtime();
    let (from, to, back) = (array(3, b"abcdefghijkl"), array(2, b"........"), pinned(b"........"));
    ok!(cudaMemcpy2DArrayToArray(to, 2, 0, from, 4, 0, 2, 2, cudaMemcpyDeviceToDevice));
    ok!(cudaMemcpy2DToArrayAsync(to, 0, 1, pinned(b"XY"), 2, 2, 1, IN, DEFAULT));
    assert_eq!(&content(to), b"..efXYkl");
    ok!(cudaMemcpy2DFromArray(back, 4, from, 2, 0, 2, 2, OUT));
    ok!(cudaMemcpy2DFromArrayAsync(back.wrapping_add(2), 2, from, 0, 1, 2, 1, OUT, DEFAULT));
    assert_eq!(&bytes_at(back), b"cdghij..");
    let (position, rows) = (cudaPos { x: 1, y: 1, z: 0 }, pitched(back, 8, 1));
    ok!(cudaMemcpy3D(&cudaMemcpy3DParms {
        srcArray: from,
        srcPos: position,
        dstPtr: rows,
        extent: extent(2, 1, 1),
        kind: OUT,
        ..Default::default()
    }));
    assert_eq!(&bytes_at(back), b"ijklij..");
    fails!(cudaMemcpy2DFromArray(back, 4, from, 0, 0, 2, 2, IN), cudaErrorInvalidMemcpyDirection);
}

#[test]
fn a_run_of_bytes_goes_on_in_the_next_row() {
    let _runtime = runtime();
    let (narrow, wide, back) = (array(2, &[b'.'; 16]), array(3, &[b'_'; 18]), pinned(b"...."));
    ok!(cudaMemcpyToArray(narrow, 2, 0, source(b"abcdefghijkl"), 12, IN));
    ok!(cudaMemcpyToArrayAsync(narrow, 0, 0, pinned(b"XY"), 2, IN, DEFAULT));
    ok!(cudaMemcpyArrayToArray(wide, 4, 0, narrow, 2, 1, 10, cudaMemcpyDeviceToDevice));
    ok!(cudaMemcpyFromArrayAsync(back, narrow, 2, 2, 4, OUT, DEFAULT));
    // NVIDIA's runtime copies the part that fits before it fails.
    if is_cuhip() {
        fails!(cudaMemcpyToArray(narrow, 2, 3, back, 4, IN), cudaErrorInvalidValue);
    }
    assert_eq!(
        (&content(narrow), &content(wide), &bytes_at(back)),
        (b"XYabcdefghijkl..", b"____efghijkl..____", b"ijkl")
    );
}
