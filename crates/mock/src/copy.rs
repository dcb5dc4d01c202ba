//! The copy engines.

use cuhip_emulator::Access;

use crate::abi::{Array, Out, Status, call};
use crate::agent::Agent;
use crate::memory::{marks, space};
use crate::signal::{Handle, Retained};
use crate::watcher::{Job, Watcher};
use crate::{coherence, config, fault, findings, system};

const ENGINES: u32 = 0b11;

/// An address that a copy could not reach.
pub struct Stray {
    address: u64,
    access: Access,
}

/// Copies between memory that a GPU knows. Either side may span neighbouring regions, as virtual memory does.
fn copy(mut to: u64, mut from: u64, mut len: u64) -> Result<(), Stray> {
    while len != 0 {
        let target = space::find(to).filter(|region| region.is_writable());
        let target = target.ok_or(Stray { address: to, access: Access::Write })?;
        let source = space::find(from).ok_or(Stray { address: from, access: Access::Read })?;
        let step = len.min(target.end() - to).min(source.end() - from);
        if !config::get().machine.has_coherent_copies {
            coherence::note_outside_write(to, step);
        }
        marks::copy(Some(&target), to, Some(&source), from, step).into_iter().for_each(findings::announce_copy);
        // SAFETY: `step` bytes lie within each region, and holding a region keeps its memory mapped.
        unsafe { std::ptr::copy(source.host_address(from), target.host_address(to), step as usize) };
        (to, from, len) = (to + step, from + step, len - step);
    }
    Ok(())
}

/// Runs `work` on an engine, once every signal in `after` is zero.
pub fn submit(
    agent: Agent,
    after: &[Handle],
    done: Handle,
    work: impl Fn() -> Result<(), Stray> + Send + 'static,
) -> Status {
    static COPIES: Watcher = Watcher::new("mock-copies");
    call(|| {
        let done = Retained::new(done.ok_or(Status::INVALID_SIGNAL)?);
        COPIES.submit(Job::after(after.iter().copied().flatten(), move || {
            let start_time = system::now();
            if fault::has_stopped_queues() {
                return;
            }
            if let Err(Stray { address, access }) = work() {
                fault::stray(agent, address, format_args!("stray {access} at address {address:#x} in a copy"));
            }
            if !fault::has_stopped_queues() {
                done.complete(start_time);
            }
        }))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_async_copy(
    to: u64,
    to_agent: Agent,
    from: u64,
    from_agent: Agent,
    len: u64,
    dependency_count: u32,
    dependencies: Array<Handle>,
    done: Handle,
) -> Status {
    let gpu = if to_agent == Agent::CPU { from_agent } else { to_agent };
    submit(gpu, dependencies.first(dependency_count as usize), done, move || copy(to, from, len))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_async_copy_on_engine(
    to: u64,
    to_agent: Agent,
    from: u64,
    from_agent: Agent,
    len: u64,
    dependency_count: u32,
    dependencies: Array<Handle>,
    done: Handle,
    _engine: u32,
    _force_engine: bool,
) -> Status {
    hsa_amd_memory_async_copy(to, to_agent, from, from_agent, len, dependency_count, dependencies, done)
}

/// `hsa_pitched_ptr_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Pitched {
    base: u64,
    row_pitch: u64,
    slice_pitch: u64,
}

impl Pitched {
    fn at(self, [x, y, z]: [u32; 3]) -> Self {
        let offset = u64::from(x) + u64::from(y) * self.row_pitch + u64::from(z) * self.slice_pitch;
        Self { base: self.base + offset, ..self }
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_async_copy_rect(
    to: &Pitched,
    to_offset: &[u32; 3],
    from: &Pitched,
    from_offset: &[u32; 3],
    &[width, height, depth]: &[u32; 3],
    agent: Agent,
    _direction: u32,
    dependency_count: u32,
    dependencies: Array<Handle>,
    done: Handle,
) -> Status {
    let (to, from) = (to.at(*to_offset), from.at(*from_offset));
    submit(agent, dependencies.first(dependency_count as usize), done, move || {
        let mut rows = (0..depth).flat_map(|z| (0..height).map(move |y| [0, y, z]));
        rows.try_for_each(|row| copy(to.at(row).base, from.at(row).base, width.into()))
    })
}

/// Unlike the engines, this copy also takes host memory that no GPU knows.
#[unsafe(no_mangle)]
extern "C" fn hsa_memory_copy(to: u64, from: u64, len: u64) -> Status {
    call(|| {
        let resolve = |address: u64| match space::find(address).filter(|region| !region.is_on_host()) {
            Some(region) if len > region.end() - address => Err(Status::INVALID_ARGUMENT),
            Some(region) => Ok((region.host_address(address), Some(region))),
            None => Ok((address as *mut u8, None)),
        };
        let (addresses, (to, target), (from, source)) = ([to, from], resolve(to)?, resolve(from)?);
        let unwritten = marks::copy(target.as_deref(), addresses[0], source.as_deref(), addresses[1], len);
        unwritten.into_iter().for_each(findings::announce_copy);
        // SAFETY: device ranges were checked and are held; the caller vouches for host ranges.
        unsafe { std::ptr::copy(from, to, len as usize) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_copy_engine_status(_to: Agent, _from: Agent, free: Out<u32>) -> Status {
    call(|| free.put(ENGINES))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_get_preferred_copy_engine(_to: Agent, _from: Agent, preferred: Out<u32>) -> Status {
    call(|| preferred.put(ENGINES))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Shared;
    use crate::signal::{Signal, hsa_signal_create};
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

    fn pending_signal() -> &'static Signal {
        Out::of(|out| hsa_signal_create(1, 0, 0, out)).unwrap()
    }

    #[test]
    fn a_blocked_copy_holds_up_no_other() {
        // SAFETY: zero is a valid atomic.
        let words = unsafe { Shared::<AtomicU64>::zeroed(3) }.unwrap();
        words[0].store(42, SeqCst);
        let copy_to = |index: usize, after: &[Handle]| {
            let (to, from, done) = (words[index].as_ptr() as u64, words[0].as_ptr() as u64, pending_signal());
            let count = after.len() as u32;
            let status =
                hsa_amd_memory_async_copy(to, Agent::CPU, from, Agent::CPU, 8, count, after.into(), Some(done));
            assert_eq!(status, Status::SUCCESS);
            done
        };
        let gate = pending_signal();
        let blocked = copy_to(1, &[Some(gate)]);
        copy_to(2, &[]).wait(None, |value| value == 0);
        assert_eq!([words[1].load(SeqCst), words[2].load(SeqCst)], [0, 42]);
        gate.store(0);
        blocked.wait(None, |value| value == 0);
        assert_eq!(words[1].load(SeqCst), 42);
    }
}
