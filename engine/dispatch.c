/* From a request to the thread and the code that run it. */
#include "engine/program/compute.h"
#include "engine/service.h"
#include "engine/stack.h"

struct value *engine_dispatch(struct engine *engine, const struct request *request,
                              struct error *err)
{
    const struct op *op = engine_find_op(request->op, err);
    struct value *reply = NULL;

    if (op == &op_run)
        reply = compute_program(engine, request, err);
    else if (op && op->infer)
        reply = compute_call(engine, request, op, err);
    else if (op)
        reply = service_answer(engine, request, (const struct service *)op, err);
    return !request->arena->exhausted || error_no_memory(err) ? reply : NULL;
}

static int64_t stat_of(const struct value *reply, const char *key)
{
    const struct value *stat = value_find(value_find(reply, "stats"), key);

    return stat ? stat->integer : -1;
}

void engine_observe(struct engine *engine, const struct request *request, const struct value *reply,
                    const struct error *err)
{
    const struct engine_hooks *hooks = &engine->limits.hooks;
    struct error ignored;

    engine->recent_calls++;
    if (!reply)
        engine_note_failure(engine, err);
    if (!hooks->observe)
        return;
    const struct op *op = engine_find_op(request->op, &ignored);
    hooks->observe(hooks->context,
                   &(struct call_record){op ? op->name : NULL, request->caller.tenant->name,
                                         request->id, reply ? NULL : err,
                                         stat_of(reply, "queue_us"), stat_of(reply, "run_us")});
}

/* These keys are bound again with the rest, which is where a bad one is refused. */
static void peek(const struct request *request, const char *key, enum param_kind kind, void *member)
{
    const struct value *value = value_find(request->args, key);
    struct error ignored;

    if (value)
        bind_value(&(struct binder){.err = &ignored}, &(struct param){key, .kind = kind}, value,
                   member);
}

static struct value *route(struct engine *engine, struct request request, struct error *err)
{
    const struct op *op = engine_find_op(request.op, err);
    bool async = false, overwrite = false;
    int64_t timeout_ms = 0;

    if (!op)
        return NULL;
    if (op->infer || op == &op_run) {
        peek(&request, "async", PARAM_BOOL, &async);
        peek(&request, "overwrite", PARAM_BOOL, &overwrite);
        peek(&request, "timeout_ms", PARAM_INT, &timeout_ms);
    }
    if (timeout_ms > 0 || !async)
        request_limit_time(&request, timeout_ms > 0 ? timeout_ms : engine->limits.call_timeout_ms);
    if (async)
        return jobs_submit(engine->jobs, &request, err);
    /* These two have more to say at their deadline: what became of the group, or of the name. */
    if (timeout_ms > 0 && !op->conclude && !overwrite)
        return jobs_run(engine->jobs, &request, err);
    return engine_dispatch(engine, &request, err);
}

struct engine_job engine_job_of(struct engine *engine, const struct request *request,
                                struct error *err)
{
    const struct stack_key *key = stack_key_of(engine, request);

    return (struct engine_job){*request, err, key ? key->hash | 1 : 0, .key = key};
}

void engine_call_together(struct engine *engine, struct engine_job *const *jobs, int count)
{
    const bool lost = engine->lost;

    if (jobs[0]->kind && !lost)
        batcher_run(engine, jobs, count);
    for (int i = 0; i < count; i++) {
        struct engine_job *job = jobs[i];

        if (lost)
            engine_is_alive(engine, job->err); /* for its error */
        else if (!job->kind)
            job->reply = route(engine, job->request, job->err);
        if (job->request.arena->exhausted) {
            error_no_memory(job->err);
            job->reply = NULL;
        }
        if (!value_find(job->reply, "job"))
            engine_observe(engine, &job->request, job->reply, job->err);
    }
}

struct value *engine_call(struct engine *engine, const struct request *request, struct error *err)
{
    struct engine_job job = engine_job_of(engine, request, err);

    engine_call_together(engine, &(struct engine_job *){&job}, 1);
    return job.reply;
}
