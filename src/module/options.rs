//! JIT options: what they ask of the compiler, and the logs and figures that go back through them.

#![expect(unsafe_code, reason = "it reads the program's options, and writes to the buffers that they name")]

use std::time::{Duration, Instant};

use cuhip_jit::Options;

use crate::prelude::*;

const MOST_OPTIMIZATION: u32 = 4;

/// One of the caller's option values. CUDA binds the caller to keep them until the load returns or the link is destroyed.
#[derive(Clone, Copy, Default)]
struct Value(Out<*mut c_void>);

impl Value {
    /// An option that was not given reads as 0.
    fn get(self) -> usize {
        self.0.read().map_or(0, |value| value as usize)
    }

    fn set(self, value: usize) {
        self.0.write_if_given(value as *mut c_void);
    }
}

#[derive(Default)]
struct Log {
    buffer: Out<c_char>,
    capacity: usize,
    size: Value,
    text: String,
}

impl Log {
    fn add(&mut self, message: &str) {
        if !self.text.is_empty() && !message.is_empty() {
            self.text.push('\n');
        }
        self.text += message.trim_end();
        // SAFETY: the caller gave this capacity for this buffer. A null buffer is refused before it is written.
        self.size.set(unsafe { self.buffer.write_text(self.text.as_bytes(), self.capacity) }.unwrap_or(0));
    }
}

#[derive(Default)]
pub struct JitOptions {
    pub options: Options,
    pub is_verbose: bool,
    information: Log,
    errors: Log,
    wall_time: Value,
    threads_per_block: Value,
    spent: Duration,
}

// SAFETY: the pointers lead to the caller's option values and buffers, which are tied to no thread.
unsafe impl Send for JitOptions {}

/// # Safety
/// Both arrays must have `count` elements. The values, and any buffers that they name, must outlive the result.
pub unsafe fn given(_: &Call, count: u32, keys: Out<CUjit_option>, values: Out<*mut c_void>) -> Result<JitOptions> {
    let mut jit = JitOptions::default();
    // SAFETY: the caller vouches for the count.
    for (index, &key) in unsafe { keys.input().slice(count as usize) }?.iter().enumerate() {
        values.check()?;
        // SAFETY: the same.
        jit.take(key, Value(unsafe { Out::new(values.as_ptr().add(index)) }))?;
    }
    Ok(jit)
}

impl JitOptions {
    fn take(&mut self, key: CUjit_option, value: Value) -> Result {
        // Callers cast an `unsigned int` to the pointer, and some leave its upper half undefined.
        let number = value.get() as u32;
        // SAFETY: for the buffer options, the value is null or the buffer.
        let buffer = || unsafe { Out::new(value.get() as *mut c_char) };
        match key {
            CU_JIT_INFO_LOG_BUFFER => self.information.buffer = buffer(),
            CU_JIT_ERROR_LOG_BUFFER => self.errors.buffer = buffer(),
            CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES => {
                (self.information.size, self.information.capacity) = (value, number as _)
            }
            CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES => (self.errors.size, self.errors.capacity) = (value, number as _),
            CU_JIT_LOG_VERBOSE => self.is_verbose = number != 0,
            CU_JIT_WALL_TIME => self.wall_time = value,
            CU_JIT_THREADS_PER_BLOCK => self.threads_per_block = value,
            CU_JIT_MAX_REGISTERS => {
                require(number > 0, "CU_JIT_MAX_REGISTERS is 0")?;
                self.options.max_registers = Some(number);
            }
            CU_JIT_OPTIMIZATION_LEVEL => {
                require(number <= MOST_OPTIMIZATION, "CU_JIT_OPTIMIZATION_LEVEL is above 4")?;
                self.options.optimization = number;
            }
            CU_JIT_GLOBAL_SYMBOL_NAMES | CU_JIT_GLOBAL_SYMBOL_ADDRESSES | CU_JIT_GLOBAL_SYMBOL_COUNT => {
                return Err(Error::invalid_value("the CU_JIT_GLOBAL_SYMBOL options cannot be used").loud());
            }
            // The others tune NVIDIA's compiler or ask for debug information, and change no result.
            other => require(other < CU_JIT_NUM_OPTIONS, "a JIT option is unknown")?,
        }
        Ok(())
    }

    pub fn inform(&mut self, message: &str) {
        self.information.add(message);
    }

    pub fn report_threads_per_block(&self, threads: impl FnOnce() -> u32) {
        if !self.threads_per_block.0.is_null() {
            self.threads_per_block.set(threads() as usize);
        }
    }

    /// Runs `work`, and then brings both logs and the time up to date.
    pub fn record<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let start = Instant::now();
        let result = work(self);
        self.spent += start.elapsed();
        // The value itself becomes a `float`.
        self.wall_time.set((self.spent.as_secs_f32() * 1000.0).to_bits() as usize);
        self.information.add("");
        self.errors.add(result.as_ref().err().map_or("", |error| &error.reason));
        result
    }
}
