//! Devices, their properties, and the runtime beside the driver API.

use crate::support::*;

#[test]
fn properties_agree_with_attributes_and_the_driver() {
    let _runtime = runtime();
    let found: cudaDeviceProp = get!(cudaGetDeviceProperties(_, 0));
    let attribute = |which| -> i32 { get!(cudaDeviceGetAttribute(_, which, 0)) };
    assert!((found.major, found.minor) == (8, 6) || !is_cuhip());
    assert_eq!((found.warpSize, found.maxThreadsDim), (32, [1024, 1024, 64]));
    assert_eq!(found.multiProcessorCount, attribute(cudaDevAttrMultiProcessorCount));
    assert_eq!(found.sharedMemPerBlockOptin as i32, attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin));
    assert_eq!(found.gpuPciDeviceID as i32, attribute(cudaDevAttrGpuPciDeviceId));
    let (mut name, (free, total)): (_, (usize, usize)) = ([0; 256], get!(cudaMemGetInfo(_, _)));
    ok!(cuDeviceGetName(name.as_mut_ptr(), 256, 0));
    assert!(found.name == name && found.totalGlobalMem == total && (1..=total).contains(&free));
    assert_eq!(0, get!(cudaChooseDevice(_, &found)));
    fails!(cudaDeviceGetAttribute(&mut 0, 5000, 0), cudaErrorInvalidValue);
    fails!(cudaGetDeviceProperties(&mut Default::default(), device_count()), cudaErrorInvalidDevice);

    let last = device_count() - 1;
    ok!(cudaDeviceGetPCIBusId(name.as_mut_ptr(), 256, last));
    assert_eq!(last, get!(cudaDeviceGetByPCIBusId(_, name.as_ptr())));
}

#[test]
fn settings_read_back() {
    let _runtime = runtime();
    ok!(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
    assert_eq!(16_usize << 20, get!(cudaDeviceGetLimit(_, cudaLimitMallocHeapSize)));
    ok!(cudaDeviceSetCacheConfig(cudaFuncCachePreferL1));
    ok!(cudaCtxResetPersistingL2Cache());
    assert_eq!(cudaFuncCachePreferL1, get!(cudaDeviceGetCacheConfig(_)));
    ok!(cudaDeviceSetSharedMemConfig(cudaSharedMemBankSizeFourByte));
    assert_eq!(cudaSharedMemBankSizeFourByte, get!(cudaDeviceGetSharedMemConfig(_)));
    ok!(cudaSetDeviceFlags(cudaDeviceScheduleYield));
    fails!(cudaSetDeviceFlags(cudaDeviceScheduleSpin | cudaDeviceScheduleYield), cudaErrorInvalidValue);
    assert_eq!(cudaDeviceScheduleYield | cudaDeviceMapHost, get!(cudaGetDeviceFlags(_)));
    ok!(cudaSetDeviceFlags(cudaDeviceScheduleAuto));
}

#[test]
fn each_thread_has_its_own_device_and_each_device_its_own_variables() {
    let (_runtime, last, table) = (runtime(), device_count() - 1, table() as usize);
    let on_last = move || {
        assert_eq!(0, get!(cudaGetDevice(_)));
        ok!(cudaSetValidDevices(&mut { last }, 1));
        let data = upload(&[0_u32]);
        append(data, 7, DEFAULT);
        assert_eq!((get!(cudaGetDevice(_)), attributes(data).device, word(data)), (last, last, 7));
        assert_eq!(last, get!(cudaStreamGetDevice(stream(), _)));
        ok!(cudaMemcpyToSymbol(table as _, source(&5), 4, 0, cudaMemcpyHostToDevice));
    };
    std::thread::spawn(on_last).join().unwrap();
    assert_eq!(0, get!(cudaGetDevice(_)));
    assert_eq!(word(get!(cudaGetSymbolAddress(_, table as _))), if last == 0 { 5 } else { 10 });
    fails!(cudaSetDevice(last + 1), cudaErrorInvalidDevice);
    ok!(cudaSetDevice(last));
    ok!(cudaDeviceReset());
    assert_eq!(last, get!(cudaGetDevice(_)));
}

#[test]
fn peers_reach_and_copy_each_others_memory() {
    let _runtime = runtime();
    if device_count() < 2 || get!(cudaDeviceCanAccessPeer(_, 0, 1)) == 0 {
        return;
    }
    assert_eq!(1, get!(cudaDeviceGetP2PAttribute(_, cudaDevP2PAttrAccessSupported, 0, 1)));
    let near = upload(&[0_u32; 4]);
    ok!(cudaSetDevice(1));
    let far = upload(&[4_u32, 5, 6, 7]);
    ok!(cudaSetDevice(0));
    fails!(cudaDeviceDisablePeerAccess(1), cudaErrorPeerAccessNotEnabled);
    ok!(cudaDeviceEnablePeerAccess(1, 0));
    append(far, 2, DEFAULT);
    ok!(cudaMemcpyPeer(near, 0, far, 1, 4));
    ok!(cudaMemcpyPeerAsync(near.wrapping_add(4), 0, far.wrapping_add(4), 1, 4, DEFAULT));
    let part = |x| cudaMemcpy3DPeerParms {
        srcPtr: pitched(far, 16, 1),
        srcPos: cudaPos { x, y: 0, z: 0 },
        srcDevice: 1,
        dstPtr: pitched(near, 16, 1),
        dstPos: cudaPos { x, y: 0, z: 0 },
        extent: extent(4, 1, 1),
        ..Default::default()
    };
    ok!(cudaMemcpy3DPeer(&part(8)));
    ok!(cudaMemcpy3DPeerAsync(&part(12), DEFAULT));
    assert_eq!(read::<u32, 4>(near), [42, 5, 6, 7]);
    ok!(cudaDeviceDisablePeerAccess(1));
}

#[test]
fn a_reset_by_either_api_frees_memory_and_restores_variables() {
    let (_runtime, table) = (runtime(), table());
    for reset in [(|| ok!(cudaDeviceReset())) as fn(), || ok!(cuDevicePrimaryCtxReset_v2(0))] {
        let data = upload(&[0_u32]);
        ok!(cudaMemcpyToSymbol(table, source(&5), 4, 0, cudaMemcpyHostToDevice));
        std::thread::spawn(move || (status!(cudaSetDevice(0)), reset())).join().unwrap();
        assert!(!state().0);
        assert_eq!(attributes(data).r#type, cudaMemoryTypeUnregistered);
        assert_eq!(word(get!(cudaGetSymbolAddress(_, table))), 10);
    }
}

#[test]
fn a_context_of_the_driver_serves_while_it_is_current() {
    let (_runtime, table) = (runtime(), table());
    ok!(cudaMemcpyToSymbol(table, source(&5), 4, 0, cudaMemcpyHostToDevice));
    let context = get!(cuCtxCreate_v2(_, 0, 0));
    let (data, mut owner) = (upload(&[0_u32]), CUcontext::NULL);
    append(data, 3, DEFAULT);
    ok!(cuPointerGetAttribute(target(&mut owner), CU_POINTER_ATTRIBUTE_CONTEXT, data as u64));
    assert_eq!((owner, word(data), word(get!(cudaGetSymbolAddress(_, table)))), (context, 3, 10));
    ok!(cuCtxDestroy_v2(context));
    assert_eq!(word(get!(cudaGetSymbolAddress(_, table))), 5);
}

#[test]
fn an_execution_context_is_the_primary_one() {
    let (_runtime, last) = (runtime(), device_count() - 1);
    let (far, own): (cudaExecutionContext_t, cudaExecutionContext_t) =
        (get!(cudaDeviceGetExecutionCtx(_, last)), get!(cudaDeviceGetExecutionCtx(_, 0)));
    assert_eq!(last, get!(cudaExecutionCtxGetDevice(_, far)));
    assert_eq!(last, get!(cudaStreamGetDevice(get!(cudaExecutionCtxStreamCreate(_, far, 0, 0)), _)));
    let id: u64 = get!(cuCtxGetId(CUcontext::NULL, _));
    assert_eq!(id, get!(cudaExecutionCtxGetId(own, _)));

    let (data, first, second, event) = (upload(&[0_u32]), stream(), stream(), get!(cudaEventCreate(_)));
    let stall = Stall::new(first);
    append(data, 1, first);
    ok!(cudaExecutionCtxRecordEvent(own, event));
    ok!(cudaExecutionCtxWaitEvent(own, event));
    append(data, 2, second);
    drop(stall);
    ok!(cudaExecutionCtxSynchronize(own));
    ok!(cudaStreamQuery(second));
    assert_eq!(word(data), 12);
}

#[test]
fn entry_points_follow_the_version_and_the_default_stream() {
    let _runtime = runtime();
    let name = c"cuStreamQuery".as_ptr();
    assert_eq!(symbol("cuStreamQuery"), get!(cudaGetDriverEntryPoint(name, _, 0, null_mut())));
    assert_eq!(symbol("cuStreamQuery_ptsz"), get!(cudaGetDriverEntryPoint_ptsz(name, _, 0, null_mut())));
    let found = get!(cudaGetDriverEntryPointByVersion(c"cuCtxCreate".as_ptr(), _, 11040, 0, _));
    assert_eq!(found, (symbol("cuCtxCreate_v3"), cudaDriverEntryPointSuccess));
    assert_eq!([13000, 13000], [get!(cudaRuntimeGetVersion(_)), get!(cudaDriverGetVersion(_))]);
}
