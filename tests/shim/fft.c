/* cuFFT's plans, on one GPU and on several. */
#include <cufftXt.h>
#include <stdatomic.h>
#include <string.h>

#include "core/base/util.h"
#include "tests/shim/owners.h"

enum { MOCK_SCRATCH_BYTES = 1024 };

static struct owned check_plan(const char *call, cufftHandle plan)
{
    const struct owned owned = owners_get(call, OWNED_PLAN, (uintptr_t)plan);

    if (owned.member_count == 0)
        owners_check(call, OWNED_PLAN, (uintptr_t)plan);
    return owned;
}

/* A multi-GPU plan leaves the thread on another GPU. */
static cufftResult visit_members(const struct owned *plan, cufftResult status)
{
    if (plan->member_count > 0)
        shim_switch_gpu(plan->members[plan->member_count - 1]);
    return status;
}

STAND_IN(cufftResult, cufftCreate, cufftHandle *plan)
{
    static atomic_int last;

    shim_load_code("cufftCreate");
    *plan = ++last;
    const cufftResult status = FORWARD(cufftCreate, plan);
    if (status == CUFFT_SUCCESS)
        owners_put(&(struct owned){OWNED_PLAN, (uintptr_t)*plan, shim_current_gpu("cufftCreate")});
    return status;
}

STAND_IN(cufftResult, cufftDestroy, cufftHandle plan)
{
    const struct owned owned = check_plan("cufftDestroy", plan);

    shim_await_idle();
    owners_remove("cufftDestroy", OWNED_PLAN, (uintptr_t)plan);
    return visit_members(&owned, FORWARD(cufftDestroy, plan));
}

STAND_IN(cufftResult, cufftSetAutoAllocation, cufftHandle plan, int allocates)
{
    check_plan("cufftSetAutoAllocation", plan);
    return FORWARD(cufftSetAutoAllocation, plan, allocates);
}

STAND_IN(cufftResult, cufftXtMakePlanMany, cufftHandle plan, int rank, long long *lengths,
         long long *in_lengths, long long in_stride, long long in_distance, cudaDataType in_type,
         long long *out_lengths, long long out_stride, long long out_distance,
         cudaDataType out_type, long long batch, size_t *scratch_bytes, cudaDataType type)
{
    check_plan("cufftXtMakePlanMany", plan);
    if (!shim.forwards)
        *scratch_bytes = MOCK_SCRATCH_BYTES;
    return FORWARD(cufftXtMakePlanMany, plan, rank, lengths, in_lengths, in_stride, in_distance,
                   in_type, out_lengths, out_stride, out_distance, out_type, batch, scratch_bytes,
                   type);
}

STAND_IN(cufftResult, cufftSetStream, cufftHandle plan, cudaStream_t stream)
{
    check_plan("cufftSetStream", plan);
    owners_check_stream("cufftSetStream", stream);
    return FORWARD(cufftSetStream, plan, stream);
}

STAND_IN(cufftResult, cufftSetWorkArea, cufftHandle plan, void *scratch)
{
    owners_check_resident("cufftSetWorkArea", scratch, check_plan("cufftSetWorkArea", plan).gpu);
    return FORWARD(cufftSetWorkArea, plan, scratch);
}

STAND_IN(cufftResult, cufftXtExec, cufftHandle plan, void *in, void *out, int direction)
{
    const int gpu = check_plan("cufftXtExec", plan).gpu;

    owners_check_address("cufftXtExec", (uintptr_t)in, gpu);
    owners_check_address("cufftXtExec", (uintptr_t)out, gpu);
    return FORWARD(cufftXtExec, plan, in, out, direction);
}

STAND_IN(cufftResult, cufftXtSetGPUs, cufftHandle plan, int count, int *gpus)
{
    struct owned owned = check_plan("cufftXtSetGPUs", plan);
    int all_first[SHIM_MAX_GPUS] = {0};

    owned.member_count = count;
    memcpy(owned.members, gpus, (size_t)count * sizeof *gpus);
    owners_put(&owned);
    return FORWARD(cufftXtSetGPUs, plan, count, all_first);
}

STAND_IN(cufftResult, cufftMakePlanMany64, cufftHandle plan, int rank, long long *lengths,
         long long *in_lengths, long long in_stride, long long in_distance, long long *out_lengths,
         long long out_stride, long long out_distance, cufftType type, long long batch,
         size_t *scratch_bytes)
{
    const struct owned owned = check_plan("cufftMakePlanMany64", plan);

    for (int i = 0; !shim.forwards && i < MAX(owned.member_count, 1); i++)
        scratch_bytes[i] = MOCK_SCRATCH_BYTES;
    return visit_members(&owned, FORWARD(cufftMakePlanMany64, plan, rank, lengths, in_lengths,
                                         in_stride, in_distance, out_lengths, out_stride,
                                         out_distance, type, batch, scratch_bytes));
}

/* Every member reads and writes every piece. */
static void check_pieces(const char *call, const struct owned *plan, void *const *pieces)
{
    for (int i = 0; i < plan->member_count; i++) {
        if (owners_memory_gpu((uintptr_t)pieces[i]) >= 0)
            owners_check_resident(call, pieces[i], plan->members[i]);
        for (int j = 0; j < plan->member_count; j++)
            owners_check_address(call, (uintptr_t)pieces[i], plan->members[j]);
    }
}

STAND_IN(cufftResult, cufftXtSetWorkArea, cufftHandle plan, void **scratch)
{
    const struct owned owned = check_plan("cufftXtSetWorkArea", plan);

    check_pieces("cufftXtSetWorkArea", &owned, scratch);
    return FORWARD(cufftXtSetWorkArea, plan, scratch);
}

/* cuFFT writes to descriptors, so the caller's are changed for the call, and then changed back. */
static void enter_descriptors(const char *call, const struct owned *plan, cudaXtDesc *const both[2])
{
    for (int i = 0; i < 2; i++) {
        if (both[i]->nGPUs != plan->member_count ||
            memcmp(both[i]->GPUs, plan->members, (size_t)plan->member_count * sizeof(int)) != 0)
            shim_fail(call, "the descriptor's GPUs are not the plan's");
        check_pieces(call, plan, both[i]->data);
    }
    for (int i = 0; i < 2; i++)
        memset(both[i]->GPUs, 0, sizeof both[i]->GPUs);
}

static cufftResult leave_descriptors(const struct owned *plan, cudaXtDesc *const both[2],
                                     cufftResult status)
{
    for (int i = 0; i < 2; i++)
        memcpy(both[i]->GPUs, plan->members, (size_t)plan->member_count * sizeof(int));
    return visit_members(plan, status);
}

STAND_IN(cufftResult, cufftXtExecDescriptor, cufftHandle plan, cudaLibXtDesc *in,
         cudaLibXtDesc *out, int direction)
{
    const struct owned owned = check_plan("cufftXtExecDescriptor", plan);
    cudaXtDesc *const both[] = {in->descriptor, out->descriptor};

    enter_descriptors("cufftXtExecDescriptor", &owned, both);
    shim_trace("multi-gpu-fft", owned.gpu);
    return leave_descriptors(&owned, both,
                             FORWARD(cufftXtExecDescriptor, plan, in, out, direction));
}

STAND_IN(cufftResult, cufftXtMemcpy, cufftHandle plan, void *to, void *from, cufftXtCopyType type)
{
    if (type != CUFFT_COPY_DEVICE_TO_DEVICE)
        shim_fail("cufftXtMemcpy", "the shim knows only copies between descriptors");
    const struct owned owned = check_plan("cufftXtMemcpy", plan);
    cudaXtDesc *const both[] = {((cudaLibXtDesc *)to)->descriptor,
                                ((cudaLibXtDesc *)from)->descriptor};

    enter_descriptors("cufftXtMemcpy", &owned, both);
    return leave_descriptors(&owned, both, FORWARD(cufftXtMemcpy, plan, to, from, type));
}
