//! `cuGetProcAddress`.

use crate::bridge;
use crate::generated::ENTRY_POINTS;
use crate::launch::hooks;
use crate::prelude::*;

fn find(name: In<c_char>, version: i32, flags: u64) -> Result<(*const c_void, CUdriverProcAddressQueryResult)> {
    require(version <= CUDA_VERSION as i32, "the CUDA version is newer than this driver's")?;
    require(flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM.into(), "the flags name no default stream")?;
    let wants_per_thread = flags == u64::from(CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    let name = name.text()?.to_str().unwrap_or_default();
    let bridge = (name.as_bytes() == cuhip_bridge::table::NAME.to_bytes()).then_some((&raw const bridge::TABLE).cast());
    if let Some(code) = bridge.or_else(|| hooks::entry_point(name)) {
        return Ok((code, CU_GET_PROC_ADDRESS_SUCCESS));
    }
    let family = &ENTRY_POINTS[ENTRY_POINTS.partition_point(|entry| entry.0 < name)..];
    let family = &family[..family.partition_point(|entry| entry.0 == name)];
    let usable =
        family.iter().filter(|&&(_, since, per_thread, _)| since <= version && (wants_per_thread || !per_thread));
    Ok(match usable.max_by_key(|&&(_, since, per_thread, _)| (per_thread, since)) {
        Some(&(.., code)) => (code, CU_GET_PROC_ADDRESS_SUCCESS),
        None if family.is_empty() => (std::ptr::null(), CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND),
        None => (std::ptr::null(), CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT),
    })
}

/// An unknown name is no error here: it gives null and a status.
pub fn address(
    _: &Call,
    name: In<c_char>,
    code: Out<*mut c_void>,
    version: i32,
    flags: u64,
    status: Out<CUdriverProcAddressQueryResult>,
) -> Result {
    code.check()?;
    let (found, outcome) = find(name, version, flags)?;
    status.write_if_given(outcome);
    code.write(found.cast_mut())
}

pub fn address_or_error(call: &Call, name: In<c_char>, code: Out<*mut c_void>, version: i32, flags: u64) -> Result {
    address(call, name, code, version, flags, Out::default())?;
    if code.read()?.is_null() {
        return Err(Error::new(CUDA_ERROR_NOT_FOUND, format!("CUDA {version} has no function {:?}", name.text()?)));
    }
    Ok(())
}
