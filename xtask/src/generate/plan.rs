//! Checks each row against the inventories and works out the body of each exported symbol.

use anyhow::{Context, Result, bail, ensure};

use super::argument::{self, Passed, Scope};
use super::expression::Expression;
use super::inventory::{Apis, Kind, Parameter, Symbol};
use super::table::{Area, EnumTarget, Hooks, Needs, Row, Section, Table};

/// The converter that names the call's default stream, which makes a row fit for per-thread symbols too.
const DEFAULT_STREAM: &str = "stream::default";
const CUDA_3_2: Option<u32> = Some(3020);
const OBSOLETE: &str = "This version predates CUDA 3.2 and takes 32-bit sizes and device pointers.";

/// A call of HIP, as lines of Rust and as data.
#[derive(PartialEq)]
pub struct Forward {
    pub function: String,
    pub statements: Vec<String>,
    pub arguments: Vec<Passed>,
    /// Whether some inputs are answered without the HIP call.
    pub conditional: bool,
}

#[derive(PartialEq)]
pub enum Body {
    Forward(Forward),
    Manual(String),
    /// The reason, and the function that makes the error from it.
    Refused(String, Option<String>),
}

/// Symbols with one signature and one body.
pub struct Export {
    pub symbols: Vec<Symbol>,
    pub parameters: Vec<Parameter>,
    pub needs: Needs,
    pub spoils_capture: bool,
    pub body: Body,
}

/// A row: all the symbols of one base name, newest last.
pub struct Function {
    pub name: String,
    pub exports: Vec<Export>,
    pub differs: Option<String>,
    /// Whether `cuda.h` declares it. Graphics interop and the debugger's symbols are elsewhere.
    pub in_header: bool,
}

/// The CUDA and HIP constants of one enum, in pairs.
pub struct Map {
    pub name: String,
    pub pairs: Vec<(String, String)>,
}

pub struct PlannedArea<'a> {
    pub source: &'a Area,
    pub functions: Vec<Function>,
    pub maps: Vec<Map>,
}

pub fn area<'a>(apis: &Apis, table: &Table, source: &'a Area) -> Result<PlannedArea<'a>> {
    let functions = source.rows.iter().map(|row| function(apis, table, source, row).context(row.place.clone()));
    let maps = source.maps.iter().map(|section| map(apis, section).context(section.place.clone()));
    Ok(PlannedArea { source, functions: functions.collect::<Result<_>>()?, maps: maps.collect::<Result<_>>()? })
}

fn map(apis: &Apis, section: &Section) -> Result<Map> {
    let keyed_by_hip = match (apis.cuda.get(&section.name), apis.hip.get(&section.name)) {
        (Some(Kind::Enum { .. }), _) => false,
        (_, Some(Kind::Enum { .. })) => true,
        _ => bail!("neither API has a function or an enum of that name"),
    };
    let pairs = section.keys.iter().map(|(key, value)| {
        let value = value.as_str().context("a constant's name must be a string")?;
        let (cuda, hip) = if keyed_by_hip { (value, key.as_str()) } else { (key.as_str(), value) };
        argument::pair(apis, cuda, hip)
    });
    Ok(Map { name: section.name.clone(), pairs: pairs.collect::<Result<_>>()? })
}

fn function(apis: &Apis, table: &Table, area: &Area, section: &Section) -> Result<Function> {
    let symbols = apis.cuda.families.get(&section.name).context("CUDA has no function of that name")?;
    let signature = |symbol: &Symbol| apis.cuda.parameters(&symbol.name).unwrap_or_default();
    let types = |symbol| signature(symbol).iter().map(|(_, ty)| apis.cuda.resolve(ty)).collect::<Vec<_>>();
    let newest = symbols.last().context("it has no symbol")?;
    for version in 1..=4 {
        let exists = symbols.iter().any(|symbol| symbol.version == version);
        ensure!(exists || !section.has_variant(&format!("v{version}")), "it has no version {version}");
    }
    ensure!(newest.per_thread || !section.has_variant("per_thread"), "it has no per-thread symbol");

    let mut exports: Vec<Export> = Vec::new();
    for symbol in symbols {
        let version = format!("v{}", symbol.version);
        let mut row = section.row(&[&version, if symbol.per_thread { "per_thread" } else { "" }])?;
        let same_signature = types(symbol) == types(newest);
        if !same_signature && !section.has_variant(&version) && row.unsupported.is_none() {
            let replaced_in_3_2 = symbols.iter().any(|s| s.version == symbol.version + 1 && s.since == CUDA_3_2);
            ensure!(replaced_in_3_2, "{} has other parameters, so it needs a `{version}` key", symbol.name);
            row = Row { unsupported: Some(OBSOLETE.to_owned()), ..Row::default() };
        }
        let parameters = signature(if same_signature { newest } else { symbol });
        let takes_stream = parameters.iter().any(|(_, ty)| ty.name == "CUstream" && ty.pointers == 0);
        if symbol.per_thread && row.hip.is_some() && !takes_stream && !section.has_variant("per_thread") {
            let names_stream = row.args.iter().flatten().any(|argument| argument.head == DEFAULT_STREAM);
            ensure!(names_stream, "{} takes no stream: pass `{DEFAULT_STREAM}()` or add `per_thread`", symbol.name);
        }
        // A stream brings its own context.
        let needs = row.needs.or(area.needs).unwrap_or(if takes_stream { Needs::Init } else { Needs::Context });
        let body = body(&mut Scope::new(apis, table, &row, parameters)).with_context(|| symbol.name.clone())?;
        let parameters = if matches!(body, Body::Refused(..)) { &[] } else { parameters };
        match exports.last_mut() {
            Some(last) if last.body == body && last.needs == needs && last.parameters == parameters => {
                last.symbols.push(symbol.clone());
            }
            _ => exports.push(Export {
                symbols: vec![symbol.clone()],
                parameters: parameters.to_vec(),
                needs,
                spoils_capture: row.spoils_capture,
                body,
            }),
        }
    }
    let in_header = apis.cuda.parameters(&newest.name).is_some();
    Ok(Function { name: section.name.clone(), exports, differs: section.row(&[])?.differs, in_header })
}

fn body(scope: &mut Scope) -> Result<Body> {
    let row = scope.row;
    let has_hooks = row.before.is_some() || row.check.is_some() || row.after.is_some();
    let shapes_a_forward = row.args.is_some() || row.shortcut.is_some() || has_hooks;
    let translates = !row.enums.is_empty() || !row.bits.is_empty() || !row.optional.is_empty();
    ensure!(
        row.hip.is_some() || !(shapes_a_forward || translates),
        "its keys describe a HIP call, but it has no `hip`"
    );
    let body = match (&row.hip, &row.manual, &row.unsupported) {
        (Some(function), None, None) => Body::Forward(forward(scope, function)?),
        (None, Some(function), None) => Body::Manual(scope.call(function)?),
        (None, None, Some(reason)) => return Ok(Body::Refused(reason.clone(), row.refusal.clone())),
        _ => bail!("a row needs exactly one of `hip`, `manual` and `unsupported`"),
    };
    scope.check_parameters()?;
    Ok(body)
}

fn hooks(hooks: &Option<Hooks>) -> &[Expression] {
    match hooks {
        None => &[],
        Some(Hooks::One(hook)) => std::slice::from_ref(hook),
        Some(Hooks::Several(hooks)) => hooks,
    }
}

fn forward(scope: &mut Scope, function: &str) -> Result<Forward> {
    let row = scope.row;
    let wanted = scope.apis.hip.parameters(function).with_context(|| format!("HIP has no function {function}"))?;
    if let Some(reason) = scope.table.stubs.get(function) {
        bail!("{function} must not be called: {reason}");
    }
    let given = row.args.clone().unwrap_or_else(|| {
        let kept = scope.parameters.iter().filter(|(name, _)| !row.ignore.contains(name));
        kept.map(|(name, _)| Expression::word(name)).collect()
    });
    let names = wanted.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    ensure!(given.len() == wanted.len(), "{function} takes {} arguments ({names}), not {}", wanted.len(), given.len());

    let mut statements = Vec::new();
    if let Some(shortcut) = &row.shortcut {
        statements.push(format!("if {}? {{ return Ok(()); }}", scope.call(shortcut)?));
    }
    for hook in hooks(&row.before) {
        statements.push(format!("let _held = {}?;", scope.call(hook)?));
    }
    let mut conditional = row.shortcut.is_some();
    for (parameter, values) in &row.enums {
        for (constant, target) in values {
            if let EnumTarget::Manual { manual } = target {
                let (value, constant) = (scope.word(parameter)?, scope.word(constant)?);
                statements.push(format!("if {value} == {constant} {{ return {}; }}", scope.call(manual)?));
                conditional = true;
            }
        }
    }
    let arguments = given.iter().zip(wanted).map(|(given, wanted)| scope.argument(given, wanted));
    let arguments = arguments.collect::<Result<Vec<_>>>()?;
    statements.extend(arguments.iter().filter_map(|argument| argument.prepare.clone()));
    for hook in hooks(&row.check) {
        statements.push(format!("{}?;", scope.call_on_converted(hook)?));
    }
    let passed: Vec<_> = arguments.iter().map(|argument| argument.pass.as_str()).collect();
    statements.push(format!("{function}({})?;", passed.join(", ")));
    statements.extend(arguments.iter().filter_map(|argument| argument.finish.clone()));
    for hook in hooks(&row.after) {
        statements.push(format!("{}?;", scope.call_on_converted(hook)?));
    }
    let arguments = arguments.into_iter().map(|argument| argument.passed).collect();
    Ok(Forward { function: function.to_owned(), statements, arguments, conditional })
}
