/* Times CUDA calls beside the HIP calls that they become. Each line of output is: label, ours, HIP's.
 * Usage: calls forward|launch|queued|memory|runtime|start REPEATS PATH... */
#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#define CHECK(call) check((call) == 0, #call)
#define FIND(library, name, ...) int (*name)(__VA_ARGS__) = find(library, #name)

enum { LOOP = 1000000, LAUNCHES = 200, LIVE_ALLOCATIONS = 100000, ALLOCATIONS = 1000, STARTS = 40 };
enum { KERNELS = 20000, VARIABLES = 13000, ENTRIES_IN_MODULE = 72, QUERIES = 20, KERNELS_IN_GRAPH = 10 };

static int repeats;
static CUcontext context;
static void *hip;
static __thread long heap_calls;

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *malloc(size_t size) { return heap_calls++, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return heap_calls++, __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return heap_calls++, __libc_realloc(old, size); }

static void check(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "%s failed\n", what);
        exit(1);
    }
}

static void *find(void *library, const char *name) {
    void *symbol = dlsym(library, name);
    check(symbol != NULL, name);
    return symbol;
}

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

/* Runs `step` for both sides in turn, so that drift reaches both, and prints the two medians. */
static void compare(const char *label, int count, double scale, void (*step)(bool is_ours)) {
    double times[2][count];
    for (int i = 0; i < 2 * count; i++) {
        bool is_ours = (i ^ i / 2) & 1;
        double start = now(CLOCK_MONOTONIC);
        step(is_ours);
        times[is_ours][i / 2] = now(CLOCK_MONOTONIC) - start;
    }
    qsort(times[0], count, sizeof(double), ascending);
    qsort(times[1], count, sizeof(double), ascending);
    printf("%s %f %f\n", label, times[1][count / 2] * scale, times[0][count / 2] * scale);
}

static void start_cuda(const char *hip_path) {
    CHECK(cuInit(0));
    CHECK(cuCtxCreate(&context, NULL, 0, 0));
    hip = dlopen(hip_path, RTLD_NOW | RTLD_NOLOAD);
    check(hip != NULL, hip_path);
}

struct Caller {
    const char *suffix;
    CUstream stream;
    CUevent event;
    CUdeviceptr memory;
};

static __thread struct Caller *copier;
static int (*copies[2])(CUdeviceptr, CUdeviceptr, size_t, CUstream);

static int copy_for_loop(void *is_ours, void *unused) {
    return copies[is_ours != NULL](copier->memory, copier->memory + 128, 64, copier->stream);
}

/* A query ignores the second argument. */
static double time_loop(int (*function)(void *, void *), void *first, void *second, long *allocations) {
    long before = heap_calls;
    int failures = 0;
    double start = now(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < LOOP; i++) failures |= function(first, second);
    double each = (now(CLOCK_THREAD_CPUTIME_ID) - start) / LOOP;
    *allocations += heap_calls - before;
    CHECK(failures);
    return each;
}

static void *time_forwarded(void *argument) {
    struct Caller *caller = copier = argument;
    FIND(RTLD_DEFAULT, cuStreamQuery, void *, void *);
    FIND(RTLD_DEFAULT, cuEventRecord, void *, void *);
    FIND(hip, hipStreamQuery, void *, void *);
    FIND(hip, hipEventRecord, void *, void *);
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuEventRecord(caller->event, caller->stream));
    for (int repeat = 0; repeat < repeats; repeat++) {
        long ours = 0, theirs = 0;
        double query = time_loop(cuStreamQuery, caller->stream, NULL, &ours);
        printf("query%s %f %f\n", caller->suffix, query, time_loop(hipStreamQuery, NULL, NULL, &theirs));
        double record = time_loop(cuEventRecord, caller->event, caller->stream, &ours);
        printf("record%s %f %f\n", caller->suffix, record, time_loop(hipEventRecord, NULL, NULL, &theirs));
        double copy = time_loop(copy_for_loop, caller, NULL, &ours);
        printf("copying%s %f %f\n", caller->suffix, copy, time_loop(copy_for_loop, NULL, NULL, &theirs));
        printf("mallocs %ld %ld\n", ours, theirs);
    }
    return NULL;
}

static void forward(void) {
    struct Caller callers[] = {{.suffix = ""}, {.suffix = "2"}, {.suffix = "2"}};
    for (int i = 0; i < 3; i++) {
        CHECK(cuStreamCreate(&callers[i].stream, CU_STREAM_NON_BLOCKING));
        CHECK(cuEventCreate(&callers[i].event, CU_EVENT_DISABLE_TIMING));
        CHECK(cuMemAlloc(&callers[i].memory, 256));
    }
    /* The bypassed function reads no argument. */
    copies[0] = find(hip, "hipMemcpyAsync"), copies[1] = (void *)cuMemcpyDtoDAsync;
    void (*bypass)(bool) = find(hip, "cuhip_recording_bypass");
    bypass(true);
    time_forwarded(&callers[0]);
    pthread_t other;
    CHECK(pthread_create(&other, NULL, time_forwarded, &callers[1]));
    time_forwarded(&callers[2]);
    CHECK(pthread_join(other, NULL));
    bypass(false);
}

typedef int (*Launcher)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **,
                        void **);

/* HIP's, then ours. */
static struct {
    Launcher launch;
    void *function, **params, **extra;
} sides[2];

static void launch_once(bool is_ours) {
    CHECK(sides[is_ours].launch(sides[is_ours].function, 1, 1, 1, 32, 1, 1, 0, NULL, sides[is_ours].params,
                                sides[is_ours].extra));
}

static void load_in_hip(const char *code_object) {
    FIND(hip, hipModuleLoad, void **, const char *);
    FIND(hip, hipModuleGetFunction, void **, void *, const char *);
    void *module;
    CHECK(hipModuleLoad(&module, code_object));
    CHECK(hipModuleGetFunction(&sides[0].function, module, "idle"));
    sides[0].launch = find(hip, "hipModuleLaunchKernel");
}

static void compare_in_stalled_stream(const char *label, void (*step)(bool is_ours)) {
    static volatile unsigned *gate;
    if (!gate) CHECK(cuMemAllocHost((void **)&gate, sizeof *gate));
    *gate = 0;
    CHECK(cuStreamWaitValue32(NULL, (CUdeviceptr)gate, 1, CU_STREAM_WAIT_VALUE_EQ));
    compare(label, LAUNCHES, 1, step);
    *gate = 1;
    CHECK(cuCtxSynchronize());
}

static void load_on_both_sides(const char *ptx, const char *code_object) {
    CUmodule module;
    load_in_hip(code_object);
    CHECK(cuModuleLoad(&module, ptx));
    CHECK(cuModuleGetFunction((CUfunction *)&sides[1].function, module, "idle"));
    sides[1].launch = find(RTLD_DEFAULT, "cuLaunchKernel");
}

static void launch(const char *ptx, const char *code_object) {
    load_on_both_sides(ptx, code_object);
    size_t values[3] = {0}, size = 20;
    void *params[] = {&values[0], &values[1], &values[2]};
    void *extra[2][5] = {{(void *)1, values, (void *)2, &size, (void *)3}, {(void *)1, values, (void *)2, &size, NULL}};
    for (int round = 0; round < 2 * repeats; round++) {
        for (int side = 0; side < 2; side++) {
            sides[side].params = round % 2 ? NULL : params;
            sides[side].extra = round % 2 ? extra[side] : NULL;
        }
        compare_in_stalled_stream(round % 2 ? "extra" : "params", launch_once);
    }
}

typedef struct {
    unsigned x, y, z;
} dim3;

/* One thread's objects. Each pair has HIP's and then ours. */
static __thread struct {
    void *streams[2], *graphs[2];
    CUdeviceptr device;
    volatile unsigned *host;
} own;

static struct {
    int (*copy[2])(CUdeviceptr, CUdeviceptr, size_t, void *), (*query[2])(void *), (*launch[2])(void *, void *);
    pthread_barrier_t together;
} queued_calls;

static void copy_once(bool is_ours) {
    CHECK(queued_calls.copy[is_ours](own.device, own.device + 128, 64, own.streams[is_ours]));
}

static void query_legacy(bool is_ours) {
    for (int i = 0; i < QUERIES; i++) CHECK(queued_calls.query[is_ours](NULL));
}

static void launch_graph(bool is_ours) {
    CHECK(queued_calls.launch[is_ours](own.graphs[is_ours], own.streams[is_ours]));
}

static void capture_graphs(void) {
    int (*begin[])(void *, int) = {find(hip, "hipStreamBeginCapture"), (void *)cuStreamBeginCapture};
    int (*end[])(void *, void **) = {find(hip, "hipStreamEndCapture"), (void *)cuStreamEndCapture};
    int (*instantiate[])(void **, void *, size_t) = {find(hip, "hipGraphInstantiateWithFlags"),
                                                     (void *)cuGraphInstantiateWithFlags};
    size_t values[3] = {0};
    void *params[] = {&values[0], &values[1], &values[2]}, *graph;
    for (int side = 0; side < 2; side++) {
        CHECK(begin[side](own.streams[side], CU_STREAM_CAPTURE_MODE_RELAXED));
        for (int i = 0; i < KERNELS_IN_GRAPH; i++)
            CHECK(sides[side].launch(sides[side].function, 1, 1, 1, 32, 1, 1, 0, own.streams[side], params, NULL));
        CHECK(end[side](own.streams[side], &graph));
        CHECK(instantiate[side](&own.graphs[side], graph, 0));
    }
}

static void *time_queued(void *suffix) {
    FIND(hip, hipStreamCreateWithFlags, void **, unsigned);
    FIND(hip, hipStreamWaitValue32, void *, void *, unsigned, unsigned, unsigned);
    FIND(hip, hipStreamSynchronize, void *);
    CHECK(cuCtxSetCurrent(context));
    CHECK(hipStreamCreateWithFlags(&own.streams[0], CU_STREAM_NON_BLOCKING));
    CHECK(cuStreamCreate((CUstream *)&own.streams[1], CU_STREAM_NON_BLOCKING));
    CHECK(cuMemAlloc(&own.device, 256));
    CHECK(cuMemAllocHost((void **)&own.host, 256));
    capture_graphs();
    const struct {
        const char *label;
        int count;
        double scale;
        void (*step)(bool);
    } timed[] = {{"copy", LAUNCHES, 1, copy_once}, {"legacy", LAUNCHES, 1.0 / QUERIES, query_legacy},
                 {"graph", LAUNCHES / 4, 1, launch_graph}};
    for (int round = 0; round < 3 * repeats; round++) {
        char label[16];
        snprintf(label, sizeof label, "%s%s", timed[round % 3].label, (char *)suffix);
        *own.host = 0;
        CHECK(hipStreamWaitValue32(own.streams[0], (void *)own.host, 1, CU_STREAM_WAIT_VALUE_EQ, ~0u));
        CHECK(cuStreamWaitValue32(own.streams[1], (CUdeviceptr)own.host, 1, CU_STREAM_WAIT_VALUE_EQ));
        pthread_barrier_wait(&queued_calls.together);
        compare(label, timed[round % 3].count, timed[round % 3].scale, timed[round % 3].step);
        *own.host = 1;
        CHECK(hipStreamSynchronize(own.streams[0]));
        CHECK(cuStreamSynchronize(own.streams[1]));
    }
    return NULL;
}

static void queued(const char *ptx, const char *code_object) {
    load_on_both_sides(ptx, code_object);
    queued_calls.copy[0] = find(hip, "hipMemcpyDtoDAsync"), queued_calls.copy[1] = (void *)cuMemcpyDtoDAsync;
    queued_calls.query[0] = find(hip, "hipStreamQuery"), queued_calls.query[1] = (void *)cuStreamQuery;
    queued_calls.launch[0] = find(hip, "hipGraphLaunch"), queued_calls.launch[1] = (void *)cuGraphLaunch;
    CHECK(pthread_barrier_init(&queued_calls.together, NULL, 1));
    time_queued("");
    pthread_t other;
    CHECK(pthread_barrier_destroy(&queued_calls.together) || pthread_barrier_init(&queued_calls.together, NULL, 2));
    CHECK(pthread_create(&other, NULL, time_queued, "2"));
    time_queued("2");
    CHECK(pthread_join(other, NULL));
}

static int (*push)(dim3, dim3, size_t, void *), (*pop)(dim3 *, dim3 *, size_t *, void **);
static int (*launch_handle)(void *, dim3, dim3, void **, size_t, void *);

/* What nvcc makes of <<<1, 32>>>. */
static void launch_with_chevrons(bool is_ours) {
    if (!is_ours) return launch_once(false);
    dim3 grid, block;
    size_t shared;
    void *stream;
    CHECK(push((dim3){1, 1, 1}, (dim3){32, 1, 1}, 0, NULL));
    CHECK(pop(&grid, &block, &shared, &stream));
    CHECK(launch_handle(sides[1].function, grid, block, sides[0].params, shared, stream));
}

/* A new process for each figure, so that it pays for its memory as a starting program does. */
static void time_registration(void *cudart) {
    static char addresses[KERNELS + VARIABLES][16];
    void *(*add_module)(void *) = find(cudart, "__cudaRegisterFatBinary"), *module = NULL;
    FIND(cudart, __cudaRegisterFunction, void *, void *, char *, char *);
    FIND(cudart, __cudaRegisterVar, void *, void *, char *, char *);
    fflush(stdout);
    if (fork() != 0) return CHECK(wait(NULL) < 0);
    double start = now(CLOCK_PROCESS_CPUTIME_ID);
    for (int i = 0; i < KERNELS + VARIABLES; i++) {
        if (i % ENTRIES_IN_MODULE == 0) module = add_module(addresses[i]);
        (i < KERNELS ? __cudaRegisterFunction : __cudaRegisterVar)(module, addresses[i], "name", "name");
    }
    printf("register %f 0\n", (now(CLOCK_PROCESS_CPUTIME_ID) - start) * 1e-6);
    exit(0);
}

static void runtime(const char *hip_path, const char *ptx, const char *code_object) {
    void *cudart = dlopen("libcudart.so.13", RTLD_NOW);
    check(cudart != NULL, "libcudart.so.13");
    for (int repeat = 0; repeat < repeats; repeat++) time_registration(cudart);

    start_cuda(hip_path);
    FIND(cudart, cudaSetDevice, int);
    CHECK(cudaSetDevice(0));
    const char *queries[][2] = {{"cudaGetDevice", "hipGetDevice"}, {"cudaGetLastError", "hipGetLastError"}};
    for (int round = 0; round < 2 * repeats; round++) {
        int device;
        long unused = 0;
        const char **names = queries[round % 2];
        double ours = time_loop(find(cudart, names[0]), &device, NULL, &unused);
        printf("%s %f %f\n", names[0], ours, time_loop(find(hip, names[1]), &device, NULL, &unused));
    }

    static char text[4096];
    FILE *file = fopen(ptx, "r");
    check(file && fread(text, 1, sizeof text - 1, file) > 0, ptx);
    void *(*add_module)(void *) = find(cudart, "__cudaRegisterFatBinary");
    FIND(cudart, __cudaRegisterFunction, void *, void *, char *, char *);
    FIND(cudart, __cudaGetKernel, void **, void *);
    __cudaRegisterFunction(add_module(text), runtime, "idle", "idle");
    CHECK(__cudaGetKernel(&sides[1].function, runtime));
    push = find(cudart, "__cudaPushCallConfiguration"), pop = find(cudart, "__cudaPopCallConfiguration");
    launch_handle = find(cudart, "__cudaLaunchKernel");
    load_in_hip(code_object);
    size_t values[3] = {0};
    sides[0].params = (void *[]){&values[0], &values[1], &values[2]};
    launch_with_chevrons(true);
    for (int repeat = 0; repeat < repeats; repeat++) compare_in_stalled_stream("chevrons", launch_with_chevrons);
}

static int (*allocate[2])(void **, size_t), (*release[2])(void *);

static void allocate_and_free(bool is_ours) {
    void *block;
    CHECK(allocate[is_ours](&block, 4096));
    CHECK(release[is_ours](block));
}

static void memory(void) {
    allocate[0] = find(hip, "hipMalloc"), allocate[1] = find(RTLD_DEFAULT, "cuMemAlloc_v2");
    release[0] = find(hip, "hipFree"), release[1] = find(RTLD_DEFAULT, "cuMemFree_v2");
    CUdeviceptr kept;
    for (int i = 0; i < LIVE_ALLOCATIONS; i++) CHECK(cuMemAlloc(&kept, 256));
    for (int repeat = 0; repeat < repeats; repeat++) compare("memory", ALLOCATIONS, 1, allocate_and_free);
}

static char **commands[2], **environments[2];

static void start_true(bool is_ours) {
    pid_t child;
    int status;
    CHECK(posix_spawn(&child, commands[is_ours][0], NULL, NULL, commands[is_ours], environments[is_ours]));
    check(waitpid(child, &status, 0) == child && status == 0, "/bin/true");
}

static void compare_starts(const char *label) {
    for (int repeat = 0; repeat < repeats; repeat++) compare(label, STARTS, 1e-6, start_true);
}

/* This process runs under `cuhip run`, so its own environment is the one that a program's children get. */
static void start(const char *ours, const char *empty, char *cuhip) {
    char *alone[] = {"/bin/true", NULL}, *with_command[] = {cuhip, "run", "--", "/bin/true", NULL};
    char *nothing[] = {NULL}, *with_empty[2] = {NULL}, *with_ours[2] = {NULL}, *with_rocm[2] = {NULL};
    check(asprintf(with_empty, "LD_PRELOAD=%s", empty) > 0 && asprintf(with_ours, "LD_PRELOAD=%s", ours) > 0 &&
              asprintf(with_rocm, "CUHIP_ROCM_PATH=%s", getenv("CUHIP_ROCM_PATH")) > 0,
          "asprintf");
    commands[0] = commands[1] = alone;
    environments[0] = with_empty, environments[1] = with_ours;
    compare_starts("start");
    environments[0] = nothing, environments[1] = environ;
    compare_starts("child");
    commands[1] = with_command, environments[1] = with_rocm;
    compare_starts("run");
}

int main(int count, char **arguments) {
    check(count >= 4, "reading the arguments");
    const char *mode = arguments[1];
    repeats = atoi(arguments[2]);
    if (strcmp(mode, "start") == 0) return start(arguments[3], arguments[4], arguments[5]), 0;
    if (strcmp(mode, "runtime") == 0) return runtime(arguments[3], arguments[4], arguments[5]), 0;
    start_cuda(arguments[3]);
    if (strcmp(mode, "forward") == 0) forward();
    if (strcmp(mode, "launch") == 0) launch(arguments[4], arguments[5]);
    if (strcmp(mode, "queued") == 0) queued(arguments[4], arguments[5]);
    if (strcmp(mode, "memory") == 0) memory();
    return 0;
}
