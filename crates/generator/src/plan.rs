//! Checks each row against the inventories and works out the body of each exported symbol.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use crate::argument::Scope;
use crate::enums::{self, Map};
use crate::expression::Expression;
use crate::inventory::{Parameter, Type};
use crate::library::{Library, Signature, Symbol};
use crate::table::{Area, Hooks, Row, Section};
use crate::write::rust_types::identifier;

/// What a refused symbol needs, and a row that runs outside the function of `[around]`.
pub const NOTHING: &str = "nothing";

#[derive(PartialEq)]
pub enum Body {
    /// The backend's function, and the Rust that calls it.
    Forward(String, String),
    Manual(String),
    /// With the reason.
    Refused(String),
}

/// All that decides a symbol's code. The types that an older major lays out differently are named by their path.
#[derive(PartialEq)]
pub struct Code {
    pub parameters: Vec<Parameter>,
    /// Unless it is a status.
    pub returns: Option<Type>,
    pub needs: String,
    pub body: Body,
}

/// Symbols with the same code.
pub struct Export {
    pub symbols: Vec<Symbol>,
    pub code: Code,
}

/// A row: all the symbols of one base name, newest last.
pub struct Function {
    pub name: String,
    pub exports: Vec<Export>,
    pub differs: Option<String>,
    /// Whether the newest major has it, in the headers that were read.
    pub is_public: bool,
}

impl Function {
    /// Whether the majors have different code under this name.
    pub fn is_split(&self, symbol: &str) -> bool {
        self.exports.iter().filter(|export| export.symbols.iter().any(|other| other.name == symbol)).count() > 1
    }
}

pub struct Plan<'a> {
    pub library: &'a Library,
    pub areas: Vec<(&'a Area, Vec<Function>)>,
    pub maps: Vec<Map>,
    /// For each major, the types that are not the newest's.
    pub own_types: Vec<BTreeSet<&'a str>>,
}

pub fn library(library: &Library) -> Result<Plan<'_>> {
    let sections = library.table.areas.iter().flat_map(|area| &area.maps);
    let maps =
        sections.map(|section| enums::map(library, section).context(section.place.clone())).collect::<Result<_>>()?;
    let own_types = library.majors.iter().map(|major| major.types_unlike(library.front())).collect();
    let mut plan = Plan { library, areas: Vec::new(), maps, own_types };
    for area in &library.table.areas {
        let functions = area.rows.iter().map(|row| plan.function(area, row).context(row.place.clone()));
        let functions = functions.collect::<Result<_>>()?;
        plan.areas.push((area, functions));
    }
    Ok(plan)
}

impl Plan<'_> {
    pub fn functions(&self) -> impl Iterator<Item = &Function> + Clone {
        self.areas.iter().flat_map(|(_, functions)| functions)
    }

    /// `ty` as Rust code outside the major's module names it.
    pub fn in_major(&self, major: usize, ty: &Type) -> Type {
        let module = format!("v{}::", self.library.manifest.majors[major].number);
        let module = if self.own_types[major].contains(ty.name.as_str()) { &module } else { "" };
        Type { name: format!("{module}{}", ty.name), ..ty.clone() }
    }

    /// The keys that may hold other keys for this symbol, the most particular last.
    fn variants(&self, symbol: &Symbol) -> Vec<String> {
        let (version, major) = (symbol.version, self.library.manifest.majors[symbol.major].number);
        let wide = symbol.wide.as_ref().map(|_| "wide".to_owned());
        [format!("v{version}"), format!("v{version}_in_{major}")].into_iter().chain(wide).collect()
    }

    fn function(&self, area: &Area, section: &Section) -> Result<Function> {
        let symbols = self.library.functions.get(&section.name).context("CUDA has no function of that name")?;
        for variant in section.variants() {
            let applies = |symbol| self.variants(symbol).iter().any(|key| key == variant);
            ensure!(symbols.iter().any(applies), "it has no symbol for `{variant}`");
        }
        let mut exports: Vec<Export> = Vec::new();
        for symbol in symbols {
            let code = self.code(area, section, symbols, symbol).with_context(|| symbol.name.clone())?;
            let mut export = match exports.iter().position(|export| export.code == code) {
                Some(position) => exports.remove(position),
                None => Export { symbols: Vec::new(), code },
            };
            export.symbols.push(symbol.clone());
            exports.push(export);
        }
        let is_public =
            symbols.last().is_some_and(|it| it.major == 0 && self.library.signature(&section.name, it).is_some());
        Ok(Function { name: section.name.clone(), exports, differs: section.row(&[])?.differs, is_public })
    }

    fn code(&self, area: &Area, section: &Section, symbols: &[Symbol], symbol: &Symbol) -> Result<Code> {
        let (library, manifest, variants) = (self.library, &self.library.manifest, self.variants(symbol));
        let newest = symbols.iter().rfind(|other| other.wide == symbol.wide).unwrap_or(symbol);
        let signature = |symbol| library.signature(&section.name, symbol);
        let types = |symbol: &Symbol| {
            let Signature { parameters, returns } = library.signature(&section.name, symbol)?;
            let all = parameters.iter().map(|(_, ty)| ty).chain([returns]);
            Some(all.map(|ty| Type { constant: false, ..library.majors[symbol.major].resolve(ty) }).collect::<Vec<_>>())
        };
        let is_like_newest = types(symbol) == types(newest);
        let mut row = section.row(&variants)?;
        if !is_like_newest
            && row.unsupported.is_none()
            && !variants[..2].iter().any(|key| section.keys.contains_key(key))
        {
            let successor = symbols.iter().find(|other| other.version == symbol.version + 1);
            let rule = manifest
                .old_versions
                .as_ref()
                .filter(|rule| successor.is_some_and(|next| next.since == rule.replaced_in));
            let rule = rule.with_context(|| {
                format!("it has other parameters, so it needs a `{}` key", variants[usize::from(symbol.major != 0)])
            })?;
            row = Row { unsupported: Some(rule.reason.clone()), ..Row::default() };
        }
        let signature = signature(if is_like_newest { newest } else { symbol });
        ensure!(signature.is_some() || row.unsupported.is_some(), "no header declares it, so it can only be refused");
        let parameters = signature.map_or(&[][..], |signature| signature.parameters);
        let returns = signature.map(|signature| signature.returns).filter(|ty| !library.is_status(ty));
        ensure!(returns.is_none() || row.call.is_none(), "it returns no status, so it needs `manual`");

        // A stream brings its own context.
        let stream =
            manifest.stream.as_ref().filter(|it| parameters.iter().any(|(_, ty)| ty.name == it.ty && ty.pointers == 0));
        let needs =
            row.needs.as_ref().or(area.needs.as_ref()).or(stream.map(|it| &it.needs)).unwrap_or(&manifest.needs);
        let body = body(&mut Scope::new(library, &self.maps, symbol, &row, parameters), needs)?;
        if let (Some(suffix), Body::Forward(forward, _), Some(rule), None) =
            (&symbol.per_thread, &body, &manifest.stream, stream)
        {
            let names_stream = row.args.iter().flatten().any(|argument| argument.head == rule.default);
            let is_fit = names_stream || forward.ends_with(suffix);
            ensure!(is_fit, "it takes no stream: pass `{}()`", rule.default);
        }
        let (parameters, needs) =
            if matches!(body, Body::Refused(..)) { (&[][..], NOTHING) } else { (parameters, &**needs) };
        let parameters = parameters.iter().map(|(name, ty)| (name.clone(), self.in_major(symbol.major, ty))).collect();
        Ok(Code {
            parameters,
            returns: returns.map(|ty| self.in_major(symbol.major, ty)),
            needs: needs.to_owned(),
            body,
        })
    }
}

fn body(scope: &mut Scope, needs: &str) -> Result<Body> {
    let (row, library) = (scope.row, scope.library);
    let has_hooks = row.before.is_some() || row.check.is_some() || row.after.is_some();
    let shapes_a_forward = row.args.is_some() || has_hooks;
    let translates = !row.enums.is_empty() || !row.bits.is_empty();
    ensure!(row.call.is_some() || !(shapes_a_forward || translates), "its keys describe a call, but it has no `call`");

    let mut around = scope.parameters.iter().filter(|_| needs != NOTHING).filter_map(|(name, ty)| {
        library.table.around.iter().find(|(entered, _)| entered == ty).map(|(_, function)| (name.as_str(), function))
    });
    let around = around.next();
    scope.entered = around.map(|(name, _)| name);
    let (forward, mut rust) = match (&row.call, &row.manual, &row.unsupported) {
        (Some(function), None, None) => forward(scope, function).map(|(forward, rust)| (Some(forward), rust))?,
        (None, Some(function), None) => (None, scope.call(function)?),
        (None, None, Some(reason)) => return Ok(Body::Refused(reason.clone())),
        _ => bail!("a row needs exactly one of `call`, `manual` and `unsupported`"),
    };
    if let Some((name, function)) = around {
        let (call, inner) = (scope.call(&function.applied_to(name))?, rust.replace('\n', "\n    "));
        rust = format!("{}, &mut |mut {}| {{\n    {inner}\n}})", call.trim_end_matches(')'), identifier(name));
    }
    if row.spoils_capture {
        let check = library.manifest.spoils_capture.as_ref().context("the manifest has no `spoils_capture`")?;
        rust = format!("{}?;\n{rust}", scope.call(check)?);
    }
    scope.check_parameters()?;
    Ok(if let Some(forward) = forward { Body::Forward(forward, rust) } else { Body::Manual(rust) })
}

fn hooks(hooks: &Option<Hooks>) -> &[Expression] {
    match hooks {
        None => &[],
        Some(Hooks::One(hook)) => std::slice::from_ref(hook),
        Some(Hooks::Several(hooks)) => hooks,
    }
}

fn forward(scope: &mut Scope, name: &str) -> Result<(String, String)> {
    let (row, library) = (scope.row, scope.library);
    let function = scope.backend_function(name).with_context(|| format!("the backend has no function {name}"))?;
    if let Some(reason) = library.table.stubs.get(&function) {
        bail!("{function} must not be called: {reason}");
    }
    let wanted = library.backend.signature(&function).map_or(&[][..], |signature| signature.parameters);
    let given = row.args.clone().unwrap_or_else(|| {
        let kept = scope.parameters.iter().filter(|(name, _)| !row.ignore.contains(name));
        kept.map(|(name, _)| Expression::word(name)).collect()
    });
    let names = wanted.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    ensure!(given.len() == wanted.len(), "{function} takes {} arguments ({names}), not {}", wanted.len(), given.len());

    let mut statements = Vec::new();
    for hook in hooks(&row.before) {
        statements.push(format!("let _held = {}?;", scope.call(hook)?));
    }
    let same_flags = library.backend_of(&function).is_some_and(|backend| backend.same_flags);
    let arguments = given.iter().zip(wanted).map(|(given, wanted)| scope.argument(given, wanted, same_flags));
    let arguments = arguments.collect::<Result<Vec<_>>>()?;
    statements.extend(arguments.iter().filter_map(|argument| argument.prepare.clone()));
    for hook in hooks(&row.check) {
        statements.push(format!("{}?;", scope.call_on_converted(hook)?));
    }
    let passed: Vec<_> = arguments.iter().map(|argument| argument.pass.as_str()).collect();
    // A backend may have NVIDIA's own names.
    let module = if library.functions.contains_key(&function) { "backend::" } else { "" };
    statements.push(format!("{module}{function}({})?;", passed.join(", ")));
    statements.extend(arguments.iter().filter_map(|argument| argument.finish.clone()));
    for hook in hooks(&row.after) {
        statements.push(format!("{}?;", scope.call_on_converted(hook)?));
    }
    Ok((function, statements.join("\n") + "\nOk(())"))
}
