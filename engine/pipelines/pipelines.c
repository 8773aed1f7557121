#include "engine/pipelines/pipelines.h"

#include <stdlib.h>
#include <string.h>

#include "engine/pipelines/flow.h"

/* More than an info takes. Room for it comes first, so that a change is never followed by a
 * failure.
 */
#define INFO_BYTES (8 * KIB)

struct pipelines {
    struct job_runner runner;
    pthread_mutex_t mutex; /* guards the list, and the counts of its pipelines' ports */
    struct link open;      /* by name */
    _Atomic int64_t totals[PIPELINE_COUNTERS];
};

static struct pipeline *pipeline_of(struct link *link)
{
    return LINK_OWNER(link, struct pipeline, link);
}

static struct name_space *space_of(const struct pipeline *pipeline)
{
    return pipeline->request.caller.space;
}

struct pipelines *pipelines_create(struct job_runner runner, struct error *err)
{
    struct pipelines *pipelines = calloc(1, sizeof *pipelines);

    if (!pipelines) {
        error_no_memory(err);
        return NULL;
    }
    pipelines->runner = runner;
    pthread_mutex_init(&pipelines->mutex, NULL);
    link_init(&pipelines->open);
    return pipelines;
}

void pipelines_destroy(struct pipelines *pipelines)
{
    if (!pipelines)
        return;
    pipelines_close_all(pipelines);
    pthread_mutex_destroy(&pipelines->mutex);
    free(pipelines);
}

/* For one that is in no list. */
static void dispose(struct pipeline *pipeline)
{
    flow_destroy(pipeline);
    share_return(&space_of(pipeline)->share, LIMIT_PIPELINES, 1);
    pipeline_destroy(pipeline);
}

/* Another namespace would take frames that are not its own, and a second bind of an ipc:// path
 * would take the path. A port that binds `*` has its real number by now, and so matches nothing. */
static bool check_endpoints(const struct pipeline *fresh, const struct pipeline *other,
                            struct error *err)
{
    for (const struct port *port = fresh->ports; port < fresh->ports + PORT_SIDES; port++)
        for (const struct port *taken = other->ports; taken < other->ports + PORT_SIDES; taken++)
            if (port_exists(port) && strcmp(port->endpoint, taken->endpoint) == 0 &&
                (space_of(fresh) != space_of(other) || (port->binds && taken->binds)))
                return error_set(err, ERROR_CONFLICT, port_name(port),
                                 "another pipeline uses the endpoint %s", port->endpoint);
    return true;
}

/* Needs the mutex. */
static bool add(struct pipelines *pipelines, struct pipeline *fresh, struct error *err)
{
    struct link *later = &pipelines->open;

    for (struct link *link = pipelines->open.next; link != &pipelines->open; link = link->next) {
        const struct pipeline *other = pipeline_of(link);
        const int order = strcmp(other->name, fresh->name);

        if (order == 0 && space_of(other) == space_of(fresh))
            return error_set(err, ERROR_CONFLICT, "name",
                             "the pipeline \"%s\" is open already; close it first", fresh->name);
        if (!check_endpoints(fresh, other, err))
            return false;
        if (order > 0 && later == &pipelines->open)
            later = link;
    }
    fresh->totals = pipelines->totals;
    if (!flow_start(fresh, err))
        return false;
    list_append(later, &fresh->link);
    return true;
}

struct value *pipelines_open(struct pipelines *pipelines, const struct request *request,
                             const struct pipeline_args *args, struct error *err)
{
    struct share *share = &request->caller.space->share;

    if (!share_take(share, LIMIT_PIPELINES, 1, err))
        return NULL;
    struct pipeline *pipeline = pipeline_create(pipelines->runner, request, args, err);
    if (!pipeline) {
        share_return(share, LIMIT_PIPELINES, 1);
        return NULL;
    }
    pthread_mutex_lock(&pipelines->mutex);
    const bool ok = (arena_reserve(request->arena, INFO_BYTES) || error_no_memory(err)) &&
                    add(pipelines, pipeline, err);
    struct value *info = ok ? pipeline_describe(request->arena, pipeline) : NULL;
    pthread_mutex_unlock(&pipelines->mutex);
    if (!ok)
        dispose(pipeline);
    return info;
}

struct value *pipelines_close(struct pipelines *pipelines, const struct request *request,
                              const char *name, struct error *err)
{
    struct pipeline *found = NULL;

    if (!arena_reserve(request->arena, INFO_BYTES))
        return NULL;
    pthread_mutex_lock(&pipelines->mutex);
    for (struct link *link = pipelines->open.next; link != &pipelines->open; link = link->next)
        if (space_of(pipeline_of(link)) == request->caller.space &&
            strcmp(pipeline_of(link)->name, name) == 0)
            found = pipeline_of(link);
    if (found)
        link_remove(&found->link);
    pthread_mutex_unlock(&pipelines->mutex);
    if (!found) {
        error_record(err, ERROR_NOT_FOUND, "name", "there is no pipeline named \"%s\"", name);
        return NULL;
    }
    pipeline_state(found); /* for the last counts of its ports */
    flow_destroy(found);
    struct value *info = pipeline_describe(request->arena, found);
    dispose(found);
    return info;
}

struct value *pipelines_list(struct pipelines *pipelines, const struct request *request)
{
    struct value *infos = value_new(request->arena, VALUE_LIST);

    pthread_mutex_lock(&pipelines->mutex);
    for (struct link *link = pipelines->open.next; link != &pipelines->open; link = link->next)
        if (space_of(pipeline_of(link)) == request->caller.space)
            value_append(infos, pipeline_describe(request->arena, pipeline_of(link)));
    pthread_mutex_unlock(&pipelines->mutex);
    return infos;
}

/* All are told first, so that they wind down side by side. */
void pipelines_close_all(struct pipelines *pipelines)
{
    struct link closing;

    pthread_mutex_lock(&pipelines->mutex);
    list_append(&pipelines->open, &closing);
    link_remove(&pipelines->open);
    pthread_mutex_unlock(&pipelines->mutex);
    for (struct link *link = closing.next; link != &closing; link = link->next)
        flow_stop(pipeline_of(link));
    for (struct link *link = closing.next, *next; link != &closing; link = next) {
        next = link->next;
        dispose(pipeline_of(link));
    }
}

struct pipeline_census pipelines_census(struct pipelines *pipelines)
{
    struct pipeline_census census = {0};

    pthread_mutex_lock(&pipelines->mutex);
    for (struct link *link = pipelines->open.next; link != &pipelines->open; link = link->next)
        census.in_state[pipeline_state(pipeline_of(link))]++;
    pthread_mutex_unlock(&pipelines->mutex);
    for (int i = 0; i < PIPELINE_COUNTERS; i++)
        census.totals[i] = pipelines->totals[i];
    return census;
}
