/* Plants each kind of mistake, in a process of its own, and expects the shim to end that. */
#include <cublas_v2.h>
#include <cufftXt.h>
#include <cusolverDn.h>
#include <nccl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/util.h"
#include "kernels/cuda/cuda_backend.h"
#include "kernels/cuda/runtime/memory.h"
#include "kernels/cuda/runtime/stream.h"
#include "tests/shim/shim.h"
#include "tests/unit/unit.h"

/* Everything is made for GPUs 1 and 2, and the thread is left on 2. */
struct gpu {
    struct backend_device *device;
    struct backend_stream *stream;
    struct backend_event *event;
    void *data;
    cufftHandle plan;
    cublasHandle_t blas;
    cusolverDnHandle_t solver;
};

static struct gpu other, own;
static struct error err;

static void open_gpu(struct gpu *gpu, int ordinal)
{
    struct device_facts facts;

    gpu->device = cuda_backend.open(ordinal, &facts, &err);
    gpu->stream = cuda_stream_create(gpu->device, false, &err);
    gpu->event = cuda_event_create(gpu->device, &err);
    /* The shim overlooks addresses that are just above a multiple of 4 GiB. */
    gpu->data = (char *)cuda_alloc(gpu->stream, 4 * MIB, &err);
    while ((uint32_t)(uintptr_t)gpu->data < MIB)
        gpu->data = (char *)gpu->data + MIB;
    cufftCreate(&gpu->plan);
    cublasCreate(&gpu->blas);
    cusolverDnCreate(&gpu->solver);
}

static void fill(const struct gpu *prepared_on, void *data)
{
    const struct expr ones = {.shape = {1, {8}},
                              .node_count = 1,
                              .scalar_count = 1,
                              .nodes = {{EXPR_SCALAR, DTYPE_INT64}}};
    const struct map_work work = {&ones, {data, DTYPE_INT64, ones.shape, {1}}};
    struct launch launch = {prepared_on->device};

    cuda_backend.kernels[KERNEL_MAP](&launch, &work, &err);
    cuda_backend.launch_await(&launch, INT64_MAX, &err);
    launch.device = own.device;
    launch.stream = own.stream;
    cuda_backend.kernels[KERNEL_MAP](&launch, &work, &err);
}

static void gather(cudaStream_t stream, void *data)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclUniqueId id;
    ncclComm_t comm;

    config.blocking = 0;
    ncclGetUniqueId(&id);
    ncclCommInitRankConfig(&comm, 1, id, 0, &config);
    ncclAllGather(data, own.data, 8, ncclUint8, comm, stream);
}

static void multiply(cublasHandle_t blas, const float *a)
{
    const float one = 1;

    cublasSgemm_64(blas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, a, 1, own.data, 1, &one, own.data,
                   1);
}

/* Each is right when `gpu` is the thread's, and wrong when it is the other. */
#define USES(X)                                                                                    \
    X(stream, "stream", cudaStreamSynchronize(gpu->stream->handle))                                \
    X(event, "event", cuda_event_record(gpu->event, own.stream, &err))                             \
    X(pool, "pool",                                                                                \
      cudaMallocFromPoolAsync(&(void *){0}, 8, gpu->device->pool, own.stream->handle))             \
    X(free, "memory", cuda_free(own.stream, cuda_alloc(gpu->stream, 8, &err), 8))                  \
    X(copy, "memory",                                                                              \
      cudaMemcpyAsync(own.data, gpu->data, 8, cudaMemcpyDefault, own.stream->handle))              \
    X(peer_copy, "memory", cudaMemcpyPeerAsync(own.data, 2, gpu->data, 2, 8, own.stream->handle))  \
    X(kernel, "kernel", fill(gpu, own.data))                                                       \
    X(kernel_argument, "memory", fill(&own, gpu->data))                                            \
    X(plan, "plan", cufftXtExec(gpu->plan, own.data, own.data, CUFFT_FORWARD))                     \
    X(plan_data, "memory", cufftXtExec(own.plan, gpu->data, own.data, CUFFT_FORWARD))              \
    X(blas, "handle", multiply(gpu->blas, own.data))                                               \
    X(blas_data, "memory", multiply(own.blas, gpu->data))                                          \
    X(solver, "handle", cusolverDnSetStream(gpu->solver, own.stream->handle))                      \
    X(solver_stream, "stream", cusolverDnSetStream(own.solver, gpu->stream->handle))               \
    X(nccl_stream, "stream", gather(gpu->stream->handle, own.data))                                \
    X(nccl_data, "memory", gather(own.stream->handle, gpu->data))

#define X(name, thing, call)                                                                       \
    static void use_##name(const struct gpu *gpu)                                                  \
    {                                                                                              \
        call;                                                                                      \
    }
USES(X)
#undef X

static const struct {
    void (*use)(const struct gpu *gpu);
    const char *complaint;
} uses[] = {
#define X(name, thing, call) {use_##name, "the " thing " of GPU 1 is used on GPU 2"},
    USES(X)
#undef X
};

/* Returns the status of the process, and what it printed. */
static int run_alone(void (*use)(const struct gpu *), const struct gpu *gpu, char said[static 400])
{
    int ends[2], status;

    assert_int_equal(pipe(ends), 0);
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        dup2(ends[1], STDERR_FILENO);
        shim.forwards = false;
        if (gpu) {
            open_gpu(&other, 1);
            open_gpu(&own, 2);
        }
        use(gpu);
        _exit(0);
    }
    close(ends[1]);
    assert_int_equal(waitpid(child, &status, 0), child);
    const ssize_t length = read(ends[0], said, 399);
    said[MAX(length, 0)] = '\0';
    close(ends[0]);
    return status;
}

static void assert_caught(void (*use)(const struct gpu *), const struct gpu *gpu,
                          const char *complaint)
{
    char said[400];
    const int status = run_alone(use, gpu, said);

    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGABRT || !strstr(said, complaint))
        fail_msg("expected \"%s\", and got status %d with \"%s\"", complaint, status, said);
}

static void test_what_belongs_to_another_gpu_is_caught(NO_STATE)
{
    for (size_t i = 0; i < COUNT_OF(uses); i++)
        assert_caught(uses[i].use, &other, uses[i].complaint);
}

static void test_what_belongs_to_the_gpu_passes(NO_STATE)
{
    char said[400];

    for (size_t i = 0; i < COUNT_OF(uses); i++) {
        const int status = run_alone(uses[i].use, &own, said);

        assert_string_equal(said, "");
        assert_int_equal(status, 0);
    }
}

static void free_pinned(const struct gpu *unused)
{
    (void)unused;
    cudaFreeHost(NULL);
}

static void test_a_call_from_a_thread_without_a_gpu_is_caught(NO_STATE)
{
    assert_caught(free_pinned, NULL, "makes a context on GPU 0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_belongs_to_another_gpu_is_caught),
        cmocka_unit_test(test_what_belongs_to_the_gpu_passes),
        cmocka_unit_test(test_a_call_from_a_thread_without_a_gpu_is_caught),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
