//! Two ranks, and the machine that they run on.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::LazyLock;

use cuhip_testkit::maths::Number;
pub use cuhip_testkit::maths::{Array, Kind, S};
pub use cuhip_testkit::*;
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use parking_lot::{Mutex, MutexGuard};

pub use crate::generated::*;

/// On the mock, starts this program again where `machine.py` describes the GPUs to RCCL.
#[ctor::ctor]
fn enter_machine() {
    const ENTERED: &str = "CUHIP_TEST_IN_MACHINE";
    if is_mock() && std::env::var_os(ENTERED).is_none() {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "--net", "python3", "-c", include_str!("machine.py")]);
        panic!("cannot run unshare: {}", command.args(std::env::args_os()).env(ENTERED, "1").exec());
    }
}

/// Loads the library as a program that links it does: before the driver starts, and with its names ahead of RCCL's.
pub fn load() {
    let (_, folder) = (library_symbol("nccl", 13, "ncclGetVersion"), dist().join("lib/cuhip/nccl"));
    // SAFETY: it is loaded already.
    std::mem::forget(unsafe { Library::open(Some(folder.join("libnccl.so.2")), RTLD_NOW | RTLD_GLOBAL) }.unwrap());
    ok!(cuInit(0));
}

#[derive(Clone, Copy)]
pub struct Rank {
    pub number: i32,
    pub context: CUcontext,
    pub stream: CUstream,
    pub comm: ncclComm_t,
}

impl Rank {
    /// In the current context, with no communicator yet. Its stream waits for the default one, and the reverse.
    pub fn here(number: i32) -> Self {
        let (context, stream) = (get!(cuCtxGetCurrent(_)), get!(cuStreamCreate(_, 0)));
        Self { number, context, stream, comm: ncclComm_t::NULL }
    }

    pub fn enter(&self) -> &Self {
        ok!(cuCtxSetCurrent(self.context));
        self
    }

    pub fn upload(&self, kind: Kind, values: &[f64]) -> Array {
        self.enter();
        Array::device(kind, &values.iter().map(Number::from).collect::<Vec<_>>())
    }

    /// 1, 2, 3, 4 on the first rank, and 11, 12, 13, 14 on the second.
    pub fn sample(&self) -> Array {
        self.upload(S, &[1.0, 2.0, 3.0, 4.0].map(|value| value + f64::from(10 * self.number)))
    }

    #[track_caller]
    pub fn expect(&self, array: &Array, values: &[f64]) {
        self.enter();
        array.expect(values.iter().copied());
    }

    /// Adds up samples in place.
    pub fn sum(&self, array: &Array) -> ncclResult_t {
        status!(ncclAllReduce(at(array), at(array), 4, ncclFloat32, ncclSum, self.comm, self.stream))
    }
}

/// Of both ranks' samples.
pub const SUM: [f64; 4] = [12.0, 14.0, 16.0, 18.0];

pub fn at(array: &Array) -> *mut c_void {
    array.address as _
}

/// Waits for this test's turn with the ranks on GPUs 0 and 1.
pub fn pair() -> MutexGuard<'static, [Rank; 2]> {
    static PAIR: LazyLock<Mutex<[Rank; 2]>> = LazyLock::new(|| {
        load();
        let mut comms = [ncclComm_t::NULL; 2];
        ok!(ncclCommInitAll(comms.as_mut_ptr(), 2, std::ptr::null()));
        Mutex::new([0, 1].map(|number| {
            ok!(cuCtxSetCurrent(get!(cuDevicePrimaryCtxRetain(_, number))));
            Rank { comm: comms[number as usize], ..Rank::here(number) }
        }))
    });
    PAIR.lock()
}

/// Makes a call for each rank in one group, and gives the status of its end.
pub fn try_group(ranks: &[Rank], mut each: impl FnMut(usize, &Rank)) -> ncclResult_t {
    ok!(ncclGroupStart());
    ranks.iter().enumerate().for_each(|(index, rank)| each(index, rank));
    status!(ncclGroupEnd())
}

#[track_caller]
pub fn group(ranks: &[Rank], mut each: impl FnMut(usize, &Rank) -> ncclResult_t) {
    let status = try_group(ranks, |index, rank| assert_eq!(each(index, rank), ncclSuccess));
    assert_eq!(status, ncclSuccess, "{}", last_error());
}

#[track_caller]
pub fn check_sum(ranks: &[Rank; 2]) {
    let arrays = ranks.each_ref().map(Rank::sample);
    group(ranks, |index, rank| rank.sum(&arrays[index]));
    ranks.iter().zip(&arrays).for_each(|(rank, array)| rank.expect(array, &SUM));
}

pub fn last_error() -> String {
    // SAFETY: it gives a terminated text.
    unsafe { std::ffi::CStr::from_ptr(ncclGetLastError(ncclComm_t::NULL)) }.to_string_lossy().into_owned()
}

/// As `NCCL_CONFIG_INITIALIZER` makes it, with this value of `blocking`.
pub fn config(blocking: i32) -> ncclConfig_t {
    const UNSET: i32 = i32::MIN;
    ncclConfig_t {
        size: size_of::<ncclConfig_t>(),
        magic: 0xcafe_beef,
        version: NCCL_VERSION_CODE,
        blocking,
        cgaClusterSize: UNSET,
        minCTAs: UNSET,
        maxCTAs: UNSET,
        splitShare: UNSET,
        trafficClass: UNSET,
        collnetEnable: UNSET,
        CTAPolicy: UNSET,
        shrinkShare: UNSET,
        nvlsCTAs: UNSET,
        nChannelsPerNetPeer: UNSET,
        nvlinkCentricSched: UNSET,
        ..Default::default()
    }
}
