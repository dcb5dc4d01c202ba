//! Convolutions through the API that came before graphs.

use super::Direction::{self, *};
use super::{Convolution, Window};
use crate::descriptor::{Descriptor, describes};
use crate::pointwise::{self, Step};
use crate::prelude::*;
use crate::{handle, tensor_descriptor};

#[derive(Clone)]
pub struct Settings {
    window: Window,
    groups: i32,
    /// It only allows less exact arithmetic.
    math: cudnnMathType_t,
}

describes!(cudnnConvolutionDescriptor_t, Convolution, Settings);

type Layout = cudnnTensorDescriptor_t;
type Filter = cudnnFilterDescriptor_t;
type Described = cudnnConvolutionDescriptor_t;

/// The parts may be set in any order.
fn settings(described: Described) -> Result<Settings> {
    Ok(described.find()?.unwrap_or(Settings { window: Window::default(), groups: 1, math: CUDNN_DEFAULT_MATH }))
}

fn set_window(described: Described, [padding, strides, dilations]: [Vec<i64>; 3], mode: u32, compute: u32) -> Result {
    let window = Window { padding_before: padding.clone(), padding_after: padding, strides, dilations, mode, compute };
    described.set(Settings { window: window.checked()?, ..settings(described)? })
}

/// # Safety
/// Each list must be null or have `rank` numbers.
#[rustfmt::skip]
pub unsafe fn set(
    _: &Call, described: Described, rank: i32, padding: In<i32>, strides: In<i32>, dilations: In<i32>, mode: u32, compute: u32,
) -> Result {
    support(rank <= 3, "a convolution must have one to three dimensions")?;
    // SAFETY: the caller's promise.
    let lists = unsafe { [numbers(padding, rank)?, numbers(strides, rank)?, numbers(dilations, rank)?] };
    set_window(described, lists, mode, compute)
}

#[rustfmt::skip]
pub fn set_two(
    _: &Call, described: Described, padding_h: i32, padding_w: i32, stride_h: i32, stride_w: i32,
    dilation_h: i32, dilation_w: i32, mode: u32, compute: u32,
) -> Result {
    let lists = [[padding_h, padding_w], [stride_h, stride_w], [dilation_h, dilation_w]];
    set_window(described, lists.map(|list| list.map(i64::from).into()), mode, compute)
}

/// # Safety
/// Each list must be null or have that room.
#[rustfmt::skip]
pub unsafe fn get(
    _: &Call, described: Described, room: i32, rank: Out<i32>, padding: Out<i32>, strides: Out<i32>, dilations: Out<i32>,
    mode: Out<u32>, compute: Out<u32>,
) -> Result {
    let window = settings(described)?.window;
    rank.write(window.strides.len() as i32).and(mode.write(window.mode)).and(compute.write(window.compute))?;
    let lists = [(padding, window.padding_before), (strides, window.strides), (dilations, window.dilations)];
    // SAFETY: the caller's promise.
    lists.iter().try_for_each(|(out, list)| unsafe { give_numbers(*out, room, list) })
}

pub fn set_groups(_: &Call, described: Described, groups: i32) -> Result {
    require(groups > 0, "the number of groups is not positive")?;
    described.set(Settings { groups, ..settings(described)? })
}

pub fn groups(_: &Call, described: Described, out: Out<i32>) -> Result {
    out.write(settings(described)?.groups)
}

pub fn set_math(_: &Call, described: Described, math: cudnnMathType_t) -> Result {
    require(math <= CUDNN_FMA_MATH, "there is no such math type")?;
    described.set(Settings { math, ..settings(described)? })
}

pub fn math(_: &Call, described: Described, out: Out<cudnnMathType_t>) -> Result {
    out.write(settings(described)?.math)
}

fn window_for(described: Described, x: &Tensor, w: &Tensor) -> Result<Window> {
    let Settings { window, groups, .. } = described.get()?;
    require(!window.strides.is_empty(), "the convolution has not been set")?;
    window.output_sizes(x, w)?;
    require(x.sizes[1] / w.sizes[1] == groups.into(), "the channels do not fit the number of groups").map(|()| window)
}

fn output_sizes(described: Described, x: Layout, w: Filter) -> Result<Vec<i64>> {
    let (x, w) = (x.get()?, w.get()?.0);
    let sizes = window_for(described, &x, &w)?.output_sizes(&x, &w)?;
    support(sizes.iter().all(|&size| size <= i32::MAX.into()), "a size does not fit an int").map(|()| sizes)
}

/// # Safety
/// The list must be null or have room for `rank` numbers.
pub unsafe fn output(_: &Call, described: Described, x: Layout, w: Filter, rank: i32, out: Out<i32>) -> Result {
    let sizes = output_sizes(described, x, w)?;
    require(rank == sizes.len() as i32, "the output has another number of dimensions")?;
    // SAFETY: the caller's promise.
    unsafe { give_numbers(out, rank, &sizes) }
}

#[rustfmt::skip]
pub fn output_two(
    _: &Call, described: Described, x: Layout, filter: Filter, n: Out<i32>, c: Out<i32>, h: Out<i32>, w: Out<i32>,
) -> Result {
    tensor_descriptor::give_four([n, c, h, w], &output_sizes(described, x, filter)?)
}

impl Direction {
    fn algorithms(self) -> u32 {
        match self {
            Forward => CUDNN_CONVOLUTION_FWD_ALGO_COUNT,
            BackwardData => CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT,
            BackwardFilter => CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT,
        }
    }
}

/// NVIDIA's algorithms differ here only in whether they promise the same bits each time.
fn with_algorithm(convolution: Convolution, algorithm: u32) -> Result<Convolution> {
    support(algorithm < convolution.direction.algorithms(), "there is no such algorithm")?;
    let varies = matches!(
        (convolution.direction, algorithm),
        (BackwardData, CUDNN_CONVOLUTION_BWD_DATA_ALGO_0)
            | (BackwardFilter, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0 | CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3)
    );
    Ok(Convolution { is_deterministic: !varies, ..convolution })
}

fn describe(direction: Direction, x: Layout, w: Filter, y: Layout, described: Described) -> Result<Convolution> {
    let tensors = [x.get()?, w.get()?.0, y.get()?];
    let window = window_for(described, &tensors[0], &tensors[1])?;
    Convolution::new(direction, tensors, window)
}

macro_rules! directions {
    ($($describe:ident, $count:ident: $direction:ident;)*) => {$(
        pub fn $describe(_: &Call, x: Layout, w: Filter, y: Layout, described: Described) -> Result<Convolution> {
            describe($direction, x, w, y, described)
        }

        pub fn $count(_: &Call, handle: cudnnHandle_t, out: Out<i32>) -> Result {
            handle::get(handle).and_then(|_| out.write($direction.algorithms() as i32))
        }
    )*};
}

directions! {
    forward, count_forward: Forward;
    data, count_data: BackwardData;
    filter, count_filter: BackwardFilter;
}

pub fn workspace(
    _: &Call,
    handle: cudnnHandle_t,
    convolution: Result<Convolution>,
    algorithm: u32,
    out: Out<usize>,
) -> Result {
    out.write(with_algorithm(convolution?, algorithm)?.workspace_bytes(&*handle::get(handle)?, true)?)
}

/// # Safety
/// The list must be null or have that room, and `T` must be one of the three records of results, which are alike.
#[rustfmt::skip]
pub unsafe fn rank<T: Copy>(
    _: &Call, handle: cudnnHandle_t, convolution: Result<Convolution>, room: i32, count: Out<i32>, out: Out<T>,
) -> Result {
    require(room > 0, "no algorithm is asked for")?;
    let (handle, convolution, mut results) = (handle::get(handle)?, convolution?, Vec::new());
    // In each direction, algorithm 1 is deterministic.
    for algo in (u32::from(convolution.direction == Forward)..=1).take(room as usize) {
        let convolution = with_algorithm(convolution.clone(), algo)?;
        let (memory, determinism) = (convolution.workspace_bytes(&handle, true)?, convolution.is_deterministic.into());
        results.push(cudnnConvolutionFwdAlgoPerf_t { algo, time: -1.0, memory, determinism, ..Default::default() });
    }
    count.write(results.len() as i32)?;
    // SAFETY: the caller's promise.
    unsafe { Out::new(out.as_ptr().cast()).write_all(results) }
}

/// The program's memory for one call.
pub struct Operands {
    addresses: [u64; 3],
    workspace: (u64, usize),
}

#[rustfmt::skip]
pub fn operands(
    _: &Call, x: *const c_void, w: *const c_void, y: *const c_void, workspace: *mut c_void, bytes: usize,
) -> Operands {
    Operands { addresses: [x, w, y].map(|pointer| pointer as u64), workspace: (workspace as u64, bytes) }
}

/// # Safety
/// The factors must be null or valid.
#[rustfmt::skip]
pub unsafe fn run(
    _: &Call, handle: cudnnHandle_t, convolution: Result<Convolution>, algorithm: u32, operands: Operands,
    alpha: *const c_void, beta: *const c_void,
) -> Result {
    let convolution = convolution?;
    let place = convolution.direction as usize;
    let out = convolution.tensors[place].at(operands.addresses[place]);
    // SAFETY: the caller's promise.
    let steps = pointwise::blend(unsafe { factors(out.element, [alpha, beta]) }?, &out);
    with_algorithm(convolution, algorithm)?.run(handle, operands.addresses, &steps, operands.workspace)
}

/// # Safety
/// The factors must be null or valid.
#[rustfmt::skip]
pub unsafe fn run_fused(
    _: &Call, handle: cudnnHandle_t, convolution: Result<Convolution>, algorithm: u32, operands: Operands,
    alpha: *const c_void, z_factor: *const c_void, z_layout: Layout, z: *const c_void,
    bias_layout: Layout, bias: *const c_void, activation: cudnnActivationDescriptor_t,
) -> Result {
    let convolution = convolution?;
    let (y, z, bias) = (&convolution.tensors[2], z_layout.get()?.given(z)?, bias_layout.get()?.given(bias)?);
    require(z.sizes == y.sizes && bias.spreads_to(&y.sizes), "z or the bias does not fit the output")?;
    // SAFETY: the caller's promise.
    let [alpha, z_factor] = unsafe { factors(y.element, [alpha, z_factor]) }?;
    let steps = [Step::Scale(alpha), Step::Add(z_factor, z), Step::Add(1.0, bias), pointwise::activation_step(activation)?];
    with_algorithm(convolution, algorithm)?.run(handle, operands.addresses, &steps, operands.workspace)
}

/// # Safety
/// The factors must be null or valid.
#[rustfmt::skip]
pub unsafe fn bias_gradient(
    _: &Call, handle: cudnnHandle_t, alpha: *const c_void, dy_layout: Layout, dy: *const c_void,
    beta: *const c_void, db_layout: Layout, db: *mut c_void,
) -> Result {
    let (dy, db) = (dy_layout.get()?.given(dy)?, db_layout.get()?.given(db)?);
    require(db.spreads_to(&dy.sizes) && dy.sizes.get(1) == Some(&db.count()), "the bias needs one value for each channel")?;
    // SAFETY: the caller's promise.
    let factors = unsafe { factors(db.element, [alpha, beta]) }?;
    handle::run(handle, &mut |work| pointwise::add_up(work, &dy, factors, &db))
}
