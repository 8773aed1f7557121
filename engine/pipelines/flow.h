/* Moves a pipeline's blocks through three stages, each on its own thread, so that one block is
 * uploaded while the last is computed and the one before is downloaded. A stage that waits holds
 * back those before it, and in the end the source. One thread at a time may call. */
#pragma once

#include "engine/pipelines/pipeline.h"

/* Opens the ports, and sets pipeline->flow. Call flow_destroy even if this fails. */
bool flow_start(struct pipeline *pipeline, struct error *err);
/* Tells the threads to end, and drops the blocks that are under way. */
void flow_stop(struct pipeline *pipeline);
/* Stops it too, and returns once its endpoints and memory are free. */
void flow_destroy(struct pipeline *pipeline);
