/* Scenes from a process's life. Usage: life SCENE LIBCUDA STREAM, where STREAM is legacy, per-thread or created. */
#define _GNU_SOURCE
#include <cuda.h>
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define QUOTE(name) #name
#define CU(name) ((__typeof__(name) *)dlsym(library, QUOTE(name)))
#define EXPECT(condition) expect(condition, #condition)
#define OK(call) expect((call) == CUDA_SUCCESS, #call)

static const char PTX[] = ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry idle() { ret; }\n"
                          ".visible .entry stray() { .reg .b64 a; mov.b64 a, 4096; st.global.u32 [a], 1; ret; }\n";
static const char *path, *stream_kind;
static void *library;
static CUcontext context;
static CUmodule module;
static CUfunction idle, stray;
static volatile unsigned *gate;
static pid_t program;

static void expect(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "wrong: %s\n", what);
        _exit(1);
    }
}

static void open_library(void) { EXPECT((library = dlopen(path, RTLD_NOW)) != NULL); }

static void start(void) {
    OK(CU(cuInit)(0));
    OK(CU(cuDevicePrimaryCtxRetain)(&context, 0));
    OK(CU(cuCtxSetCurrent)(context));
    OK(CU(cuModuleLoadData)(&module, PTX));
    OK(CU(cuModuleGetFunction)(&idle, module, "idle"));
    OK(CU(cuModuleGetFunction)(&stray, module, "stray"));
}

static CUresult launch(CUfunction kernel, CUstream stream) {
    return CU(cuLaunchKernel)(kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
}

/* Gives the first error. */
static CUresult work(void) {
    CUdeviceptr word;
    CUresult result;
    unsigned value = 0;
    if ((result = CU(cuCtxSetCurrent)(context)) || (result = CU(cuMemAlloc)(&word, 4)) ||
        (result = CU(cuMemsetD32)(word, 7, 1)) || (result = launch(idle, NULL)) ||
        (result = CU(cuMemcpyDtoH)(&value, word, 4)))
        return result;
    EXPECT(value == 7);
    return CU(cuMemFree)(word);
}

static CUstream new_stream(void) {
    CUstream stream;
    OK(CU(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static CUstream chosen_stream(void) {
    if (strcmp(stream_kind, "created") == 0) return new_stream();
    return strcmp(stream_kind, "legacy") == 0 ? CU_STREAM_LEGACY : CU_STREAM_PER_THREAD;
}

static void nothing(void *unused) {}

static void close_gate(void) {
    OK(CU(cuMemAllocHost)((void **)&gate, sizeof *gate));
    *gate = 0;
}

static void wait_at_gate(void *has_arrived) {
    *(volatile int *)has_arrived = 1;
    while (*gate == 0) usleep(1000);
}

/* Occupies the thread that runs HIP's completion handlers until the gate is opened. */
static void hold_up_handlers(void) {
    static volatile int has_arrived;
    close_gate();
    OK(CU(cuLaunchHostFunc)(new_stream(), wait_at_gate, (void *)&has_arrived));
    while (!has_arrived) usleep(1000);
}

/* Queues work that waits for the gate to be opened. */
static void stall(void) {
    CUstream stream = chosen_stream();
    close_gate();
    OK(CU(cuStreamWaitValue32)(stream, (CUdeviceptr)gate, 1, CU_STREAM_WAIT_VALUE_EQ));
    OK(launch(idle, stream));
    OK(CU(cuLaunchHostFunc)(stream, nothing, NULL));
}

/* Destroys a running graph, whose module is then freed in the background, after a destructor that waits at the gate. */
static void hold_up_freeing(void) {
    static volatile int has_arrived;
    CUDA_KERNEL_NODE_PARAMS kernel = {idle, 1, 1, 1, 1, 1, 1};
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec executable;
    CUuserObject object;
    OK(CU(cuGraphCreate)(&graph, 0));
    OK(CU(cuGraphAddKernelNode)(&node, graph, NULL, 0, &kernel));
    OK(CU(cuUserObjectCreate)(&object, (void *)&has_arrived, wait_at_gate, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    OK(CU(cuGraphRetainUserObject)(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    OK(CU(cuGraphInstantiateWithFlags)(&executable, graph, 0));
    stall();
    volatile unsigned *first_gate = gate;
    close_gate();
    OK(CU(cuGraphLaunch)(executable, chosen_stream()));
    OK(CU(cuGraphDestroy)(graph)), OK(CU(cuGraphExecDestroy)(executable));
    *first_gate = 1;
    OK(CU(cuModuleUnload)(module));
    while (!has_arrived) usleep(1000);
}

static void *stall_and_end(void *unused) { return OK(CU(cuCtxSetCurrent)(context)), stall(), NULL; }

static void *wait_for_ever(void *unused) {
    OK(CU(cuCtxSetCurrent)(context));
    CU(cuCtxSynchronize)();
    EXPECT(*gate == 1);
    return NULL;
}

static void exit_now(int signal) { exit(0); }

static void *interrupt(void *thread) { return usleep(50000), pthread_kill(*(pthread_t *)thread, SIGINT), NULL; }

/* An exit handler from before cuInit, so it runs after the driver has shut down. */
static void finish(void) {
    if (getpid() == program) puts("done");
}

/* The same, which lets the stalled work end only now. */
static void open_gate_late(void) { *gate = 1, usleep(100000); }

static int entries(const char *folder) {
    DIR *stream = opendir(folder);
    int count = 0;
    while (readdir(stream)) count++;
    return closedir(stream), count;
}

static void in_child(void (*body)(void)) {
    int status;
    pid_t child = fork();
    if (child == 0) alarm(300), body(), exit(0);
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

static void start_and_work(void) { start(), OK(work()); }

static void be_refused(void) {
    EXPECT(freopen("/dev/null", "w", stderr) != NULL);
    EXPECT(work() == CUDA_ERROR_NOT_INITIALIZED && CU(cuInit)(0) == CUDA_ERROR_NOT_INITIALIZED);
}

static void work_unless_too_late(void) {
    CUresult result = work();
    EXPECT(result == CUDA_SUCCESS || result == CUDA_ERROR_DEINITIALIZED);
}

static void work_in_time(void) { OK(work()); }

static void destructor(void *value) { OK(work()); }

static void *set_key_and_work(void *key) { return OK(work()), pthread_setspecific(*(pthread_key_t *)key, key), NULL; }

static void *work_for_ever(void *unused) {
    while (work() == CUDA_SUCCESS) {}
    return NULL;
}

static void *start_and_end(void *unused) { return start(), new_stream(), NULL; }

/* Its first calls, which exit may cut short. */
static void *start_slowly(void *unused) {
    if (!CU(cuInit)(0) && !CU(cuDevicePrimaryCtxRetain)(&context, 0) && !CU(cuCtxSetCurrent)(context))
        CU(cuModuleLoadData)(&module, PTX);
    return NULL;
}

/* Returns once the thread has ended or used this much processor time. */
static void let_run(pthread_t thread, long milliseconds) {
    clockid_t clock;
    struct timespec used;
    if (pthread_getcpuclockid(thread, &clock) != 0) return;
    while (clock_gettime(clock, &used) == 0 && used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds) usleep(200);
}

static void answer_init(void) {
    EXPECT(freopen("/dev/null", "w", stderr) != NULL && getenv("CUDA_VISIBLE_DEVICES") != NULL);
    CUresult result = CU(cuInit)(0);
    _exit(result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_INITIALIZED);
}

static void *exit_here(void *unused) { OK(CU(cuCtxSetCurrent)(context)), exit(0); }

static void *hip;

static void use_hip(void) {
    void *block;
    EXPECT(((int (*)(void **, size_t))dlsym(hip, "hipMalloc"))(&block, 4) == 0);
}

static void open_other(void) { EXPECT((hip = dlopen(getenv("LIFE_LIBRARY"), RTLD_NOW)) != NULL); }

static void print_hip(void) {
    char line[4096];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps) && !strstr(line, "libamdhip64")) {}
    fputs(strchr(line, '/'), stderr);
}

int main(int count, char **arguments) {
    const char *scene = arguments[1];
    int threads = entries("/proc/self/task"), files = entries("/proc/self/fd");
    pthread_t thread, self = pthread_self();
    alarm(300);
    path = arguments[2], stream_kind = arguments[3], program = getpid();
    atexit(finish);
    open_library();

    if (strcmp(scene, "load") == 0) {
        EXPECT(entries("/proc/self/task") == threads && entries("/proc/self/fd") == files);
    } else if (strcmp(scene, "fork-before") == 0) {
        EXPECT(work() == CUDA_ERROR_NOT_INITIALIZED);
        in_child(start_and_work), in_child(start_and_work), start_and_work();
    } else if (strcmp(scene, "fork-after") == 0) {
        start_and_work();
        stall();
        in_child(be_refused);
        *gate = 1;
        start_and_work();
    } else if (strcmp(scene, "dlclose") == 0) {
        start();
        stall();
        EXPECT(dlclose(library) == 0);
        *gate = 1;
        open_library(), start_and_work();
        EXPECT(dlclose(library) == 0);
    } else if (strcmp(scene, "atexit") == 0) {
        atexit(work_unless_too_late), start_and_work(), atexit(work_in_time);
    } else if (strcmp(scene, "thread-destructor") == 0) {
        pthread_key_t key;
        start();
        pthread_key_create(&key, destructor);
        pthread_create(&thread, NULL, set_key_and_work, &key);
        pthread_join(thread, NULL);
    } else if (strcmp(scene, "exit-stalled") == 0) {
        start(), stall();
    } else if (strcmp(scene, "exit-before-work-ends") == 0) {
        atexit(open_gate_late), start(), stall();
    } else if (strcmp(scene, "exit-launched") == 0) {
        start(), OK(launch(idle, chosen_stream()));
    } else if (strcmp(scene, "exit-faulted") == 0) {
        atexit(open_gate_late), start();
        CUstream other = new_stream();
        stall(), launch(stray, other);
        EXPECT(CU(cuStreamSynchronize)(other) == CUDA_ERROR_ILLEGAL_ADDRESS);
    } else if (strcmp(scene, "exit-faulted-unhandled") == 0) {
        atexit(open_gate_late), start();
        CUstream stream = chosen_stream();
        OK(launch(idle, stream)), hold_up_handlers(), launch(stray, stream);
        while (CU(cuStreamQuery)(stream) != CUDA_ERROR_ILLEGAL_ADDRESS) usleep(1000);
    } else if (strcmp(scene, "exit-calling-back") == 0) {
        atexit(open_gate_late), start(), hold_up_handlers();
    } else if (strcmp(scene, "exit-freeing") == 0) {
        atexit(open_gate_late), start(), hold_up_freeing();
    } else if (strcmp(scene, "exit-awaited") == 0) {
        start(), stall();
        pthread_create(&thread, NULL, wait_for_ever, NULL);
        usleep(50000);
    } else if (strcmp(scene, "exit-interrupted") == 0) {
        start(), stall(), signal(SIGINT, exit_now);
        pthread_create(&thread, NULL, interrupt, &self);
        wait_for_ever(NULL);
    } else if (strcmp(scene, "thread-stalled") == 0) {
        start();
        pthread_create(&thread, NULL, stall_and_end, NULL);
        pthread_join(thread, NULL);
        *gate = 1;
        OK(CU(cuCtxSynchronize)());
    } else if (strcmp(scene, "started-elsewhere") == 0) {
        pthread_create(&thread, NULL, start_and_end, NULL);
        pthread_join(thread, NULL);
        OK(CU(cuDevicePrimaryCtxRelease)(0));
    } else if (strcmp(scene, "exit-starting") == 0) {
        pthread_create(&thread, NULL, start_slowly, NULL);
        let_run(thread, atoi(getenv("LIFE_MILLISECONDS")));
    } else if (strcmp(scene, "fork-starting") == 0) {
        pthread_create(&thread, NULL, start_slowly, NULL);
        for (int milliseconds = 1; milliseconds < 200; milliseconds *= 2) let_run(thread, milliseconds), in_child(answer_init);
    } else if (strcmp(scene, "exit-elsewhere") == 0) {
        start(), stall();
        pthread_create(&thread, NULL, exit_here, NULL);
        pthread_join(thread, NULL);
    } else if (strcmp(scene, "library-before") == 0) {
        open_other(), start(), stall();
    } else if (strcmp(scene, "library-after") == 0) {
        start(), open_other(), stall();
    } else if (strcmp(scene, "hip-first") == 0) {
        atexit(use_hip), open_other(), use_hip(), start(), stall();
    } else if (strcmp(scene, "print-hip") == 0) {
        OK(CU(cuInit)(0)), print_hip();
    } else {
        EXPECT(strcmp(scene, "exit-busy") == 0);
        start_and_work();
        for (int i = 0; i < 4; i++) pthread_create(&thread, NULL, work_for_ever, NULL);
        usleep(50000);
    }
    return 0;
}
