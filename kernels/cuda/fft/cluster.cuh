/* The blocks of a cluster reach each other's shared memory, from sm_90 on. */
#pragma once

#include "types.cuh"

/* That block's counterpart of a place in this one's shared memory. */
template <class T>
__forceinline__ T *in_block(unsigned block, T *own)
{
    uint32 address = uint32(__cvta_generic_to_shared(own));
    T *other;

    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(block));
    asm("cvta.shared::cluster.u64 %0, %1;" : "=l"(other) : "l"(uint64(address)));
    return other;
}

/* Waits for the block, or else for the whole cluster. */
template <bool IS_NEAR>
__forceinline__ void synchronize()
{
    if constexpr (IS_NEAR)
        __syncthreads();
    else
        asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

/* As that, for writers that need only know that the others have started, and are done reading. The
 * cluster's own fence would reach as far as global memory. */
template <bool IS_NEAR>
__forceinline__ void await_readers()
{
    __syncthreads();
    if constexpr (!IS_NEAR)
        asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}
