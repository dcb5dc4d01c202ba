//! `nvmlInit` and `nvmlShutdown`, and the list of GPUs between them.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use cuhip_survey::{Gpu, Setting};
use once_cell::race::OnceBox;

use crate::card::Card;
use crate::prelude::*;

/// A handle is this plus an index. It is no address that a program could have.
const FIRST_HANDLE: u64 = 0x4e56_4d4c << 32;

/// How many calls of `nvmlInit` have not been matched by one of `nvmlShutdown`.
static USERS: AtomicU32 = AtomicU32::new(0);
static FIRST: OnceBox<Survey> = OnceBox::new();

/// The GPUs under one setting of the variables. It outlives the shutdown, since some programs start NVML for each query.
pub struct Survey {
    setting: Setting,
    pub devices: Vec<Device>,
    /// What has taken its place.
    newer: OnceBox<Survey>,
}

pub struct Device {
    pub index: usize,
    pub gpu: Gpu,
    /// What the index counts under.
    pub setting: Setting,
    card: Option<Card>,
}

impl Device {
    pub fn handle(&self) -> nvmlDevice_t {
        nvmlDevice_t(FIRST_HANDLE + self.index as u64)
    }

    pub fn card(&self) -> Result<&Card> {
        self.card.as_ref().ok_or(Error::unsupported("Linux's amdgpu driver does not show this GPU under /sys"))
    }
}

fn newest() -> Option<&'static Survey> {
    std::iter::successors(FIRST.get(), |survey| survey.newer.get()).last()
}

fn uninitialized() -> Error {
    Error::new(NVML_ERROR_UNINITIALIZED, "call nvmlInit first")
}

pub fn current() -> Result<&'static Survey> {
    (USERS.load(SeqCst) != 0).then(newest).flatten().ok_or_else(uninitialized)
}

pub fn init(call: &Call) -> Result {
    init_with_flags(call, 0)
}

/// Nothing stays attached to a GPU, so `NVML_INIT_FLAG_NO_ATTACH` always holds.
pub fn init_with_flags(_: &Call, flags: u32) -> Result {
    require(flags & !(NVML_INIT_FLAG_NO_GPUS | NVML_INIT_FLAG_NO_ATTACH) == 0, "there is no such flag")?;
    let (setting, known) = (Setting::current(), newest());
    let is_in_use = USERS.load(SeqCst) != 0;
    if !known.is_some_and(|known| is_in_use || known.setting == setting && !known.devices.is_empty()) {
        let gpus = match setting.gpus() {
            Err(_) if flags & NVML_INIT_FLAG_NO_GPUS != 0 => Vec::new(),
            gpus => gpus.map_err(|reason| Error::new(NVML_ERROR_DRIVER_NOT_LOADED, reason).loud())?,
        };
        let device = |(index, gpu)| Device { index, card: Card::find(&gpu), gpu, setting: setting.clone() };
        let devices = gpus.into_iter().enumerate().map(device).collect();
        // Of threads that race here, the first one's list serves all.
        drop(known.map_or(&FIRST, |known| &known.newer).set(Box::new(Survey {
            setting,
            devices,
            newer: OnceBox::new(),
        })));
    }
    USERS.fetch_add(1, SeqCst);
    Ok(())
}

pub fn shut_down(_: &Call) -> Result {
    USERS.fetch_update(SeqCst, SeqCst, |users| users.checked_sub(1)).map(drop).map_err(|_| uninitialized())
}
