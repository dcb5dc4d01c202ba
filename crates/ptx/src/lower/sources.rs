//! Where each instruction comes from, for kernels that get a line table.
//!
//! The parser passes over `.loc` and `.file`, so that other kernels pay nothing for them. They are read from the text.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use memchr::memmem;
use rustc_hash::FxHashMap;

use super::Emitter;
use crate::analysis::Function;
use crate::decode::Effect;
use crate::limits;
use crate::syntax::{Instruction, Statement, SymbolId};

/// The most statements of the toolkit's functions that are inlined for the sake of their callers' lines, and of each.
const LENT_STATEMENTS: [usize; 2] = [20_000, 400];

/// A file's number, a line and a column.
type Position = [u32; 3];
/// The offset of a `.file`, its number and its name.
type File = (usize, u32, Rc<str>);

/// What has been read for one kernel.
#[derive(Default)]
pub struct SourceMap {
    files: OnceCell<Vec<File>>,
    functions: RefCell<FxHashMap<SymbolId, Rc<Sources>>>,
    lent_statements: Cell<usize>,
}

/// One function's places in the source, by offset in the PTX. Without `.loc`, they are the PTX's own lines.
pub struct Sources {
    places: Vec<(u32, Rc<str>, u32)>,
    /// Whether it is part of CUDA, in a module that has lines.
    is_toolkits: bool,
}

fn files(text: &str) -> Vec<File> {
    directives(text, ".file")
        .filter_map(|(at, rest)| Some((at, number(rest)?, rest.split('"').nth(1)?.into())))
        .collect()
}

impl Sources {
    fn read(text: &str, files: &[File], start: u32, statements: &[Statement<'_>]) -> Self {
        let offsets = statements.iter().filter_map(|statement| match statement {
            Statement::Instruction(instruction) => Some(instruction.at as usize),
            Statement::Label(_) => None,
        });
        let (start, end) = (start as usize, offsets.clone().max().unwrap_or(0).max(start as usize));
        // Linked modules number their files apart, and compilers list them after the code.
        let file = |wanted| {
            let mut named = files.iter().filter(|(_, number, _)| *number == wanted);
            named.clone().find(|(at, ..)| *at > start).or(named.next_back()).map(|(.., name)| name.clone())
        };
        let (mut callers, mut places) = (Vec::<(Position, Position)>::new(), Vec::new());
        for (at, rest) in directives(&text[start..end], ".loc") {
            let Some(mut place) = position(rest) else { continue };
            if let Some(caller) = rest.split_once("inlined_at").and_then(|(_, rest)| position(rest))
                && file(place[0]).is_some_and(|name| is_toolkit_header(&name))
            {
                let outer = callers.iter().rfind(|(inner, _)| *inner == caller).map_or(caller, |(_, outer)| *outer);
                callers.push((place, outer));
                place = outer;
            }
            places.extend(file(place[0]).filter(|_| place[1] != 0).map(|name| ((start + at) as u32, name, place[1])));
        }
        let is_toolkits = !files.is_empty() && places.iter().all(|(_, name, _)| is_toolkit_header(name));
        if places.is_empty() {
            let (mut counted, mut line, name) = (0, 1, Rc::<str>::from("PTX"));
            places.extend(offsets.map(|at| {
                line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..at.max(counted)]).count() as u32;
                counted = at.max(counted);
                (at as u32, name.clone(), line)
            }));
        }
        Self { places, is_toolkits }
    }

    fn at(&self, offset: u32) -> (&str, u32) {
        let place = self.places.get(self.places.partition_point(|(at, ..)| *at <= offset).saturating_sub(1));
        place.map_or(("PTX", 1), |(_, file, line)| (file, *line))
    }
}

/// The offset of each such directive, and the rest of its line.
fn directives<'a>(text: &'a str, name: &'static str) -> impl Iterator<Item = (usize, &'a str)> {
    let rests = memmem::find_iter(text.as_bytes(), name).map(move |at| (at, &text[at + name.len()..]));
    rests
        .filter(|(_, rest)| rest.starts_with([' ', '\t']))
        .map(|(at, rest)| (at, rest.lines().next().unwrap_or_default()))
}

fn number(text: &str) -> Option<u32> {
    text.split_whitespace().next()?.parse().ok()
}

fn position(text: &str) -> Option<Position> {
    let mut numbers = text.split([' ', '\t', ',']).filter(|word| !word.is_empty()).map(str::parse);
    Some([numbers.next()?.ok()?, numbers.next()?.ok()?, numbers.next()?.ok()?])
}

/// For an intrinsic such as `atomicAdd`, the line that matters is the caller's.
fn is_toolkit_header(path: &str) -> bool {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    let starts = ["sm_", "device_", "cuda_", "math_"];
    let folders = ["/crt/", "/cooperative_groups", "/cuda/std/", "/include/cccl/", "/include/cub/", "/include/thrust/"];
    name.ends_with(".hpp") && starts.iter().any(|start| name.starts_with(start))
        || name.starts_with("cuda_pipeline")
        || name.starts_with("cuda_awbarrier")
        || folders.iter().any(|folder| path.contains(folder))
}

impl Emitter<'_> {
    fn sources_of(&self, function: &Function<'_>) -> Option<Rc<Sources>> {
        let (map, text) = (&self.unit.source_map, self.unit.text);
        let read = || {
            Sources::read(text, map.files.get_or_init(|| files(text)), function.header.at, &function.body.statements)
        };
        let sources = || map.functions.borrow_mut().entry(function.id).or_insert_with(|| read().into()).clone();
        (self.unit.variant.has_lines || self.unit.variant.is_debug).then(sources)
    }

    /// Returns the function's places, unless the kernel has none or the function keeps its caller's line.
    pub(super) fn locate_start(&self) -> Option<Rc<Sources>> {
        let sources = self.sources_of(self.function).filter(|sources| self.frame.depth == 0 || !sources.is_toolkits)?;
        let (file, line) = sources.at(0);
        self.locate(self.function.header.name, file, line);
        Some(sources)
    }

    pub(super) fn locate_instruction(&self, sources: &Sources, instruction: &Instruction<'_>) {
        let (file, line) = sources.at(instruction.at);
        self.locate(self.function.header.name, file, line);
    }

    /// Whether to inline a function of the toolkit's, as `nvcc -G` does not, so that it has the line of its call.
    pub(super) fn lends_line_to(&self, callee: &Function<'_>) -> bool {
        let (lent, statements) = (&self.unit.source_map.lent_statements, callee.body.statements.len());
        let recurses = |function: &Function<'_>| function.reaches_recursion && !function.header.is_kernel;
        let lends = self.unit.variant.is_debug
            && self.sources_of(callee).is_some_and(|sources| sources.is_toolkits)
            && !(recurses(self.function) || recurses(callee) || callee.effects.has(Effect::Exits))
            && self.frame.depth < limits::INLINED_DEPTH / 4
            && lent.get() + statements <= LENT_STATEMENTS[0]
            && statements <= LENT_STATEMENTS[1];
        lent.update(|total| total + if lends { statements } else { 0 });
        lends
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Module, Target, Variant};

    fn lines(body: &str, files: &str) -> Vec<String> {
        let text = format!(".version 7.8\n.target sm_86\n.address_size 64\n.entry k() {{\n{body}\n}}\n{files}");
        let module = Module::load("k.ptx", text).unwrap();
        let (target, variant) =
            (Target { gfx: "gfx1100", wave_size: 32, llvm: 19 }, Variant { is_debug: true, ..Variant::default() });
        let ir = module.lower_variant(&module.kernels()[0], target, variant).unwrap().ir;
        let mut lines: Vec<_> =
            ir.split("!DILocation(line: ").skip(1).map(|rest| rest.split(',').next().unwrap().to_owned()).collect();
        lines.dedup();
        lines
    }

    #[test]
    fn an_intrinsic_has_its_callers_line_and_plain_ptx_its_own() {
        let body = ".loc 1 7 1\nmembar.gl;\n.loc 2 100 3, function_name f, inlined_at 1 9 2\n\
                    .loc 2 200 3, function_name g, inlined_at 2 100 3\nmembar.gl;\n\
                    .loc 1 3 1, function_name h, inlined_at 1 11 2\nmembar.gl;";
        assert_eq!(lines(body, ".file 1 \"a b.cu\"\n.file 2 \"/x/sm_30_intrinsics.hpp\""), ["7", "9", "3"]);
        assert_eq!(lines("membar.gl;\n\nmembar.gl;", ""), ["5", "7"]);
    }

    #[test]
    fn mangled_directives_never_panic() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = [".loc ", ".file ", "1 ", "0", "99999999999", "\"", "é", ",", "inlined_at ", "\n"];
        for _ in 0..10_000 {
            let text: String = (0..12).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert!(
                directives(&text, ".loc").all(|(at, rest)| position(rest).is_none() || text[at..].starts_with(".loc"))
            );
            assert_eq!(Sources::read(&text, &files(&text), 0, &[]).at(0), ("PTX", 1));
        }
    }
}
