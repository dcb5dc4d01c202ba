//! How to make, use and destroy each kind of object, in a form that survives any call failing.

use cuhip_testkit::*;

pub type Outcome<T = ()> = Result<T, CUresult>;

pub struct Object {
    pub name: &'static str,
    pub create: fn() -> Outcome<u64>,
    /// Panics if every call succeeds and the result is wrong.
    pub exercise: fn(u64) -> Outcome,
    pub destroy: fn(u64) -> Outcome,
}

pub const PTX: &CStr = c"
.version 7.0
.target sm_75
.address_size 64
.global .u32 addend = 5;
.visible .entry add(.param .u64 word)
{
    .reg .b32 value;
    .reg .b64 address;
    ld.param.u64 address, [word];
    ld.global.u32 value, [addend];
    red.global.add.u32 [address], value;
    ret;
}";

const GRANULE: usize = 2 << 20;

macro_rules! call {
    ($call:expr) => {
        match status!($call) {
            CUDA_SUCCESS => Outcome::Ok(()),
            error => Err(error),
        }
    };
}

/// The bits of what the call wrote to `$out`.
macro_rules! made {
    ($out:ident => $call:expr) => {{
        let mut bits = 0_u64;
        let $out = (&raw mut bits).cast();
        call!($call).map(|()| bits)
    }};
}

/// Lends a new object of another kind.
fn with<T>(name: &str, body: impl FnOnce(u64) -> Outcome<T>) -> Outcome<T> {
    let kind = OBJECTS.iter().find(|kind| kind.name == name).unwrap();
    let handle = (kind.create)()?;
    let (result, destroyed) = (body(handle), (kind.destroy)(handle));
    destroyed.and(result)
}

/// Sets a word to 2, lets `work` run, and checks what the word holds then.
fn word_becomes(word: CUdeviceptr, expected: u32, work: impl FnOnce() -> Outcome) -> Outcome {
    let mut value = 2_u32;
    call!(cuMemcpy(word, &raw const value as u64, 4))?;
    work()?;
    call!(cuMemcpy(&raw mut value as u64, word, 4)).map(|()| assert_eq!(value, expected))
}

fn fill(word: CUdeviceptr) -> Outcome {
    word_becomes(word, 7, || call!(cuMemsetD32_v2(word, 7, 1)))
}

fn fill_in(stream: CUstream) -> Outcome {
    with("device memory", |word| {
        word_becomes(word, 8, || {
            call!(cuMemsetD32Async(word, 7, 1, stream))?;
            call!(cuStreamWaitValue32_v2(stream, word, 6, CU_STREAM_WAIT_VALUE_GEQ))?;
            call!(cuStreamWriteValue32_v2(stream, word, 8, 0))?;
            call!(cuStreamSynchronize(stream))
        })
    })
}

fn launch(function: u64, word: CUdeviceptr, stream: CUstream) -> Outcome {
    let arguments: &[_] = params![word];
    call!(cuLaunchKernel(CUfunction(function), 2, 1, 1, 3, 1, 1, 0, stream, arguments.as_ptr().cast_mut(), null_mut()))
}

fn run_add(function: u64) -> Outcome {
    with("device memory", |word| word_becomes(word, 32, || launch(function, word, CUstream::NULL)))
}

fn function_of(module: u64) -> Outcome<u64> {
    made!(out => cuModuleGetFunction(out, CUmodule(module), c"add".as_ptr()))
}

fn instantiate(graph: u64) -> Outcome<u64> {
    made!(out => cuGraphInstantiateWithFlags(out, CUgraph(graph), 0))
}

fn run_graph(executable: u64) -> Outcome {
    call!(cuGraphLaunch(CUgraphExec(executable), CUstream::NULL))?;
    // The second wait is for when the first is made to fail. A graph that still runs would be freed later, unseen.
    call!(cuStreamSynchronize(CUstream::NULL)).and(call!(cuStreamSynchronize(CUstream::NULL)))
}

/// The stream is a non-blocking one, or other threads could not use the legacy stream meanwhile.
fn capture_and_replay(function: u64, word: CUdeviceptr) -> Outcome {
    let stream = CUstream(made!(out => cuStreamCreate(out, CU_STREAM_NON_BLOCKING))?);
    capture_in(stream, function, word).and(call!(cuStreamDestroy_v2(stream)))
}

fn capture_in(stream: CUstream, function: u64, word: CUdeviceptr) -> Outcome {
    call!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED))?;
    let launched = launch(function, word, stream);
    let graph = made!(out => cuStreamEndCapture(stream, out))?;
    let executable = launched.and_then(|()| instantiate(graph));
    let destroyed = call!(cuGraphDestroy(CUgraph(graph)));
    let result = word_becomes(word, 32, || run_graph(executable?));
    call!(cuGraphExecDestroy(CUgraphExec(executable?))).and(destroyed).and(result)
}

fn array_descriptor() -> CUDA_ARRAY3D_DESCRIPTOR {
    CUDA_ARRAY3D_DESCRIPTOR { Width: 16, Format: CU_AD_FORMAT_FLOAT, NumChannels: 1, ..Default::default() }
}

fn round_trip(array: u64) -> Outcome {
    let mut back = 0_u32;
    call!(cuMemcpyHtoA_v2(CUarray(array), 4, std::ptr::from_ref(&9_u32).cast(), 4))?;
    call!(cuMemcpyAtoH_v2((&raw mut back).cast(), CUarray(array), 4, 4)).map(|()| assert_eq!(back, 9))
}

fn array_resource(array: u64) -> CUDA_RESOURCE_DESC {
    let mut resource = CUDA_RESOURCE_DESC { resType: CU_RESOURCE_TYPE_ARRAY, ..Default::default() };
    resource.res.array.hArray = CUarray(array);
    resource
}

fn device_0() -> CUmemLocation {
    CUmemLocation { r#type: CU_MEM_LOCATION_TYPE_DEVICE, id: 0 }
}

fn map_and_fill(physical: u64, range: CUdeviceptr) -> Outcome {
    call!(cuMemMap(range, GRANULE, 0, physical, 0))?;
    let access = CUmemAccessDesc { location: device_0(), flags: CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
    let result = call!(cuMemSetAccess(range, GRANULE, &access, 1)).and_then(|()| fill(range));
    call!(cuMemUnmap(range, GRANULE)).and(result)
}

extern "C" fn do_nothing(_: *mut c_void) {}

/// The kinds that the device says it has. HIP 6.1 lacks some.
pub fn objects() -> Vec<&'static Object> {
    ok!(cuInit(0));
    let is_supported = |object: &&Object| match object.name {
        "pool" | "stream-ordered memory" => {
            get!(cuDeviceGetAttribute(_, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 0)) != 0
        }
        "address range" | "physical memory" => {
            get!(cuDeviceGetAttribute(_, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 0)) != 0
        }
        _ => true,
    };
    OBJECTS.iter().filter(is_supported).collect()
}

/// The driver keeps the last freed address ranges from HIP. Once its list is full, each free reaches HIP.
pub fn fill_list_of_freed_ranges() {
    for range in objects().into_iter().filter(|object| object.name == "address range") {
        (0..300).for_each(|_| (range.create)().and_then(range.destroy).unwrap());
    }
}

const OBJECTS: &[Object] = &[
    Object {
        name: "context",
        create: || made!(out => cuCtxCreate_v2(out, 0, 0)).and_then(|_| made!(out => cuCtxPopCurrent_v2(out))),
        exercise: |context| {
            call!(cuCtxPushCurrent_v2(CUcontext(context)))?;
            let result = with("device memory", fill);
            made!(out => cuCtxPopCurrent_v2(out)).and(result)
        },
        destroy: |context| call!(cuCtxDestroy_v2(CUcontext(context))),
    },
    Object {
        name: "stream",
        create: || made!(out => cuStreamCreate(out, CU_STREAM_DEFAULT)),
        exercise: |stream| fill_in(CUstream(stream)),
        destroy: |stream| call!(cuStreamDestroy_v2(CUstream(stream))),
    },
    Object {
        name: "event",
        create: || made!(out => cuEventCreate(out, CU_EVENT_DEFAULT)),
        exercise: |event| {
            with("stream", |stream| call!(cuEventRecord(CUevent(event), CUstream(stream))))?;
            call!(cuStreamWaitEvent(CUstream::NULL, CUevent(event), 0))?;
            call!(cuEventSynchronize(CUevent(event)))
        },
        destroy: |event| call!(cuEventDestroy_v2(CUevent(event))),
    },
    Object {
        name: "device memory",
        create: || made!(out => cuMemAlloc_v2(out, 64)),
        exercise: fill,
        destroy: |address| call!(cuMemFree_v2(address)),
    },
    Object {
        name: "pinned memory",
        create: || made!(out => cuMemHostAlloc(out, 64, CU_MEMHOSTALLOC_DEVICEMAP)),
        exercise: fill,
        destroy: |address| call!(cuMemFreeHost(address as _)),
    },
    Object {
        name: "managed memory",
        create: || made!(out => cuMemAllocManaged(out, 64, CU_MEM_ATTACH_GLOBAL)),
        exercise: fill,
        destroy: |address| call!(cuMemFree_v2(address)),
    },
    Object {
        name: "stream-ordered memory",
        create: || made!(out => cuMemAllocAsync(out, 64, CUstream::NULL)),
        exercise: fill,
        destroy: |address| {
            call!(cuMemFreeAsync(address, CUstream::NULL)).and(call!(cuStreamSynchronize(CUstream::NULL)))
        },
    },
    Object {
        name: "pool",
        create: || {
            let pinned = CUmemPoolProps { allocType: CU_MEM_ALLOCATION_TYPE_PINNED, ..Default::default() };
            made!(out => cuMemPoolCreate(out, &CUmemPoolProps { location: device_0(), ..pinned }))
        },
        exercise: |pool| {
            let word = made!(out => cuMemAllocFromPoolAsync(out, 64, CUmemoryPool(pool), CUstream::NULL))?;
            let result = fill(word);
            call!(cuMemFreeAsync(word, CUstream::NULL)).and(result)
        },
        destroy: |pool| call!(cuMemPoolDestroy(CUmemoryPool(pool))),
    },
    Object {
        name: "address range",
        create: || made!(out => cuMemAddressReserve(out, GRANULE, 0, 0, 0)),
        exercise: |range| with("physical memory", |physical| map_and_fill(physical, range)),
        destroy: |range| call!(cuMemAddressFree(range, GRANULE)),
    },
    Object {
        name: "physical memory",
        create: || {
            let pinned = CUmemAllocationProp { r#type: CU_MEM_ALLOCATION_TYPE_PINNED, ..Default::default() };
            made!(out => cuMemCreate(out, GRANULE, &CUmemAllocationProp { location: device_0(), ..pinned }, 0))
        },
        exercise: |physical| with("address range", |range| map_and_fill(physical, range)),
        destroy: |physical| call!(cuMemRelease(physical)),
    },
    Object {
        name: "array",
        create: || made!(out => cuArray3DCreate_v2(out, &array_descriptor())),
        exercise: round_trip,
        destroy: |array| call!(cuArrayDestroy(CUarray(array))),
    },
    Object {
        name: "mipmapped array",
        create: || made!(out => cuMipmappedArrayCreate(out, &array_descriptor(), 2)),
        exercise: |levels| round_trip(made!(out => cuMipmappedArrayGetLevel(out, CUmipmappedArray(levels), 1))?),
        destroy: |levels| call!(cuMipmappedArrayDestroy(CUmipmappedArray(levels))),
    },
    Object {
        name: "texture",
        create: || {
            with(
                "array",
                |array| made!(out => cuTexObjectCreate(out, &array_resource(array), &Default::default(), null())),
            )
        },
        exercise: |texture| call!(cuTexObjectGetTextureDesc(&mut Default::default(), texture)),
        destroy: |texture| call!(cuTexObjectDestroy(texture)),
    },
    Object {
        name: "module",
        create: || made!(out => cuModuleLoadData(out, PTX.as_ptr().cast())),
        exercise: |module| run_add(function_of(module)?),
        destroy: |module| call!(cuModuleUnload(CUmodule(module))),
    },
    Object {
        name: "library",
        create: || made!(out => cuLibraryLoadData(out, PTX.as_ptr().cast(), null_mut(), null_mut(), 0, null_mut(), null_mut(), 0)),
        exercise: |library| run_add(made!(out => cuLibraryGetKernel(out, CUlibrary(library), c"add".as_ptr()))?),
        destroy: |library| call!(cuLibraryUnload(CUlibrary(library))),
    },
    Object {
        name: "link",
        create: || made!(out => cuLinkCreate_v2(0, null_mut(), null_mut(), out)),
        exercise: |link| {
            let (link, text, size) = (CUlinkState(link), PTX.as_ptr().cast_mut().cast(), PTX.count_bytes() + 1);
            call!(cuLinkAddData_v2(link, CU_JIT_INPUT_PTX, text, size, null(), 0, null_mut(), null_mut()))?;
            call!(cuLinkComplete(link, &mut null_mut(), &mut 0))
        },
        destroy: |link| call!(cuLinkDestroy(CUlinkState(link))),
    },
    Object {
        name: "graph",
        create: || made!(out => cuGraphCreate(out, 0)),
        exercise: |graph| {
            made!(out => cuGraphAddEmptyNode(out, CUgraph(graph), null(), 0))?;
            with("module", |module| {
                let function = function_of(module)?;
                with("device memory", |word| capture_and_replay(function, word))
            })
        },
        destroy: |graph| call!(cuGraphDestroy(CUgraph(graph))),
    },
    Object {
        name: "executable graph",
        create: || {
            with("graph", |graph| {
                made!(out => cuGraphAddEmptyNode(out, CUgraph(graph), null(), 0)).and_then(|_| instantiate(graph))
            })
        },
        exercise: run_graph,
        destroy: |executable| call!(cuGraphExecDestroy(CUgraphExec(executable))),
    },
    Object {
        name: "user object",
        create: || made!(out => cuUserObjectCreate(out, 1 as _, Some(do_nothing), 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)),
        exercise: |object| {
            with("graph", |graph| call!(cuGraphRetainUserObject(CUgraph(graph), CUuserObject(object), 1, 0)))
        },
        destroy: |object| call!(cuUserObjectRelease(CUuserObject(object), 1)),
    },
];

impl Object {
    /// Makes one, uses it and destroys it.
    pub fn live(&self) -> Outcome {
        with(self.name, self.exercise)
    }
}
