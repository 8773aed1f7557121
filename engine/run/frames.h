/* The frames that hold a tiling's tiles on its devices, and the copies that fill and empty them.
 * Copies run on the devices' copy streams, beside the steps. One thread at a time. */
#pragma once

#include "core/graph/streaming/tiling.h"

struct frame {
    enum { FRAME_EMPTY, FRAME_CLEAN, FRAME_OPEN } state; /* an open one differs from its array */
    struct region region;
    struct device *device;
    char *data;
    int64_t last_step;
    struct backend_event *used;   /* after its latest upload or step */
    struct backend_event *stored; /* after its latest download */
};

struct frames {
    const struct tiling *tiling;
    const struct invocation *invocation; /* of the tiled task */
    struct frame *items;                 /* those of each of the tiling's devices in turn */
    int count;
    int64_t step; /* counts from 1, over all the devices */
};

/* Call frames_close whatever this returns. */
bool frames_open(struct frames *frames, const struct tiling *tiling,
                 const struct invocation *invocation, struct error *err);
/* The devices must be idle. */
void frames_close(struct frames *frames);

/* The memory after the frames of the device at this position in the tiling's list. */
char *frames_scratch(const struct frames *frames, int position);
char *frames_array(const struct frames *frames, int array);

/* The frame of a tile of the current step. Its contents are there once `used` has passed. */
struct frame *frames_place(struct frames *frames, int position, const struct tile *tile,
                           struct error *err);
/* Sends an open frame to its array, after `used`. */
bool frames_store(struct frames *frames, struct frame *frame, struct error *err);
