//! Takes an instruction's modifiers. PTX allows them in any order, but for types and layouts among themselves.

use std::fmt::Display;

use super::Decoder;
use crate::diagnostic::{Error, Result};
use crate::ir::comma_separated;
use crate::syntax::{Modifier, Space, Type};

impl<'a> Decoder<'a> {
    /// The modifiers not yet taken, with their indices.
    pub(super) fn untaken(&self) -> impl Iterator<Item = (u32, &'a Modifier<'a>)> + use<'a> {
        let (mut untaken, modifiers) = (self.untaken, self.modifiers);
        std::iter::from_fn(move || {
            let index = untaken.trailing_zeros();
            untaken &= untaken.wrapping_sub(1);
            Some((index, modifiers.get(index as usize)?))
        })
    }

    pub fn has_untaken_modifiers(&self) -> bool {
        self.untaken != 0
    }

    /// All the instruction's modifiers, taken or not.
    pub fn modifiers(&self) -> &'a [Modifier<'a>] {
        self.modifiers
    }

    /// Whether the instruction has this modifier. It is not taken.
    pub fn has(&self, name: &str) -> bool {
        self.modifiers.iter().any(|modifier| modifier.name == name)
    }

    /// Takes the first modifier, other than a type, that `read` understands.
    #[inline]
    pub fn take<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let mut words = self.untaken().filter(|(_, modifier)| modifier.ty.is_none());
        let (index, value) = words.find_map(|(index, modifier)| Some((index, read(modifier.name)?)))?;
        self.untaken &= !(1 << index);
        Some(value)
    }

    /// Takes this modifier, and says whether it was there.
    #[inline]
    pub fn flag(&mut self, name: &str) -> bool {
        self.take(|found| (found == name).then_some(())).is_some()
    }

    /// Takes a modifier that must be there.
    pub fn require(&mut self, name: &str) -> Result<()> {
        if self.flag(name) { Ok(()) } else { Err(self.missing(format_args!("`.{name}`"))) }
    }

    /// Takes one of several modifiers, if one is there, and returns its name.
    #[inline]
    pub fn any(&mut self, names: &[&'static str]) -> Option<&'static str> {
        self.take(|found| names.iter().copied().find(|&name| name == found))
    }

    /// Takes one of several modifiers, if one is there, and returns its meaning.
    #[inline]
    pub fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take(|found| choices.iter().find(|(name, _)| *name == found).map(|&(_, meaning)| meaning))
    }

    /// Takes one of several modifiers, of which one must be there.
    #[inline]
    pub fn one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        let names = comma_separated(choices.iter().map(|(name, _)| format!(".{name}")));
        self.choice(choices).ok_or_else(|| self.missing(format_args!("one of {names}")))
    }

    /// The next type, which is not taken.
    pub fn peek_type(&self) -> Option<Type> {
        self.untaken().find_map(|(_, modifier)| modifier.ty)
    }

    /// Takes the next type, which must be one of `allowed`.
    #[inline]
    pub fn ty(&mut self, allowed: &[Type]) -> Result<Type> {
        match self.untaken().find_map(|(index, modifier)| Some((index, modifier.ty?))) {
            Some((index, ty)) if allowed.contains(&ty) => {
                self.untaken &= !(1 << index);
                Ok(ty)
            }
            Some((index, ty)) => {
                let cause = format_args!("the type must be one of {}, not {ty}", comma_separated(allowed));
                Err(self.invalid_at(self.modifiers[index as usize].at, cause))
            }
            None => Err(self.missing(format_args!("a type, one of {}", comma_separated(allowed)))),
        }
    }

    /// Takes the next state space if it is one of `allowed`. Without one, addressing is generic.
    #[inline]
    pub fn space(&mut self, allowed: &[Space]) -> Space {
        self.take(|name| Space::from_name(name).filter(|space| allowed.contains(space))).unwrap_or(Space::Generic)
    }

    /// Takes `.v2` or `.v4`, and returns the number of lanes, which is 1 without either.
    #[inline]
    pub fn lanes(&mut self) -> usize {
        self.choice(&[("v2", 2), ("v4", 4)]).unwrap_or(1)
    }

    #[cold]
    fn missing(&self, what: impl Display) -> Error {
        self.invalid(format_args!("needs {what}"))
    }

    #[cold]
    pub(super) fn unexpected(&self, modifier: &Modifier<'_>) -> Error {
        self.invalid_at(modifier.at, format_args!("`.{}` is not valid here", modifier.name))
    }
}
