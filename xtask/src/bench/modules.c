// Times the loading of modules. Each mode prints milliseconds, one measurement a line.
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CHECK(call) ((call) ? (fprintf(stderr, "%s failed\n", #call), exit(1)) : (void)0)

static double milliseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static char *contents(const char *path) {
    FILE *file = fopen(path, "rb");
    CHECK(!file || fseek(file, 0, SEEK_END));
    size_t size = ftell(file);
    char *bytes = calloc(size + 1, 1);
    rewind(file);
    CHECK(fread(bytes, 1, size, file) != size || fclose(file));
    return bytes;
}

static double status_bytes(const char *field) {
    char line[256];
    double kibibytes = 0;
    FILE *file = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, file))
        if (strncmp(line, field, strlen(field)) == 0) kibibytes = atof(line + strlen(field));
    fclose(file);
    return kibibytes * 1024;
}

static double load_all(const char *image) {
    CUmodule module;
    CUfunction functions[256];
    unsigned count;
    double start = milliseconds();
    CHECK(cuModuleLoadData(&module, image) || cuModuleGetFunctionCount(&count, module) || count > 256);
    CHECK(cuModuleEnumerateFunctions(functions, count, module));
    while (count) CHECK(cuFuncLoad(functions[--count]));
    return milliseconds() - start;
}

int main(int count, char **arguments) {
    CUcontext context;
    CHECK(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    if (strcmp(arguments[1], "compile") == 0) {
        for (int index = 2; index < count; index++) printf("%f\n", load_all(contents(arguments[index])));
        return 0;
    }
    // "load IMAGE KERNEL [HIP]" also prints the bytes by which the peak of memory has risen.
    int (*load)(void *, const void *) = (void *)cuModuleLoadData, (*find)(void *, void *, const char *) = (void *)cuModuleGetFunction;
    if (count > 4) {
        void *hip = dlopen(arguments[4], RTLD_NOW);
        CHECK(!hip || !(load = dlsym(hip, "hipModuleLoadData")) || !(find = dlsym(hip, "hipModuleGetFunction")));
    }
    void *module, *function;
    char *image = contents(arguments[2]);
    double resident = status_bytes("VmRSS:"), start = milliseconds();
    CHECK(load(&module, image) || find(&function, module, arguments[3]));
    printf("%f\n", milliseconds() - start);
    printf("%f\n", status_bytes("VmHWM:") - resident);
    return 0;
}
