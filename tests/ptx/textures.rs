//! Textures and surfaces, compared with NVIDIA's hardware. Values and coordinates are such that filtering is exact.

use cuhip_testkit::*;

use crate::recorded::Comparison;

const THREADS: u32 = 96;
const MODES: [CUaddress_mode; 4] =
    [CU_TR_ADDRESS_MODE_WRAP, CU_TR_ADDRESS_MODE_CLAMP, CU_TR_ADDRESS_MODE_MIRROR, CU_TR_ADDRESS_MODE_BORDER];

/// Runs `body` on the object `o`. It has the coordinates `x`, `y` and `z`, as floats and with an `i` in front as
/// integers, and leaves its results in `r0` to `r3`.
fn sample(gpu: &Gpu, object: u64, scale: f32, body: &str) -> Vec<u32> {
    let text = crate::module(
        "",
        &format!(
            ".reg .b64 o; .reg .f32 x, y, z, w; .reg .b32 ix, iy, iz, layer; mad.wide.u32 slot, t, 16, base;
            ld.global.v4.f32 {{x, y, z, w}}, [slot]; ld.global.u64 o, [base+{}]; rem.u32 layer, t, 4;
            cvt.rmi.s32.f32 ix, x; cvt.rmi.s32.f32 iy, y; cvt.rmi.s32.f32 iz, z;
            mov.u32 r1, 0; mov.u32 r2, 0; mov.u32 r3, 0; {body}; st.global.v4.b32 [slot], {{r0, r1, r2, r3}};",
            16 * THREADS
        ),
    );
    let mut random = fastrand::Rng::with_seed(5);
    let mut words = Vec::from_iter((0..4 * THREADS).map(|_| (f32::from(random.i8(-12..28)) / 4.0 * scale).to_bits()));
    words.extend([object as u32, (object >> 32) as u32]);
    let buffer = gpu.upload(&words);
    gpu.launch(gpu.kernel(&text, "k"), 1, THREADS, params![buffer]);
    gpu.read(buffer, 4 * THREADS as usize)
}

fn shape(size: [usize; 3], format: CUarray_format, channels: u32, flags: u32) -> CUDA_ARRAY3D_DESCRIPTOR {
    CUDA_ARRAY3D_DESCRIPTOR {
        Width: size[0],
        Height: size[1],
        Depth: size[2],
        Format: format,
        NumChannels: channels,
        Flags: flags,
    }
}

fn fill(array: CUarray) {
    let shape: CUDA_ARRAY3D_DESCRIPTOR = get!(cuArray3DGetDescriptor_v2(_, array));
    let (rows, depth, mut random) =
        (shape.Height.max(1), shape.Depth.max(1), fastrand::Rng::with_seed(shape.Width as u64));
    let channel = |_| match shape.Format {
        CU_AD_FORMAT_FLOAT => f32::from(random.u8(..64)).to_le_bytes().to_vec(),
        CU_AD_FORMAT_HALF => vec![0, random.u8(0x30..0x50)],
        CU_AD_FORMAT_UNSIGNED_INT8 | CU_AD_FORMAT_SIGNED_INT8 => vec![random.u8(..)],
        CU_AD_FORMAT_UNSIGNED_INT16 | CU_AD_FORMAT_SIGNED_INT16 => random.u16(..).to_le_bytes().to_vec(),
        _ => random.u32(..).to_le_bytes().to_vec(),
    };
    let bytes = Vec::from_iter((0..shape.Width * rows * depth * shape.NumChannels as usize).flat_map(channel));
    let row = bytes.len() / rows / depth;
    let source = CUDA_MEMCPY3D {
        srcMemoryType: CU_MEMORYTYPE_HOST,
        srcHost: bytes.as_ptr().cast(),
        srcPitch: row,
        srcHeight: rows,
        ..Default::default()
    };
    ok!(cuMemcpy3D_v2(&CUDA_MEMCPY3D {
        dstMemoryType: CU_MEMORYTYPE_ARRAY,
        dstArray: array,
        WidthInBytes: row,
        Height: rows,
        Depth: depth,
        ..source
    }));
}

fn array(shape: CUDA_ARRAY3D_DESCRIPTOR) -> CUDA_RESOURCE_DESC {
    let mut resource = CUDA_RESOURCE_DESC { resType: CU_RESOURCE_TYPE_ARRAY, ..Default::default() };
    let array = get!(cuArray3DCreate_v2(_, &shape));
    fill(array);
    resource.res.array.hArray = array;
    resource
}

fn how(mode: CUaddress_mode, filter: CUfilter_mode, flags: u32) -> CUDA_TEXTURE_DESC {
    CUDA_TEXTURE_DESC {
        addressMode: [mode; 3],
        filterMode: filter,
        flags,
        borderColor: [8.0, 16.0, 32.0, 64.0],
        ..Default::default()
    }
}

fn texture(resource: &CUDA_RESOURCE_DESC, how: CUDA_TEXTURE_DESC) -> CUtexObject {
    get!(cuTexObjectCreate(_, resource, &how, null()))
}

#[test]
fn addressing_and_filtering() {
    let (gpu, mut comparison) = (gpu(), Comparison::default());
    let forms = [
        ([4, 0, 0], 0, "tex.1d.v4.f32.f32 {r0, r1, r2, r3}, [o, {x}]"),
        ([4, 4, 0], 0, "tex.2d.v4.f32.f32 {r0, r1, r2, r3}, [o, {x, y}]"),
        ([4, 4, 0], 0, "tex.2d.v4.f32.f32 {r0, r1, r2, r3}, [o, {x, y}], {1, -2}"),
        ([4, 4, 0], 0, "tex.2d.v4.f32.s32 {r0, r1, r2, r3}, [o, {ix, iy}]"),
        ([4, 4, 4], 0, "tex.3d.v4.f32.f32 {r0, r1, r2, r3}, [o, {x, y, z, z}]"),
        ([4, 0, 3], CUDA_ARRAY3D_LAYERED, "tex.a1d.v4.f32.f32 {r0, r1, r2, r3}, [o, {layer, x}]"),
        ([4, 4, 3], CUDA_ARRAY3D_LAYERED, "tex.a2d.v4.f32.f32 {r0, r1, r2, r3}, [o, {layer, x, y, y}]"),
        ([4, 4, 0], CUDA_ARRAY3D_TEXTURE_GATHER, "tld4.g.2d.v4.f32.f32 {r0, r1, r2, r3}, [o, {x, y}]"),
    ];
    for (size, flags, form) in forms {
        let resource = array(shape(size, CU_AD_FORMAT_FLOAT, 2, flags));
        for (mode, filter, normalized) in
            MODES.into_iter().flat_map(|mode| [(mode, 0, false), (mode, 1, false), (mode, 0, true), (mode, 1, true)])
        {
            let object =
                texture(&resource, how(mode, filter, if normalized { CU_TRSF_NORMALIZED_COORDINATES } else { 0 }));
            let results = sample(&gpu, object, if normalized && !form.contains("s32") { 0.25 } else { 1.0 }, form);
            comparison.check(&format!("{form} mode {mode} filter {filter} normalized {normalized}"), Some(&results));
            ok!(cuTexObjectDestroy(object));
        }
    }
}

#[test]
fn formats() {
    let (gpu, mut comparison) = (gpu(), Comparison::default());
    let formats = [
        CU_AD_FORMAT_UNSIGNED_INT8,
        CU_AD_FORMAT_SIGNED_INT8,
        CU_AD_FORMAT_UNSIGNED_INT16,
        CU_AD_FORMAT_SIGNED_INT16,
        CU_AD_FORMAT_SIGNED_INT32,
        CU_AD_FORMAT_HALF,
        CU_AD_FORMAT_FLOAT,
    ];
    for (format, channels, flags) in
        formats.into_iter().flat_map(|format| [(format, 1, 0), (format, 4, 0), (format, 2, CU_TRSF_READ_AS_INTEGER)])
    {
        let object = texture(&array(shape([4, 4, 0], format, channels, 0)), how(CU_TR_ADDRESS_MODE_CLAMP, 0, flags));
        let results = sample(&gpu, object, 1.0, "tex.2d.v4.u32.f32 {r0, r1, r2, r3}, [o, {x, y}]");
        comparison.check(&format!("format {format} channels {channels} flags {flags}"), Some(&results));
    }
}

#[test]
fn linear_memory_cubes_levels_and_queries() {
    let (gpu, mut comparison) = (gpu(), Comparison::default());
    let mut check = |name: &str, object, scale, form: &str| {
        comparison.check(&format!("{name} {form}"), Some(&sample(&gpu, object, scale, form)))
    };
    let clamped = how(CU_TR_ADDRESS_MODE_CLAMP, 0, CU_TRSF_NORMALIZED_COORDINATES);

    let mut line = CUDA_RESOURCE_DESC { resType: CU_RESOURCE_TYPE_LINEAR, ..Default::default() };
    (line.res.linear.devPtr, line.res.linear.format) = (gpu.upload(&[1_u32, 2, 3, 4, 5]), CU_AD_FORMAT_UNSIGNED_INT32);
    (line.res.linear.numChannels, line.res.linear.sizeInBytes) = (1, 20);
    check(
        "line",
        texture(&line, how(CU_TR_ADDRESS_MODE_CLAMP, 0, 0)),
        1.0,
        "tex.1d.v4.u32.s32 {r0, r1, r2, r3}, [o, {ix}]",
    );

    let cubes =
        texture(&array(shape([4, 4, 12], CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_LAYERED)), clamped);
    check(
        "cubes",
        cubes,
        1.0,
        "add.f32 x, x, -2.07; add.f32 y, y, -1.83; add.f32 z, z, -2.13; tex.acube.v4.f32.f32 {r0, r1, r2, r3}, [o, {layer, x, y, z}]",
    );

    let mipmap: CUmipmappedArray = get!(cuMipmappedArrayCreate(_, &shape([8, 4, 0], CU_AD_FORMAT_FLOAT, 1, 0), 3));
    (0..3).for_each(|level| fill(get!(cuMipmappedArrayGetLevel(_, mipmap, level))));
    let mut levels = CUDA_RESOURCE_DESC { resType: CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, ..Default::default() };
    levels.res.mipmap.hMipmappedArray = mipmap;
    for filter in [CU_TR_FILTER_MODE_POINT, CU_TR_FILTER_MODE_LINEAR] {
        let flags = clamped.flags | CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION;
        let (name, object) = (
            format!("levels {filter}"),
            texture(
                &levels,
                CUDA_TEXTURE_DESC { mipmapFilterMode: filter, maxMipmapLevelClamp: 2.0, flags, ..clamped },
            ),
        );
        check(&name, object, 0.25, "mul.f32 w, w, 2.0; tex.level.2d.v4.f32.f32 {r0, r1, r2, r3}, [o, {x, y}], w");
        check(
            &name,
            object,
            0.25,
            "mov.f32 w, 0.25; mov.f32 z, 0.0; tex.grad.2d.v4.f32.f32 {r0, r1, r2, r3}, [o, {x, y}], {w, z}, {z, w}",
        );
        check(&name, object, 1.0, "txq.width.b32 r0, [o]; txq.height.b32 r1, [o]; txq.level.width.b32 r3, [o], 1");
    }
    ok!(cuMipmappedArrayDestroy(mipmap));
}

#[test]
fn surfaces() {
    let (gpu, mut comparison) = (gpu(), Comparison::default());
    let forms = [
        ([4, 0, 0], 0, "1d", "{ix}"),
        ([4, 4, 0], 0, "2d", "{ix, iy}"),
        ([4, 4, 4], 0, "3d", "{ix, iy, iz, iz}"),
        ([4, 4, 4], CUDA_ARRAY3D_LAYERED, "a2d", "{layer, ix, iy, iy}"),
    ];
    for (size, flags, geometry, at) in forms {
        let resource = array(shape(size, CU_AD_FORMAT_UNSIGNED_INT32, 2, flags | CUDA_ARRAY3D_SURFACE_LDST));
        let object: CUsurfObject = get!(cuSurfObjectCreate(_, &resource));
        for outside in ["zero", "clamp"] {
            let load = format!("suld.b.{geometry}.v2.b32.{outside} {{r0, r1}}, [o, {at}]");
            let store = format!("sust.b.{geometry}.v2.b32.{outside} [o, {at}], {{7, 9}}; mov.u32 r0, 0");
            for (step, form) in [&load, &format!("setp.lt.u32 p0, t, 8; @p0 {store}"), &load].into_iter().enumerate() {
                comparison.check(
                    &format!("{step} {form}"),
                    Some(&sample(&gpu, object, 1.0, &format!("shl.b32 ix, ix, 3; {form}"))),
                );
            }
        }
        let found: CUDA_RESOURCE_DESC = get!(cuSurfObjectGetResourceDesc(_, object));
        assert_eq!(found.resType, CU_RESOURCE_TYPE_ARRAY);
        ok!(cuSurfObjectDestroy(object));
    }
}

#[test]
fn an_object_reads_back_and_a_view_chooses_a_layer() {
    let gpu = gpu();
    let (resource, sampling) =
        (array(shape([4, 4, 3], CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_LAYERED)), how(CU_TR_ADDRESS_MODE_CLAMP, 0, 0));
    let view = CUDA_RESOURCE_VIEW_DESC {
        format: CU_RES_VIEW_FORMAT_FLOAT_1X32,
        width: 4,
        height: 4,
        depth: 3,
        firstLayer: 2,
        lastLayer: 2,
        ..Default::default()
    };
    let object: CUtexObject = get!(cuTexObjectCreate(_, &resource, &sampling, &view));
    let fetch = |object, layer| {
        sample(
            &gpu,
            object,
            1.0,
            &format!("mov.u32 layer, {layer}; tex.a2d.v4.f32.f32 {{r0, r1, r2, r3}}, [o, {{layer, x, y, y}}]"),
        )
    };
    assert_eq!(fetch(object, 0), fetch(texture(&resource, sampling), 2));
    let found: (CUDA_RESOURCE_DESC, CUDA_TEXTURE_DESC, CUDA_RESOURCE_VIEW_DESC) = (
        get!(cuTexObjectGetResourceDesc(_, object)),
        get!(cuTexObjectGetTextureDesc(_, object)),
        get!(cuTexObjectGetResourceViewDesc(_, object)),
    );
    assert_eq!(
        (found.0.resType, found.1.addressMode, found.2.firstLayer),
        (CU_RESOURCE_TYPE_ARRAY, sampling.addressMode, 2)
    );
    assert!(get!(cuDeviceGetTexture1DLinearMaxWidth(_, CU_AD_FORMAT_FLOAT, 1, 0)) >= 1_usize << 27);
}
