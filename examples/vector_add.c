/* Adds two vectors on the GPU with the CUDA driver API, and checks the result. Nothing here is specific to cuhip. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 1000, BLOCK = 128 };

static const char PTX[] =
    ".version 7.0\n"
    ".target sm_75\n"
    ".address_size 64\n"
    ".visible .entry add(.param .u64 a, .param .u64 b, .param .u64 sum, .param .u32 count) {\n"
    "  .reg .pred %outside;\n"
    "  .reg .u32 %block, %size, %thread, %index, %count;\n"
    "  .reg .u64 %a, %b, %sum;\n"
    "  .reg .f32 %x, %y;\n"
    "  mov.u32 %block, %ctaid.x;\n"
    "  mov.u32 %size, %ntid.x;\n"
    "  mov.u32 %thread, %tid.x;\n"
    "  mad.lo.u32 %index, %block, %size, %thread;\n"
    "  ld.param.u32 %count, [count];\n"
    "  setp.ge.u32 %outside, %index, %count;\n"
    "  @%outside ret;\n"
    "  ld.param.u64 %a, [a];\n"
    "  ld.param.u64 %b, [b];\n"
    "  ld.param.u64 %sum, [sum];\n"
    "  mad.wide.u32 %a, %index, 4, %a;\n"
    "  mad.wide.u32 %b, %index, 4, %b;\n"
    "  mad.wide.u32 %sum, %index, 4, %sum;\n"
    "  ld.f32 %x, [%a];\n"
    "  ld.f32 %y, [%b];\n"
    "  add.f32 %x, %x, %y;\n"
    "  st.f32 [%sum], %x;\n"
    "  ret;\n"
    "}\n";

static void check(CUresult result, const char *call) {
  if (result == CUDA_SUCCESS) return;
  const char *name = "an unknown error";
  cuGetErrorName(result, &name);
  fprintf(stderr, "%s failed with %s\n", call, name);
  exit(EXIT_FAILURE);
}
#define CHECK(call) check(call, #call)

int main(void) {
  CUdevice device;
  CUcontext context;
  char name[256];
  CHECK(cuInit(0));
  CHECK(cuDeviceGet(&device, 0));
  CHECK(cuDeviceGetName(name, sizeof name, device));
  CHECK(cuDevicePrimaryCtxRetain(&context, device));
  CHECK(cuCtxSetCurrent(context));

  CUmodule module;
  CUfunction add;
  CHECK(cuModuleLoadData(&module, PTX));
  CHECK(cuModuleGetFunction(&add, module, "add"));

  static float a[COUNT], b[COUNT], sum[COUNT];
  for (int i = 0; i < COUNT; i++) {
    a[i] = i + 1;
    b[i] = 0.5f * i;
  }
  CUdeviceptr device_a, device_b, device_sum;
  CHECK(cuMemAlloc(&device_a, sizeof a));
  CHECK(cuMemAlloc(&device_b, sizeof b));
  CHECK(cuMemAlloc(&device_sum, sizeof sum));
  CHECK(cuMemcpyHtoD(device_a, a, sizeof a));
  CHECK(cuMemcpyHtoD(device_b, b, sizeof b));

  unsigned count = COUNT;
  void *arguments[] = {&device_a, &device_b, &device_sum, &count};
  CHECK(cuLaunchKernel(add, (COUNT + BLOCK - 1) / BLOCK, 1, 1, BLOCK, 1, 1, 0, NULL, arguments, NULL));
  CHECK(cuMemcpyDtoH(sum, device_sum, sizeof sum));
  CHECK(cuDevicePrimaryCtxRelease(device));

  for (int i = 0; i < COUNT; i++) {
    if (sum[i] != a[i] + b[i]) {
      fprintf(stderr, "element %d is %g, not %g\n", i, sum[i], a[i] + b[i]);
      return EXIT_FAILURE;
    }
  }
  printf("added %d pairs of numbers on %s\nok\n", COUNT, name);
  return EXIT_SUCCESS;
}
