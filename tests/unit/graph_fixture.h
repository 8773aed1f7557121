/* An empty graph on the first device of the pool of fixture.h, as a test's state. */
#pragma once

#include "core/graph/plan.h"
#include "core/graph/reduce.h"
#include "tests/unit/fixture.h"

struct graph_fixture {
    struct graph graph; /* first, so that the state is the graph too */
    struct graph_context context;
    struct backend backend; /* the pool's, for a test to change */
    struct fft_set ffts;
    struct arena arena;
    struct error err;
};

int graph_fixture_open(void **state);
int graph_fixture_close(void **state);

#define GRAPH_TEST(test)                                                                           \
    cmocka_unit_test_setup_teardown(test, graph_fixture_open, graph_fixture_close)

/* A float64 matrix without data, on a device, or in main memory for NULL. */
struct tensor *matrix_on(struct graph *graph, struct device *device, int64_t rows, int64_t columns);
/* The same, on the graph's device. */
struct tensor *matrix(struct graph *graph, int64_t rows, int64_t columns);
void keep(struct tensor *x);
