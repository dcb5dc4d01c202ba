//! Gives each stretch of a kernel in which lanes take turns a [`Scheduler`] of its own, with plain code around it.

use super::Emitter;
use super::schedule::Scheduler;
use crate::analysis::{Function, Stretch, Stretches};
use crate::ir::{Block, Builder, Value, Variable};
use crate::syntax::Statement;

/// The blocks through which lanes enter and leave one stretch.
struct Doors {
    scheduler: Scheduler,
    /// Where lanes come to from outside, and where their first turn starts.
    entry: Block,
    first: Block,
    /// Where a lane goes when it is through, and where all lanes go on from.
    through: Block,
    after: Block,
    /// Where a lane goes when its thread ends.
    end: Block,
    has_ended: Variable,
}

pub struct Division<'a> {
    stretches: &'a Stretches,
    doors: Vec<Doors>,
    /// The statement of each label.
    labels: Vec<usize>,
}

impl<'a> Division<'a> {
    pub fn new(builder: &Builder<'_>, stretches: &'a Stretches, kernel: &Function<'_>) -> Self {
        let doors = |_| {
            let (scheduler, [entry, through, after, end]) = (Scheduler::new(builder), [0; 4].map(|_| builder.block()));
            let (first, has_ended) = (scheduler.new_place(builder).1, builder.variable_from(Value::FALSE));
            Doors { scheduler, entry, first, through, after, end, has_ended }
        };
        let mut labels = vec![0; kernel.body.label_count as usize];
        for (index, statement) in kernel.body.statements.iter().enumerate() {
            if let Statement::Label(label) = statement {
                labels[label.0 as usize] = index;
            }
        }
        Self { stretches, doors: stretches.all.iter().map(doors).collect(), labels }
    }

    fn all(&self) -> impl Iterator<Item = (&Stretch, &Doors)> {
        self.stretches.all.iter().zip(&self.doors)
    }

    /// The block that stands in for statement `to`, if the way there from the stretch `from` crosses a border.
    fn door(&self, from: Option<usize>, to: usize) -> Option<Block> {
        match (from, self.stretches.owners[to]) {
            (from, owner) if from == owner => None,
            (Some(from), _) if self.stretches.all[from].after == Some(to) => Some(self.doors[from].through),
            // Any other way out leads only to the thread's end.
            (Some(from), _) => Some(self.doors[from].end),
            (None, owner) => owner.map(|owner| self.doors[owner].entry),
        }
    }
}

impl<'a> Emitter<'a> {
    fn doors(&self) -> Option<&'a Doors> {
        Some(&self.frame.division?.doors[self.frame.stretch.get()?])
    }

    /// The scheduler of the statement that is being lowered, if lanes take turns there.
    pub(super) fn scheduler(&self) -> Option<&'a Scheduler> {
        self.doors().map(|doors| &doors.scheduler).or(self.frame.scheduler)
    }

    /// Where a thread ends, if it is in a stretch.
    pub(super) fn end_of_stretch(&self) -> Option<Block> {
        self.doors().map(|doors| doors.end)
    }

    /// Where to jump to for the label with this number, if that is across a border.
    pub(super) fn door_to(&self, label: usize) -> Option<Block> {
        self.frame.division.and_then(|division| division.door(self.frame.stretch.get(), division.labels[label]))
    }

    /// Runs before each statement.
    pub(super) fn cross_to(&self, statement: usize) {
        let Some(division) = self.frame.division else { return };
        let owner = division.stretches.owners[statement];
        if let Some(door) = division.door(self.frame.stretch.replace(owner), statement) {
            self.frame.has_whole_warp.set(false);
            self.jump(door);
        }
        for (stretch, doors) in division.all() {
            if stretch.after == Some(statement) && owner.is_none() {
                self.start(doors.after);
            } else if stretch.first == statement {
                self.start(doors.first);
            }
        }
    }

    /// Runs after the last statement, and writes each stretch's loop. Threads end at `end`.
    pub(super) fn close_stretches(&self, end: Block) {
        let Some(division) = self.frame.division else { return };
        self.leave();
        self.frame.stretch.set(None);
        for (stretch, doors) in division.all() {
            self.start(doors.entry);
            self.write(doors.has_ended, Value::FALSE);
            // LLVM cannot tell which turn follows which, and would keep these alive from one visit to the next.
            stretch.fresh.iter().for_each(|&register| self.forget(self.storage(register)));
            doors.scheduler.restart(self);

            self.start(doors.end);
            self.write(doors.has_ended, Value::TRUE);
            self.start(doors.through);
            self.finish_turns(&doors.scheduler);
            match stretch.after {
                Some(after) => {
                    self.branch(self.read(doors.has_ended), end, division.door(None, after).unwrap_or(doors.after))
                }
                None => self.jump(end),
            }
        }
    }
}
