//! One spelling for each operation. RDNA3 renamed many instructions without changing them.

/// RDNA3's name for a mnemonic of either GPU, without its encoding suffix.
///
/// Memory instructions are spelt from parts, and their decoders accept both spellings of each part.
pub fn canonical(mnemonic: &str) -> &str {
    let name = ["_dpp", "_sdwa", "_e32", "_e64"].iter().fold(mnemonic, |name, end| name.trim_end_matches(end));
    match name {
        "s_andn2_b32" => "s_and_not1_b32",
        "s_andn2_b64" => "s_and_not1_b64",
        "s_orn2_b32" => "s_or_not1_b32",
        "s_orn2_b64" => "s_or_not1_b64",
        "s_andn1_saveexec_b64" => "s_and_not0_saveexec_b64",
        "s_andn2_saveexec_b64" => "s_and_not1_saveexec_b64",
        "s_orn1_saveexec_b64" => "s_or_not0_saveexec_b64",
        "s_orn2_saveexec_b64" => "s_or_not1_saveexec_b64",
        "s_andn1_wrexec_b64" => "s_and_not0_wrexec_b64",
        "s_andn2_wrexec_b64" => "s_and_not1_wrexec_b64",
        "s_ff1_i32_b32" => "s_ctz_i32_b32",
        "s_ff1_i32_b64" => "s_ctz_i32_b64",
        "s_flbit_i32_b32" => "s_clz_i32_u32",
        "s_flbit_i32_b64" => "s_clz_i32_u64",
        "s_flbit_i32" => "s_cls_i32",
        "s_flbit_i32_i64" => "s_cls_i32_i64",
        "v_add_u32" => "v_add_nc_u32",
        "v_sub_u32" => "v_sub_nc_u32",
        "v_subrev_u32" => "v_subrev_nc_u32",
        "v_add_i32" => "v_add_nc_i32",
        "v_sub_i32" => "v_sub_nc_i32",
        "v_add_u16" => "v_add_nc_u16",
        "v_sub_u16" => "v_sub_nc_u16",
        "v_add_i16" => "v_add_nc_i16",
        "v_sub_i16" => "v_sub_nc_i16",
        "v_addc_co_u32" => "v_add_co_ci_u32",
        "v_subb_co_u32" => "v_sub_co_ci_u32",
        "v_subbrev_co_u32" => "v_subrev_co_ci_u32",
        "v_ffbh_u32" => "v_clz_i32_u32",
        "v_ffbl_b32" => "v_ctz_i32_b32",
        "v_ffbh_i32" => "v_cls_i32",
        "v_cvt_flr_i32_f32" => "v_cvt_floor_i32_f32",
        "v_cvt_rpi_i32_f32" => "v_cvt_nearest_i32_f32",
        "v_cvt_pkrtz_f16_f32" => "v_cvt_pk_rtz_f16_f32",
        "v_cvt_pknorm_i16_f16" => "v_cvt_pk_norm_i16_f16",
        "v_cvt_pknorm_u16_f16" => "v_cvt_pk_norm_u16_f16",
        "v_cvt_pknorm_i16_f32" => "v_cvt_pk_norm_i16_f32",
        "v_cvt_pknorm_u16_f32" => "v_cvt_pk_norm_u16_f32",
        "v_mul_legacy_f32" => "v_mul_dx9_zero_f32",
        "v_dot2c_f32_f16" => "v_dot2acc_f32_f16",
        "v_accvgpr_read_b32" | "v_accvgpr_write_b32" | "v_accvgpr_mov_b32" => "v_mov_b32",
        _ => name,
    }
}
