//! Decides which definition each name means, and checks the program as a whole.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::Error;
use crate::family::call::is_drivers;
use crate::symbols::Symbol;
use crate::syntax::{Layout, Linkage, Space, SymbolId};
use crate::{Diagnostic, Module, limits};

type Checked = Result<(), Diagnostic>;

/// A symbol, with the index of its module.
pub type Place = (usize, SymbolId);

/// What all the modules say of one name.
#[derive(Default)]
pub struct Name {
    /// The definition that other modules get.
    exported: Option<Place>,
    /// The first module that has the name, and whether any other has.
    pub first: usize,
    pub is_shared: bool,
    pub is_public: bool,
}

pub struct Resolution<'a> {
    modules: Vec<&'a Module>,
    pub names: FxHashMap<&'a str, Name>,
    /// The functions that lack a fitting definition, or reach one that does. No kernel needs them.
    pub left_out: FxHashSet<Place>,
}

pub fn is_public(symbol: &Symbol) -> bool {
    symbol.linkage != Linkage::Private || !symbol.defined
}

impl<'a> Resolution<'a> {
    /// The definitions of `ours` replace any others. It counts as the last module.
    pub fn new(mut modules: Vec<&'a Module>, ours: Option<&'a Module>) -> Result<Self, Diagnostic> {
        let own_index = modules.len();
        modules.extend(ours);
        let mut resolution = Self { modules, names: FxHashMap::default(), left_out: FxHashSet::default() };
        resolution.choose_definitions(own_index)?;
        resolution.check_uses()?;
        resolution.check_constant_size()?;
        resolution.check_shared_sizes()?;
        Ok(resolution)
    }

    fn symbol(&self, (module, id): Place) -> &'a Symbol {
        &self.modules[module].contents.symbols[id]
    }

    fn places(&self) -> Vec<Place> {
        let modules = self.modules.iter().enumerate();
        modules.flat_map(|(index, module)| module.contents.symbols.iter().map(move |(id, _)| (index, id))).collect()
    }

    /// The symbol that holds the definition, or `place` itself if there is none.
    pub fn definition(&self, place: Place) -> Place {
        let symbol = self.symbol(place);
        self.names[&*symbol.name].exported.filter(|_| is_public(symbol)).unwrap_or(place)
    }

    /// What a symbol needs: its definition, or if it is that, whatever it names.
    fn needs(&self, place: Place) -> Vec<Place> {
        match self.definition(place) {
            other if other != place => vec![other],
            _ => self.symbol(place).uses().map(|id| (place.0, id)).collect(),
        }
    }

    fn error(&self, place: Place, problem: &str) -> Diagnostic {
        let symbol = self.symbol(place);
        self.modules[place.0].render(Error::invalid(symbol.at, problem.replace("{}", &symbol.name)))
    }

    fn choose_definitions(&mut self, own_index: usize) -> Checked {
        let is_strong = |symbol: &Symbol| !matches!(symbol.linkage, Linkage::Weak | Linkage::Common);
        let rank = |symbol: &Symbol| (is_strong(symbol), symbol.layout().map(|layout| layout.size));
        for place in self.places() {
            let symbol = self.symbol(place);
            let rival = self.names.get(&*symbol.name).and_then(|name| name.exported);
            let rival = rival.filter(|_| place.0 != own_index).map(|other| self.symbol(other));
            let is_exported = symbol.defined && is_public(symbol);
            if is_exported && is_strong(symbol) && rival.is_some_and(is_strong) {
                return Err(self.error(place, "another module defines `{}` too"));
            }
            let name = self.names.entry(&symbol.name).or_insert(Name { first: place.0, ..Name::default() });
            name.is_shared |= name.first != place.0;
            name.is_public |= is_public(symbol);
            if is_exported && rival.is_none_or(|rival| rank(rival) < rank(symbol)) {
                name.exported = Some(place);
            }
        }
        Ok(())
    }

    /// As with NVIDIA's linker, a function is missed only if a kernel or a variable leads to it.
    fn check_uses(&mut self) -> Checked {
        let (places, mut users, mut pending) = (self.places(), FxHashMap::<_, Vec<_>>::default(), Vec::new());
        for &place in &places {
            self.needs(place).into_iter().for_each(|needed| users.entry(needed).or_default().push(place));
        }
        for place in places {
            let (symbol, definition) = (self.symbol(place), self.symbol(self.definition(place)));
            let is_missing = match symbol.layout() {
                Some(layout) => layout.space != Space::Shared && users.contains_key(&place),
                None => !is_drivers(&symbol.name),
            };
            if !definition.agrees_with(symbol) {
                pending.push((place, place, "`{}` does not match its definition in another module"));
            } else if !definition.defined && is_missing {
                pending.push((place, place, "`{}` is not defined in any module"));
            }
        }
        while let Some((place, cause, problem)) = pending.pop() {
            let symbol = self.symbol(place);
            if symbol.function().is_none_or(|function| function.is_kernel && symbol.defined) {
                return Err(self.error(cause, problem));
            }
            if self.left_out.insert(place) {
                pending.extend(users.get(&place).into_iter().flatten().map(|&user| (user, cause, problem)));
            }
        }
        Ok(())
    }

    /// The size of the variable that `place` defines in `space`.
    fn bytes_in(&self, place: Place, space: Space) -> u64 {
        let symbol = self.symbol(place);
        let counts = |layout: &&Layout| layout.space == space && symbol.defined && self.definition(place) == place;
        symbol.layout().filter(counts).map_or(0, |layout| layout.size)
    }

    fn check_constant_size(&self) -> Checked {
        let (mut total, limit) = (0, limits::CONSTANT_BYTES);
        self.places().into_iter().try_for_each(|place| {
            total += self.bytes_in(place, Space::Const);
            let problem = || format!("with `{{}}`, .const variables are larger than the limit of {limit} bytes");
            if total > limit { Err(self.error(place, &problem())) } else { Ok(()) }
        })
    }

    fn shared_bytes(&self, place: Place) -> u64 {
        match self.symbol(place).function() {
            Some(function) if self.definition(place) == place => function.shared_bytes,
            _ => self.bytes_in(place, Space::Shared),
        }
    }

    fn check_shared_sizes(&self) -> Checked {
        let is_kernel = |&place: &Place| self.symbol(place).function().is_some_and(|function| function.is_kernel);
        let (kernels, others): (Vec<_>, Vec<_>) = self.places().into_iter().partition(is_kernel);
        let (limit, add) =
            (limits::STATIC_SHARED_BYTES, |sum: u64, &place| sum.saturating_add(self.shared_bytes(place)));
        let most_from_others = others.iter().fold(0, add);
        for kernel in kernels.iter().filter(|kernel| add(most_from_others, kernel) > limit) {
            let (mut pending, mut reached) = (vec![*kernel], FxHashSet::from_iter([*kernel]));
            while let Some(place) = pending.pop() {
                pending.extend(self.needs(place).into_iter().filter(|next| !is_kernel(next) && reached.insert(*next)));
            }
            let bytes = reached.iter().fold(0_u64, |sum, &place| sum.saturating_add(self.shared_bytes(place)));
            if bytes > limit {
                let problem =
                    format!("the .shared variables of `{{}}` take {bytes} bytes, more than the limit of {limit}");
                return Err(self.error(*kernel, &problem));
            }
        }
        Ok(())
    }
}
