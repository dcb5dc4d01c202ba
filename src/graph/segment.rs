//! A run of an executable's steps, as one executable of HIP's.
//!
//! HIP recurses along a graph's edges, so a long chain would overflow the caller's stack. It also keeps the arguments of
//! every change to an executable until that is destroyed. So segments are short, and one that has changed much is built anew.

#![expect(unsafe_code, reason = "it owns HIP's graphs and executables")]

use super::foreign::Foreign;
use super::kernel::Kernel;
use super::{Work, pieces};
use crate::launch;
use crate::prelude::*;
use crate::program::HostFunction;
use crate::stream::callback::Guarded;

/// HIP's recursion over this many nodes fits a stack of 64 KiB.
pub const LONGEST: usize = 128;
/// About what HIP keeps for a change besides the kernel's parameters.
const BYTES_PER_CHANGE: usize = 512;
/// A segment takes changes up to this many times its own size, and this many bytes more.
const CHANGES_PER_STEP: usize = 16;
const SPARE_BYTES: usize = 256 << 10;

pub struct Segment {
    graph: hipGraph_t,
    executable: hipGraphExec_t,
    nodes: Vec<Node>,
    bytes_left: usize,
}

struct Node {
    hip: hipGraphNode_t,
    work: Arc<Work>,
    /// HIP's node is then that of the last piece.
    is_in_pieces: bool,
}

fn bytes(work: &Work) -> usize {
    BYTES_PER_CHANGE + work.kernel().map_or(0, |kernel| kernel.parameter_bytes())
}

impl Segment {
    /// Each step comes with the positions of the earlier ones that it waits for. The device must be selected.
    pub fn build(steps: Vec<(Arc<Work>, Vec<usize>)>) -> Result<Self> {
        let mut graph = hipGraph_t::NULL;
        // SAFETY: the output is valid to write.
        unsafe { hipGraphCreate(&mut graph, 0)? };
        let mut segment = Self { graph, executable: hipGraphExec_t::NULL, nodes: Vec::new(), bytes_left: SPARE_BYTES };
        // Of several first nodes, HIP 7 lets some start before the earlier work in the launch's stream has ended.
        let has_several_roots = steps.iter().filter(|(_, after)| after.is_empty()).count() > 1;
        let root = has_several_roots.then(|| add(graph, &Work::Empty, &[])).transpose()?;
        for (work, after) in steps {
            let mut after: Vec<_> = after.into_iter().map(|position| segment.nodes[position].hip).collect();
            after.extend(root.filter(|_| after.is_empty()));
            segment.bytes_left += CHANGES_PER_STEP * bytes(&work);
            let pieces = pieces::of(&work);
            let hip = match pieces.as_deref() {
                // A chain keeps them in the launch's own stream.
                Some([first, rest @ ..]) => {
                    rest.iter().try_fold(add(graph, first, &after)?, |earlier, piece| add(graph, piece, &[earlier]))?
                }
                _ => add(graph, &work, &after)?,
            };
            segment.nodes.push(Node { hip, work, is_in_pieces: pieces.is_some() });
        }
        // SAFETY: the graph is live and the output is valid to write.
        unsafe { hipGraphInstantiateWithFlags(&mut segment.executable, graph, 0) }.map(|()| segment)
    }

    /// Gives a step other work and returns the old, unless the segment should be built anew.
    pub fn change(&mut self, position: usize, work: &Arc<Work>) -> Option<Arc<Work>> {
        let (executable, Node { hip: node, work: old, is_in_pieces }) = (self.executable, &mut self.nodes[position]);
        if *is_in_pieces || pieces::of(work).is_some() {
            return None;
        }
        self.bytes_left = self.bytes_left.checked_sub(bytes(work))?;
        let kernels = old.hip_kernel().zip(work.hip_kernel());
        // HIP 7 can answer another function with the status of a kernel's fault.
        if kernels.is_some_and(|(old, new)| old.func != new.func) {
            return None;
        }
        // SAFETY: the executable and its node are live and of this kind, and the parameters were checked.
        let changed = unsafe {
            match (&**old, &**work, kernels) {
                (.., Some((_, kernel))) => hipGraphExecKernelNodeSetParams(executable, *node, &kernel),
                (Work::Copy(_), Work::Copy(copy), _) => {
                    hipGraphExecMemcpyNodeSetParams(executable, *node, &mut copy.checked.to_hip())
                }
                (Work::Fill(_), Work::Fill(fill), _) => {
                    hipGraphExecMemsetNodeSetParams(executable, *node, &fill.to_hip())
                }
                // A launch that is queued already would call a host node's new function.
                _ => return None,
            }
        };
        // HIP refuses some changes that CUDA allows.
        changed.ok().map(|()| std::mem::replace(old, work.clone()))
    }

    pub fn launch(&self, stream: LiveStream) -> Result {
        // SAFETY: the executable and the stream are live.
        unsafe { hipGraphLaunch(self.executable, stream.raw()) }
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: both are live and ours, and no launch uses them any more.
        let destroyed = unsafe {
            let is_built = self.executable != hipGraphExec_t::NULL;
            if is_built { hipGraphExecDestroy(self.executable) } else { Ok(()) }.and(hipGraphDestroy(self.graph))
        };
        if let Err(error) = destroyed {
            log::debug!("an executable graph could not be destroyed: {error}");
        }
    }
}

pub fn launch_cooperatively(kernel: &Kernel, stream: LiveStream) -> Result {
    let hipKernelNodeParams { func, gridDim: dim3 { x, y, z }, blockDim: block, sharedMemBytes, kernelParams, .. } =
        kernel.to_hip();
    let (function, stream) = (hipFunction_t(func as _), stream.raw());
    // SAFETY: the kernel keeps its function loaded and owns its arguments, and its shape was checked.
    launch::unless_faulted(unsafe {
        hipModuleLaunchCooperativeKernel(
            function,
            x,
            y,
            z,
            block.x,
            block.y,
            block.z,
            sharedMemBytes,
            stream,
            kernelParams,
        )
    })
}

/// What an executable does for a host node.
pub fn guarded(host: &CUDA_HOST_NODE_PARAMS, context: &Arc<Context>) -> Work {
    // SAFETY: the program promised this when it described the node.
    let function = unsafe { HostFunction::new(host.r#fn, host.userData) };
    Work::GuardedHost(Guarded { function, context: context.clone() })
}

unsafe extern "C" fn run_guarded(guarded: *mut c_void) {
    // SAFETY: a segment holds its work, and is kept until its launches have ended.
    unsafe { &*guarded.cast::<Guarded>() }.run();
}

fn add(graph: hipGraph_t, work: &Work, after: &[hipGraphNode_t]) -> Result<hipGraphNode_t> {
    let mut node = hipGraphNode_t::NULL;
    let (out, count, after) = (&raw mut node, after.len(), after.as_ptr());
    // SAFETY: the graph and the nodes are live, the parameters were checked, and the output is valid to write.
    unsafe {
        match work {
            Work::Kernel(kernel) | Work::Batch(kernel, _) | Work::ByKernel(kernel) => {
                hipGraphAddKernelNode(out, graph, after, count, &kernel.to_hip())
            }
            Work::Foreign(Foreign { kernel: Some(kernel), .. }) => {
                hipGraphAddKernelNode(out, graph, after, count, kernel)
            }
            Work::Foreign(whole) => hipGraphAddChildGraphNode(out, graph, after, count, whole.graph()),
            Work::Copy(copy) => hipGraphAddMemcpyNode(out, graph, after, count, &copy.checked.to_hip()),
            Work::Fill(fill) => hipGraphAddMemsetNode(out, graph, after, count, &fill.to_hip()),
            Work::GuardedHost(guarded) => {
                let parameters =
                    hipHostNodeParams { r#fn: Some(run_guarded), userData: std::ptr::from_ref(guarded) as _ };
                hipGraphAddHostNode(out, graph, after, count, &parameters)
            }
            Work::Record(event) => hipGraphAddEventRecordNode(out, graph, after, count, event.hip.raw()),
            Work::Wait(event) => hipGraphAddEventWaitNode(out, graph, after, count, event.hip.raw()),
            Work::Host(_) => unreachable!("an executable guards its host functions"),
            Work::Empty | Work::Child(_) | Work::Allocate(_) | Work::Free(_) => {
                hipGraphAddEmptyNode(out, graph, after, count)
            }
        }
    }?;
    Ok(node)
}
