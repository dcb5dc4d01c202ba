//! Line information, as metadata from which LLVM makes a DWARF line table.

use std::cell::RefCell;
use std::fmt::{Display, Write};

use rustc_hash::FxHashMap;

use super::module::append;

/// The nodes that [`Module::finish`](super::Module::finish) numbers itself.
const FIRST_NODE: usize = 16;

/// What an instruction stands for in the source. It becomes the DWARF discriminator, and `docs/checker.md` lists them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Other,
    /// A load or a store that nothing orders.
    Access,
    Atomic,
    /// A thread reaches a warp operation.
    Arrival,
    /// That operation takes place.
    Meeting,
    /// The same for one that orders the accesses of its threads.
    OrderedMeeting,
    /// A fence, or the release that an atomic makes.
    Fence,
    /// A thread reaches a barrier for the whole block.
    Barrier,
    /// A thread passes a [join](crate::analysis::Join).
    Join,
    /// The store of an asynchronous copy.
    Copy,
    /// The copies so far become a group.
    Commit,
    /// A thread waits for all but so many groups.
    Wait,
    SharedVariable,
    /// One of no bytes goes out of scope.
    StackVariable,
    /// Global memory that an allocator hands out.
    Allocation,
    /// Global memory that stands in for shared memory.
    FarShared,
    Free,
}

/// The numbers of a module's nodes, by their text.
#[derive(Default)]
pub struct Lines(RefCell<FxHashMap<String, usize>>);

impl Lines {
    fn node(&self, text: impl Display) -> usize {
        let mut nodes = self.0.borrow_mut();
        let next = FIRST_NODE + nodes.len();
        *nodes.entry(text.to_string()).or_insert(next)
    }

    fn file(&self, name: &str) -> usize {
        let mut escaped = String::new();
        for byte in name.bytes() {
            let is_plain = byte.is_ascii_graphic() && !b"\"\\".contains(&byte);
            let _ = if is_plain { escaped.write_char(byte.into()) } else { write!(escaped, "\\{byte:02X}") };
        }
        self.node(format_args!("!DIFile(filename: \"{escaped}\", directory: \"\")"))
    }

    fn unit(&self) -> usize {
        let file = self.file("PTX");
        self.node(format_args!("distinct !DICompileUnit(language: DW_LANG_C99, file: !{file}, isOptimized: true, emissionKind: LineTablesOnly)"))
    }

    /// The node of a function. No two may have one name.
    pub fn function(&self, name: &str) -> usize {
        let (unit, file, ty) = (self.unit(), self.file("PTX"), self.node("!DISubroutineType(types: !0)"));
        self.node(format_args!(
            "distinct !DISubprogram(name: \"{name}\", file: !{file}, type: !{ty}, spFlags: DISPFlagDefinition, unit: !{unit})"
        ))
    }

    pub fn location(&self, function: usize, file: &str, line: u32, role: Role) -> usize {
        let (file, role) = (self.file(file), role as u32);
        let scope =
            self.node(format_args!("!DILexicalBlockFile(scope: !{function}, file: !{file}, discriminator: {role})"));
        self.node(format_args!("!DILocation(line: {line}, scope: !{scope})"))
    }

    /// The nodes, with the flag that keeps LLVM from dropping them. It is empty if there are none.
    pub fn finish(self) -> String {
        if self.0.borrow().is_empty() {
            return String::new();
        }
        let (unit, flag) = (self.unit(), self.node("!{i32 2, !\"Debug Info Version\", i32 3}"));
        let mut text = format!("!llvm.dbg.cu = !{{!{unit}}}\n!llvm.module.flags = !{{!{flag}}}\n");
        let mut nodes: Vec<_> = self.0.into_inner().into_iter().collect();
        nodes.sort_by_key(|(_, number)| *number);
        nodes.iter().for_each(|(node, number)| append(&mut text, format_args!("!{number} = {node}\n")));
        text
    }
}
