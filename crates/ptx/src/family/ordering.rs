//! The memory model: scopes, orders and fences.

use std::fmt::{self, Display};

use super::Rule;
use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::ir::{Builder, Ty, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Block,
    Device,
    System,
}

/// `Display` prints LLVM's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    Sequential,
}

impl Scope {
    /// Without cluster launches, a cluster is one block.
    pub fn take(d: &mut Decoder<'_>) -> Result<Option<Self>> {
        if d.flag("cluster") {
            return d.since(90).map(|()| Some(Self::Block));
        }
        Ok(d.choice(&[("cta", Self::Block), ("gpu", Self::Device), ("sys", Self::System)]))
    }
}

impl Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self {
            Self::Block => "workgroup",
            Self::Device => "agent",
            Self::System => "",
        };
        write!(f, "syncscope(\"{name}\")")
    }
}

impl Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Relaxed => "monotonic",
            Self::Acquire => "acquire",
            Self::Release => "release",
            Self::AcquireRelease => "acq_rel",
            Self::Sequential => "seq_cst",
        })
    }
}

pub const ORDERS: [(&str, Order); 4] = [
    ("relaxed", Order::Relaxed),
    ("release", Order::Release),
    ("acquire", Order::Acquire),
    ("acq_rel", Order::AcquireRelease),
];

pub fn write_fence(builder: &Builder<'_>, scope: Scope, order: Order) {
    if order != Order::Relaxed {
        if order != Order::Acquire {
            builder.keep_loads_above();
        }
        builder.line(format_args!("fence {scope} {order}"));
        builder.after(order);
    }
}

pub fn rule(opcode: &str) -> Option<Rule> {
    matches!(opcode, "fence" | "membar").then_some(fence)
}

fn fence(d: &mut Decoder<'_>) -> Result<Done> {
    let is_membar = d.opcode() == "membar";
    let (scope, order) = if d.flag("proxy") {
        // AMD's vector caches are indexed by virtual address too, so an alias needs them written back and dropped.
        d.require("alias")?;
        d.since(if is_membar { 60 } else { 70 })?;
        (Scope::System, Order::Sequential)
    } else if is_membar {
        (d.one_of(&[("cta", Scope::Block), ("gl", Scope::Device), ("sys", Scope::System)])?, Order::Sequential)
    } else {
        d.since(70)?;
        let order = d.choice(&[("sc", Order::Sequential)]).or_else(|| d.choice(&ORDERS[1..]));
        (Scope::take(d)?.ok_or_else(|| d.invalid("needs a scope"))?, order.unwrap_or(Order::AcquireRelease))
    };
    d.emit(|e| write_fence(e, scope, order))
}

/// Atomic accesses to naturally aligned integers.
impl Builder<'_> {
    /// Precedes a release. LLVM's back end would sink a load past a fence or barrier, towards the block that uses it. To
    /// the back end this looks like a store, but not to the passes that choose scalar loads.
    pub fn keep_loads_above(&self) {
        self.line("call void asm sideeffect \"\", \"~{memory}\"() nounwind memory(inaccessiblemem: readwrite)");
    }

    /// Follows anything that has this order. LLVM loads through the scalar cache, which no fence empties, unless it sees
    /// a store on the way there. So an acquire must look like one.
    pub fn after(&self, order: Order) {
        if !matches!(order, Order::Relaxed | Order::Release) {
            self.line("call void asm sideeffect \"\", \"~{memory}\"()");
        }
    }

    pub fn load_atomic(&self, ty: Ty, pointer: Value, scope: Scope, order: Order) -> Value {
        let value =
            self.value(ty, format_args!("load atomic {ty}, {pointer} {scope} {order}, align {}", ty.bits() / 8));
        self.after(order);
        value
    }

    pub fn store_atomic(&self, value: Value, pointer: Value, scope: Scope, order: Order) {
        self.line(format_args!("store atomic {value}, {pointer} {scope} {order}, align {}", value.ty.bits() / 8));
    }

    /// Returns the old value.
    pub fn compare_exchange(&self, pointer: Value, expected: Value, new: Value, scope: Scope, order: Order) -> Value {
        let on_failure =
            if matches!(order, Order::Acquire | Order::AcquireRelease) { Order::Acquire } else { Order::Relaxed };
        let instruction = format_args!("cmpxchg {pointer}, {expected}, {new} {scope} {order} {on_failure}");
        let pair = self.value(Ty::Literal("pair"), instruction);
        self.after(order);
        self.value(expected.ty, format_args!("extractvalue {{ {}, i1 }} {}, 0", expected.ty, pair.bare()))
    }

    /// Applies `change` to a value of any type in a compare-and-swap loop, and returns the old value.
    pub fn update_atomic(
        &self,
        pointer: Value,
        ty: Ty,
        scope: Scope,
        order: Order,
        change: impl FnOnce(Value) -> Value,
    ) -> Value {
        let seen = self.variable_from(self.load_atomic(Ty::Int(ty.bits()), pointer, scope, Order::Relaxed));
        self.repeat(|| {
            let old = self.read(seen);
            let new = self.bits(change(self.bitcast(old, ty)));
            // Sparse data adds many zeros, which need not contend for the cell.
            let may_skip = order == Order::Relaxed && matches!(ty.element(), Ty::Float(_));
            let must_write = if may_skip { self.icmp("ne", new, old) } else { Value::TRUE };
            let found = self.if_else(must_write, || self.compare_exchange(pointer, old, new, scope, order), || old);
            self.write(seen, found);
            self.icmp("ne", found, old)
        });
        self.bitcast(self.read(seen), ty)
    }
}
