#include "tests/unit/graph_fixture.h"

static bool always_proceed(const struct graph_context *context, double progress, struct error *err)
{
    (void)context, (void)progress, (void)err;
    return true;
}

int graph_fixture_open(void **state)
{
    static struct graph_fixture fixture;

    if (fixture_open(state) != 0)
        return -1;
    struct pool *pool = *state;
    fixture = (struct graph_fixture){
        .context = {pool, &fixture.err, .failed_step = -1, .cap_bytes = SIZE_MAX,
                    .ffts = &fixture.ffts, .proceed = always_proceed},
        .backend = *pool->backend,
        .ffts.pool = pool,
    };
    pool->backend = &fixture.backend;
    graph_init(&fixture.graph, &fixture.context, &fixture.arena);
    fixture.graph.device = pool->devices;
    fixture.graph.owns_parameters = true;
    *state = &fixture;
    return 0;
}

int graph_fixture_close(void **state)
{
    struct graph_fixture *fixture = *state;

    arena_clear(&fixture->arena);
    fft_set_release(&fixture->ffts);
    *state = fixture->context.pool;
    return fixture_close(state);
}

struct tensor *matrix_on(struct graph *graph, struct device *device, int64_t rows, int64_t columns)
{
    return tensor_input(graph, &(struct tensor_type){DTYPE_FLOAT64, {2, {rows, columns}}, device},
                        (struct graph_input){0});
}

struct tensor *matrix(struct graph *graph, int64_t rows, int64_t columns)
{
    return matrix_on(graph, graph->device, rows, columns);
}

void keep(struct tensor *x)
{
    assert_true(tensor_output(x, OUTPUT_KEPT) >= 0);
}
