//! The objects that hold options: those of the generic functions, and those of the Jacobi methods.

use cuhip_boundary::Handle;
use parking_lot::Mutex;

use crate::handle::HANDLES;
use crate::prelude::*;

/// They only choose among NVIDIA's algorithms, so nothing is kept.
static PARAMS: Table<cusolverDnParams_t, cusolverDnParams_t> = Table::new(Kind::Params);

pub fn create_params(_: &Call, out: Out<cusolverDnParams_t>) -> Result {
    out.check()?;
    out.write(*PARAMS.insert(|own| own)?)
}

pub fn destroy_params(_: &Call, params: cusolverDnParams_t) -> Result {
    check_params(params).map(|()| drop(PARAMS.remove(params)))
}

/// Null stands for the defaults.
pub fn check_params(params: cusolverDnParams_t) -> Result {
    require(params == cusolverDnParams_t::NULL || PARAMS.find(params).is_some(), "the params are not live")
}

pub fn choose_algorithm(_: &Call, params: cusolverDnParams_t, function: u32, algorithm: u32) -> Result {
    require(PARAMS.find(params).is_some(), "the params are not live")?;
    require(function <= CUSOLVERDN_SYEVBATCHED && algorithm <= CUSOLVER_ALG_2, "there is no such function or algorithm")
}

const USUAL_SWEEPS: i32 = 100;

#[derive(Clone, Copy)]
pub struct Outcome {
    residual: f64,
    sweeps: i32,
}

impl Outcome {
    /// From the norms of what lies off the diagonal and on it. cuSOLVER's residual is relative to the whole matrix.
    pub fn new(off: f64, on: f64, sweeps: i32) -> Self {
        Self { residual: if off == 0.0 { 0.0 } else { off / off.hypot(on) }, sweeps }
    }
}

#[derive(Clone, Copy)]
pub struct Jacobi {
    /// The type's precision, unless it is positive.
    pub tolerance: f64,
    pub most_sweeps: i32,
    pub sorts: bool,
    /// Of the last call, unless that had a batch.
    pub outcome: Option<Outcome>,
}

/// A handle for options of a Jacobi method.
pub trait Info: Handle + 'static {
    fn table() -> &'static Table<Self, (Self, Mutex<Jacobi>)>;

    fn change<T>(self, change: impl FnOnce(&mut Jacobi) -> T) -> Result<T> {
        let found =
            Self::table().find(self).ok_or_else(|| Self::table().invalid(self, CUSOLVER_STATUS_INVALID_VALUE))?;
        Ok(change(&mut found.1.lock()))
    }

    fn read(self) -> Result<Jacobi> {
        self.change(|options| *options)
    }
}

impl Info for syevjInfo_t {
    fn table() -> &'static Table<Self, (Self, Mutex<Jacobi>)> {
        static TABLE: Table<syevjInfo_t, (syevjInfo_t, Mutex<Jacobi>)> = Table::new(Kind::EigenOptions);
        &TABLE
    }
}

impl Info for gesvdjInfo_t {
    fn table() -> &'static Table<Self, (Self, Mutex<Jacobi>)> {
        static TABLE: Table<gesvdjInfo_t, (gesvdjInfo_t, Mutex<Jacobi>)> = Table::new(Kind::SingularOptions);
        &TABLE
    }
}

pub fn create<I: Info>(_: &Call, out: Out<I>) -> Result {
    out.check()?;
    let outcome = Some(Outcome { residual: 0.0, sweeps: 0 });
    let defaults = Jacobi { tolerance: 0.0, most_sweeps: USUAL_SWEEPS, sorts: true, outcome };
    out.write(I::table().insert(|own| (own, Mutex::new(defaults)))?.0)
}

pub fn destroy<I: Info>(_: &Call, info: I) -> Result {
    require(I::table().remove(info).is_some() || info.bits() == 0, "the options are not live")
}

pub fn set_tolerance(_: &Call, info: impl Info, tolerance: f64) -> Result {
    info.change(|options| options.tolerance = tolerance)
}

pub fn set_most_sweeps(_: &Call, info: impl Info, count: i32) -> Result {
    info.change(|options| options.most_sweeps = if count > 0 { count } else { USUAL_SWEEPS })
}

pub fn set_sorting(_: &Call, info: impl Info, sorts: i32) -> Result {
    info.change(|options| options.sorts = sorts != 0)
}

fn outcome(handle: cusolverDnHandle_t, info: impl Info) -> Result<Outcome> {
    HANDLES.get(handle)?;
    info.read()?.outcome.ok_or(Error::new(CUSOLVER_STATUS_NOT_SUPPORTED, "the last call was for a batch"))
}

pub fn residual(_: &Call, handle: cusolverDnHandle_t, info: impl Info, out: Out<f64>) -> Result {
    out.write(outcome(handle, info)?.residual)
}

pub fn sweeps(_: &Call, handle: cusolverDnHandle_t, info: impl Info, out: Out<i32>) -> Result {
    out.write(outcome(handle, info)?.sweeps)
}
