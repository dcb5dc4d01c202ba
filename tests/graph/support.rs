//! Graphs whose kernels each append a digit to one word.

use cuhip_testkit::*;

const PTX: &str = "
.version 7.0
.target sm_70
.address_size 64
.visible .entry append(.param .u64 word, .param .u32 digit) {
    .reg .b32 a, b; .reg .b64 place;
    ld.param.u64 place, [word]; ld.param.u32 b, [digit];
    ld.global.u32 a, [place]; mad.lo.u32 a, a, 10, b; st.global.u32 [place], a;
    ret;
}";

pub struct Bench {
    pub append: CUfunction,
    pub word: CUdeviceptr,
    pub stream: CUstream,
    pub gpu: Gpu,
}

pub fn graph() -> CUgraph {
    get!(cuGraphCreate(_, 0))
}

pub fn empty(graph: CUgraph, after: &[CUgraphNode]) -> CUgraphNode {
    get!(cuGraphAddEmptyNode(_, graph, after.as_ptr(), after.len()))
}

pub fn instantiate(graph: CUgraph) -> CUgraphExec {
    get!(cuGraphInstantiateWithFlags(_, graph, 0))
}

pub fn kind(node: CUgraphNode) -> CUgraphNodeType {
    get!(cuGraphNodeGetType(node, _))
}

/// What a call lists, when it is first asked how many there are.
pub fn listed(list: impl Fn(*mut CUgraphNode, &mut usize) -> CUresult) -> Vec<CUgraphNode> {
    let mut count = 0;
    ok!(list(null_mut(), &mut count));
    let mut nodes = vec![CUgraphNode::NULL; count];
    if count != 0 {
        ok!(list(nodes.as_mut_ptr(), &mut count));
    }
    nodes
}

pub fn nodes(graph: CUgraph) -> Vec<CUgraphNode> {
    listed(|list, count| status!(cuGraphGetNodes(graph, list, count)))
}

impl Bench {
    pub fn new() -> Self {
        let gpu = gpu();
        let bench = Self { append: gpu.kernel(PTX, "append"), word: gpu.zeros(4), stream: gpu.stream(), gpu };
        bench.gpu.synchronize();
        bench
    }

    /// Lends the parameters of a kernel node.
    pub fn digit<R>(&self, digit: u32, body: impl FnOnce(&CUDA_KERNEL_NODE_PARAMS) -> R) -> R {
        let arguments = params![self.word, digit];
        let grid =
            CUDA_KERNEL_NODE_PARAMS { func: self.append, gridDimX: 1, gridDimY: 1, gridDimZ: 1, ..Default::default() };
        body(&CUDA_KERNEL_NODE_PARAMS {
            blockDimX: 1,
            blockDimY: 1,
            blockDimZ: 1,
            kernelParams: arguments.as_ptr().cast_mut(),
            ..grid
        })
    }

    pub fn add(&self, graph: CUgraph, digit: u32, after: &[CUgraphNode]) -> CUgraphNode {
        self.digit(digit, |kernel| get!(cuGraphAddKernelNode_v2(_, graph, after.as_ptr(), after.len(), kernel)))
    }

    pub fn chain(&self, digits: &[u32]) -> (CUgraph, Vec<CUgraphNode>) {
        let (graph, mut nodes) = (graph(), Vec::new());
        for &digit in digits {
            nodes.push(self.add(graph, digit, &nodes[nodes.len().saturating_sub(1)..]));
        }
        (graph, nodes)
    }

    pub fn launch(&self, stream: CUstream, digit: u32) -> CUresult {
        self.gpu.try_launch(self.append, 1, 1, 0, stream, params![self.word, digit])
    }

    /// The word, which is then cleared.
    pub fn take(&self) -> u32 {
        self.gpu.synchronize();
        let value = self.gpu.read(self.word, 1)[0];
        ok!(cuMemsetD32_v2(self.word, 0, 1));
        self.gpu.synchronize();
        value
    }

    pub fn replay(&self, executable: CUgraphExec) -> u32 {
        ok!(cuGraphLaunch(executable, self.stream));
        self.take()
    }

    pub fn run(&self, graph: CUgraph) -> u32 {
        let executable = instantiate(graph);
        let value = self.replay(executable);
        ok!(cuGraphExecDestroy(executable));
        value
    }

    pub fn capture(&self, work: impl FnOnce(CUstream)) -> CUgraph {
        ok!(cuStreamBeginCapture_v2(self.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        work(self.stream);
        get!(cuStreamEndCapture(self.stream, _))
    }
}
