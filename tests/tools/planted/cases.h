// `PROGRAM NAME BUG` runs one case, and `PROGRAM all BUG` each in turn. A case is right if BUG is 0.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

struct Case {
    const char *name;
    void (*run)(int bug);
};
inline std::vector<Case> cases;

#define CASE(name) \
    static void run_##name(int bug); \
    static Case &case_##name = cases.emplace_back(Case{#name, run_##name}); \
    static void run_##name(int bug)

#define CUDA(call) ((call) ? (printf("%s failed\n", #call), exit(2)) : (void)0)

template <class T = int> T *fresh(size_t count) {
    T *data;
    CUDA(cudaMalloc(&data, count * sizeof(T)));
    return data;
}

template <class T = int> T *zeros(size_t count) {
    T *data = fresh<T>(count);
    CUDA(cudaMemset(data, 0, count * sizeof(T)));
    return data;
}

inline int *pooled(size_t count) {
    int *data;
    CUDA(cudaMallocAsync(&data, count * sizeof(int), 0));
    return data;
}

int main(int, char **arguments) {
    for (Case &each : cases) {
        if (strcmp(arguments[1], "all") && strcmp(arguments[1], each.name)) continue;
        each.run(atoi(arguments[2]));
        CUDA(cudaDeviceSynchronize());
        CUDA(cudaGetLastError());
    }
    puts("ok");
}
