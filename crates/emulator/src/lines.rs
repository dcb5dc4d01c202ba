//! The DWARF line table of a code object, if it has one.

use gimli::{EndianSlice, LittleEndian};
use object::{Object, ObjectSection};

/// What an instruction stands for in the source. A compiler says it with the DWARF discriminator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Nothing is known, as of a library's code or the compiler's own.
    #[default]
    Unknown,
    /// A load or a store, exactly as the source has it.
    Access,
    /// Part of an atomic operation.
    Atomic,
    /// Threads reach a warp operation. The note has their masks.
    Arrival,
    /// That operation takes place, among the active lanes.
    Meeting,
    /// The same for one that orders their accesses.
    OrderedMeeting,
    /// The warp's atomics release from here on.
    Fence,
    /// Threads reach a barrier. The note numbers its place, unless they may reach it in several.
    Barrier,
    /// Threads that may have skipped a meeting come back to the others' path. The note numbers the place.
    Join,
    /// The store of an asynchronous copy.
    Copy,
    /// The copies so far become a group.
    Commit,
    /// Threads wait for their groups, but for as many as the note says.
    Wait,
    /// The rest have an address and a size.
    SharedVariable,
    /// One of no bytes goes out of scope.
    StackVariable,
    /// Global memory that an allocator hands out.
    Allocation,
    /// Global memory that stands in for shared memory.
    FarShared,
    Free,
}

impl Role {
    /// By discriminator.
    const ALL: [Self; 17] = {
        use Role::*;
        [
            Unknown,
            Access,
            Atomic,
            Arrival,
            Meeting,
            OrderedMeeting,
            Fence,
            Barrier,
            Join,
            Copy,
            Commit,
            Wait,
            SharedVariable,
            StackVariable,
            Allocation,
            FarShared,
            Free,
        ]
    };

    /// Whether it is that of an instruction that changes nothing, and only shows its operands.
    pub fn is_note(self) -> bool {
        !matches!(self, Self::Unknown | Self::Access | Self::Atomic | Self::Copy)
    }

    pub fn has_range(self) -> bool {
        self as u8 >= Self::SharedVariable as u8
    }
}

#[derive(Clone, Copy)]
struct Row {
    address: u64,
    file: usize,
    /// 0 where there is none.
    line: u64,
    role: Role,
}

#[derive(Default)]
pub struct Lines {
    files: Vec<String>,
    /// By device address.
    rows: Vec<Row>,
}

impl Lines {
    /// Reads as much as is well formed, since a kernel runs without it too.
    pub fn read<'data>(file: &impl Object<'data>, base: u64) -> Self {
        let mut lines = Self::default();
        if file.section_by_name(".debug_line").is_some() {
            let _ = lines.add_units(file, base);
        }
        // The end of one sequence comes before the start of the next.
        lines.rows.sort_by_key(|row| (row.address, row.file != usize::MAX));
        lines
    }

    fn add_units<'data>(&mut self, file: &impl Object<'data>, base: u64) -> gimli::Result<()> {
        let dwarf = gimli::Dwarf::load(|id| {
            let bytes = file.section_by_name(id.name()).and_then(|section| section.data().ok());
            Ok::<_, gimli::Error>(EndianSlice::new(bytes.unwrap_or_default(), LittleEndian))
        })?;
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            let unit = dwarf.unit(header)?;
            let Some(mut rows) = unit.line_program.clone().map(|program| program.rows()) else { continue };
            while let Some((header, row)) = rows.next_row()? {
                let address = base.wrapping_add(row.address());
                let Some(entry) = row.file(header).filter(|_| !row.end_sequence()) else {
                    self.rows.push(Row { address, file: usize::MAX, line: 0, role: Role::Unknown });
                    continue;
                };
                let text = |value| dwarf.attr_string(&unit, value).map(|text| text.to_string_lossy().into_owned());
                let folder = entry.directory(header).map(text).transpose()?.unwrap_or_default();
                let path = std::path::Path::new(&folder).join(text(entry.path_name())?).display().to_string();
                let file = self.files.iter().position(|known| *known == path).unwrap_or_else(|| {
                    self.files.push(path);
                    self.files.len() - 1
                });
                let role = Role::ALL.get(row.discriminator() as usize).copied().unwrap_or_default();
                self.rows.push(Row { address, file, line: row.line().map_or(0, u64::from), role });
            }
        }
        Ok(())
    }

    fn row(&self, address: u64) -> Option<&Row> {
        self.rows[..self.rows.partition_point(|row| row.address <= address)].last().filter(|row| row.line != 0)
    }

    /// `file:line`.
    pub fn source(&self, address: u64) -> Option<String> {
        self.row(address).map(|row| format!("{}:{}", self.files[row.file], row.line))
    }

    pub fn role(&self, address: u64) -> Role {
        self.row(address).map(|row| row.role).unwrap_or_default()
    }
}
