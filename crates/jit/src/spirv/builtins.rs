//! Definitions for the functions that `llvm-spirv` calls in place of SPIR-V's instructions.

use std::collections::HashSet;

use super::retarget::items;

pub const COPY: &str = "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)\n\
    define internal void @cuhip.copy(ptr %to, ptr %from, i64 %size) alwaysinline {\n  \
    call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %size, i1 false)\n  ret void\n}\n";

/// Pairs of names, SPIR-V's and LLVM's.
const ATOMICS: &str = "IAdd add ISub sub And and Or or Xor xor SMin min SMax max UMin umin UMax umax Exchange xchg \
    FAddEXT fadd FMinEXT fmin FMaxEXT fmax";
const INTRINSICS: &str = "fabs fabs sqrt sqrt fma fma mad fmuladd floor floor ceil ceil trunc trunc rint rint round round \
    copysign copysign fmin minnum fmax maxnum popcount ctpop clz ctlz ctz cttz s_abs abs s_min smin s_max smax u_min umin \
    u_max umax s_add_sat sadd.sat s_sub_sat ssub.sat u_add_sat uadd.sat u_sub_sat usub.sat BitCount ctpop BitReverse bitreverse";
/// AMD's device library has these under the same names.
const IN_LIBRARY: &str = "acos asin atan atan2 cos cosh exp exp2 exp10 fmod ldexp log log2 log10 pow sin sinh tan tanh";
/// Each with the mask of `llvm.is.fpclass`.
const CLASSES: &str = "IsNan 3 IsInf 516 IsFinite 504 IsNormal 264";

fn paired<'a>(pairs: &'a str, name: &str) -> Option<&'a str> {
    pairs.split(' ').step_by(2).zip(pairs.split(' ').skip(1).step_by(2)).find(|pair| pair.0 == name).map(|pair| pair.1)
}

/// A type as it stands in the name of an intrinsic.
fn suffix(ty: &str) -> String {
    let scalar = ty.replace("half", "f16").replace("float", "f32").replace("double", "f64");
    scalar.replace('<', "v").replace(" x ", "").replace('>', "")
}

/// The definition that takes the place of a declaration. Atomics get the strongest order and the widest scope.
pub fn definition(declaration: &str) -> Option<String> {
    let (result, rest) = declaration.strip_prefix("declare ")?.split_once(" @")?;
    let (symbol, rest) = rest.split_once('(')?;
    let (length, name) = symbol.strip_prefix("_Z")?.split_once("__spirv_")?;
    let name = name.get(..length.parse::<usize>().ok()?.checked_sub("__spirv_".len())?)?;
    let (name, types) = (name.strip_prefix("ocl_").unwrap_or(name), items(rest).0);
    let parameters: Vec<_> = types.iter().enumerate().map(|(index, ty)| format!("{ty} %p{index}")).collect();
    let (first, mut declared) = (parameters.first()?, String::new());
    let mut call = |function: String, more: &str| {
        let more_type = more.rsplit_once(' ').map_or("", |(ty, _)| ty);
        declared = format!("declare {result} @{function}({}{more_type})\n", types.join(", "));
        format!("%result = call {result} @{function}({}{more})", parameters.join(", "))
    };
    let align =
        result.strip_prefix('i').map_or(if result == "float" { 4 } else { 8 }, |bits| bits.parse().unwrap_or(8) / 8);
    let body = match (name, name.strip_prefix("Atomic")) {
        ("MemoryBarrier", _) => "%is_wide = icmp ult i32 %p0, 2\n  br i1 %is_wide, label %wide, label %near\n\
            wide:\n  fence seq_cst\n  ret void\nnear:\n  fence syncscope(\"workgroup\") seq_cst"
            .into(),
        (_, Some("Load")) => format!("%result = load atomic {result}, {first} seq_cst, align {align}"),
        (_, Some("Store")) => format!("%old = atomicrmw xchg {first}, {} seq_cst", parameters.get(3)?),
        (_, Some("CompareExchange" | "CompareExchangeWeak")) => format!(
            "%both = cmpxchg {first}, {}, {} seq_cst seq_cst\n  %result = extractvalue {{ {result}, i1 }} %both, 0",
            parameters.get(5)?,
            parameters.get(4)?
        ),
        (_, Some(kind)) => {
            format!("%result = atomicrmw {} {first}, {} seq_cst", paired(ATOMICS, kind)?, parameters.get(3)?)
        }
        _ if let Some(intrinsic) = paired(INTRINSICS, name) => {
            let more = if ["ctlz", "cttz", "abs"].contains(&intrinsic) { ", i1 false" } else { "" };
            call(format!("llvm.{intrinsic}.{}", suffix(result)), more)
        }
        ("IsNan" | "IsInf" | "IsFinite" | "IsNormal", _) if result == "i1" => {
            call(format!("llvm.is.fpclass.{}", suffix(types[0])), &format!(", i32 {}", paired(CLASSES, name)?))
        }
        _ if IN_LIBRARY.split(' ').any(|known| known == name) => call(format!("__ocml_{name}_{}", suffix(result)), ""),
        _ => return None,
    };
    let value = if result == "void" { "" } else { " %result" };
    Some(format!(
        "{declared}define internal {result} @{symbol}({}) alwaysinline {{\n  {body}\n  ret {result}{value}\n}}",
        parameters.join(", ")
    ))
}

/// Keeps the first declaration of each function, since the module may have one of those that are added here.
pub fn without_repeated_declarations(ir: &str) -> String {
    let mut seen = HashSet::new();
    let name = |line: &str| Some(line.strip_prefix("declare ")?.split_once('@')?.1.split('(').next()?.to_owned());
    ir.split_inclusive('\n').filter(|line| name(line).is_none_or(|name| seen.insert(name))).collect()
}
