/* The open pipelines of every namespace, by name. Any thread may call. */
#pragma once

#include "engine/pipelines/pipeline.h"

struct pipelines;

struct pipelines *pipelines_create(struct job_runner runner, struct error *err);
/* Closes those that are open. */
void pipelines_destroy(struct pipelines *pipelines);

/* These two return the pipeline's info. */
struct value *pipelines_open(struct pipelines *pipelines, const struct request *request,
                             const struct pipeline_args *args, struct error *err);
struct value *pipelines_close(struct pipelines *pipelines, const struct request *request,
                              const char *name, struct error *err);
/* The infos of the caller's namespace, by name. */
struct value *pipelines_list(struct pipelines *pipelines, const struct request *request);
void pipelines_close_all(struct pipelines *pipelines);

struct pipeline_census {
    int64_t in_state[PIPELINE_STATES];
    int64_t totals[PIPELINE_COUNTERS]; /* with those of pipelines that have closed */
};

/* Call it now and then, since it also empties the queues in which libzmq reports on peers. */
struct pipeline_census pipelines_census(struct pipelines *pipelines);
