/* A tiny profiler: prints each kernel launch through cuhip's launch hooks. */
#include <cuhip.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) check(call, #call)

static const char PTX[] = ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry idle() { ret; }\n";

struct Profile {
    CUstream stream;
    int launches;
};

static const char *result_name(CUresult result) {
    const char *name = "an unknown error";
    cuGetErrorName(result, &name);
    return name;
}

static void check(CUresult result, const char *call) {
    if (result != CUDA_SUCCESS) {
        fprintf(stderr, "%s: %s\n", call, result_name(result));
        exit(1);
    }
}

static void on_enter(const cuhipLaunch *launch, void *data) {
    const struct Profile *profile = data;
    printf("enter %s: grid %ux%ux%u, block %ux%ux%u, %u shared bytes, %s\n", launch->name, launch->grid[0],
           launch->grid[1], launch->grid[2], launch->block[0], launch->block[1], launch->block[2], launch->sharedBytes,
           launch->stream == profile->stream ? "our stream" : "a default stream");
}

static void on_leave(const cuhipLaunch *launch, void *data) {
    struct Profile *profile = data;
    profile->launches++;
    printf("leave %s: %s\n", launch->name, result_name(launch->result));
}

int main(void) {
    struct Profile profile = {0};
    uint64_t hooks;
    CHECK(cuhipAddLaunchHooks(on_enter, on_leave, &profile, &hooks));

    CUcontext context;
    CUmodule module;
    CUfunction idle;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, PTX));
    CHECK(cuModuleGetFunction(&idle, module, "idle"));
    CHECK(cuStreamCreate(&profile.stream, CU_STREAM_DEFAULT));

    CHECK(cuLaunchKernel(idle, 4, 2, 1, 32, 1, 1, 256, profile.stream, NULL, NULL));
    CHECK(cuLaunchKernel(idle, 1, 1, 1, 8, 8, 2, 0, NULL, NULL, NULL));
    CHECK(cuhipRemoveLaunchHooks(hooks));
    CHECK(cuLaunchKernel(idle, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    CHECK(cuCtxSynchronize());

    printf("The hooks saw %d of 3 launches.\n", profile.launches);
    return profile.launches == 2 ? 0 : 1;
}
