//! Instructions that no C expression reaches, against the definitions in the ISA manuals.

use crate::machine::{CDNA, Machine, RDNA, RDNA_WIDE, TARGETS, Target};

/// What a lane holds before the instruction.
const OLD: u32 = 0xaaaa_bbbb;

/// The value that each lane gives.
fn given(lane: usize) -> u32 {
    0x8001_f200 + 0x0101_0101 * lane as u32
}

/// Assembly, in which `%0` holds [`OLD`], `%1` is [`given`] and `%2` is the lane; and each lane's result.
type Case = (&'static str, fn(usize) -> u32);

/// Runs each case in one wave, in which lane 5 is inactive.
fn check(target: Target, cases: &[Case]) {
    let kernel = |(index, (assembly, _)): (usize, &Case)| {
        format!(
            r#"KERNEL k{index}(const u32 *in, u32 *out) {{
                 u32 result = {OLD}, value = in[THREAD];
                 // The inactive lane's register must hold the value too.
                 asm volatile("" : "+v"(value));
                 if (THREAD != 5) asm volatile("{assembly}\ns_waitcnt lgkmcnt(0)" : "+&v"(result), "+&v"(value) : "v"(THREAD) : "vcc", "s20");
                 out[THREAD] = result;
               }}"#
        )
    };
    let machine = Machine::new(target, &cases.iter().enumerate().map(kernel).collect::<String>());
    let lanes = 0..target.wave_size;
    let (input, output) = (machine.upload(&lanes.clone().map(given).collect::<Vec<_>>()), machine.zeros(256));
    for (index, (assembly, result)) in cases.iter().enumerate() {
        machine.launch(&format!("k{index}"), 1, lanes.len(), &[input, output]);
        let expected: Vec<_> = lanes.clone().map(|lane| if lane == 5 { OLD } else { result(lane) }).collect();
        assert_eq!(machine.read::<u32>(output, lanes.len()), expected, "{target:?} {assembly}");
    }
}

/// What comes from a lane, or `otherwise` if it is the inactive one.
fn from(lane: usize, otherwise: u32) -> u32 {
    if lane == 5 { otherwise } else { given(lane) }
}

#[test]
fn both_gpus_move_data_between_lanes() {
    let cases: [Case; 12] = [
        ("v_mov_b32_dpp %0, %1 quad_perm:[3,2,1,0]", |lane| from(lane ^ 3, OLD)),
        ("v_mov_b32_dpp %0, %1 row_shr:2", |lane| if lane % 16 < 2 { OLD } else { from(lane - 2, OLD) }),
        ("v_mov_b32_dpp %0, %1 row_shl:1 bound_ctrl:1", |lane| if lane % 16 == 15 { 0 } else { from(lane + 1, 0) }),
        ("v_mov_b32_dpp %0, %1 row_ror:1", |lane| from(if lane % 16 == 0 { lane + 15 } else { lane - 1 }, OLD)),
        ("v_mov_b32_dpp %0, %1 row_mirror row_mask:0x2 bank_mask:0x1", |lane| match lane {
            16..20 => given(47 - lane),
            _ => OLD,
        }),
        ("v_xor_b32_dpp %0, %1, %2 row_half_mirror bound_ctrl:1", |lane| from(lane ^ 7, 0) ^ lane as u32),
        ("ds_swizzle_b32 %0, %1 offset:swizzle(SWAP,16)", |lane| from(lane ^ 16, 0)),
        ("ds_swizzle_b32 %0, %1 offset:swizzle(QUAD_PERM,1,1,2,2)", |lane| from(lane / 4 * 4 + 1 + lane % 4 / 2, 0)),
        (r"v_xor_b32 %0, 9, %2\nv_lshlrev_b32 %0, 2, %0\nds_bpermute_b32 %0, %0, %1", |lane| from(lane ^ 9, 0)),
        (r"v_xor_b32 %0, 9, %2\nv_lshlrev_b32 %0, 2, %0\nds_permute_b32 %0, %0, %1", |lane| from(lane ^ 9, 0)),
        (r"v_readlane_b32 s20, %1, 17\nv_writelane_b32 %0, s20, 3", |lane| if lane == 3 { given(17) } else { OLD }),
        (r"v_mbcnt_lo_u32_b32 %0, exec_lo, 0\nv_mbcnt_hi_u32_b32 %0, -1, %0", |lane| lane as u32 - u32::from(lane > 5)),
    ];
    TARGETS.into_iter().for_each(|target| check(target, &cases));
}

#[test]
fn rdna_has_its_own_ways() {
    let cases: [Case; 8] = [
        ("v_mov_b32_dpp %0, %1 row_xmask:4 fi:1", |lane| given(lane ^ 4)),
        ("v_mov_b32_dpp %0, %1 row_share:7", |lane| given(lane / 16 * 16 + 7)),
        ("v_mov_b32_dpp %0, %1 dpp8:[7,6,5,4,3,2,1,0]", |lane| from(lane ^ 7, 0)),
        ("v_permlanex16_b32 %0, %1, 0x21, 0", |lane| given((lane & !15 ^ 16) + [1, 2, 0][(lane % 16).min(2)])),
        ("v_permlane16_b32 %0, %1, 5, 1 op_sel:[0,1]", |lane| match lane % 16 {
            0 => from(lane + 5, 0),
            position => given(lane - position + usize::from(position == 8)),
        }),
        // Addresses wrap within 32 lanes, even in a wave of 64.
        (r"v_mov_b32 %0, 132\nds_bpermute_b32 %0, %0, %1", |lane| given(lane / 32 * 32 + 1)),
        ("v_add_nc_u16 %0, %1, %2", |lane| OLD & 0xffff_0000 | (given(lane) + lane as u32) & 0xffff),
        ("v_add_nc_u16 %0, %1, 0 op_sel:[1,0,1]", |lane| given(lane) & 0xffff_0000 | OLD & 0xffff),
    ];
    [RDNA, RDNA_WIDE].into_iter().for_each(|target| check(target, &cases));
    check(RDNA_WIDE, &[("v_permlane64_b32 %0, %1", |lane| given(lane ^ 32))]);
}

#[test]
fn cdna_has_its_own_ways() {
    let cases: [Case; 9] = [
        (
            "v_mov_b32_dpp %0, %1 row_bcast:15 row_mask:0xa",
            |lane| if lane & 16 == 0 { OLD } else { given((lane & !15) - 1) },
        ),
        ("v_mov_b32_dpp %0, %1 row_bcast:31 row_mask:0xc", |lane| if lane < 32 { OLD } else { given(31) }),
        ("v_mov_b32_dpp %0, %1 wave_shr:1", |lane| if lane == 0 { OLD } else { from(lane - 1, OLD) }),
        (r"v_mov_b32 %0, 132\nds_bpermute_b32 %0, %0, %1", |_| given(33)),
        ("v_add_u16 %0, %1, %2", |lane| (given(lane) + lane as u32) & 0xffff),
        ("v_mad_u16 %0, %2, 1, 0", |lane| OLD & 0xffff_0000 | lane as u32),
        ("v_mov_b32_sdwa %0, sext(%1) src0_sel:BYTE_3", |lane| (given(lane) as i32 >> 24) as u32),
        ("v_mov_b32_sdwa %0, %2 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE", |lane| OLD & !0xff00 | (lane as u32) << 8),
        (r"v_accvgpr_write_b32 a1, %1\nv_accvgpr_mov_b32 a0, a1\nv_accvgpr_read_b32 %0, a0", given),
    ];
    check(CDNA, &cases);
}

#[test]
fn both_halves_of_a_dual_instruction_read_before_either_writes() {
    let source = r#"KERNEL swap(u32 *out) {
        asm volatile("v_mov_b32 v10, 1\nv_mov_b32 v11, 2\nv_dual_mov_b32 v10, v11 :: v_dual_mov_b32 v11, v10\n"
                     "v_lshl_or_b32 %0, v10, 4, v11" : "=v"(*out) :: "v10", "v11");
    }"#;
    let machine = Machine::new(RDNA, source);
    let output = machine.zeros(4 * 32);
    machine.launch("swap", 1, 32, &[output]);
    assert_eq!(machine.read::<u32>(output, 1), [0x21]);
}
