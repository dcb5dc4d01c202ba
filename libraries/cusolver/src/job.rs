//! One pass of a routine. The first checks the arguments and adds up the memory, and the second queues the work.

use std::cell::Cell;

use cuhip_bridge::Queue;

use crate::combine::Combination;
use crate::element::Element::{self, *};
use crate::element::Value;
use crate::entry::{Given, Length, Request};
use crate::integers::Integers;
use crate::prelude::*;
use crate::session::{Rocblas, Session};

const ALIGNMENT: usize = 256;

pub type Routine<'a> = &'a dyn Fn(&Job) -> Result;

/// Calls the one of four functions of AMD's that is for the job's type. rocBLAS's handle goes before the arguments.
macro_rules! solve {
    ($job:expr, [$s:ident, $d:ident, $c:ident, $z:ident] $arguments:tt) => {
        $job.call(&mut |raw| match $job.kind {
            crate::element::Element::F32 => solve!(@one $s, raw, $arguments),
            crate::element::Element::F64 => solve!(@one $d, raw, $arguments),
            crate::element::Element::C32 => solve!(@one $c, raw, $arguments),
            _ => solve!(@one $z, raw, $arguments),
        })
    };
    (@one $function:ident, $raw:ident, ($($argument:expr),*)) => {
        // SAFETY: each address is the job's own, or comes from an entry, whose caller vouches for it.
        unsafe { $function($raw, $($argument as _),*) }
    };
}

#[derive(Clone, Copy)]
enum Pass<'a> {
    /// The program only asks for the workspace's size, so its pointers may be null.
    Sizing(&'a Rocblas),
    Checking(&'a Rocblas),
    Running(&'a Session<'a>),
}

pub struct Job<'a> {
    pub kind: Element,
    pass: Pass<'a>,
    info: u64,
    /// The address of the next thing that the routine takes. They lie before rocSOLVER's part of the workspace.
    next: Cell<usize>,
    /// The most that one call of rocSOLVER needs.
    most: Cell<usize>,
    /// The position of the argument that was refused.
    blamed: Cell<i32>,
}

impl<'a> Job<'a> {
    fn new(request: &Request, pass: Pass<'a>, start: usize) -> Result<Self> {
        let is_known = matches!(request.kind, CUDA_R_32F | CUDA_R_64F | CUDA_C_32F | CUDA_C_64F);
        require(is_known, "the type is not float or double, real or complex")?;
        let (kind, info) = (Element::of(request.kind)?, request.info.address());
        Ok(Self { kind, pass, info, next: Cell::new(start), most: Cell::new(ALIGNMENT), blamed: Cell::new(0) })
    }

    /// After a first pass from `ALIGNMENT` on: the bytes of a workspace that may start anywhere.
    fn needed(&self) -> usize {
        self.next.get().saturating_add(self.most.get())
    }

    /// Tells the program how large a workspace the routine needs.
    pub fn size(rocblas: &'a Rocblas, request: &Request, routine: Routine) -> Result {
        let job = Self::new(request, Pass::Sizing(rocblas), ALIGNMENT)?;
        routine(&job)?;
        match request.length {
            // What an `int` cannot count is borrowed.
            Length::AskedInElements(out) => out.write(job.needed().div_ceil(job.kind.bytes()).try_into().unwrap_or(1)),
            Length::AskedInBytes(out) => out.write(job.needed()),
            Length::Elements(_) | Length::Bytes(_) => Ok(()),
        }
    }

    /// Checks the arguments, and queues the work in the program's workspace, or in a loan if that is too small.
    ///
    /// The inner error is a refusal. Its report to the device is work that a capture must keep.
    pub fn run(rocblas: &'a Rocblas, session: &'a Session<'a>, request: &Request, routine: Routine) -> Result<Result> {
        let first = Self::new(request, Pass::Checking(rocblas), ALIGNMENT)?;
        let length_position = Given { position: request.work.position + 1, ..request.work };
        let checked = routine(&first).and_then(|()| {
            first.demand(length_position, !matches!(request.length, Length::Elements(..0)), "lwork is negative")
        });
        if checked.is_err() {
            if first.blamed.get() != 0 && first.info != 0 {
                let report = Self { pass: Pass::Running(session), ..first };
                Integers::narrow(report.info, 1).count_from(&report, request.blame(report.blamed.get()).into(), 0)?;
            }
            return Ok(checked);
        }
        let given = match request.length {
            Length::Elements(count) => count as usize * first.kind.bytes(),
            Length::Bytes(bytes) => bytes,
            Length::AskedInElements(_) | Length::AskedInBytes(_) => 0,
        };
        let is_enough = request.work.value != 0 && given >= first.needed();
        let start = if is_enough { request.work.address() } else { session.queue.scratch(first.needed())? };
        let start = (start as usize).next_multiple_of(ALIGNMENT);
        session.use_workspace(((start + first.next.get() - ALIGNMENT) as u64, first.most.get()));
        routine(&Self::new(request, Pass::Running(session), start)?).map(Ok)
    }

    /// There is none in the first pass.
    pub fn queue(&self) -> Option<&Queue> {
        if let Pass::Running(session) = self.pass { Some(session.queue) } else { None }
    }

    pub fn is_running(&self) -> bool {
        self.queue().is_some()
    }

    /// The type of a real or imaginary part.
    pub fn real(&self) -> Element {
        if matches!(self.kind, F32 | C32) { F32 } else { F64 }
    }

    /// The operation, under the one name that every function takes for the type.
    pub fn adjoint(&self) -> rocblas_operation {
        if self.kind.is_complex() { rocblas_operation_conjugate_transpose } else { rocblas_operation_transpose }
    }

    /// Like the type's `one`, it also serves as a real number.
    pub fn minus_one(&self) -> Value {
        [self.kind.one()[0] | 1 << (8 * self.real().bytes() - 1), 0]
    }

    /// Refuses an argument unless the condition holds.
    pub fn demand(&self, argument: Given, condition: bool, otherwise: &'static str) -> Result {
        require(condition, otherwise).inspect_err(|_| self.blamed.set(argument.position))
    }

    /// The address of an array of this many things.
    pub fn array(&self, address: Given, count: impl Into<i64>) -> Result<u64> {
        let is_fit = address.value != 0 || count.into() <= 0 || matches!(self.pass, Pass::Sizing(_));
        self.demand(address, is_fit, "an array is null").map(|()| address.address())
    }

    /// The leading dimension of a matrix. Programs give any when they only ask for the workspace's size, and NVIDIA's
    /// library answers them.
    pub fn leading(&self, leading: Given, rows: i32) -> Result<i32> {
        let is_enough = leading.value >= rows.max(1).into();
        if !is_enough && matches!(self.pass, Pass::Sizing(_)) {
            return Ok(rows.max(1));
        }
        self.demand(leading, is_enough, "a leading dimension is too small")?;
        self.count(leading)
    }

    /// A size that is not negative.
    pub fn count(&self, count: Given) -> Result<i32> {
        self.demand(count, count.value >= 0, "a size is negative")?;
        count.value.try_into().map_err(|_| Error::unsupported("a size of 2^31 or more is not supported"))
    }

    /// rocSOLVER's value for a constant.
    pub fn constant(&self, constant: Given, map: Map) -> Result<u32> {
        map.to_backend(constant.value).inspect_err(|_| self.blamed.set(constant.position))
    }

    /// Memory for this call. Both passes must take the same.
    pub fn take(&self, element: Element, count: impl Into<i64>) -> u64 {
        let bytes = (count.into().max(0) as usize).saturating_mul(element.bytes());
        let bytes = bytes.checked_next_multiple_of(ALIGNMENT).unwrap_or(usize::MAX);
        self.next.replace(self.next.get().saturating_add(bytes)) as u64
    }

    /// Where rocSOLVER is to write a status for each matrix, which it does even if the program wants none.
    pub fn statuses(&self, count: i32) -> Integers {
        Integers::narrow(if self.info == 0 { self.take(I32, count) } else { self.info }, count)
    }

    /// Writes the status of a routine that cannot fail on the device.
    pub fn succeed(&self) -> Result {
        Integers::narrow(self.info, (self.info != 0).into()).count_from(self, 0, 0)
    }

    /// Sees to it that rocSOLVER has this much workspace.
    pub fn reserve(&self, bytes: usize) {
        self.most.set(self.most.get().max(bytes));
    }

    /// One call of rocSOLVER or rocBLAS.
    pub fn call(&self, step: &mut dyn FnMut(rocblas_handle) -> Result) -> Result {
        match self.pass {
            Pass::Running(session) => session.call(false, step),
            Pass::Sizing(rocblas) | Pass::Checking(rocblas) => {
                rocblas.needed_bytes(step).map(|bytes| self.reserve(bytes))
            }
        }
    }

    pub fn combine(&self, combination: Combination) -> Result {
        let Some(queue) = self.queue() else { return Ok(()) };
        // SAFETY: the first pass has checked the operands, and the entry's caller vouches for their memory.
        unsafe { combination.run(queue) }
    }

    /// Launches a kernel of `kernels.ptx` with a thread for each of `count` things, which is its first parameter.
    pub fn launch(&self, name: &str, count: i32, others: &[u64]) -> Result {
        const THREADS: u32 = 64;
        static KERNELS: &str = include_str!("kernels.ptx");
        self.launch_from(
            (KERNELS, name),
            (count as u32).div_ceil(THREADS),
            THREADS,
            &[&[count as u64], others].concat(),
        )
    }

    /// Launches any kernel, unless it has no blocks.
    pub fn launch_from(&self, kernel: (&'static str, &str), blocks: u32, threads: u32, parameters: &[u64]) -> Result {
        let (Some(queue), 1..) = (self.queue(), blocks) else { return Ok(()) };
        // SAFETY: as for `combine`.
        Ok(unsafe { queue.launch(kernel, [blocks, 1, 1], [threads, 1, 1], parameters) }?)
    }

    /// The Euclidean norm of some real numbers, for which the host waits. It is 0 in the first pass.
    pub fn norm(&self, element: Element, address: u64, count: i32) -> Result<f64> {
        let (mut single, mut double) = (0.0, 0.0);
        // SAFETY: as for `combine`, and the results are written before the calls return.
        self.call(&mut |raw| unsafe {
            match element {
                F32 => rocblas_snrm2(raw, count, address as _, 1, &mut single),
                _ => rocblas_dnrm2(raw, count, address as _, 1, &mut double),
            }
        })?;
        Ok(f64::from(single) + double)
    }

    /// Waits for the stream. rocBLAS has no call for that, but a result on the host does it.
    pub fn wait(&self) -> Result {
        let zero = Integers::taken(self, 1, false);
        zero.count_from(self, 0, 0)?;
        self.norm(F32, zero.address, 1).map(drop)
    }
}
