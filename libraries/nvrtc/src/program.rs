//! Making, compiling and destroying a program.

use parking_lot::Mutex;

use crate::prelude::*;
use crate::{Input, NVIDIA, Outcome, asks_for_cubin, fronted, own};

type FlowCallback = unsafe extern "C" fn(*mut c_void, *mut c_void) -> i32;

pub struct Program {
    input: Input,
    pub output: Option<Outcome>,
    pub wants_cubin: bool,
    /// With its payload.
    cancel: Option<(FlowCallback, usize)>,
}

static PROGRAMS: Table<nvrtcProgram, (nvrtcProgram, Mutex<Program>)> = Table::new(Kind::Program);

/// Runs `body` on a program, while others can be used from other threads.
pub fn with<R>(handle: nvrtcProgram, body: impl FnOnce(&mut Program) -> Result<R>) -> Result<R> {
    body(&mut PROGRAMS.get(handle)?.1.lock())
}

/// # Safety
/// Both lists must be null or have `count` strings.
pub unsafe fn create(
    _: &Call,
    out: Out<nvrtcProgram>,
    source: In<c_char>,
    name: In<c_char>,
    count: i32,
    headers: Out<*const c_char>,
    names: Out<*const c_char>,
) -> Result {
    out.write(nvrtcProgram::NULL).map_err(|error| error.with_code(NVRTC_ERROR_INVALID_PROGRAM))?;
    let name = name.text().ok().filter(|name| !name.is_empty()).unwrap_or(c"default_program").into();
    // SAFETY: the caller's promise.
    let (headers, header_names) = unsafe { (headers.input().texts(count)?, names.input().texts(count)?) };
    let input = Input { source: source.text()?.into(), name, headers, header_names, name_expressions: Vec::new() };
    let program = Mutex::new(Program { input, output: None, wants_cubin: false, cancel: None });
    out.write(PROGRAMS.insert(|handle| (handle, program))?.0)
}

pub fn destroy(_: &Call, place: Out<nvrtcProgram>) -> Result {
    let handle = place.read().unwrap_or_default();
    PROGRAMS.remove(handle).ok_or_else(|| PROGRAMS.invalid(handle, NVRTC_ERROR_INVALID_PROGRAM))?;
    place.write(nvrtcProgram::NULL)
}

/// # Safety
/// The list must be null or have `count` strings.
pub unsafe fn compile(_: &Call, handle: nvrtcProgram, count: i32, options: Out<*const c_char>) -> Result {
    with(handle, |program| {
        // SAFETY: the caller's promise.
        let options = unsafe { options.input().texts(count) }?;
        // SAFETY: the program registered this function for this payload.
        if program.cancel.is_some_and(|(ask, payload)| unsafe { ask(payload as _, std::ptr::null_mut()) } == 1) {
            return Err(Error::new(NVRTC_ERROR_CANCELLED, "the flow callback has cancelled the compile"));
        }
        program.wants_cubin = asks_for_cubin(&options);
        let output = program.output.insert(Outcome::default());
        match &*NVIDIA {
            Some(library) => fronted::compile(library, &program.input, &options, output),
            None => own::compile(&program.input, &options, output),
        }
    })
}

pub fn add_name_expression(_: &Call, handle: nvrtcProgram, expression: In<c_char>) -> Result {
    with(handle, |program| {
        if program.output.is_some() {
            return Err(Error::new(
                NVRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION,
                "the program is compiled already",
            ));
        }
        program.input.name_expressions.push(expression.text()?.into());
        Ok(())
    })
}

pub fn lowered_name(_: &Call, handle: nvrtcProgram, expression: In<c_char>, out: Out<*const c_char>) -> Result {
    let too_early = || Error::new(NVRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION, "the program is not compiled yet");
    let unknown =
        || Error::new(NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID, "the expression was not added before the compile");
    with(handle, |program| {
        let names = &program.output.as_ref().ok_or_else(too_early)?.lowered_names;
        out.write(names.get(expression.text()?).ok_or_else(unknown)?.as_ptr())
    })
}

/// # Safety
/// `callback` must be null or such a function as nvrtc.h describes.
pub unsafe fn set_flow_callback(_: &Call, handle: nvrtcProgram, callback: *mut c_void, payload: *mut c_void) -> Result {
    // SAFETY: the caller's promise.
    let callback = unsafe { std::mem::transmute::<*mut c_void, Option<FlowCallback>>(callback) };
    with(handle, |program| {
        program.cancel = Some((callback.ok_or(Error::invalid_value("the callback is null"))?, payload as usize));
        Ok(())
    })
}
