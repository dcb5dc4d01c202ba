//! Pairs the products of a block that share A, since AMD's instructions have twice `mma`'s columns.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::super::layout::{Engine, Side};
use super::loads::Loads;
use super::origins::{Origin, Origins, word};
use super::{Form, Registers};
use crate::analysis::{Function, Together};
use crate::decode::Effect;
use crate::syntax::{Instruction, OperandKind, Register, Type};

/// How many later products with the same A are tried as a partner.
const MOST_CANDIDATES: usize = 8;

/// A product of 16 rows and 8 columns: an `mma`, or half a `wmma`.
pub struct Product {
    pub statement: usize,
    pub factors: [Type; 2],
    pub sum_type: Type,
    /// Two for each of `b`.
    a: Registers,
    b: Registers,
    sums: Registers,
    /// Each with its index among the instruction's results.
    pub results: SmallVec<[(Register, usize); 4]>,
}

impl Product {
    pub fn registers(&self) -> impl Iterator<Item = Register> {
        let sources = [&self.a, &self.b, &self.sums].into_iter().flatten().flatten().copied();
        sources.chain(self.results.iter().map(|result| result.0))
    }

    /// The products of a valid instruction, unless they have some form that is not planned.
    fn all_of(function: &Function<'_>, statement: usize, instruction: &Instruction<'_>) -> Option<Vec<Self>> {
        let modifiers = instruction.modifiers.of(&function.body.modifiers);
        let (shape, count) = if instruction.opcode == "mma" { ("m16n8k", 1) } else { ("m16n16k", 2) };
        let depth: u32 = modifiers.iter().find_map(|it| it.name.strip_prefix(shape)?.parse().ok())?;
        let (result_type, factors, sum_type) = match modifiers.iter().filter_map(|it| it.ty).collect::<Vec<_>>()[..] {
            [result, a, b, sums] => (result, [a, b], sums),
            [result, sums] => (result, [Type::F16; 2], sums),
            _ => return None,
        };
        let words = |index: usize| match function.operands(instruction).get(index)?.kind {
            OperandKind::Vector(parts) => parts.of(&function.body.parts).iter().map(|part| word(part.kind)).collect(),
            _ => None::<Registers>,
        };
        let (results, a, b, sums) = (words(0)?, words(1)?, words(2)?, words(3)?);
        let results = results.into_iter().zip(0..).map(|(it, index)| Some((it?, index))).collect::<Option<Vec<_>>>()?;
        let is_plain = function.operands(instruction).len() == 4 && !function.has_modifier(instruction, &["satfinite"]);
        let (steps, size) = ((depth * factors[0].bits() / 128) as usize, sums.len() / count);
        let half = |index: usize| Self {
            statement,
            factors,
            sum_type,
            a: a[..2 * steps].into(),
            b: b[index * steps..][..steps].into(),
            sums: sums[index * size..][..size].into(),
            results: results[index * size..][..size].into(),
        };
        (is_plain && result_type == sum_type).then(|| (0..count).map(half).collect())
    }
}

/// The products that the whole wave runs together, in the order of the text.
pub fn products(function: &Function<'_>, together: &Together, engine: Engine) -> Vec<Product> {
    let all = function.instructions_in(0..function.facts.len());
    all.filter(|(_, it, facts)| it.opcode.ends_with("mma") && facts.effects.has(Effect::WarpAligned))
        .filter(|&(statement, it, _)| it.guard.is_none() && together.runs_whole(statement))
        .flat_map(|(statement, it, _)| Product::all_of(function, statement, it).unwrap_or_default())
        .filter(|product| engine.multiplies(product.factors))
        .collect()
}

pub type Key = (Form, SmallVec<[Origin; 8]>);

/// The narrow values that make up one wide operand.
pub struct Group {
    pub key: Key,
    /// The registers that hold them at the site. If there are none, the wide value is at hand by then.
    pub registers: Option<Registers>,
}

/// One wide product. A product without a partner is both its halves.
pub struct Site<'p> {
    /// The statement at which it runs, which is that of one of its products.
    pub at: usize,
    pub products: [&'p Product; 2],
    pub steps: [Vec<Group>; 2],
    pub sums: Group,
}

impl Site<'_> {
    pub fn result(&self) -> Key {
        let made = |product: &Product| {
            let statement = product.statement;
            product.results.clone().into_iter().map(move |(_, index)| Origin::Made { statement, index })
        };
        (self.sums.key.0, self.products.into_iter().flat_map(made).collect())
    }
}

struct Pairing<'s> {
    origins: &'s Origins<'s, 's>,
    loads: &'s Loads<'s>,
    /// When each site so far has its result.
    results: FxHashMap<Key, usize>,
    /// The statements whose results are put off, and until which.
    delayed: FxHashMap<usize, usize>,
}

pub fn pair<'p>(
    all: &'p [Product],
    together: &Together,
    origins: &Origins<'_, '_>,
    loads: &Loads<'_>,
) -> Vec<Site<'p>> {
    let key = |product: &Product| {
        let a: Vec<_> = product.a.iter().map(|&register| origins.of_operand(product.statement, register)).collect();
        (together.block_of(product.statement), product.factors, product.sum_type, a)
    };
    // Each list has the latest first.
    let mut waiting = FxHashMap::<_, Vec<&Product>>::default();
    all.iter().rev().for_each(|product| waiting.entry(key(product)).or_default().push(product));
    let (results, delayed, mut sites) = <(_, _, Vec<_>)>::default();
    let mut pairing = Pairing { origins, loads, results, delayed };
    for first in all {
        let others = waiting.entry(key(first)).or_default();
        if others.pop_if(|next| std::ptr::eq(*next, first)).is_none() {
            continue;
        }
        // The halves of a `wmma` read their operands at the same time, and so stay together.
        let is_half = others.last().is_some_and(|next| next.statement == first.statement);
        let candidates = others.iter().enumerate().rev().take(if is_half { 1 } else { MOST_CANDIDATES });
        let best = candidates
            .filter(|(_, second)| is_half || second.results[0].1 == 0 && !is_first_half(all, second))
            .filter_map(|(index, &second)| Some((index, pairing.pair(first, second)?)))
            .min_by_key(|(_, site)| !pairing.results.contains_key(&site.sums.key));
        let site = match best {
            Some((index, site)) => (others.remove(index), site).1,
            None => pairing.site([first; 2], first.statement),
        };
        pairing.results.insert(site.result(), site.at);
        pairing.delayed.insert(first.statement, site.at);
        sites.push(site);
    }
    sites.sort_by_key(|site| site.at);
    sites
}

fn is_first_half(all: &[Product], product: &Product) -> bool {
    let first = all.partition_point(|it| it.statement < product.statement);
    all.get(first + 1).is_some_and(|next| next.statement == product.statement)
}

impl Pairing<'_> {
    /// Brings the second product forward, or else puts the first off.
    fn pair<'p>(&self, first: &'p Product, second: &'p Product) -> Option<Site<'p>> {
        let between = first.statement + 1..second.statement + 1;
        let can_wait = !first.results.iter().any(|&(it, _)| self.origins.is_named_in(it, between.clone()));
        let times = [Some(first.statement), can_wait.then_some(second.statement)];
        let mut sites = times.into_iter().flatten().map(|at| {
            // Either order is right. One that is the same throughout lets sites share their wide values.
            let orders = [[first, second], [second, first]].map(|products| self.site(products, at));
            let rank = |site: &Site<'_>| {
                let b = site.products[0];
                let place = match self.origins.of_operand(b.statement, b.b[0]) {
                    Origin::Made { statement, index } => (statement, index),
                    Origin::Entry { register, .. } => (0, register.id as usize),
                    Origin::Zero => (0, 0),
                };
                (!self.results.contains_key(&site.sums.key), place)
            };
            orders.into_iter().min_by_key(rank).expect("there are two orders")
        });
        sites.find(|site| site.steps.iter().flatten().chain([&site.sums]).all(|group| self.is_ready(group, site.at)))
    }

    fn is_ready(&self, group: &Group, at: usize) -> bool {
        group.registers.is_some()
            || self.results.get(&group.key).is_some_and(|&made| made < at)
            || self.loads.step(&group.key).is_some_and(|step| step.at < at)
    }

    fn site<'p>(&self, products: [&'p Product; 2], at: usize) -> Site<'p> {
        let [left, right] = products;
        let own = if right.statement == at { right } else { left };
        let group = |form, operands: &mut dyn Iterator<Item = (&Product, Option<Register>)>| {
            let (origins, registers): (_, SmallVec<[_; 8]>) =
                operands.map(|(product, register)| self.operand(product.statement, register, at)).unzip();
            Group { key: (form, origins), registers: registers.into_iter().collect() }
        };
        let rows = own.a.chunks(2).map(|step| group(Form::Factor(Side::A), &mut step.iter().map(|&it| (own, it))));
        let columns = (0..own.b.len())
            .map(|step| group(Form::Factor(Side::B), &mut products.into_iter().map(|it| (it, it.b[step]))));
        let mut sums = products.into_iter().flat_map(|product| product.sums.iter().map(move |&it| (product, it)));
        Site {
            at,
            products,
            steps: [rows.collect(), columns.collect()],
            sums: group(Form::Sums(own.sum_type), &mut sums),
        }
    }

    /// The origin of an operand of `statement`, and where its value is at the statement `at`, if anywhere.
    fn operand(&self, statement: usize, register: Option<Register>, at: usize) -> (Origin, Option<Option<Register>>) {
        let origin = self.origins.of_operand(statement, register);
        let is_late = |made| self.delayed.get(&made).is_some_and(|&until| (at..statement).contains(&until));
        let place = match (origin, register) {
            (Origin::Zero, _) | (_, None) => Some(None),
            (Origin::Made { statement: made, .. }, _) if is_late(made) => None,
            _ if at <= statement => self.origins.earlier(register, at..statement),
            // The product's own results are put off with it.
            (_, Some(it)) => (!self.origins.is_written_in(it, statement + 1..at)).then_some(register),
        };
        (origin, place)
    }
}
