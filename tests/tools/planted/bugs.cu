// Each case is right with bug = 0. With bug = 1 it goes wrong on the marked line. The mark has the kind of finding, the
// tool of compute-sanitizer that looks for it, and the case. Build it for sm_80 or later.
#include <cooperative_groups.h>
#include <mma.h>

#include "cases.h"

#define KERNEL __global__ void
#define ID threadIdx.x
constexpr unsigned ALL = 0xffffffff;

// Each kind of allocation.

KERNEL last_byte(char *data, int at) {
    data[at] = 1;  // out-of-bounds // memcheck: odd_size
}
CASE(odd_size) { last_byte<<<1, 1>>>(zeros<char>(1001), 1000 + bug); }

KERNEL straddle(const int4 *in, int *out) {
    int4 four = in[ID];  // out-of-bounds // memcheck: vector_across_the_end
    out[ID] = four.x + four.y + four.z + four.w;
}
CASE(vector_across_the_end) { straddle<<<1, 8>>>((int4 *)zeros(32 - bug), zeros(8)); }

KERNEL rows(int *out, int pitch) {
    out[blockIdx.x * pitch + ID] = 1;  // out-of-bounds // memcheck: pages_past_the_end
}
CASE(pages_past_the_end) {
    int *out = zeros(64);
    zeros(8192);
    rows<<<2, 32>>>(out, bug ? 4096 : 32);
}

KERNEL read_only(const int *__restrict__ in, int *out, int at) {
    out[ID] = __ldg(in + at);  // out-of-bounds // memcheck: uniform_read
}
CASE(uniform_read) { read_only<<<1, 32>>>(zeros(10), zeros(32), 9 + bug); }

KERNEL past_the_cache(const int *in, int *out) {
    out[ID] = __ldcg(in + ID);  // out-of-bounds // memcheck: coherent_read
}
CASE(coherent_read) { past_the_cache<<<1, 32>>>(zeros(32 - bug), zeros(32)); }

KERNEL histogram(int *bins, int count) {
    atomicAdd(&bins[ID % count], 1);  // out-of-bounds // memcheck: atomic_past_the_end
}
CASE(atomic_past_the_end) { histogram<<<1, 64>>>(zeros(10), 10 + bug); }

KERNEL through_null(int *out) {
    out[ID] = 1;  // out-of-bounds // memcheck: null_pointer
}
CASE(null_pointer) { through_null<<<1, 1>>>(bug ? nullptr : zeros(1)); }

KERNEL to_managed(int *out) {
    out[ID] = 1;  // out-of-bounds // memcheck: managed_overrun
}
CASE(managed_overrun) {
    int *data;
    CUDA(cudaMallocManaged(&data, 100 * sizeof(int)));
    to_managed<<<1, 100 + bug>>>(data);
}

KERNEL to_freed_managed(int *out) {
    out[ID] = 1;  // use-after-free // memcheck: managed_after_free
}
CASE(managed_after_free) {
    int *data;
    CUDA(cudaMallocManaged(&data, 100 * sizeof(int)));
    to_freed_managed<<<1, 100>>>(data);
    CUDA(cudaDeviceSynchronize());
    if (bug) CUDA(cudaFree(data));
    to_freed_managed<<<1, 100>>>(data);
}

KERNEL to_pinned(int *out) {
    out[ID] = 1;  // out-of-bounds // memcheck: pinned_overrun
}
CASE(pinned_overrun) {
    int *data;
    CUDA(cudaMallocHost(&data, 100 * sizeof(int)));
    to_pinned<<<1, 100 + bug>>>(data);
}

KERNEL to_registered(int *out) {
    out[ID] = 1;  // out-of-bounds // memcheck: registered_overrun
}
CASE(registered_overrun) {
    int *data = (int *)aligned_alloc(4096, 4096) + 16, *mapped;
    CUDA(cudaHostRegister(data, 100 * sizeof(int), cudaHostRegisterMapped));
    CUDA(cudaHostGetDevicePointer(&mapped, data, 0));
    to_registered<<<1, 100 + bug>>>(mapped);
}

KERNEL to_pool(int *out) {
    out[ID] = 1;  // out-of-bounds // memcheck: pool_overrun
}
CASE(pool_overrun) {
    int *first = pooled(128);
    pooled(128);
    to_pool<<<1, 128 + bug>>>(first);
}

KERNEL to_reused_block(int *out) {
    out[ID] = 1;  // out-of-bounds // memcheck: pool_spare_end
}
CASE(pool_spare_end) {
    CUDA(cudaFreeAsync(pooled(1000), 0));
    to_reused_block<<<1, 990 + bug>>>(pooled(990));
}

KERNEL to_freed_block(int *out) {
    out[ID] = 1;  // use-after-free // memcheck: pool_after_free
}
CASE(pool_after_free) {
    int *data = pooled(64);
    if (bug) CUDA(cudaFreeAsync(data, 0));
    to_freed_block<<<1, 64>>>(data);
    if (!bug) CUDA(cudaFreeAsync(data, 0));
}

KERNEL in_graph(int *out) {
    out[ID] = 1;  // use-after-free // memcheck: graph_after_free
}
CASE(graph_after_free) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    int *data;
    CUDA(cudaStreamCreate(&stream));
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CUDA(cudaMallocAsync(&data, 64 * sizeof(int), stream));
    if (bug) CUDA(cudaFreeAsync(data, stream));
    in_graph<<<1, 64, 0, stream>>>(data);
    if (!bug) CUDA(cudaFreeAsync(data, stream));
    CUDA(cudaStreamEndCapture(stream, &graph));
    CUDA(cudaGraphInstantiate(&executable, graph));
    for (int launch = 0; launch < 2; launch++) CUDA(cudaGraphLaunch(executable, stream));
}

// Module variables.

__device__ int first_table[16], second_table[16], third_table[16];
KERNEL to_variable() {
    second_table[ID] = first_table[0] + third_table[0];  // out-of-bounds // memcheck: into_the_next_variable
}
CASE(into_the_next_variable) { to_variable<<<1, 16 + bug>>>(); }

KERNEL below_variable(int *out, int at) {
    out[ID] = second_table[at];  // out-of-bounds // memcheck: into_the_last_variable
}
CASE(into_the_last_variable) { below_variable<<<1, 1>>>(zeros(1), -bug); }

__managed__ int first_managed[8], second_managed[8];
KERNEL to_managed_variable() {
    first_managed[ID] = second_managed[0];  // out-of-bounds // memcheck: managed_variable
}
CASE(managed_variable) { to_managed_variable<<<1, 8 + bug>>>(); }

__constant__ int weights[4] = {1, 2, 3, 4}, biases[4] = {5, 6, 7, 8};
KERNEL from_constant(int *out, int at) {
    out[ID] = weights[at] + biases[0];  // out-of-bounds // memcheck: constant_variable
}
CASE(constant_variable) { from_constant<<<1, 32>>>(zeros(32), 3 + bug); }

// Shared memory and the stack.

KERNEL static_tile(int *out, int shift) {
    __shared__ int tile[64];
    tile[ID + shift] = ID;  // out-of-bounds // memcheck: shared_by_one
    int count = __syncthreads_count(1);
    out[ID] = tile[1] + count;
}
CASE(shared_by_one) { static_tile<<<1, 64>>>(zeros(64), bug); }

KERNEL two_tiles(int *out, int last) {
    __shared__ int left[32], right[32];
    left[ID] = right[ID] = ID;
    __syncthreads();
    out[ID] = left[last] + right[last];  // out-of-bounds // memcheck: into_the_next_tile
}
CASE(into_the_next_tile) { two_tiles<<<1, 32>>>(zeros(32), 31 + bug); }

KERNEL below_dynamic(int *out, int first) {
    __shared__ int fixed[32];
    extern __shared__ int sized[];
    fixed[ID] = sized[ID] = ID;
    __syncthreads();
    out[ID] = fixed[31 - ID] + sized[first];  // out-of-bounds // memcheck: before_dynamic_shared
}
CASE(before_dynamic_shared) { below_dynamic<<<1, 32, 128>>>(zeros(32), -bug); }

KERNEL odd_dynamic() {
    extern __shared__ char bytes[];
    bytes[ID] = 1;  // out-of-bounds // memcheck: dynamic_shared_by_a_byte
}
CASE(dynamic_shared_by_a_byte) { odd_dynamic<<<1, 99 + bug, 99>>>(); }

KERNEL large_dynamic(int *out, int last) {
    extern __shared__ int large[];
    large[last - ID] = ID;  // out-of-bounds // memcheck: large_dynamic_shared
    __syncthreads();
    out[ID] = large[last - 40];
}
CASE(large_dynamic_shared) {
    CUDA(cudaFuncSetAttribute(large_dynamic, cudaFuncAttributeMaxDynamicSharedMemorySize, 80 << 10));
    large_dynamic<<<2, 32, 80 << 10>>>(zeros(32), (20 << 10) - 1 + bug);
}

KERNEL own_array(int *out, int count) {
    int values[8] = {};
    for (int i = 0; i < count; i++) values[i] = i + ID;  // out-of-bounds // memcheck: stack_overrun
    out[ID] = values[out[ID]];
}
CASE(stack_overrun) { own_array<<<1, 32>>>(zeros(32), 8 + 120 * bug); }

__device__ __noinline__ int at(const int *values, int index) {
    return values[index];  // out-of-bounds // memcheck: callers_stack
}
KERNEL lend_array(int *out, int index) {
    int values[4] = {1, 2, 3, int(ID)};
    out[ID] = at(values, index);
}
CASE(callers_stack) { lend_array<<<1, 32>>>(zeros(32), bug ? 40 : 3); }

__device__ __noinline__ int *own_or_given(int *given, int bug) {
    int own[64];
    own[ID] = 1;
    int *volatile chosen = bug ? own : given;
    return chosen;
}
KERNEL after_return(int *out, int bug) {
    int given[32];
    given[ID] = 1;
    out[ID] = own_or_given(given, bug)[ID];  // out-of-bounds // memcheck: stack_after_return
}
CASE(stack_after_return) { after_return<<<1, 32>>>(zeros(32), bug); }

// The device heap.

KERNEL heap_bytes(int last) {
    volatile char *bytes = (char *)malloc(21);
    bytes[last] = 1;  // out-of-bounds // memcheck: heap_overrun
    free((void *)bytes);
}
CASE(heap_overrun) { heap_bytes<<<2, 40>>>(20 + bug); }

KERNEL heap_freed(int bug) {
    volatile int *word = (int *)malloc(4);
    if (bug) free((void *)word);
    *word = 1;  // use-after-free // memcheck: heap_after_free
    if (!bug) free((void *)word);
}
CASE(heap_after_free) { heap_freed<<<1, 1>>>(bug); }

KERNEL heap_twice(void **kept, int bug) {
    *kept = malloc(64);
    if (bug) free(*kept);
    free(*(void *volatile *)kept);  // invalid-free // memcheck: heap_freed_twice
}
CASE(heap_freed_twice) { heap_twice<<<1, 1>>>(zeros<void *>(1), bug); }

KERNEL heap_reused(int *out, int bug) {
    volatile int *word = (int *)malloc(4);
    *word = 1;
    free((void *)word);
    word = (int *)malloc(4);
    if (!bug) *word = 2;
    *out = *word;  // uninitialised // initcheck: heap_unwritten
    free((void *)word);
}
CASE(heap_unwritten) { heap_reused<<<1, 1>>>(zeros(1), bug); }

// Alignment.

KERNEL wide_store(char *bytes) {
    *(double *)bytes = 1;  // misaligned // memcheck: misaligned_double
}
CASE(misaligned_double) { wide_store<<<1, 1>>>(zeros<char>(32) + 4 * bug); }

KERNEL short_load(const char *bytes, int *out) {
    *out = *(const short *)bytes;  // misaligned // memcheck: misaligned_short
}
CASE(misaligned_short) { short_load<<<1, 1>>>(zeros<char>(32) + bug, zeros(1)); }

KERNEL shared_vector(float4 *out, int offset) {
    __shared__ __align__(16) float tile[32];
    tile[ID] = ID;
    __syncthreads();
    out[ID] = *(float4 *)(tile + offset);  // misaligned // memcheck: misaligned_shared
}
CASE(misaligned_shared) { shared_vector<<<1, 32>>>(zeros<float4>(32), 4 - 2 * bug); }

KERNEL local_word(int *out, int offset) {
    __align__(4) char bytes[32];
    for (int i = 0; i < 32; i++) bytes[i] = i;
    out[ID] = *(int *)(bytes + offset);  // misaligned // memcheck: misaligned_local
}
CASE(misaligned_local) { local_word<<<1, 32>>>(zeros(32), 4 + bug); }

KERNEL wide_atomic(int *words) {
    atomicAdd((unsigned long long *)words, 1);  // misaligned // memcheck: misaligned_atomic
}
CASE(misaligned_atomic) { wide_atomic<<<1, 32>>>(zeros(4) + bug); }

// Memory that nothing wrote.

KERNEL after_short_fill(const int *in, int *out) {
    out[ID] = in[ID];  // uninitialised // initcheck: short_fill
}
CASE(short_fill) {
    int *in = fresh(64);
    CUDA(cudaMemset(in, 0, 256 - bug));
    after_short_fill<<<1, 64>>>(in, fresh(64));
}

KERNEL after_short_copy(const int *in, int *out) {
    out[ID] = in[ID];  // uninitialised // initcheck: short_copy
}
CASE(short_copy) {
    int *in = fresh(64), host[64] = {};
    CUDA(cudaMemcpy(in, host, bug ? 64 : 256, cudaMemcpyHostToDevice));
    after_short_copy<<<1, 64>>>(in, fresh(64));
}

KERNEL after_device_copy(const int *in, int *out) {
    out[ID] = in[ID];  // uninitialised // initcheck: carried_by_a_copy
}
CASE(carried_by_a_copy) {
    int *source = fresh(64), *in = zeros(64);
    CUDA(cudaMemset(source, 0, 256 - 4 * bug));
    CUDA(cudaMemcpy(in, source, 256, cudaMemcpyDeviceToDevice));
    after_device_copy<<<1, 64>>>(in, fresh(64));
}

KERNEL in_padding(const char *in, int *out, int at) {
    out[ID] = in[ID * 512 + at];  // uninitialised // initcheck: padding_of_rows
}
CASE(padding_of_rows) {
    char *in = fresh<char>(4 * 512), host[4][100] = {};
    CUDA(cudaMemcpy2D(in, 512, host, 100, 100, 4, cudaMemcpyHostToDevice));
    in_padding<<<1, 4>>>(in, fresh(4), 99 + bug);
}

KERNEL set_some(int *out) { out[ID] = 1; }
KERNEL accumulate(int *out) {
    out[ID] += 1;  // uninitialised // initcheck: partly_written
}
CASE(partly_written) {
    int *data = fresh(64);
    set_some<<<1, 64 - bug>>>(data);
    accumulate<<<1, 64>>>(data);
}

KERNEL count_up(int *total) {
    atomicAdd(total, 1);  // uninitialised // initcheck: counter_never_cleared
}
CASE(counter_never_cleared) { count_up<<<2, 64>>>(bug ? fresh(1) : zeros(1)); }

KERNEL from_pool(const int *in, int *out) {
    out[ID] = in[ID];  // uninitialised // initcheck: pool_block_reused
}
CASE(pool_block_reused) {
    int *data = pooled(200);
    set_some<<<1, 200>>>(data);
    CUDA(cudaFreeAsync(data, 0));
    data = pooled(200);
    if (!bug) set_some<<<1, 200>>>(data);
    from_pool<<<1, 200>>>(data, fresh(200));
}

// No line is known for a copy. The padding of a structure need not be written.
struct Padded {
    char flag;
    long value;
};
KERNEL set_fields(volatile Padded *out) { out[ID].flag = 1, out[ID].value = 2; }
CASE(copied_to_the_host) {
    Padded *data = fresh<Padded>(8), host[8];
    set_fields<<<1, 8 - bug>>>(data);
    CUDA(cudaMemcpy(host, data, sizeof host, cudaMemcpyDeviceToHost));
}

// Races.

KERNEL next_round(int *out, int bug) {
    __shared__ int tile[64];
    for (int round = 0; round < 3; round++) {
        tile[ID] = round + ID;  // race // racecheck: overwritten_too_soon
        __syncthreads();
        out[ID] += tile[63 - ID];
        if (!bug) __syncthreads();
    }
}
CASE(overwritten_too_soon) { next_round<<<1, 64>>>(zeros(64), bug); }

KERNEL one_word(int *out, int bug) {
    __shared__ int winner;
    if (ID == 0 || ID == 32 * bug) winner = ID;  // race // racecheck: two_writers
    __syncthreads();
    out[ID] = winner;
}
CASE(two_writers) { one_word<<<1, 64>>>(zeros(64), bug); }

KERNEL in_lockstep(int *out, int bug) {
    __shared__ volatile int tile[32];
    tile[ID] = ID;
    if (!bug) __syncwarp();
    out[ID] = tile[ID ^ 1];  // race // racecheck: within_a_warp
}
CASE(within_a_warp) { in_lockstep<<<1, 32>>>(zeros(32), bug); }

KERNEL warp_barrier_only(int *out, int distance) {
    __shared__ int tile[64];
    tile[ID] = ID;
    __syncwarp();
    out[ID] = tile[ID ^ distance];  // race // racecheck: across_warps
}
CASE(across_warps) { warp_barrier_only<<<1, 64>>>(zeros(64), bug ? 32 : 16); }

KERNEL half_warps(int *out, int distance) {
    __shared__ int tile[32];
    tile[ID] = ID;
    cooperative_groups::tiled_partition<16>(cooperative_groups::this_thread_block()).sync();
    out[ID] = tile[ID ^ distance];  // race // racecheck: across_tiles
}
CASE(across_tiles) { half_warps<<<1, 32>>>(zeros(32), bug ? 16 : 8); }

KERNEL after_shuffle(int *out, int bug) {
    __shared__ int tile[32];
    tile[ID] = ID;
    int other = __shfl_xor_sync(ALL, out[ID], 1);
    if (!bug) __syncwarp();
    out[ID] = tile[ID ^ 1] + other;  // race // racecheck: shuffle_is_no_barrier
}
CASE(shuffle_is_no_barrier) { after_shuffle<<<1, 32>>>(zeros(32), bug); }

KERNEL single_bytes(int *out, int bug) {
    __shared__ char flags[4];
    if (ID < 4) flags[ID] = ID;
    if (!bug) __syncthreads();
    if (ID == 3) *out = flags[*out];  // race // racecheck: neighbouring_bytes
}
CASE(neighbouring_bytes) { single_bytes<<<1, 32>>>(zeros(1), bug); }

KERNEL early_reader(int *out, int bug) {
    __shared__ int value;
    if (ID == 0) value = 1;
    __syncthreads();
    out[ID] = value;
    if (bug) __syncwarp();
    else __syncthreads();
    if (ID == 63) value = 2;  // race // racecheck: reader_in_another_warp
    __syncthreads();
    out[ID] += value;
}
CASE(reader_in_another_warp) { early_reader<<<8, 64>>>(zeros(64), bug); }

KERNEL cleared_by_first(int *out, int bug) {
    __shared__ int total;
    if (ID == 0) total = 0;
    if (!bug) __syncthreads();
    atomicAdd(&total, 1);  // race // racecheck: atomic_before_clearing
    __syncthreads();
    out[ID] = total;
}
CASE(atomic_before_clearing) { cleared_by_first<<<1, 32>>>(zeros(32), bug); }

KERNEL tickets(int *out, int bug) {
    __shared__ int next, tile[64];
    if (ID == 0) next = 0;
    __syncthreads();
    tile[ID] = ID;
    if (!bug) __syncthreads();
    int ticket = atomicAdd(&next, 1);
    out[ticket] = tile[ID ^ 1];  // race // racecheck: atomic_is_no_barrier
}
CASE(atomic_is_no_barrier) { tickets<<<1, 64>>>(zeros(64), bug); }

KERNEL pairs_of_warps(int *out, int distance) {
    __shared__ int tile[128];
    tile[ID] = ID;
    asm volatile("bar.sync %0, 64;" ::"r"(1 + ID / 64) : "memory");
    out[ID] = tile[ID ^ distance];  // race // racecheck: across_counted_barriers
}
CASE(across_counted_barriers) { pairs_of_warps<<<1, 128>>>(zeros(128), bug ? 64 : 32); }

__device__ unsigned in_shared(const void *pointer) { return __cvta_generic_to_shared(pointer); }

KERNEL arrive_then_write(int *out, int bug) {
    __shared__ unsigned long long barrier;
    __shared__ int tile[64];
    unsigned long long token;
    if (ID == 0) asm volatile("mbarrier.init.shared.b64 [%0], 64;" ::"r"(in_shared(&barrier)) : "memory");
    __syncthreads();
    if (!bug) tile[ID] = ID;
    asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(token) : "r"(in_shared(&barrier)) : "memory");
    if (bug) tile[ID] = ID + 1;
    for (int done = 0; !done;)
        asm volatile("{ .reg .pred p; mbarrier.test_wait.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                     : "=r"(done) : "r"(in_shared(&barrier)), "l"(token) : "memory");
    out[ID] = tile[63 - ID];  // race // racecheck: written_after_arrival
}
CASE(written_after_arrival) { arrive_then_write<<<1, 64>>>(zeros(64), bug); }

KERNEL copy_in_flight(const int *in, int *out, int bug) {
    __shared__ int tile[2][64];
    for (int stage = 0; stage < 2; stage++) {
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(in_shared(&tile[stage][ID])), "l"(in + ID) : "memory");
        asm volatile("cp.async.commit_group;" ::: "memory");
    }
    asm volatile("cp.async.wait_group 1;" ::: "memory");
    __syncthreads();
    out[ID] = tile[bug][63 - ID];  // race // racecheck: copy_not_waited_for
    asm volatile("cp.async.wait_all;" ::: "memory");
}
CASE(copy_not_waited_for) { copy_in_flight<<<1, 64>>>(zeros(64), zeros(64), bug); }

KERNEL matrix_rows(int *out, int bug) {
    __shared__ __align__(16) int tile[64];
    tile[ID] = ID;
    if (!bug) __syncthreads();
    unsigned row = in_shared(&tile[(ID & 32 ^ 32) + ID % 8 * 4]), word;
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(word) : "r"(row) : "memory");  // race // racecheck: matrix_without_barrier
    out[ID] = word;
}
CASE(matrix_without_barrier) { matrix_rows<<<1, 64>>>(zeros(64), bug); }

KERNEL matrix_tile(float *out) {
    using namespace nvcuda::wmma;
    fragment<accumulator, 16, 16, 16, float> sums;
    load_matrix_sync(sums, out, 16, mem_row_major);  // out-of-bounds // memcheck: matrix_past_the_end
    for (float value : sums.x) out[ID] += value;
}
CASE(matrix_past_the_end) { matrix_tile<<<1, 32>>>(zeros<float>(256 - 8 * bug)); }

// Barriers and warp operations.

KERNEL shuffle_outside(int *out, unsigned mask) {
    out[ID] = __shfl_sync(mask, ID, 0);  // wrong-mask // synccheck: shuffle_outside_its_mask
}
CASE(shuffle_outside_its_mask) { shuffle_outside<<<1, 32>>>(zeros(32), ALL >> bug); }

KERNEL vote_outside(int *out, unsigned mask) {
    if (ID >= 32) out[ID] = __ballot_sync(mask, ID & 1);  // wrong-mask // synccheck: vote_in_the_second_warp
}
CASE(vote_in_the_second_warp) { vote_outside<<<1, 64>>>(zeros(64), ALL << bug); }

KERNEL half_shuffle(int *out, unsigned mask) {
    int value = ID;
    if (ID < 16) value = __shfl_xor_sync(mask, value, 1);  // missing-thread // synccheck: mask_too_wide
    out[ID] = value;
}
CASE(mask_too_wide) { half_shuffle<<<1, 32>>>(zeros(32), bug ? ALL : 0xffff); }

KERNEL part_of_a_warp(int *out, int count) {
    if (ID < count) __syncthreads();  // missing-thread // synccheck: barrier_for_some_lanes
    out[ID] = 1;
}
CASE(barrier_for_some_lanes) { part_of_a_warp<<<1, 64>>>(zeros(64), 64 - 16 * bug); }

KERNEL one_of_two_warps(int *out, int count) {
    if (ID < count) __syncthreads();  // missing-thread // synccheck: barrier_for_one_warp
    out[ID] = 1;
}
CASE(barrier_for_one_warp) { one_of_two_warps<<<1, 64>>>(zeros(64), 64 - 32 * bug); }

KERNEL uneven_rounds(int *out, int count) {
    int sum = 0;
#pragma unroll 1
    for (int i = ID; i < count; i += 64) {
        sum += out[ID];
        __syncthreads();  // missing-thread // synccheck: barrier_in_uneven_loop
    }
    out[ID] = sum;
}
CASE(barrier_in_uneven_loop) { uneven_rounds<<<1, 64>>>(zeros(64), 192 - 8 * bug); }

KERNEL two_barriers(int *out, int count) {
    if (ID < count) {
        out[ID] = 1;
        __syncthreads();  // missing-thread // synccheck: different_barriers
        out[ID] += 2;
    } else {
        __syncthreads();
        atomicAdd(out, 1);
    }
}
CASE(different_barriers) { two_barriers<<<1, 64>>>(zeros(64), 64 - 16 * bug); }

// These are right either way.

KERNEL leave_early(int *out, int count) {
    __shared__ int tile[128];
    for (int round = 0; round < count / 20; round++) {
        if (ID >= count >> round) {
            out[ID] = -1;
            return;
        }
        tile[ID] = __popc(__ballot_sync(ALL, ID & 1));
        if (count > 1000) __syncthreads();
        __syncthreads();
        out[ID] = tile[0];
        __syncthreads();
    }
}
CASE(threads_that_exit) { leave_early<<<1, 128>>>(zeros(128), 100); }

KERNEL __launch_bounds__(16) one_wave(int *out) {
    __shared__ int tile[16];
    tile[ID] = ID;
    __syncthreads();
    if (ID < 2) {
        tile[ID] += tile[15 - ID];
        __syncwarp();
    }
    if (ID == 0) *out = tile[1];
}
CASE(small_block_and_idle_lanes) { one_wave<<<1, 16>>>(zeros(1)); }

struct Large {
    int values[20];
};
__device__ __noinline__ int pick(Large large, int index) { return large.values[index]; }
__device__ int descend(int depth, int *above) {
    int own[3] = {depth, *above, 1};
    return depth ? descend(depth - 1, own + depth % 3) + own[depth % 2] : *above;
}
KERNEL many_frames(int *out, Large large) { out[ID] = pick(large, ID % 20) + descend(ID % 4, large.values + ID % 20); }
CASE(frames_and_parameters) { many_frames<<<1, 64>>>(zeros(64), {}); }

KERNEL locked(int *out) {
    __shared__ int lock, total;
    if (ID == 0) lock = total = 0;
    __syncthreads();
    while (atomicCAS(&lock, 0, 1)) {}
    __threadfence_block();
    total += 1;
    __threadfence_block();
    atomicExch(&lock, 0);
    __syncthreads();
    out[ID] = total;
}
CASE(lock_with_fences) { locked<<<1, 96>>>(zeros(96)); }
