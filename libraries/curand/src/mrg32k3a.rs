//! MRG32k3a, which is rocRAND's.

use crate::generator::Maker;
use crate::gpu::Gpu;
use crate::prelude::*;
use crate::request::{Float::*, Law, Request};
use crate::settings::Settings;

pub struct Mrg32k3a {
    raw: rocrand_generator,

    /// Even on the host, rocRAND calls HIP.
    gpu: Gpu,
    is_on_host: bool,
}

impl Mrg32k3a {
    pub fn new(is_on_host: bool) -> Result<Self> {
        let (gpu, mut raw) = (Gpu::current()?, rocrand_generator::NULL);
        let create = if is_on_host { rocrand_create_generator_host_blocking } else { rocrand_create_generator };
        // SAFETY: the output is valid to write.
        gpu.place.prepare(&mut || unsafe { create(&mut raw, ROCRAND_RNG_PSEUDO_MRG32K3A) })?;
        Ok(Self { raw, gpu, is_on_host })
    }

    fn run(&self, stream: cudaStream_t, job: &mut dyn FnMut() -> Result) -> Result {
        if self.is_on_host {
            return self.gpu.place.prepare(job);
        }
        self.gpu.run(stream, &mut |queue| {
            // SAFETY: the generator is live, and the driver keeps the stream alive.
            unsafe { rocrand_set_stream(self.raw, hipStream_t(queue.hip_stream())) }?;
            job()
        })
    }
}

impl Maker for Mrg32k3a {
    fn gpu(&self) -> Option<&Gpu> {
        Some(&self.gpu).filter(|_| !self.is_on_host)
    }

    fn seed(&mut self, settings: &Settings, stream: cudaStream_t) -> Result {
        let raw = self.raw;
        // SAFETY: the generator is live.
        self.run(stream, &mut || unsafe {
            rocrand_set_seed(raw, settings.seed)?;
            rocrand_set_offset(raw, settings.offset)?;
            rocrand_initialize_generator(raw)
        })
    }

    fn generate(&mut self, request: &Request, stream: cudaStream_t) -> Result<u64> {
        let (raw, &Request { law, out, count, parameters: [mean, deviation, ..] }) = (self.raw, request);
        // rocRAND would queue a host function that can run only once.
        if law == Law::Poisson && self.gpu().is_some_and(|gpu| gpu.context.is_capturing(stream)) {
            return Err(Error::unsupported("MRG32k3a's Poisson numbers cannot go into a graph"));
        }
        let (mean_32, deviation_32) = (mean as f32, deviation as f32);
        // SAFETY: the generator is live, and the request's maker vouches for the output.
        self.run(stream, &mut || unsafe {
            match law {
                Law::Bits => rocrand_generate(raw, out as _, count),
                Law::LongBits => require_type(false, "its numbers have 32 bits"),
                Law::Uniform(Single) => rocrand_generate_uniform(raw, out as _, count),
                Law::Uniform(Double) => rocrand_generate_uniform_double(raw, out as _, count),
                Law::Normal(Single) => rocrand_generate_normal(raw, out as _, count, mean_32, deviation_32),
                Law::Normal(Double) => rocrand_generate_normal_double(raw, out as _, count, mean, deviation),
                Law::LogNormal(Single) => rocrand_generate_log_normal(raw, out as _, count, mean_32, deviation_32),
                Law::LogNormal(Double) => rocrand_generate_log_normal_double(raw, out as _, count, mean, deviation),
                Law::Poisson | Law::RoundedNormal => rocrand_generate_poisson(raw, out as _, count, mean),
            }
        })?;
        Ok(count as u64)
    }
}

impl Drop for Mrg32k3a {
    fn drop(&mut self) {
        // SAFETY: the generator is live, and this was its owner.
        if let Err(error) = self.gpu.place.dispose(&mut || unsafe { rocrand_destroy_generator(self.raw) }) {
            log::info!("a generator could not be freed: {error}");
        }
    }
}
