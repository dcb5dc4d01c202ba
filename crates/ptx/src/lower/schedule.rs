//! Lets the lanes of one wave advance independently, as CUDA's threads do.
//!
//! A wave runs one side of a branch to its end before it starts the other. So a lane that waits for a lane on the other
//! side would wait for ever, and two barriers on different sides would not be one. Code in which that can happen
//! becomes a single loop in which its lanes take turns:
//!
//! ```text
//! dispatch:  each lane that can run jumps to the place where it stopped
//!            ... PTX code, until the lane notes its place and what it awaits, and jumps to collect ...
//! collect:   with all lanes together again, hold each meeting whose lanes have all arrived
//!            go back to dispatch, until all lanes are through
//! ```
//!
//! That code is [a stretch](super::stretches) of the kernel, or failing that all of it.
//! All other code has no [`Scheduler`], and a meeting is simply held where the PTX has it.

use std::cell::{Cell, RefCell};

use super::Emitter;
use super::subroutines::Subroutines;
use crate::decode::Effect;
use crate::family::ordering::Scope;
use crate::family::runtime;
use crate::ir::{Block, Builder, Role, Ty, Value, Values, Variable};

/// Values of [`Scheduler::awaited`]. Each kind of meeting has a number after these.
const NOTHING: u32 = 0;
const EXITED: u32 = 1;

/// Who takes part in a meeting.
#[derive(Clone, Copy)]
pub enum Party {
    /// The lanes of the warp that this mask names, unless they have exited.
    Lanes(Value),
    /// All the threads of the block that have not exited.
    Block,
}

/// A kind of meeting, such as a shuffle in one mode. Lanes can join it from different instructions.
#[derive(Clone)]
struct Meeting {
    kind: String,
    inputs: Vec<Variable>,
    outputs: Vec<Variable>,
}

/// The blocks at which a turn can start, each with its number.
type Places = Vec<(u64, Block)>;

pub struct Scheduler {
    /// The lane's index into `places`.
    place: Variable,
    awaited: Variable,
    mask: Variable,
    /// Whether no lane could run in the last round.
    stuck: Variable,
    dispatch: Block,
    collect: Block,
    /// The block after the last meeting so far. Meetings form a chain that starts at `collect`.
    chain_end: Cell<Block>,
    places: RefCell<Places>,
    /// While a subroutine is being written: the block that calls its function, and the places within that.
    inner_places: RefCell<Option<(Block, Places)>>,
    meetings: RefCell<Vec<Meeting>>,
    pub(super) subroutines: Subroutines,
}

impl Scheduler {
    pub fn new(builder: &Builder<'_>) -> Self {
        let [place, awaited, mask] = [0, NOTHING, 0].map(|value| builder.variable_from(Value::i32(value)));
        let (stuck, dispatch, collect) = (builder.variable_from(Value::FALSE), builder.block(), builder.block());
        let (chain_end, subroutines, (places, inner_places, meetings)) =
            (Cell::new(collect), Subroutines::new(builder), Default::default());
        Self { place, awaited, mask, stuck, dispatch, collect, chain_end, places, inner_places, meetings, subroutines }
    }

    /// Starts the first turn of all lanes, with nothing left over from an earlier visit.
    pub(super) fn restart(&self, builder: &Builder<'_>) {
        for (variable, value) in [(self.place, 0), (self.awaited, NOTHING), (self.mask, 0)] {
            builder.write(variable, Value::i32(value));
        }
        builder.write(self.stuck, Value::FALSE);
        for meeting in self.meetings.borrow().iter() {
            meeting.inputs.iter().chain(&meeting.outputs).for_each(|&variable| builder.forget(variable));
        }
        builder.jump(self.dispatch);
    }

    /// A block at which a turn can start, and its number.
    pub(super) fn new_place(&self, builder: &Builder<'_>) -> (Value, Block) {
        let block = builder.block();
        let Some((door, inner)) = &mut *self.inner_places.borrow_mut() else { return (self.place_at(block), block) };
        inner.push((self.places.borrow().len() as u64, block));
        (self.place_at(*door), block)
    }

    /// A number for a block of the kernel's own function.
    pub(super) fn place_at(&self, block: Block) -> Value {
        let mut places = self.places.borrow_mut();
        let place = places.len() as u32;
        places.push((place.into(), block));
        Value::i32(place)
    }

    /// Writes `body` as the function `name`, which the block `door` calls for a turn at any of its places.
    pub(super) fn in_part(&self, builder: &Builder<'_>, name: &str, door: Block, exit: Block, body: impl FnOnce()) {
        builder.in_part(name, door, [self.collect, exit], || {
            let (dispatch, first) = (builder.block(), builder.block());
            self.inner_places.replace(Some((door, Vec::new())));
            builder.start(first);
            body();
            builder.start(dispatch);
            builder.switch(builder.read(self.place), first, &self.inner_places.take().unwrap_or((door, Vec::new())).1);
            dispatch
        });
    }

    /// Ends the lane's turn. Its next one starts at `place`.
    pub(super) fn go_to(&self, builder: &Builder<'_>, place: Value) {
        self.end_turn(builder, place, NOTHING);
    }

    fn end_turn(&self, builder: &Builder<'_>, place: Value, awaited: u32) {
        builder.write(self.place, place);
        builder.write(self.awaited, Value::i32(awaited));
        builder.jump(self.collect);
    }

    /// Ends the lane's turn, and returns the block at which its next turn will start.
    fn suspend(&self, builder: &Builder<'_>, awaited: u32) -> Block {
        let (place, resume) = self.new_place(builder);
        self.end_turn(builder, place, awaited);
        resume
    }
}

impl Emitter<'_> {
    pub(super) fn begin_turns(&self) {
        let Some(scheduler) = self.frame.scheduler else { return };
        let (_, first) = scheduler.new_place(self);
        self.jump(scheduler.dispatch);
        self.start(first);
    }

    pub(super) fn end_turns(&self) {
        self.frame.scheduler.into_iter().for_each(|scheduler| self.finish_turns(scheduler));
    }

    /// Ends the lane's last turn, and writes the loop. Goes on when all lanes are through.
    pub(super) fn finish_turns(&self, scheduler: &Scheduler) {
        // A lane that left the loop directly would have its last stores put off until all the others had left too.
        self.write(scheduler.awaited, Value::i32(EXITED));
        self.jump(scheduler.collect);
        self.define_subroutines(scheduler);

        self.start(scheduler.dispatch);
        self.jump_if(self.icmp("ne", self.read(scheduler.awaited), NOTHING), scheduler.collect);
        self.switch(self.read(scheduler.place), scheduler.collect, &scheduler.places.borrow());

        self.start(scheduler.chain_end.get());
        let awaited = self.read(scheduler.awaited);
        self.write(scheduler.stuck, self.no_lane(self.icmp("eq", awaited, NOTHING)));
        self.sync_converged_lanes();
        // They leave together, since LLVM may merge this loop with one around it.
        self.jump_if(self.not(self.no_lane(self.icmp("ne", awaited, EXITED))), scheduler.dispatch);
    }

    fn no_lane(&self, predicate: Value) -> Value {
        self.icmp("eq", self.wave_ballot(predicate), 0)
    }

    /// Lets the other lanes of the wave run, while this one waits for a thread in `scope`. It exits if that thread may
    /// have faulted. Only variables keep their values.
    pub fn yield_turn(&self, scope: Scope) {
        let (unit, scheduler) = (self.unit, self.scheduler().expect("the analysis gives turns to all that waits"));
        let may_fault =
            unit.has(Effect::Faults) || unit.variant.heeds_faults || unit.program.kernel().reaches_recursion;
        if scope != Scope::Block || may_fault {
            self.when(runtime::has_failed(self), || self.exit());
        }
        self.frame.has_whole_warp.set(false);
        self.start(scheduler.suspend(self, NOTHING));
    }

    /// Repeats `condition` until another thread of the block makes it hold, and lets the wave's other lanes run meanwhile.
    pub fn wait_until(&self, condition: impl FnOnce() -> Value) {
        let (test, done) = (self.block(), self.block());
        self.start(test);
        self.jump_if(condition(), done);
        self.yield_turn(Scope::Block);
        self.jump(test);
        self.start(done);
    }

    /// Waits for the lanes of the warp that `mask` names, and makes their writes visible to each other.
    pub fn sync_warp(&self, mask: Value) {
        self.meet("sync", Party::Lanes(mask), &[], |_| {
            self.sync_converged_lanes();
            Values::new()
        });
    }

    fn sync_converged_lanes(&self) {
        self.keep_loads_above();
        self.line("fence syncscope(\"wavefront\") release");
        self.call(Ty::Void, "llvm.amdgcn.wave.barrier", &[]);
        self.line("fence syncscope(\"wavefront\") acquire");
    }

    /// Waits for `party`, and runs `operation` on `inputs` with all its lanes active. Meetings of one `kind` must have
    /// the same operation, which may use no other values. Only the results and variables are valid afterwards.
    pub fn meet(
        &self,
        kind: &str,
        party: Party,
        inputs: &[Value],
        operation: impl FnOnce(&[Value]) -> Values,
    ) -> Values {
        let operation = |inputs: &[Value]| {
            if let Party::Lanes(mask) = party {
                let is_barrier = matches!(kind, "sync" | "counted barrier");
                let role = if is_barrier { Role::OrderedMeeting } else { Role::Meeting };
                self.note(role, || self.scheduler().map_or(mask, |scheduler| self.read(scheduler.mask)));
            }
            operation(inputs)
        };
        if let Party::Lanes(mask) = party {
            self.note(Role::Arrival, || mask);
        }
        let Some(scheduler) = self.scheduler() else { return operation(inputs) };
        if matches!(party, Party::Lanes(_)) && self.frame.has_whole_warp.get() && !self.unit.variant.is_debug {
            return operation(inputs);
        }
        let known = scheduler.meetings.borrow().iter().position(|meeting| meeting.kind == kind);
        let index = known.unwrap_or_else(|| {
            let (mut meetings, inputs) = (scheduler.meetings.borrow_mut(), inputs.iter());
            let inputs = inputs.map(|input| self.variable(Ty::Int(input.ty.bits()))).collect();
            meetings.push(Meeting { kind: kind.to_owned(), inputs, outputs: Vec::new() });
            meetings.len() - 1
        });
        let (mut meeting, number) = (scheduler.meetings.borrow()[index].clone(), EXITED + 1 + index as u32);
        meeting.inputs.iter().zip(inputs).for_each(|(&variable, &input)| self.write(variable, input));
        if let Party::Lanes(mask) = party {
            self.write(scheduler.mask, mask);
        }
        let resume = scheduler.suspend(self, number);
        if known.is_none() {
            let operation = || {
                let inputs: Values = meeting.inputs.iter().map(|&variable| self.read(variable)).collect();
                meeting.outputs = operation(&inputs).iter().map(|&value| self.variable_from(value)).collect();
            };
            self.outside(|| self.hold(scheduler, number, party, operation));
            scheduler.meetings.borrow_mut()[index].outputs.clone_from(&meeting.outputs);
        }
        self.start(resume);
        meeting.outputs.iter().map(|&variable| self.read(variable)).collect()
    }

    /// Adds a link to the chain, which runs `operation` for the lanes whose whole party awaits meeting `number`.
    fn hold(&self, scheduler: &Scheduler, number: u32, party: Party, operation: impl FnOnce()) {
        let next = self.block();
        self.start(scheduler.chain_end.replace(next));
        let awaited = self.read(scheduler.awaited);
        let (is_here, is_alive) = (self.icmp("eq", awaited, number), self.icmp("ne", awaited, EXITED));
        let is_complete = match party {
            Party::Block => self.no_lane(self.and(is_alive, self.not(is_here))),
            Party::Lanes(_) => {
                let (mask, alive) = (self.read(scheduler.mask), self.ballot(is_alive));
                let arrived = self.if_else(is_here, || self.matching_lanes(mask), || Value::i32(0));
                self.icmp("eq", self.and(self.and(mask, alive), self.not(arrived)), 0)
            }
        };
        // A mask that names a lane which never comes is an error in the program. Going on is kinder than a hang.
        let goes_on = self.and(is_here, self.or(is_complete, self.read(scheduler.stuck)));
        self.when(goes_on, || {
            operation();
            self.write(scheduler.awaited, Value::i32(NOTHING));
        });
        self.jump(next);
    }
}
