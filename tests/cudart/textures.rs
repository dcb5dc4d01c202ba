//! Texture and surface objects.

use crate::support::*;

fn of_array(array: cudaArray_t) -> cudaResourceDesc {
    let mut resource = cudaResourceDesc::default();
    resource.res.array.array = array;
    resource
}

/// Two rows of two texels.
fn filled<T>(channels: cudaChannelFormatDesc, texels: [T; 4]) -> cudaResourceDesc {
    let array = get!(cudaMallocArray(_, &channels, 2, 2, cudaArraySurfaceLoadStore));
    ok!(cudaMemcpyToArray(array, 0, 0, source(&texels), size_of_val(&texels), cudaMemcpyHostToDevice));
    of_array(array)
}

pub fn floats() -> cudaResourceDesc {
    filled(channel(32, cudaChannelFormatKindFloat), [1_f32, 2., 10., 20.])
}

pub fn sample(texture: u64, x: f32, y: f32) -> f32 {
    let out = upload(&[0_f32]);
    ok!(launch(kernel(c"sample"), DEFAULT, params![out, texture, x, y]));
    read::<f32, 1>(out)[0]
}

#[test]
fn sampling_follows_the_descriptor_which_reads_back() {
    let _runtime = runtime();
    let how = cudaTextureDesc {
        addressMode: [cudaAddressModeWrap, cudaAddressModeBorder, cudaAddressModeClamp],
        filterMode: cudaFilterModeLinear,
        borderColor: [7.; 4],
        normalizedCoords: 1,
        ..Default::default()
    };
    let view = cudaResourceViewDesc { format: cudaResViewFormatFloat1, width: 2, height: 2, ..Default::default() };
    let texture = get!(cudaCreateTextureObject(_, &floats(), &how, &view));
    assert_eq!([sample(texture, 1.5, 0.75), sample(texture, 0.25, 3.)], [15., 7.]);
    let found: (cudaTextureDesc, cudaResourceViewDesc) =
        (get!(cudaGetTextureObjectTextureDesc(_, texture)), get!(cudaGetTextureObjectResourceViewDesc(_, texture)));
    assert_eq!(format!("{found:?}"), format!("{:?}", (how, view)));
    ok!(cudaDestroyTextureObject(texture));
    if is_cuhip() {
        fails!(cudaGetTextureObjectTextureDesc(&mut { how }, texture), cudaErrorInvalidValue);
    }
}

#[test]
fn only_short_integers_are_read_as_fractions() {
    let _runtime = runtime();
    let bytes = filled(channel(8, cudaChannelFormatKindUnsigned), [0_u8, 255, 51, 0]);
    let as_fractions = cudaTextureDesc { readMode: cudaReadModeNormalizedFloat, ..Default::default() };
    let texture = get!(cudaCreateTextureObject(_, &bytes, &as_fractions, null()));
    let found: cudaTextureDesc = get!(cudaGetTextureObjectTextureDesc(_, texture));
    assert_eq!((sample(texture, 1.5, 0.5), found.readMode), (1., cudaReadModeNormalizedFloat));
    let filtered = cudaTextureDesc { filterMode: cudaFilterModeLinear, ..Default::default() };
    fails!(cudaCreateTextureObject(&mut 0, &bytes, &filtered, null()), cudaErrorInvalidFilterSetting);
    fails!(cudaCreateTextureObject(&mut 0, &floats(), &as_fractions, null()), cudaErrorInvalidNormSetting);
}

#[test]
fn linear_memory_reads_back_as_it_was_given() {
    let _runtime = runtime();
    let (data, desc) =
        (upload(&Vec::from_iter((0..256).map(|index| index as f32))), channel(32, cudaChannelFormatKindFloat));
    let mut rows = cudaResourceDesc { resType: cudaResourceTypePitch2D, ..Default::default() };
    rows.res.pitch2D = cudaResourceDesc_res_pitch2D { devPtr: data, desc, width: 3, height: 2, pitchInBytes: 512 };
    let mut line = cudaResourceDesc { resType: cudaResourceTypeLinear, ..Default::default() };
    line.res.linear = cudaResourceDesc_res_linear { devPtr: data, desc, sizeInBytes: 64 };
    let textures: [u64; 2] =
        [rows, line].map(|resource| get!(cudaCreateTextureObject(_, &resource, &Default::default(), null())));
    assert_eq!(sample(textures[0], 2.5, 1.5), 130.);
    let found: [cudaResourceDesc; 2] = textures.map(|texture| get!(cudaGetTextureObjectResourceDesc(_, texture)));
    let shown = |[rows, line]: [cudaResourceDesc; 2]| {
        status!(format!("{:?}", (rows.resType, rows.res.pitch2D, line.res.linear)))
    };
    assert_eq!(shown(found), shown([rows, line]));
    let longest: usize = get!(cuDeviceGetTexture1DLinearMaxWidth(_, CU_AD_FORMAT_FLOAT, 1, 0));
    assert_eq!(longest, get!(cudaDeviceGetTexture1DLinearMaxWidth(_, &desc, 0)));
}

#[test]
fn a_surface_knows_its_array() {
    let (_runtime, resource) = (runtime(), floats());
    let surface = get!(cudaCreateSurfaceObject(_, &resource));
    let mut found: cudaResourceDesc = get!(cudaGetSurfaceObjectResourceDesc(_, surface));
    assert_eq!(status!(found.res.array.array), status!(resource.res.array.array));
    ok!(cudaDestroySurfaceObject(surface));
    if is_cuhip() {
        fails!(cudaGetSurfaceObjectResourceDesc(&mut found, surface), cudaErrorInvalidValue);
    }
}
