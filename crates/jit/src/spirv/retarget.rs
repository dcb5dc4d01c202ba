//! Turns the IR text of `llvm-spirv`, which is for OpenCL's `spir64`, into IR for AMD GPUs.
//!
//! OpenCL's generic pointers become flat ones. So do its private ones: only an `alloca` is put in AMD's private space.

use std::fmt::Write;

use super::builtins;
use crate::{Error, ErrorKind};

const HEAD: &str = "target triple = \"amdgcn-amd-amdhsa\"\n!llvm.module.flags = !{!4000000000}\n\
    !4000000000 = !{i32 1, !\"amdhsa_code_object_version\", i32 500}\n";
const RENAMED: [(&str, &str); 5] = [
    (" addrspace(4)", ""),
    (" addrspace(2)", " addrspace(4)"),
    (" spir_func ", " "),
    (" spir_kernel ", " protected amdgpu_kernel "),
    // SPIR-V does not record which functions reach a barrier.
    (" = { ", " = { convergent "),
];

/// Splits at each comma that is in no brackets, up to a closing bracket that was not opened. The rest starts with that.
pub fn items(text: &str) -> (Vec<&str>, &str) {
    let (mut items, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, mark) in text.char_indices().chain([(text.len(), ')')]) {
        match mark {
            '(' | '[' | '{' | '<' => depth += 1,
            ')' | ']' | '}' | '>' if depth > 0 => depth -= 1,
            ',' | ')' if depth == 0 => {
                items.extend(Some(text[start..at].trim()).filter(|item| !item.is_empty()));
                if mark == ')' {
                    return (items, &text[at..]);
                }
                start = at + 1;
            }
            _ => {}
        }
    }
    (items, "")
}

/// A cast between what are now two flat pointers must be a `bitcast`.
fn with_plain_casts(line: &str) -> String {
    let mut pieces = line.split("addrspacecast ");
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for (piece, (at, _)) in pieces.zip(line.match_indices("addrspacecast ")) {
        let rest = &line[at + "addrspacecast ".len()..];
        let cast = items(rest.strip_prefix('(').unwrap_or(rest)).0.first().copied().unwrap_or_default();
        let is_plain = !cast.starts_with("ptr addrspace(") && cast.ends_with(" to ptr");
        result.extend([if is_plain { "bitcast " } else { "addrspacecast " }, piece]);
    }
    result
}

/// The type in `byval(…)`, and the parameter or argument without that attribute.
fn by_value(text: &str) -> Option<(&str, String)> {
    let (before, after) = text.split_once(" byval(")?;
    let (ty, rest) = items(after);
    Some((ty.first()?, format!("{before}{}", rest.get(1..)?)))
}

/// A function copies its structs itself. Gives the head, and the instructions for the start of the body.
fn with_own_copies(head: &str) -> Option<(String, String)> {
    let (start, rest) = head.split_at(head.find('@').and_then(|name| Some(name + head[name..].find('(')? + 1))?);
    let ((parameters, end), mut copies) = (items(rest), String::new());
    let parameter = |text: &str| {
        let Some((ty, plain)) = by_value(text) else { return Some(text.to_owned()) };
        let (declared, name) = plain.rsplit_once(" %")?;
        let align = declared.split_once(" align ").and_then(|(_, rest)| rest.split(' ').next()).unwrap_or("8");
        let space = if head.contains(" amdgpu_kernel ") { " addrspace(4)" } else { "" };
        let size = format!("i64 ptrtoint (ptr getelementptr ({ty}, ptr null, i32 1) to i64)");
        let _ = write!(
            copies,
            "  %room.{name} = alloca {ty}, align {align}, addrspace(5)\n  \
             %{name} = addrspacecast ptr addrspace(5) %room.{name} to ptr\n  \
             %source.{name} = {} ptr{space} %given.{name} to ptr\n  \
             call void @cuhip.copy(ptr %{name}, ptr %source.{name}, {size})\n",
            if space.is_empty() { "bitcast" } else { "addrspacecast" }
        );
        Some(format!(
            "ptr{space}{} align {align} %given.{name}",
            if space.is_empty() { String::new() } else { format!(" byref({ty})") }
        ))
    };
    let parameters = parameters.into_iter().map(parameter).collect::<Option<Vec<_>>>()?;
    Some((format!("{start}{}{end}", parameters.join(", ")), copies))
}

/// Numbered values must be defined in order, which new instructions would upset. So each gets a name.
fn with_names(line: &str) -> String {
    let is_number = |text: &str| text.starts_with(|first: char| first.is_ascii_digit());
    let mut pieces = line.split('%');
    let first = pieces.next().unwrap_or_default();
    let named = |piece| format!("%{}{piece}", if is_number(piece) { "n." } else { "" });
    format!("{}{first}", if is_number(first) { "n." } else { "" }) + &pieces.map(named).collect::<String>()
}

/// Applies `change` to what is outside quotes, where it may not change their number.
fn outside_strings(line: &str, change: impl FnOnce(&str) -> String) -> String {
    let pieces: Vec<_> = line.split('"').collect();
    let changed = change(&pieces.iter().step_by(2).copied().collect::<Vec<_>>().join("\"\""));
    let mut strings = pieces.iter().skip(1).step_by(2);
    changed.split("\"\"").map(|code| strings.next().map_or(code.into(), |text| format!("{code}\"{text}\""))).collect()
}

pub fn for_amd(spir: &str) -> Result<String, Error> {
    let unknown =
        |line: &str| Error::new(ErrorKind::Rejected, format!("cuhip cannot compile this part of the SPIR-V: {line}"));
    let (mut ir, mut entry) = (HEAD.to_owned() + builtins::COPY, None);
    for line in spir.lines().filter(|line| !line.starts_with("target ") && !line.contains("@llvm.lifetime.")) {
        let renames = &RENAMED[..if line.starts_with("attributes ") { 5 } else { 4 }];
        let mut line = outside_strings(line, |code| {
            with_plain_casts(&renames.iter().fold(with_names(code), |code, (old, new)| code.replace(old, new)))
        });
        if let Some((label, copies)) = entry.take() {
            let has_label = !line.starts_with(' ');
            let _ = write!(ir, "{}\n{copies}", if has_label { std::mem::take(&mut line) } else { label });
        }
        if line.starts_with("define ") {
            let (head, copies) = with_own_copies(&line).ok_or_else(|| unknown(&line))?;
            entry = Some((format!("n.{}:", line.matches(" %n.").count()), copies));
            line = head;
        } else if line.starts_with("declare ") && line.contains("__spirv_") {
            line = builtins::definition(&line).ok_or_else(|| unknown(&line))?;
        } else if line.starts_with('@') && line.contains("__spirv_") {
            return Err(unknown(&line));
        } else if line.starts_with('@') {
            line =
                line.replacen(" = addrspace(1) global ", " = protected addrspace(1) externally_initialized global ", 1);
        } else if let Some((name, rest)) = line.strip_prefix("  %").and_then(|it| it.split_once(" = alloca ")) {
            let parts: Vec<_> = items(rest).0.into_iter().filter(|part| !part.starts_with('!')).collect();
            line = format!(
                "  %room.{name} = alloca {}, addrspace(5)\n  %{name} = addrspacecast ptr addrspace(5) %room.{name} to ptr",
                parts.join(", ")
            );
        }
        while let Some((_, plain)) = by_value(&line) {
            line = plain;
        }
        ir.extend([&line, "\n"]);
    }
    Ok(builtins::without_repeated_declarations(&ir))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spaces_change_and_strings_do_not() {
        let text = "@s = addrspace(2) constant [9 x i8] c\"%1 addrspace(4)\"\n\
            define spir_kernel void @k(ptr byval({ i8, i32 }) align 4 %0) {\n  %2 = addrspacecast ptr %0 to ptr addrspace(4)\n}";
        let ir = for_amd(text).unwrap();
        for part in [
            "@s = addrspace(4) constant [9 x i8] c\"%1 addrspace(4)\"",
            "amdgpu_kernel void @k(ptr addrspace(4) byref({ i8, i32 }) align 4 %given.n.0) {\nn.1:",
            "%n.2 = bitcast ptr %n.0 to ptr\n",
        ] {
            assert!(ir.contains(part), "{part} is not in {ir}");
        }
        assert!(for_amd("declare spir_func i32 @_Z20__spirv_GroupBroadcast(i32)").is_err());
    }

    #[test]
    fn no_text_panics() {
        let words = [
            "define ",
            "declare ",
            "@",
            "__spirv_",
            "(",
            ")",
            ",",
            "\"",
            " byval(",
            " %1",
            "\n",
            "addrspacecast ",
            "é",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let text: String = (0..random.usize(..14)).filter_map(|_| random.choice(words)).collect();
            assert!(
                for_amd(&text).is_ok_and(|ir| ir.starts_with(HEAD)) || text.contains("de") || text.contains("__spirv_")
            );
        }
    }
}
