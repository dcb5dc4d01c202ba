//! Rewrites what NVRTC accepts and clang does not, in preprocessed text. Every token stays on its line.

use std::borrow::Cow;
use std::collections::HashSet;

use memchr::memmem;

use super::tokens::{is_code, is_name, tokens};

/// What clang says of a `__shared__` variable whose type has a constructor.
const SHARED_HAS_CONSTRUCTOR: &str = ": error: initialization is not supported for __shared__ variables";

/// For NVRTC, NVIDIA's copies of these do not make their functions inline. Every program would then define them all.
const PRIVATE_HEADERS: [&str; 2] = ["/cuda_fp16.h", "/cuda_bf16.h"];

type Tokens<'a> = Vec<Cow<'a, [u8]>>;

/// The text that clang compiles.
pub fn adapted(expanded: &[u8]) -> Vec<u8> {
    let mut tokens: Tokens<'_> = tokens(expanded).map(Cow::from).collect();
    let mut is_private = false;
    for at in 0..tokens.len() {
        match &*tokens[at] {
            b"asm" | b"__asm" | b"__asm__" => double_signs(&mut tokens[at + 1..]),
            b"static_assert" => allow_offsets(&mut tokens[at + 1..]),
            marker if marker.starts_with(b"# ") => {
                is_private = PRIVATE_HEADERS.iter().any(|name| memmem::find(marker, name.as_bytes()).is_some());
                tokens[at] = without_scratch_path(marker).into();
            }
            b"device" if is_private && *tokens[at - 1] == *b"(" => tokens[at] = b"device, internal_linkage".into(),
            // NVRTC ignores one that no loop follows.
            pragma if pragma.starts_with(b"#pragma unroll") || pragma.starts_with(b"#pragma nounroll") => {
                let is_next = |token: &&Cow<'_, [u8]>| is_code(token) || token.starts_with(b"#pragma unroll");
                if !matches!(tokens[at + 1..].iter().find(is_next).map(|it| &**it), Some(b"for" | b"while" | b"do")) {
                    tokens[at] = Cow::default();
                }
            }
            _ => {}
        }
    }
    tokens.concat()
}

/// comgr keeps its inputs in a new folder each time.
fn without_scratch_path(marker: &[u8]) -> Vec<u8> {
    let shortened = || {
        let (start, folder) = (memchr::memchr(b'"', marker)? + 1, memmem::find(marker, b"/comgr-")?);
        let name = folder + marker[folder..].iter().enumerate().filter(|it| *it.1 == b'/').nth(2)?.0 + 1;
        let is_input = marker[..name].ends_with(b"/include/") || marker[..name].ends_with(b"/input/");
        is_input.then(|| [&marker[..start], &marker[name..]].concat())
    };
    shortened().unwrap_or_else(|| marker.into())
}

/// In a statement with operands, clang wants `%%laneid` where NVRTC also takes `%laneid`. `rest` follows the keyword.
fn double_signs(rest: &mut [Cow<'_, [u8]>]) {
    let is_string = |token: &[u8]| token.ends_with(b"\"") && is_code(token);
    let is_in_head = |token: &[u8]| !is_code(token) || is_string(token) || is_name(token) || token == b"(";
    let Some(end) = rest.iter().position(|token| !is_in_head(token)).filter(|&end| *rest[end] == *b":") else { return };
    // A sign may end one literal, and its operand's number start the next.
    let (mut strings, mut signs) = (rest[..end].iter_mut().filter(|token| is_string(token)), 0);
    for string in &mut strings {
        let inside = memchr::memchr(b'"', string).unwrap_or(0) + 1..string.len() - 1;
        let mut doubled = Vec::new();
        for (at, &byte) in string.iter().enumerate() {
            if inside.contains(&at) {
                let is_operand = byte.is_ascii_digit()
                    || b"%=[".contains(&byte)
                    || byte == b'n' && string.get(at + 1).is_some_and(u8::is_ascii_digit);
                doubled.extend((signs % 2 == 1 && !is_operand).then_some(b'%'));
                signs = if byte == b'%' { signs + 1 } else { 0 };
            }
            doubled.push(byte);
        }
        *string = doubled.into();
    }
}

/// NVRTC takes `&((T *)0)->member` for a constant. Clang does in the branches of this conditional.
fn allow_offsets(rest: &mut [Cow<'_, [u8]>]) {
    const THROUGH_NULL: [&[u8]; 6] = [b"*", b")", b"0", b")", b"-", b">"];
    let statement: Vec<_> = rest.iter().map(|it| &**it).take_while(|&it| it != b";").filter(|it| is_code(it)).collect();
    if statement.windows(THROUGH_NULL.len()).any(|run| run == THROUGH_NULL)
        && let Some(open) = rest.iter_mut().find(|token| is_code(token))
    {
        *open = b"(__builtin_constant_p(*(volatile int *)0) ? 0 : ".into();
    }
}

/// NVRTC runs no constructor for a `__shared__` variable. Each that `log` complains of becomes a reference to plain bytes.
pub fn with_raw_shared(text: &[u8], log: &str) -> Option<Vec<u8>> {
    let line_of = |message: &str| message.split_once(SHARED_HAS_CONSTRUCTOR)?.0.rsplit(':').nth(1)?.parse().ok();
    let lines: HashSet<usize> = log.lines().filter_map(line_of).collect();
    let mut tokens: Tokens<'_> = tokens(text).map(Cow::from).collect();
    let (mut line, mut statement, mut is_named, mut has_changed) = (1, Vec::new(), false, false);
    for at in 0..tokens.len() {
        let token = &*tokens[at];
        let marked = token.strip_prefix(b"# ").and_then(|rest| rest.split(|&byte| byte == b' ').next());
        line = match marked.and_then(|number| str::from_utf8(number).ok()?.parse::<usize>().ok()) {
            Some(next) => next.saturating_sub(1),
            None => line + memchr::memchr_iter(b'\n', token).count(),
        };
        if is_code(token) {
            statement.push(at);
            is_named |= lines.contains(&line);
        }
        if let b";" | b"{" | b"}" = token {
            let is_candidate = std::mem::take(&mut is_named) && token == b";";
            has_changed |= is_candidate && make_raw(&mut tokens, &statement).is_some();
            statement.clear();
        }
    }
    has_changed.then(|| tokens.concat())
}

/// Turns the declaration into one of types, which the variables then follow. `statement` has its tokens' positions.
fn make_raw(tokens: &mut Tokens<'_>, statement: &[usize]) -> Option<()> {
    const SHARED: [&[u8]; 6] = [b"__attribute__", b"(", b"(", b"shared", b")", b")"];
    let attribute = statement.windows(SHARED.len()).find(|run| run.iter().map(|&at| &*tokens[at]).eq(SHARED))?;
    let (mut depth, mut angles, mut last_name, mut names) = (0, 0, None, Vec::new());
    for &at in statement {
        match &*tokens[at] {
            b"(" | b"[" => depth += 1,
            b")" | b"]" => depth -= 1,
            _ if depth > 0 => {}
            b"<" => angles += 1,
            b">" => angles -= 1,
            _ if angles > 0 => {}
            b"=" | b"extern" => return None,
            b"," | b";" => names.push(last_name.take()?),
            name if is_name(name) && name != b"__attribute__" => last_name = Some(at),
            _ => {}
        }
    }
    let mut variables = String::from(";");
    for at in names {
        let name = String::from_utf8_lossy(&tokens[at]).into_owned();
        let (ty, bytes) = (format!("__cuhip_type_of_{name}"), format!("__cuhip_bytes_of_{name}"));
        variables += &format!(" __attribute__((shared, aligned(alignof({ty})))) char {bytes}[sizeof({ty})];");
        variables += &format!(" {ty} &{name} = *({ty} *){bytes};");
        tokens[at] = ty.into_bytes().into();
    }
    for at in statement {
        if attribute.contains(at) || *tokens[*at] == *b"static" {
            tokens[*at] = Cow::default();
        }
    }
    tokens[attribute[0]] = b"typedef".into();
    tokens[*statement.last()?] = variables.into_bytes().into();
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_signs_that_name_no_operand_are_doubled() {
        let adapted = |text: &str| String::from_utf8(adapted(text.as_bytes())).unwrap();
        let given = r#"asm volatile("mov %0, %tid.x, %%ctaid.x, %" "1, %" "r;" : "=r"(a % b)); f("%d");"#;
        assert_eq!(adapted(given), given.replace("%tid", "%%tid").replace("\"r;", "\"%r;"));
        assert_eq!(adapted(r#"asm(".reg .pred %p;");"#), r#"asm(".reg .pred %p;");"#);
    }
}
