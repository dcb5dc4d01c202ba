//! A generator's life, and what is the same for ours and rocRAND's.

use parking_lot::Mutex;

use crate::gpu::Gpu;
use crate::mrg32k3a::Mrg32k3a;
use crate::own::{Own, Sobol};
use crate::prelude::*;
use crate::request::{Law, Request};
use crate::settings::Settings;

/// What makes the numbers.
pub trait Maker: Send {
    /// Unless it works on the host.
    fn gpu(&self) -> Option<&Gpu>;

    /// Goes to the start that the settings name, in the order of `stream`.
    fn seed(&mut self, settings: &Settings, stream: cudaStream_t) -> Result;

    /// Whether so many values need lanes that `seed` has left for later.
    fn lacks_lanes(&self, _count: usize) -> bool {
        false
    }

    fn add_lanes(&mut self, _count: usize, _stream: cudaStream_t) -> Result {
        Ok(())
    }

    /// Gives how far that has moved the offset.
    fn generate(&mut self, request: &Request, stream: cudaStream_t) -> Result<u64>;

    /// Forgets whatever of its position the offset does not say.
    fn rewind(&mut self) {}
}

pub struct Generator {
    pub settings: Settings,
    pub is_on_host: bool,
    /// Whether the maker's state follows from the settings.
    pub is_seeded: bool,
    stream: cudaStream_t,
    maker: Box<dyn Maker>,
}

struct Entry {
    own: curandGenerator_t,
    generator: Mutex<Generator>,
}

static GENERATORS: Table<curandGenerator_t, Entry> = Table::new(Kind::Generator);

/// Runs `body` while no other thread uses the generator.
pub fn with(handle: curandGenerator_t, body: impl FnOnce(&mut Generator) -> Result) -> Result {
    body(&mut GENERATORS.get(handle)?.generator.lock())
}

fn create(out: Out<curandGenerator_t>, kind: curandRngType_t, is_on_host: bool) -> Result {
    out.check()?;
    let settings = Settings::new(kind);
    let maker: Box<dyn Maker> = match Own::engine(settings.kind) {
        Some(engine) => Box::new(Own::new(engine, is_on_host)?),
        None if settings.is_quasi() => Box::new(Sobol::new(settings, is_on_host)?),
        None if kind == CURAND_RNG_PSEUDO_MRG32K3A => Box::new(Mrg32k3a::new(is_on_host)?),
        None => return Err(Error::new(CURAND_STATUS_TYPE_ERROR, "there is no such type of generator")),
    };
    let generator = Mutex::new(Generator { settings, is_on_host, is_seeded: false, stream: cudaStream_t::NULL, maker });
    out.write(GENERATORS.insert(|own| Entry { own, generator })?.own)
}

pub fn create_on_device(_: &Call, out: Out<curandGenerator_t>, kind: curandRngType_t) -> Result {
    create(out, kind, false)
}

pub fn create_on_host(_: &Call, out: Out<curandGenerator_t>, kind: curandRngType_t) -> Result {
    create(out, kind, true)
}

pub fn destroy(_: &Call, handle: curandGenerator_t) -> Result {
    GENERATORS.remove(handle).map(drop).ok_or_else(|| GENERATORS.invalid(handle, CURAND_STATUS_NOT_INITIALIZED))
}

pub fn set_stream(_: &Call, handle: curandGenerator_t, stream: cudaStream_t) -> Result {
    GENERATORS.get(handle).map(|entry| entry.generator.lock().stream = stream)
}

/// It waits, since programs go on to choose another stream.
pub fn seed_now(_: &Call, handle: curandGenerator_t) -> Result {
    with(handle, |generator| generator.seed(0, true))
}

impl Generator {
    pub fn restart_at(&mut self, offset: u64) {
        (self.settings.offset, self.is_seeded) = (offset, false);
        self.maker.rewind();
    }

    /// Gets ready for so many values. That stays out of a graph, so that each launch gives new numbers.
    fn seed(&mut self, count: usize, waits: bool) -> Result {
        if self.is_seeded && !self.maker.lacks_lanes(count) {
            return Ok(());
        }
        let Self { maker, settings, stream, is_seeded, .. } = self;
        let context = maker.gpu().map(|gpu| gpu.context);
        let mut work = |stream| {
            if !*is_seeded {
                maker.seed(settings, stream)?;
                *is_seeded = true;
            }
            maker.add_lanes(count, stream)
        };
        match context {
            Some(context) if context.is_capturing(*stream) => context.aside(work),
            Some(context) if waits => work(*stream).and_then(|()| context.wait_for(*stream)),
            _ => work(*stream),
        }
    }

    pub fn generate(&mut self, request: &Request) -> Result {
        let (&Request { law, out, count, .. }, settings) = (request, self.settings);
        if count == 0 {
            return Ok(());
        }
        let other_width = if settings.has_64_bits() { Law::Bits } else { Law::LongBits };
        require_type(law != other_width, "the generator's numbers have another size")?;
        let is_paired = matches!(law, Law::Normal(_) | Law::LogNormal(_)) && settings.makes_normal_pairs();
        if !count.is_multiple_of(if is_paired { 2 } else { settings.dimensions as usize }) {
            let reason = "the count is not a whole number of pairs, or of points";
            return Err(Error::new(CURAND_STATUS_LENGTH_NOT_MULTIPLE, reason));
        }
        require(out != 0 && out.is_multiple_of(law.bytes() as u64), "the output is null or misaligned")?;
        require(count <= isize::MAX as usize / law.bytes(), "the output is larger than any memory")?;
        // MT19937 seeds its later lanes from the earlier ones, perhaps in another stream.
        self.seed(count, settings.kind == CURAND_RNG_PSEUDO_MT19937)?;
        let moved = self.maker.generate(request, self.stream)?;
        if settings.can_skip() {
            self.settings.offset = settings.offset.wrapping_add(moved);
        }
        Ok(())
    }
}
