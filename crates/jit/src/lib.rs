//! Turns any kernel image into code objects for one GPU.
//!
//! [`load`] takes an image apart. AMD's formats and HIP source become a code object at once, and [`cuda_c`] becomes
//! PTX. PTX is only checked, and
//! [`compile_kernel`] compiles one kernel of it on demand. Every compile goes through the [`cache`], and on a miss to
//! comgr in a worker process.

mod ahead;
pub mod cache;
mod codegen;
pub mod cuda_c;
mod emit;
mod error;
mod finalize;
mod kernel;
mod link;
mod lost_condition;
mod process;
mod program;
mod source;
mod spirv;
mod worker;

pub use cuhip_image::Target;
pub use cuhip_ptx as ptx;
pub use emit::{Emit, emit};
pub use error::{Error, ErrorKind};
pub use kernel::{
    CompiledKernel, Options, compile_all, compile_for_launch, compile_kernel, debugs_kernels, ptx_target,
};
pub use link::Linker;
pub use program::{Native, Part, Program, load, warn_if_untested};
pub use source::{Source, SourceOutput};
pub use worker::{Output, check_target, llvm_version, send_jobs_through, serve_job};
