//! What ROCR exports and we do not do. The capability queries say so, and each call fails.

use crate::abi::{Outcome, Status};
use crate::runtime::Runtime;

/// They read no parameter, so in C's calling convention they need declare none.
macro_rules! unsupported {
    ($($name:ident)*) => {$(
        export!(fn $name(_rt: &Runtime) -> Outcome { Err(Status::NOT_SUPPORTED) });
    )*};
}

unsupported! {
    // Images and samplers.
    hsa_amd_image_create hsa_amd_image_get_info_max_dim hsa_ext_image_clear hsa_ext_image_copy
    hsa_ext_image_create hsa_ext_image_create_with_layout hsa_ext_image_data_get_info
    hsa_ext_image_data_get_info_with_layout hsa_ext_image_destroy hsa_ext_image_export
    hsa_ext_image_get_capability hsa_ext_image_get_capability_with_layout hsa_ext_image_import
    hsa_ext_sampler_create hsa_ext_sampler_destroy

    // Sharing with other processes and with graphics.
    hsa_amd_ipc_memory_attach hsa_amd_ipc_memory_create hsa_amd_ipc_memory_detach
    hsa_amd_ipc_signal_attach hsa_amd_ipc_signal_create hsa_amd_interop_map_buffer
    hsa_amd_interop_unmap_buffer hsa_amd_portable_close_dmabuf hsa_amd_portable_export_dmabuf
    hsa_amd_vmem_export_shareable_handle hsa_amd_vmem_import_shareable_handle

    // Memory that migrates.
    hsa_amd_svm_attributes_get hsa_amd_svm_attributes_set hsa_amd_svm_prefetch_async
    hsa_amd_memory_migrate

    // PC sampling and performance monitors.
    hsa_ven_amd_pcs_create hsa_ven_amd_pcs_create_from_id hsa_ven_amd_pcs_destroy
    hsa_ven_amd_pcs_flush hsa_ven_amd_pcs_iterate_configuration hsa_ven_amd_pcs_start
    hsa_ven_amd_pcs_stop hsa_amd_spm_acquire hsa_amd_spm_release hsa_amd_spm_set_dest_buffer

    // HSAIL, which alone has program code objects.
    hsa_ext_program_add_module hsa_ext_program_create hsa_ext_program_destroy
    hsa_ext_program_finalize hsa_ext_program_get_info hsa_ext_program_iterate_modules
    hsa_executable_load_program_code_object

    // ROCR's own workings.
    hsa_amd_agent_set_async_scratch_limit hsa_amd_enable_logging
}

/// Where a debugger looks for loaded code: an `r_debug`, whose version of 0 says that there is no list.
#[unsafe(no_mangle)]
static mut _amdgpu_r_debug: [u64; 5] = [0; 5];
versioned!(_amdgpu_r_debug);
