//! Runs a form with operands that all threads share, which AMD's compiler folds or keeps in scalar registers.
//!
//! One kernel holds many copies of the form. Each must give what the recorded kernel gives for the same values.

use std::fmt::Write;

use cuhip_testkit::*;

use super::values::{SPECIALS, special, type_of};
use super::{Form, THREADS};

/// Where a copy gets an input.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Route {
    Memory,
    Constant,
    Parameter,
    /// A parameter that has been through the vector unit.
    Computed,
}

const ROUTES: [Route; 4] = [Route::Memory, Route::Constant, Route::Parameter, Route::Computed];

/// For each copy, the route of all its inputs, or `None` for a mix.
fn plan(form: &Form) -> Vec<Option<Route>> {
    let is_large = form.registers.len() > 8 || form.text.contains(".shared");
    let counts = if is_large { [1, 1, 0, 2] } else { [SPECIALS, 2, 2, if form.registers.len() > 2 { 12 } else { 0 }] };
    let routes = [Some(Route::Constant), Some(Route::Parameter), Some(Route::Computed), None];
    routes.into_iter().zip(counts).flat_map(|(route, count)| std::iter::repeat_n(route, count)).collect()
}

/// The statement that gives a register its value. `index` is its place in the parameter `given`.
fn assignment(name: &str, ty: &str, route: Route, bits: u64, index: usize) -> String {
    let parameter = format!("ld.param.{ty} {name}, [given+{}];", 8 * index);
    match (route, ty) {
        (Route::Constant, "f32") => format!("mov.f32 {name}, 0f{:08x};", bits as u32),
        (Route::Constant, "f64") => format!("mov.f64 {name}, 0d{bits:016x};"),
        (Route::Constant, _) => format!("mov.{ty} {name}, {bits};"),
        (Route::Computed, "b32" | "f32") => format!("{parameter} prmt.b32 {name}, {name}, 0, same;"),
        (Route::Computed, "b64" | "f64") => {
            format!("{parameter} mov.b64 {{r0, r1}}, {name}; prmt.b32 r0, r0, 0, same; mov.b64 {name}, {{r0, r1}};")
        }
        _ => parameter,
    }
}

/// Describes the first copy that differs from `recorded`, which is the form's kernel.
pub fn check(gpu: &Gpu, form: &Form, recorded: CUfunction, random: &mut fastrand::Rng) -> Result<(), String> {
    const GIVEN: usize = 500;
    let (plan, inputs) = (plan(form), form.inputs());
    let (mut buffer, mut body, mut given, mut descriptions) = (Vec::new(), String::new(), [0; GIVEN], Vec::new());
    for (copy, whole) in plan.iter().enumerate() {
        let (mut rows, mut loads, mut description) = (inputs.clone(), String::new(), String::new());
        for (row, &(letter, number)) in form.registers.iter().enumerate() {
            let route = whole.unwrap_or_else(|| ROUTES[random.usize(..ROUTES.len())]);
            if letter.is_ascii_uppercase() || route == Route::Memory {
                loads += &form.load(row);
                continue;
            }
            // The first input goes through every special value.
            let is_listed = description.is_empty() && *whole == Some(Route::Constant) && plan.len() > SPECIALS;
            let index = if is_listed { Some(copy) } else { random.bool().then(|| random.usize(..SPECIALS)) };
            let values = &mut rows[row * THREADS..][..THREADS];
            let bits = index.and_then(|index| special(letter, index)).unwrap_or(values[random.usize(..THREADS)]);
            let (name, ty, place) = (format!("%{letter}{number}"), type_of(letter), copy * form.registers.len() + row);
            values.fill(bits);
            given[place] = bits;
            writeln!(loads, ".reg .{ty} {name}; {}", assignment(&name, ty, route, bits, place)).unwrap();
            write!(description, " {name} = {route:?} {bits:#x}").unwrap();
        }
        let (text, stores) = (form.text.replace(" ret;", " bra done;"), form.stores());
        let start = format!("mad.wide.u32 slot, t, 8, base; add.u64 slot, slot, {};", 8 * buffer.len());
        writeln!(body, "{{ {start}\n{loads}{text};\n{stores} done: }}").unwrap();
        buffer.extend(rows);
        descriptions.push(description);
    }
    let parameters = format!("(.param .u64 out, .param .b32 identity, .param .align 8 .b8 given[{}])", 8 * GIVEN);
    let text = crate::module("", &format!(".reg .b32 same; ld.param.b32 same, [identity];\n{body}"));
    let (module, mut function) = (gpu.module(&text.replace("(.param .u64 out)", &parameters)), CUfunction::NULL);
    if status!(cuModuleGetFunction(&mut function, module, c"k".as_ptr())) != CUDA_SUCCESS {
        return Err("it does not compile with uniform operands".into());
    }
    let expected =
        form.run(gpu, &buffer, |memory| gpu.launch(recorded, plan.len() as u32, THREADS as u32, params![memory]));
    let found =
        form.run(gpu, &buffer, |memory| gpu.launch(function, 1, THREADS as u32, params![memory, 0x3210_u32, given]));
    ok!(cuModuleUnload(module));
    let Some(at) = (0..found.len()).find(|&at| found[at] != expected[at]) else { return Ok(()) };
    let description = &descriptions[at * plan.len() / found.len()];
    Err(format!("{:#x} and not {:#x} in thread {}, with{description}", found[at], expected[at], at % THREADS))
}
