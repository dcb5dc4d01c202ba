//! The limits on a module's size and nesting. `docs/ptx.md` states them.

/// Bytes of text in one module. Offsets are 32 bits wide.
pub const TEXT_BYTES: usize = 1 << 30;
/// Depth of nested scopes, and of parentheses and braces in an expression or initialiser.
pub const NESTING: usize = 256;
/// Modifiers on one instruction.
pub const MODIFIERS: usize = 32;
/// Bytes of one `.global` variable.
pub const VARIABLE_BYTES: u64 = 1 << 40;
/// Bytes of all initial values in a module, up to the last initialised element of each.
pub const INITIAL_BYTES: usize = 1 << 30;
/// Bytes of one kernel's parameters, as in CUDA.
pub const PARAMETER_BYTES: u64 = 32764;
/// Bytes of one kernel's static `.shared` variables, as in CUDA.
pub const STATIC_SHARED_BYTES: u64 = 48 << 10;
/// Bytes of a module's `.const` variables, as in CUDA.
pub const CONSTANT_BYTES: u64 = 64 << 10;
/// Bytes of one function's `.local` variables, and of one device function parameter, as in CUDA.
pub const LOCAL_BYTES: u64 = 512 << 10;
/// Bytes that `alloca` can take in one call of a function.
pub const ALLOCA_BYTES: u32 = 4096;
/// Depth of the calls in which threads wait for each other, which must be inlined.
pub const INLINED_DEPTH: usize = 64;
/// Statements that those calls add to one kernel.
pub const INLINED_STATEMENTS: usize = 1 << 20;
/// The `N` of `name<N>` outside the `.reg` space. Unlike registers, these are stored one by one.
pub const NUMBERED_VARIABLES: u32 = 256;
/// Bytes of text that declare registers outside any function. Each kernel reads them again.
pub const MODULE_REGISTER_BYTES: usize = 4096;
