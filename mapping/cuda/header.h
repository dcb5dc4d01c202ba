/* The CUDA 13.0 driver API.
 * @NOTICE@ */

#ifndef CUHIP_CUDA_H
#define CUHIP_CUDA_H

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define CUDAAPI
#define CUDA_CB
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define CUHIP_PER_THREAD(symbol, suffix) symbol##suffix
#else
#define CUHIP_PER_THREAD(symbol, suffix) symbol
#endif

#ifdef __cplusplus
extern "C" {
#endif

@DECLARATIONS@
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
/* A program built for per-thread streams looks up those functions unless it asks for the others. */
#define cuGetProcAddress_v2(symbol, pfn, cudaVersion, flags, symbolStatus) \
    cuGetProcAddress_v2(symbol, pfn, cudaVersion, (flags) ? (flags) : CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, symbolStatus)
#endif

#ifdef __cplusplus
}
#endif

#endif
