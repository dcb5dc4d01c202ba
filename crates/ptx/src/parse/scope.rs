//! The nested scopes of one function. A range of registers such as `%r<100>` is a single entry.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use crate::diagnostic::{Error, Result};
use crate::syntax::{Jump, Label, Register};

/// What a name means inside a function.
#[derive(Clone, Copy, Debug)]
pub enum Binding {
    /// The first register and the number of lanes.
    Registers(Register, u8),
    Variable(u32),
    Table(u32),
}

struct Entry<'a> {
    name: &'a str,
    binding: Binding,
    /// The `N` of `%r<N>`.
    count: Option<u32>,
    /// The entry that this one hides.
    hidden: Option<u32>,
}

struct Mention<'a> {
    name: Cow<'a, str>,
    at: u32,
    scope: u32,
}

#[derive(Default)]
pub struct Scopes<'a> {
    entries: Vec<Entry<'a>>,
    names: FxHashMap<&'a str, u32>,
    /// Ranges of registers, by prefix.
    ranges: FxHashMap<&'a str, u32>,
    /// For each open scope, its number and its first entry.
    open: Vec<(u32, usize)>,
    /// The parent of every scope so far. A label may be named before its definition, so labels are resolved last.
    parents: Vec<Option<u32>>,
    labels: FxHashMap<(u32, &'a str), Label>,
    mentions: Vec<Mention<'a>>,
}

impl<'a> Scopes<'a> {
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    fn current(&self) -> (u32, usize) {
        self.open.last().copied().unwrap_or_default()
    }

    pub fn enter(&mut self) {
        self.parents.push(self.open.last().map(|&(scope, _)| scope));
        self.open.push((self.parents.len() as u32 - 1, self.entries.len()));
    }

    pub fn leave(&mut self) {
        let (_, first) = self.open.pop().unwrap_or_default();
        for entry in self.entries.drain(first..).rev() {
            let table = if entry.count.is_some() { &mut self.ranges } else { &mut self.names };
            match entry.hidden {
                Some(hidden) => table.insert(entry.name, hidden),
                None => table.remove(entry.name),
            };
        }
    }

    pub fn declare(&mut self, name: &'a str, at: u32, count: Option<u32>, binding: Binding) -> Result<()> {
        let table = if count.is_some() { &mut self.ranges } else { &mut self.names };
        let hidden = table.insert(name, self.entries.len() as u32);
        if hidden.is_some_and(|hidden| hidden as usize >= self.current().1) {
            return Err(Error::invalid(at, format_args!("`{name}` is declared twice in this scope")));
        }
        self.entries.push(Entry { name, binding, count, hidden });
        Ok(())
    }

    pub fn find(&self, name: &str) -> Option<Binding> {
        let ranged = self.find_in_range(name);
        let plain = self.names.get(name).copied().filter(|&index| ranged.is_none_or(|(other, _)| index > other));
        plain.map(|index| self.entries[index as usize].binding).or(ranged.map(|(_, binding)| binding))
    }

    fn find_in_range(&self, name: &str) -> Option<(u32, Binding)> {
        let digits = name.bytes().rev().take_while(u8::is_ascii_digit).count();
        let (prefix, number) = name.split_at(name.len() - digits);
        let number: u32 = number.parse().ok()?;
        let mut index = *self.ranges.get(prefix)?;
        loop {
            let entry = &self.entries[index as usize];
            match entry.binding {
                Binding::Registers(first, lanes) if Some(number) < entry.count => {
                    let id = first.id + number * u32::from(lanes);
                    return Some((index, Binding::Registers(Register { id, ..first }, lanes)));
                }
                Binding::Variable(first) if Some(number) < entry.count => {
                    return Some((index, Binding::Variable(first + number)));
                }
                _ => index = entry.hidden?,
            }
        }
    }

    pub fn define_label(&mut self, name: &'a str, at: u32) -> Result<Label> {
        let label = Label(self.labels.len() as u32);
        match self.labels.insert((self.current().0, name), label) {
            Some(_) => Err(Error::invalid(at, format_args!("the label `{name}` is defined twice in this scope"))),
            None => Ok(label),
        }
    }

    pub fn mention_label(&mut self, name: Cow<'a, str>, at: u32) -> Jump {
        self.mentions.push(Mention { name, at, scope: self.current().0 });
        Jump(self.mentions.len() as u32 - 1)
    }

    /// Ends the function: appends the label of each mention to `jumps`, and returns how many labels there are.
    pub fn resolve_labels(&mut self, jumps: &mut Vec<Label>) -> Result<u32> {
        for Mention { name, at, scope } in self.mentions.drain(..) {
            let mut outwards = std::iter::successors(Some(scope), |&scope| self.parents[scope as usize]);
            let labels: &FxHashMap<(u32, &str), Label> = &self.labels;
            let label = outwards.find_map(|scope| labels.get(&(scope, &*name)));
            jumps.push(*label.ok_or_else(|| Error::invalid(at, format_args!("there is no label `{name}`")))?);
        }
        let count = self.labels.len();
        self.parents.clear();
        self.labels.clear();
        // Clearing costs time in proportion to capacity, which one huge function must not impose on all the others.
        self.labels.shrink_to(256);
        Ok(count as u32)
    }
}
