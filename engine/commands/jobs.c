/* Following and cancelling calls that were made with `async`. */
#include "engine/calls/jobs.h"
#include "engine/commands/command.h"

struct job_args {
    const char *id;
    int64_t limit;
};

static struct value *serve_job(const struct command_call *call, struct error *err)
{
    return jobs_report(call->engine->jobs, call->request,
                       ((const struct job_args *)call->call.args)->id, call->call.op->variant, err);
}

static struct value *serve_jobs(const struct command_call *call, struct error *err)
{
    const struct job_args *args = call->call.args;
    struct value *result = value_new(call->arena, VALUE_OBJECT);

    (void)err;
    value_set(result, "jobs", jobs_list(call->engine->jobs, call->request, args->limit));
    return result;
}

static const struct param job_params[] = {
    {PARAM(job_args, id, PARAM_STRING), .required = true, .doc = "The `job` of an async call."},
    {0},
};

static const struct param list_params[] = {
    {PARAM(job_args, limit, PARAM_INT), AT_LEAST(1), .fallback = 100, .doc = "The most to list."},
    {0},
};

const struct command job_commands[] = {
    {{"job", "Give a job's state and progress, and its reply once it has finished.",
      "{\"id\": \"ID\"}", job_params, sizeof(struct job_args)},
     serve_job},
    {{"job_cancel", "Cancel a job, or forget one that has finished.", "{\"id\": \"ID\"}",
      job_params, sizeof(struct job_args), .variant = "cancels"},
     serve_job},
    {{"jobs", "List jobs, the newest first.", "{}", list_params, sizeof(struct job_args)},
     serve_jobs},
    {{0}},
};
