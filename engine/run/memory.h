/* The memory of one run: where each slot of its plan is. One thread at a time. */
#pragma once

#include "core/device/buffer.h"
#include "engine/run/execution.h"

struct run_memory {
    const struct plan *plan;
    const struct graph_input *inputs;
    /* By slot. A buffer is a reference, for a slot that the run has made and that has one. */
    char **addresses;
    struct buffer **buffers;
    char *blocks[POOL_MAX_DEVICES];
    bool is_allocated; /* on the devices, at least in part */
    /* In a repetition, passes take turns with two sets of results and two halves of the staging
     * buffer. `spares` has the other set, by slot. Otherwise it is NULL. */
    char **spares;
    size_t staging_shift;
    char *stagings[POOL_MAX_DEVICES]; /* the lanes' buffers, as of when it last took the leases */
};

/* The lists come from the graph's arena, and a failure is recorded there. */
bool run_memory_init(struct run_memory *memory, const struct plan *plan, struct graph *graph);

/* The rest are in the order of a run. */

/* Pinning main memory is slow, so this comes before anything is reserved. */
bool run_memory_make_host_results(struct run_memory *memory, struct error *err);
/* The inputs of devices have been claimed. Any other stays where it is until run_memory_end. */
void run_memory_find_inputs(struct run_memory *memory);
/* Makes the blocks and the results. The lane's stream orders that, or with `is_early` the upload
 * stream. It does nothing the second time. */
bool run_memory_allocate(struct run_memory *memory, bool is_early, struct error *err);
/* Follows each taking of the leases, since a lane's staging buffer changes between holders. */
void run_memory_enter_lanes(struct run_memory *memory);
/* Where a staged slot of the current pass is. */
char *run_memory_staged(const struct run_memory *memory, const struct slot *slot);
/* Makes the spares, once the rest is there. `spares` has been set to a zeroed list. */
bool run_memory_allocate_spares(struct run_memory *memory, struct error *err);
/* Changes to the other set of results. */
void run_memory_swap(struct run_memory *memory);
/* Frees the temporaries in main memory that the task before was the last to use, and makes those
 * that this one is the first to use. The devices are idle. */
bool run_memory_advance(struct run_memory *memory, int task, struct error *err);
/* In the order of the lanes' streams. */
void run_memory_free_blocks(struct run_memory *memory);
/* Gives each result on a device a buffer, and takes its bytes out of the claim. */
bool run_memory_adopt_results(struct run_memory *memory, struct claim *claim, struct error *err);
/* Frees what is on the devices and has no buffer, and lets go of the inputs. */
void run_memory_end(struct run_memory *memory);
/* Releases the buffers. */
void run_memory_clear(struct run_memory *memory);
