//! The work of AMD's libraries in a graph. They launch through HIP, so only HIP's own capture can see what they do.
//!
//! It records one call at a time, in a stream that never runs anything. The kernels that it finds become nodes of ours.

#![expect(unsafe_code, reason = "it owns HIP's recordings, and the stream that makes them")]

use parking_lot::Mutex;

use super::Work;
use super::capture::Member;
use crate::allocation::Scratch;
use crate::hip;
use crate::prelude::*;

/// Some calls of other threads make HIP drop its recording. Each thread does that once, and then waits for us.
const ATTEMPTS: usize = 8;

/// A graph of HIP's, and the memory that its nodes use.
struct Recording {
    graph: hipGraph_t,
    memory: Vec<Arc<Scratch>>,
}

impl Drop for Recording {
    fn drop(&mut self) {
        // SAFETY: the graph is live and ours. HIP's other graphs have copies of its nodes.
        if let Err(error) = unsafe { hipGraphDestroy(self.graph) } {
            log::debug!("a recording could not be destroyed: {error}");
        }
    }
}

/// One kernel of a recording, or else all of it.
pub struct Foreign {
    recording: Arc<Recording>,
    /// Its pointers lead into the recording.
    pub kernel: Option<hipKernelNodeParams>,
}

impl Foreign {
    pub fn graph(&self) -> hipGraph_t {
        self.recording.graph
    }
}

/// The stream that a context records in.
#[derive(Default)]
struct Side(Mutex<hipStream_t>);

impl Side {
    fn stream(&self) -> Result<hipStream_t> {
        let mut stream = self.0.lock();
        if *stream == hipStream_t::NULL {
            // SAFETY: the output is valid to write.
            unsafe { hipStreamCreateWithFlags(&mut *stream, hipStreamNonBlocking)? };
        }
        Ok(*stream)
    }

    fn discard(&self) {
        let stream = std::mem::take(&mut *self.0.lock());
        if stream != hipStream_t::NULL
            // SAFETY: the stream is live and ours, and has no work.
            && let Err(error) = unsafe { hipStreamDestroy(stream) }
        {
            log::debug!("a stream could not be destroyed: {error}");
        }
    }
}

impl Drop for Side {
    fn drop(&mut self) {
        self.discard();
    }
}

/// Queues work in a stream of HIP's. If that succeeds, it gives the memory that the work uses.
type Job<'a> = &'a mut dyn FnMut(LiveStream) -> Option<Vec<Arc<Scratch>>>;

/// Adds to a capture what `job` queues. The device must be selected.
pub fn capture(member: &Member, job: Job) -> Result {
    let (side, _turn) = (member.context.state::<Side>(), hip::RECORDING.lock());
    for _ in 0..ATTEMPTS {
        let (stream, mut graph) = (side.stream()?, hipGraph_t::NULL);
        // SAFETY: the stream is live and ours, and the output is valid to write.
        let (memory, ended) = unsafe {
            hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed)?;
            (job(LiveStream::new(stream)), hipStreamEndCapture(stream, &mut graph))
        };
        if ended.is_err() {
            side.discard();
            continue;
        }
        let mut recording = Recording { graph, memory: Vec::new() };
        let Some(memory) = memory else { return Ok(()) };
        recording.memory = memory;
        return add(member, Arc::new(recording));
    }
    let reason = "AMD's library waits for the stream in this call, as it does for a result on the host, so it cannot be captured";
    member.refuse_because(reason)
}

/// Kernels become nodes of their own, which an executable can change in place.
fn add(member: &Member, recording: Arc<Recording>) -> Result {
    let kernels = kernels_of(recording.graph)?.map_or(vec![None], |kernels| kernels.into_iter().map(Some).collect());
    kernels
        .into_iter()
        .try_for_each(|kernel| member.add(Work::Foreign(Foreign { recording: recording.clone(), kernel })))
}

/// In the order of their launches, unless the graph has other nodes too.
fn kernels_of(graph: hipGraph_t) -> Result<Option<Vec<hipKernelNodeParams>>> {
    let mut count = 0;
    // SAFETY: the graph and its nodes are live, and each output is valid to write.
    unsafe {
        hipGraphGetNodes(graph, std::ptr::null_mut(), &mut count)?;
        let mut nodes = vec![hipGraphNode_t::NULL; count];
        if count != 0 {
            hipGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count)?;
        }
        let kernel = |node| {
            let (mut kind, mut parameters) = Default::default();
            hipGraphNodeGetType(node, &mut kind)?;
            (kind == hipGraphNodeTypeKernel)
                .then(|| hipGraphKernelNodeGetParams(node, &mut parameters).map(|()| parameters))
                .transpose()
        };
        nodes.into_iter().map(kernel).collect()
    }
}
