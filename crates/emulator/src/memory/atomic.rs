//! Read-modify-write operations, for every address space.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

use half::{bf16, f16};

use crate::Space;
use crate::mode::{Mode, Precision, flush, widen_bf16, widen_f16};

/// The new value, from the old one and the instruction's two data operands.
type Update = fn(u64, u64, u64) -> u64;

#[derive(Clone, Copy)]
pub struct Atomic {
    /// 4 or 8 bytes.
    pub size: u32,
    /// Whether it has a second data operand.
    pub has_second: bool,
    /// Whether PCIe has the operation.
    pub crosses_bus: bool,
    update: Update,
    /// The form for LDS when MODE flushes f32 denormals. Atomics on global memory ignore MODE.
    flushing: Option<Update>,
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn add_halves(a: u64, b: u64, widen: fn(u32) -> f32, narrow: fn(f32) -> u16) -> u64 {
    let sum = |shift: u32| u64::from(narrow(widen(a as u32 >> shift) + widen(b as u32 >> shift))) << shift;
    sum(0) | sum(16)
}

impl Atomic {
    /// Reads an operation and its type, such as `max` and `i32`. CDNA3 writes that one as `smax` alone.
    pub fn parse(words: &[&str]) -> Option<Self> {
        let words: Vec<_> = words.iter().copied().filter(|word| *word != "num").collect();
        let (operation, ty) = match words[..] {
            [operation @ ("fmin" | "fmax")] => (&operation[1..], "f32"),
            [operation @ ("fmin" | "fmax"), "x2"] => (&operation[1..], "f64"),
            ["sub", "clamp", ty] => ("csub", ty),
            [operation] => (operation, "b32"),
            [operation, "x2"] => (operation, "b64"),
            [operation, ty] | ["pk", operation, ty] => (operation, ty),
            _ => return None,
        };
        let update: Update = match (operation, ty) {
            ("add", "f32") => |old, a, _| (single(old) + single(a)).to_bits().into(),
            ("min", "f32") => |old, a, _| single(old).min(single(a)).to_bits().into(),
            ("max", "f32") => |old, a, _| single(old).max(single(a)).to_bits().into(),
            ("add", "f64") => |old, a, _| (f64::from_bits(old) + f64::from_bits(a)).to_bits(),
            ("min", "f64") => |old, a, _| f64::from_bits(old).min(f64::from_bits(a)).to_bits(),
            ("max", "f64") => |old, a, _| f64::from_bits(old).max(f64::from_bits(a)).to_bits(),
            ("add", "f16") => |old, a, _| add_halves(old, a, widen_f16, |sum| f16::from_f32(sum).to_bits()),
            ("add", "bf16") => |old, a, _| add_halves(old, a, widen_bf16, |sum| bf16::from_f32(sum).to_bits()),
            (_, "f32" | "f64") => return None,
            ("min", "i32") | ("smin", "b32") => |old, a, _| (old as i32).min(a as i32) as u64,
            ("max", "i32") | ("smax", "b32") => |old, a, _| (old as i32).max(a as i32) as u64,
            ("min", "i64") | ("smin", "b64") => |old, a, _| (old as i64).min(a as i64) as u64,
            ("max", "i64") | ("smax", "b64") => |old, a, _| (old as i64).max(a as i64) as u64,
            ("min" | "umin", _) => |old, a, _| old.min(a),
            ("max" | "umax", _) => |old, a, _| old.max(a),
            ("add", _) => |old, a, _| old.wrapping_add(a),
            ("sub", _) => |old, a, _| old.wrapping_sub(a),
            ("rsub", _) => |old, a, _| a.wrapping_sub(old),
            ("csub", _) => |old, a, _| old.saturating_sub(a),
            ("inc", _) => |old, limit, _| if old >= limit { 0 } else { old + 1 },
            ("dec", _) => |old, limit, _| if old == 0 || old > limit { limit } else { old - 1 },
            ("and", _) => |old, a, _| old & a,
            ("or", _) => |old, a, _| old | a,
            ("xor", _) => |old, a, _| old ^ a,
            ("mskor", _) => |old, mask, a| old & !mask | a,
            ("swap" | "storexchg" | "wrxchg", _) => |_, new, _| new,
            ("cmpswap" | "cmpstore", _) => |old, new, expected| if old == expected { new } else { old },
            ("cmpst", _) => |old, expected, new| if old == expected { new } else { old },
            _ => return None,
        };
        let flushing_add: Update = |old, a, _| flush(flush(single(old)) + flush(single(a))).to_bits().into();
        Some(Self {
            size: if ty.ends_with("64") { 8 } else { 4 },
            has_second: operation == "mskor" || operation.starts_with("cmp"),
            crosses_bus: matches!(operation, "add" | "swap" | "cmpswap") && !ty.contains('f'),
            update,
            flushing: ((operation, ty) == ("add", "f32")).then_some(flushing_add),
        })
    }

    /// Returns the old value and the new one.
    ///
    /// # Safety
    ///
    /// `pointer` must be aligned to, and valid for reads and writes of, `self.size` bytes.
    #[inline(always)]
    pub unsafe fn apply(self, pointer: *mut u8, [a, b]: [u64; 2], space: Space, mode: Mode) -> (u64, u64) {
        let in_lds = space == Space::Lds;
        let update = self.flushing.filter(|_| in_lds && mode.flushes_results(Precision::Single)).unwrap_or(self.update);
        let update = |old: u64| update(old, a, b) & u64::MAX >> (64 - 8 * self.size);
        // SAFETY: the caller's promise. Only this thread reaches LDS, which spares it the cost of a locked instruction.
        let old = unsafe {
            match (self.size, in_lds) {
                (4, true) => pointer.cast::<u32>().replace(update(pointer.cast::<u32>().read().into()) as u32).into(),
                (_, true) => pointer.cast::<u64>().replace(update(pointer.cast::<u64>().read())),
                (4, false) => {
                    AtomicU32::from_ptr(pointer.cast()).update(SeqCst, SeqCst, |old| update(old.into()) as u32).into()
                }
                (_, false) => AtomicU64::from_ptr(pointer.cast()).update(SeqCst, SeqCst, update),
            }
        };
        (old, update(old))
    }
}
