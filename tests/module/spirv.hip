// What a translation from SPIR-V must get right: every address space, structs by value, atomics, barriers and maths.
//
// spirv.spv is made from this. comgr's clang 19 writes spirv.bc, with `-nogpuinc -nogpulib -O3` and, through -Xclang,
// `-triple spirv64-amd-amdhsa -disable-llvm-passes`. Then:
//   llvm-spirv-19 --spirv-allow-unknown-intrinsics --spirv-ext=+all spirv.bc -o spirv.spv
#define DEVICE __attribute__((device))
extern "C" DEVICE float __ocml_exp2_f32(float);

struct Terms { int whole[3]; float real; };
__attribute__((constant)) int steps[2] = {3, 4};
DEVICE unsigned first;

DEVICE __attribute__((noinline)) int picked(Terms terms, int at) { return ++terms.whole[at % 3]; }

extern "C" __attribute__((global)) void sum(unsigned *out, Terms terms) {
    __attribute__((shared)) int near[96];
    const int t = __builtin_amdgcn_workitem_id_x();
    near[t] = picked(terms, t) + terms.whole[0] + steps[t % 2] + __builtin_sqrtf(terms.real) + __builtin_popcount(t);
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
    __atomic_fetch_add(out, t * near[95 - t], __ATOMIC_RELAXED);
    unsigned none = 0;
    if (__atomic_compare_exchange_n(&first, &none, 7, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) out[1] += __ocml_exp2_f32(terms.real);
}
