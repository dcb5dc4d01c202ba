/* Launch hooks: callbacks around each kernel launch, for profilers. docs/hooks.md describes them. */
#ifndef CUHIP_H
#define CUHIP_H

#include <cuda.h>
#include <stddef.h>
#include <stdint.h>

/* Valid until the hook returns. Later versions may add members at the end, so check `size` before reading those. */
typedef struct cuhipLaunch {
    size_t size;
    uint64_t id; /* The same on entering and leaving, and different for each launch. */
    const char *name;
    CUfunction function;
    CUcontext context;
    CUstream stream; /* Never null: a default stream is CU_STREAM_LEGACY or CU_STREAM_PER_THREAD. */
    unsigned grid[3];
    unsigned block[3];
    unsigned sharedBytes; /* Dynamic shared memory. */
    int isCaptured;       /* The launch goes into a graph and does not run now. */
    CUresult result;      /* On leaving: whether the kernel was queued. */
} cuhipLaunch;

typedef void (*cuhipLaunchHook)(const cuhipLaunch *launch, void *userData);

/* Finds a function that only cuhip has. Other drivers give null. */
static inline void *cuhipFindFunction(const char *name) {
    void *function = NULL;
    return cuGetProcAddress(name, &function, 12000, 0, NULL) == CUDA_SUCCESS ? function : NULL;
}

/* Either hook may be null, and so may `handle`. This works before cuInit. */
static inline CUresult cuhipAddLaunchHooks(cuhipLaunchHook enter, cuhipLaunchHook leave, void *userData,
                                           uint64_t *handle) {
    typedef CUresult (*Function)(cuhipLaunchHook, cuhipLaunchHook, void *, uint64_t *);
    Function function = (Function)cuhipFindFunction("cuhipAddLaunchHooks");
    return function ? function(enter, leave, userData, handle) : CUDA_ERROR_NOT_SUPPORTED;
}

/* A launch that has already entered the hooks on another thread still leaves them. */
static inline CUresult cuhipRemoveLaunchHooks(uint64_t handle) {
    typedef CUresult (*Function)(uint64_t);
    Function function = (Function)cuhipFindFunction("cuhipRemoveLaunchHooks");
    return function ? function(handle) : CUDA_ERROR_NOT_SUPPORTED;
}

#endif
