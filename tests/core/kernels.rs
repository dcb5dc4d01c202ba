//! The kernels that these tests launch.

use cuhip_testkit::*;

pub const PTX: &str = include_str!("kernels.ptx");

/// One word of device memory that tells in which order its kernels ran.
pub struct Digits<'a> {
    gpu: &'a Gpu,
    append: CUfunction,
    pub word: CUdeviceptr,
}

impl<'a> Digits<'a> {
    pub fn new(gpu: &'a Gpu) -> Self {
        let digits = Self { gpu, append: gpu.kernel(PTX, "append"), word: gpu.zeros(4) };
        digits.append(CUstream::NULL, 0);
        gpu.synchronize();
        digits
    }

    #[track_caller]
    pub fn append(&self, stream: CUstream, digit: u32) {
        ok!(self.gpu.try_launch(self.append, 1, 1, 0, stream, params![self.word, digit]));
    }

    #[track_caller]
    pub fn read(&self) -> u32 {
        self.gpu.synchronize();
        self.gpu.read(self.word, 1)[0]
    }
}
