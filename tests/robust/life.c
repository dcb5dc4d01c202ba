/* Scenes from a process's life. Usage: life SCENE LIBCUDA */
#define _GNU_SOURCE
#include <cuda.h>
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define QUOTE(name) #name
#define CU(name) ((__typeof__(name) *)dlsym(library, QUOTE(name)))
#define EXPECT(condition) expect(condition, #condition)
#define OK(call) expect((call) == CUDA_SUCCESS, #call)

static const char PTX[] = ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry idle() { ret; }\n";
static const char *path;
static void *library;
static CUcontext context;
static CUfunction idle;

static void expect(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "wrong: %s\n", what);
        _exit(1);
    }
}

static void open_library(void) { EXPECT((library = dlopen(path, RTLD_NOW)) != NULL); }

static void start(void) {
    CUmodule module;
    OK(CU(cuInit)(0));
    OK(CU(cuDevicePrimaryCtxRetain)(&context, 0));
    OK(CU(cuCtxSetCurrent)(context));
    OK(CU(cuModuleLoadData)(&module, PTX));
    OK(CU(cuModuleGetFunction)(&idle, module, "idle"));
}

/* Gives the first error. */
static CUresult work(void) {
    CUdeviceptr word;
    CUresult result;
    unsigned value = 0;
    if ((result = CU(cuCtxSetCurrent)(context)) || (result = CU(cuMemAlloc)(&word, 4)) ||
        (result = CU(cuMemsetD32)(word, 7, 1)) ||
        (result = CU(cuLaunchKernel)(idle, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL)) ||
        (result = CU(cuMemcpyDtoH)(&value, word, 4)))
        return result;
    EXPECT(value == 7);
    return CU(cuMemFree)(word);
}

static volatile unsigned *stall(void) {
    CUstream stream;
    unsigned *gate;
    OK(CU(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
    OK(CU(cuMemAllocHost)((void **)&gate, sizeof *gate));
    *gate = 0;
    OK(CU(cuStreamWaitValue32)(stream, (CUdeviceptr)gate, 1, CU_STREAM_WAIT_VALUE_EQ));
    OK(CU(cuLaunchKernel)(idle, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
    return gate;
}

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

int main(int count, char **arguments) {
    const char *scene = arguments[1];
    int threads = entries("/proc/self/task"), files = entries("/proc/self/fd");
    pthread_t thread;
    alarm(300);
    path = arguments[2];
    open_library();

    if (strcmp(scene, "load") == 0) {
        EXPECT(entries("/proc/self/task") == threads && entries("/proc/self/fd") == files);
    } else if (strcmp(scene, "fork-before") == 0) {
        EXPECT(work() == CUDA_ERROR_NOT_INITIALIZED);
        in_child(start_and_work), in_child(start_and_work), start_and_work();
    } else if (strcmp(scene, "fork-after") == 0) {
        start_and_work();
        volatile unsigned *gate = stall();
        in_child(be_refused);
        *gate = 1;
        start_and_work();
    } else if (strcmp(scene, "dlclose") == 0) {
        start();
        volatile unsigned *gate = stall();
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
    } else {
        EXPECT(strcmp(scene, "exit-busy") == 0);
        start_and_work();
        for (int i = 0; i < 4; i++) pthread_create(&thread, NULL, work_for_ever, NULL);
        usleep(50000);
    }
    puts("done");
    return 0;
}
