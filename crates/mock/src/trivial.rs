//! Exports that need no body. HIP binds all its imports when it loads, so each must exist.

use crate::abi::{Status, report};

/// Requests that change nothing on an emulated GPU.
macro_rules! accept {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> Status {
            Status::SUCCESS
        }
    )*};
}

/// Features that the mock does not have, and does not advertise.
macro_rules! refuse {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> Status {
            report(concat!(stringify!($name), " is not available on the mock device"));
            Status::ERROR
        }
    )*};
}

accept! {
    hsa_amd_coherency_set_type
    hsa_amd_enable_logging
    hsa_amd_profiling_async_copy_enable
    hsa_amd_profiling_set_profiler_enabled
    hsa_amd_queue_cu_set_mask
    hsa_amd_queue_set_priority
    hsa_executable_freeze
    hsa_memory_deregister
    hsa_memory_register
    hsa_shut_down
}

refuse! {
    hsa_agent_extension_supported
    hsa_amd_agent_set_async_scratch_limit
    hsa_amd_ais_file_read
    hsa_amd_ais_file_write
    hsa_amd_image_create
    hsa_amd_interop_map_buffer
    hsa_amd_interop_unmap_buffer
    hsa_amd_portable_export_dmabuf
    hsa_executable_agent_global_variable_define
    hsa_executable_get_info
    hsa_ext_image_create
    hsa_ext_image_create_with_layout
    hsa_ext_image_data_get_info
    hsa_ext_image_destroy
    hsa_ext_image_export
    hsa_ext_image_import
    hsa_ext_sampler_create
    hsa_ext_sampler_create_v2
    hsa_ext_sampler_destroy
    hsa_system_extension_supported
}
