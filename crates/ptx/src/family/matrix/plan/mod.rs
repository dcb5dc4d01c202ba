//! Plans a kernel's products as a whole, so that little has to move between NVIDIA's layout and AMD's.
//!
//! Two products that share A become one [site](sites). Its factors are [loaded](loads) straight in the wide layout, and
//! sums [stay wide](supply) from one site to the next. The narrow registers are still written as the PTX says, so any
//! other instruction finds them right, and LLVM drops those that nothing reads. A product that the whole wave is not
//! known to run together is left to [`multiply_alone`](super::native::multiply_alone).

mod echoes;
mod loads;
mod mapped;
mod origins;
mod run;
mod sites;
mod supply;

use std::cell::Cell;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::layout::{Engine, Side};
use crate::analysis::{Function, Lanes, Stretches, Together};
use crate::decode::{Effect, Flow};
use crate::ir::{Builder, Variable};
use crate::lower::{IN_ORDER, Unit, Viewpoint};
use crate::syntax::{Register, Type};
use origins::Origins;

/// With fewer sites than this, other seats save less than it costs to find each thread's number.
const FEWEST_SITES_TO_RESEAT: usize = 4;

/// Narrow registers. `None` stands for zero.
type Registers = SmallVec<[Option<Register>; 8]>;

/// What a wide value holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Form {
    Factor(Side),
    /// Two steps of a factor.
    DoubleFactor(Side),
    /// Sums whose narrow registers have this type. Halves stay in pairs, except while they are multiplied or moved.
    Sums(Type),
}

/// An index into [`Plan::wides`].
type Wide = usize;

enum Supply {
    Wide(Wide),
    Narrow(Registers),
}

enum Action {
    Load(Wide, loads::Step),
    /// Reads all the supplies, and then writes all the wide values.
    Fill(Vec<(Wide, Supply)>),
    Multiply {
        factors: [Type; 2],
        steps: [Vec<Wide>; 2],
        sums: Wide,
        result: Wide,
    },
    /// Runs the instruction that follows on each element of these wide values, in place of these registers.
    Map(Wide, Vec<(Register, Wide)>),
    /// Writes each register from the narrow register that has this index.
    Deliver(Wide, Vec<(Register, usize)>),
}

pub struct Plan {
    engine: Engine,
    lanes: Lanes,
    /// Each has a variable for each warp of the wave.
    wides: Vec<(Form, SmallVec<[Variable; 2]>)>,
    /// What to do on falling through to a statement.
    on_arrival: FxHashMap<usize, Vec<Action>>,
    /// What to do just before an instruction, if its guard holds.
    before: FxHashMap<usize, Vec<Action>>,
    /// The instructions that their actions replace.
    replaced: FxHashSet<usize>,
    /// The viewpoints from which to repeat an instruction.
    echoes: FxHashMap<usize, Vec<Viewpoint>>,
    /// How many steps have been loaded by halves so far.
    steps_by_halves: Cell<usize>,
}

impl Plan {
    /// `None` if there is nothing to gain. Otherwise the launch must fill its waves, and the unit's seats are set.
    pub fn of(unit: &Unit<'_>, builder: &Builder<'_>, stretches: Option<&Stretches>) -> Option<Self> {
        let (program, kernel, engine) = (unit.program, unit.program.kernel(), Engine::of(unit)?);
        // The checker must see each lane read what it reads in CUDA.
        let is_allowed = !unit.variant.is_debug && (stretches.is_some() || !unit.has(Effect::TakesTurns));
        if !unit.has(Effect::WarpAligned) || !is_allowed || !unit.may_assume_whole_waves() {
            return None;
        }
        let together = Together::of(program, stretches, !engine.is_cdna())?;
        let products = sites::products(kernel, &together, engine);
        let origins = Origins::of(kernel, &together.graph, products.iter().flat_map(sites::Product::registers))?;
        let has_wide_rows = unit.bounds.required_block.is_some_and(|[width, ..]| width % 64 == 0);
        let lanes = Lanes::of(program, &together, has_wide_rows)?;
        let loads = loads::Loads::new(kernel, &together, &lanes, &origins, engine);
        let sites = sites::pair(&products, &together, &origins, &loads);
        let planned = supply::plan(kernel, &together, &origins, &loads, &sites);

        let narrows_most = 2 * planned.narrowed > sites.len() && sites.len() >= FEWEST_SITES_TO_RESEAT;
        unit.reads_most_sums.set(narrows_most);
        let reseats = narrows_most && program.functions.len() == 1 && may_reseat(kernel, planned.narrowed);
        unit.seats.set(if reseats { engine.best_seats() } else { IN_ORDER });
        let variables = |&form: &Form| {
            let (warps, layout) = (unit.target.wave_size / 32, run::layout(engine, unit, form));
            let ty = form.storage(layout.registers() as u32 / warps);
            (form, (0..warps).map(|_| builder.variable(ty)).collect())
        };
        let mut plan = Self {
            engine,
            wides: planned.forms.iter().map(variables).collect(),
            on_arrival: planned.on_arrival,
            before: planned.before,
            replaced: sites.iter().flat_map(|site| site.products.map(|product| product.statement)).collect(),
            echoes: FxHashMap::default(),
            steps_by_halves: Cell::new(0),
            lanes,
        };
        plan.echoes = echoes::find(&plan, unit, &origins);
        Some(plan)
    }
}

/// Other seats would put a ballot's bits out of order. They also part neighbouring threads, which costs nothing for words,
/// but splits the cache lines and the banks of wider accesses.
fn may_reseat(kernel: &Function<'_>, narrowed: usize) -> bool {
    let all = || kernel.instructions_in(0..kernel.facts.len());
    let has_ballot = all().any(|(_, it, facts)| {
        matches!(it.opcode, "vote" | "match" | "redux" | "activemask" | "elect")
            || matches!(facts.flow, Flow::Call(_) | Flow::CallIndirect(_))
    });
    let wide_accesses = all().filter(|(_, it, _)| {
        let mut types = it.modifiers.of(&kernel.body.modifiers).iter().filter_map(|modifier| modifier.ty);
        let is_wide = kernel.has_modifier(it, &["v2", "v4", "async"]) || types.any(|ty| ty.bits() > 32);
        let is_exempt = kernel.has_modifier(it, &["param", "local", "const", "commit_group", "wait_group", "wait_all"])
            || it.opcode == "ld" && kernel.has_modifier(it, &["shared"]);
        matches!(it.opcode, "ld" | "st" | "cp") && is_wide && !is_exempt
    });
    !has_ballot && !kernel.effects.has(Effect::TakesTurns) && 8 * wide_accesses.count() <= narrowed
}
