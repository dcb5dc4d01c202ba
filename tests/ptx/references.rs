//! Texture and surface references, which programs used before CUDA 12.

use cuhip_testkit::*;

use crate::module;

const DECLARATIONS: &str = ".global .texref samples; .global .surfref canvas;";

/// A kernel that stores the first channel that `fetch` gives, and its texture reference.
fn reader(gpu: &Gpu, fetch: &str) -> (CUmodule, CUfunction, CUtexref) {
    let module =
        gpu.module(&module(DECLARATIONS, &format!("cvt.rn.f32.u32 r4, t; {fetch}; st.global.b32 [slot], r0;")));
    (module, gpu.function(module, "k"), get!(cuModuleGetTexRef(_, module, c"samples".as_ptr())))
}

fn read(gpu: &Gpu, kernel: CUfunction) -> Vec<f32> {
    let out = gpu.zeros(16);
    gpu.launch(kernel, 1, 4, params![out]);
    gpu.read(out, 4)
}

fn array(flags: u32) -> CUarray {
    let shape = CUDA_ARRAY3D_DESCRIPTOR {
        Width: 2,
        Height: 0,
        Depth: 0,
        Format: CU_AD_FORMAT_FLOAT,
        NumChannels: 1,
        Flags: flags,
    };
    let array = get!(cuArray3DCreate_v2(_, &shape));
    ok!(cuMemcpyHtoA_v2(array, 0, [2.0_f32, 4.0].as_ptr().cast(), 8));
    array
}

#[test]
fn each_launch_reads_the_memory_that_was_bound_for_it() {
    let gpu = gpu();
    let (_, kernel, texture) = reader(&gpu, "tex.1d.v4.f32.s32 {r0, r1, r2, r3}, [samples, {t}]");
    let (memory, outs) = (gpu.upload(&[[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]]), [gpu.zeros(16), gpu.zeros(16)]);
    ok!(cuTexRefSetFormat(texture, CU_AD_FORMAT_FLOAT, 1));
    for (out, offset) in outs.into_iter().zip([0, 4]) {
        assert_eq!(get!(cuTexRefSetAddress_v2(_, texture, memory + offset, 8)), offset as usize);
        gpu.launch(kernel, 1, 4, params![out]);
    }
    assert_eq!(outs.map(|out| gpu.read::<f32>(out, 4)), [[1.0, 2.0, 0.0, 0.0], [1.0, 2.0, 3.0, 0.0]]);
    assert_eq!(get!(cuTexRefGetAddress_v2(_, texture)), memory);
    fails!(cuTexRefGetArray(&mut CUarray::default(), texture), CUDA_ERROR_INVALID_VALUE);
}

#[test]
fn settings_may_follow_the_binding() {
    let gpu = gpu();
    let (_, kernel, texture) = reader(&gpu, "mov.u64 q0, samples; tex.1d.v4.f32.f32 {r0, r1, r2, r3}, [q0, {r4}]");
    let array = array(0);
    ok!(cuTexRefSetArray(texture, array, CU_TRSA_OVERRIDE_FORMAT));
    assert_eq!(read(&gpu, kernel), [2.0, 4.0, 4.0, 4.0]);
    ok!(cuTexRefSetFilterMode(texture, CU_TR_FILTER_MODE_LINEAR));
    assert_eq!(read(&gpu, kernel), [2.0, 3.0, 4.0, 4.0]);
    ok!(cuTexRefSetAddressMode(texture, 0, CU_TR_ADDRESS_MODE_BORDER));
    ok!(cuTexRefSetBorderColor(texture, [8.0; 4].as_mut_ptr()));
    fails!(cuTexRefSetFormat(texture, CU_AD_FORMAT_FLOAT, 3), CUDA_ERROR_INVALID_VALUE);
    assert_eq!(read(&gpu, kernel), [5.0, 3.0, 6.0, 8.0]);
    assert_eq!(get!(cuTexRefGetArray(_, texture)), array);
}

#[test]
fn rows_and_levels_can_be_bound() {
    let gpu = gpu();
    let (_, kernel, texture) = reader(&gpu, "tex.2d.v4.f32.f32 {r0, r1, r2, r3}, [samples, {0.0, r4}]");
    let shape = CUDA_ARRAY_DESCRIPTOR { Width: 2, Height: 3, Format: CU_AD_FORMAT_FLOAT, NumChannels: 1 };
    let memory = gpu.upload(&Vec::from_iter((0..24_u8).map(f32::from)));
    ok!(cuTexRefSetAddress2D_v3(texture, &shape, memory, 32));
    assert_eq!(read(&gpu, kernel), [0.0, 8.0, 16.0, 16.0]);

    let (_, kernel, texture) = reader(&gpu, "txq.level.width.b32 r0, [samples], t; cvt.rn.f32.u32 r0, r0");
    let shape =
        CUDA_ARRAY3D_DESCRIPTOR { Width: 8, Height: 8, Depth: 0, Format: CU_AD_FORMAT_FLOAT, NumChannels: 1, Flags: 0 };
    let mipmap = get!(cuMipmappedArrayCreate(_, &shape, 4));
    ok!(cuTexRefSetMipmappedArray(texture, mipmap, CU_TRSA_OVERRIDE_FORMAT));
    assert_eq!((read(&gpu, kernel), get!(cuTexRefGetMipmappedArray(_, texture))), (vec![8.0, 4.0, 2.0, 1.0], mipmap));
}

#[test]
fn a_surface_is_written_through_its_reference() {
    let gpu = gpu();
    let (module, kernel, _) = reader(&gpu, "shl.b32 r0, t, 2; sust.b.1d.b32.zero [canvas, {r0}], {r4}");
    let (surface, array) = (get!(cuModuleGetSurfRef(_, module, c"canvas".as_ptr())), array(CUDA_ARRAY3D_SURFACE_LDST));
    ok!(cuSurfRefSetArray(surface, array, 0));
    read(&gpu, kernel);
    let mut written = [9.0_f32; 2];
    ok!(cuMemcpyAtoH_v2(written.as_mut_ptr().cast(), array, 0, 8));
    assert_eq!((written, get!(cuSurfRefGetArray(_, surface))), ([0.0, 1.0], array));
}

#[test]
fn a_name_has_one_reference_of_its_own_kind() {
    let gpu = gpu();
    let (module, _, texture) = reader(&gpu, "txq.width.b32 r0, [samples]");
    assert_eq!(get!(cuModuleGetTexRef(_, module, c"samples".as_ptr())), texture);
    fails!(cuModuleGetTexRef(&mut CUtexref::default(), module, c"canvas".as_ptr()), CUDA_ERROR_NOT_FOUND);
    fails!(cuModuleGetSurfRef(&mut CUsurfref::default(), module, c"absent".as_ptr()), CUDA_ERROR_NOT_FOUND);
}

#[test]
fn each_setting_reads_back() {
    let _gpu = gpu();
    let texture = get!(cuTexRefCreate(_));
    ok!(cuTexRefSetFormat(texture, CU_AD_FORMAT_HALF, 2));
    ok!(cuTexRefSetAddressMode(texture, 2, CU_TR_ADDRESS_MODE_MIRROR));
    ok!(cuTexRefSetMipmapFilterMode(texture, CU_TR_FILTER_MODE_LINEAR));
    ok!(cuTexRefSetMipmapLevelBias(texture, 0.5));
    ok!(cuTexRefSetMipmapLevelClamp(texture, 1.0, 2.0));
    ok!(cuTexRefSetMaxAnisotropy(texture, 4));
    ok!(cuTexRefSetFlags(texture, CU_TRSF_NORMALIZED_COORDINATES));
    ok!(cuTexRefSetBorderColor(texture, [1.0, 2.0, 3.0, 4.0].as_mut_ptr()));
    let (mut channels, mut most, mut border) = (0, 0.0, [0.0; 4]);
    assert_eq!((get!(cuTexRefGetFormat(_, &mut channels, texture)), channels), (CU_AD_FORMAT_HALF, 2));
    assert_eq!((get!(cuTexRefGetMipmapLevelClamp(_, &mut most, texture)), most), (1.0, 2.0));
    assert_eq!(get!(cuTexRefGetAddressMode(_, texture, 2)), CU_TR_ADDRESS_MODE_MIRROR);
    assert_eq!(get!(cuTexRefGetFilterMode(_, texture)), CU_TR_FILTER_MODE_POINT);
    assert_eq!(get!(cuTexRefGetMipmapFilterMode(_, texture)), CU_TR_FILTER_MODE_LINEAR);
    assert_eq!((get!(cuTexRefGetMipmapLevelBias(_, texture)), get!(cuTexRefGetMaxAnisotropy(_, texture))), (0.5, 4));
    assert_eq!(get!(cuTexRefGetFlags(_, texture)), CU_TRSF_NORMALIZED_COORDINATES);
    ok!(cuTexRefGetBorderColor(border.as_mut_ptr(), texture));
    assert_eq!(border, [1.0, 2.0, 3.0, 4.0]);
    ok!(cuTexRefDestroy(texture));
}
