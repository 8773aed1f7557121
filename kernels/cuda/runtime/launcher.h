/* Ties a launch to its compiled kernel, and enqueues that kernel's entries. */
#pragma once

#include "core/device/backend.h"
#include "kernels/cuda/runtime/variant.h"

struct grid {
    int64_t blocks;
    int splits; /* the second dimension */
    int threads;
    size_t shared_bytes; /* dynamic; the kernel may declare up to 8 KiB besides */
    int cluster_blocks;  /* that reach each other's shared memory, if there are several */
};

/* A grid of full-sized blocks that take `per_block` of `count` things each. */
struct grid launcher_grid(int64_t count, int64_t per_block);

/* Finds or compiles the kernel, unless the launch has it already. A launch that is preparing does
 * not wait for that. */
bool launcher_bind(struct launch *launch, const struct variant *variant, struct error *err);
enum launch_state launcher_await(struct launch *launch, int64_t until_us, struct error *err);
void launcher_release(struct launch *launch);

/* The next aligned piece of the launch's scratch, counted in `used_bytes`. NULL while preparing. */
void *launcher_take_scratch(const struct launch *launch, size_t *used_bytes, size_t size_bytes);

/* Enqueues the zeroing of the scratch's first bytes, unless the launch is preparing. */
bool launcher_clear_scratch(struct launch *launch, size_t size_bytes, struct error *err);

/* Does nothing while the launch is preparing, or if the grid is empty. The entry's one parameter is
 * a copy of the arguments. */
bool launcher_enqueue_bytes(struct launch *launch, int entry, struct grid grid, void *arguments,
                            size_t size_bytes, struct error *err);
#define launcher_enqueue(launch, entry, grid, arguments, err)                                      \
    launcher_enqueue_bytes(launch, entry, grid, arguments, sizeof *(arguments), err)
