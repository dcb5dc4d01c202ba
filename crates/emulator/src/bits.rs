//! Bit operations that scalar and vector instructions share.

/// `width` bits from `offset`, which must be below 64.
#[inline(always)]
pub fn extract(value: u64, offset: u32, width: u32) -> u64 {
    value >> offset & !u64::MAX.unbounded_shl(width)
}

/// As [`extract`], extending the field's sign. Bits beyond the value repeat its sign.
#[inline(always)]
pub fn extract_signed(value: i64, offset: u32, width: u32) -> i64 {
    let unused = 64u32.saturating_sub(width);
    if width == 0 { 0 } else { value >> offset << unused >> unused }
}

/// A count of leading or trailing bits, or -1 if it ran through all `width` of them.
#[inline(always)]
pub fn found(count: u32, width: u32) -> u32 {
    if count == width { u32::MAX } else { count }
}
