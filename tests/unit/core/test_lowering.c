/* What lowering a graph asks of the backend. */
#include "core/graph/lowering/lower.h"
#include "kernels/cpu/cpu_backend.h"
#include "tests/unit/graph_fixture.h"

enum { STEP_COUNT = 3 };

static int prepared_count, ready_count, released_count;
static enum launch_state last_state; /* that the last launch ends in */

static bool prepare(struct launch *launch, const void *work, struct error *err)
{
    prepared_count++;
    return cpu_backend.kernels[KERNEL_SCAN](launch, work, err);
}

static enum launch_state await(struct launch *launch, int64_t until_us, struct error *err)
{
    const struct timespec until = timespec_from_us(until_us);
    const enum launch_state state = ready_count < STEP_COUNT - 1 ? LAUNCH_READY : last_state;

    (void)launch;
    assert_int_equal(prepared_count, STEP_COUNT);
    ready_count += state == LAUNCH_READY;
    if (state == LAUNCH_PENDING)
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    else if (state == LAUNCH_FAILED)
        error_record(err, ERROR_INTERNAL, NULL, "cannot compile");
    return state;
}

static void release(struct launch *launch)
{
    (void)launch;
    released_count++;
}

/* Lowers a program of one scan in each step, and returns whether that gave a plan. */
static bool lower_scans(struct graph *graph)
{
    struct tensor *x = matrix(graph, 4, 6);

    for (graph->step = 0; graph->step < STEP_COUNT; graph->step++)
        x = tensor_running_sum(x, 0);
    graph->step = -1;
    keep(x);
    struct plan *plan = graph_lower(graph, LOWER_WHOLE);
    const bool is_made = plan != NULL;
    plan_release(plan);
    return is_made;
}

static bool lower_until(struct graph_fixture *fixture, enum launch_state state)
{
    prepared_count = ready_count = released_count = 0;
    last_state = state;
    fixture->backend.kernels[KERNEL_SCAN] = prepare;
    fixture->backend.launch_await = await;
    fixture->backend.launch_release = release;
    const bool is_made = lower_scans(&fixture->graph);
    assert_int_equal(released_count, STEP_COUNT);
    return is_made;
}

static void test_all_kernels_start_before_any_is_awaited(void **state)
{
    assert_true(lower_until(*state, LAUNCH_READY));
    assert_int_equal(ready_count, STEP_COUNT);
}

static void test_a_failed_compilation_names_its_step(void **state)
{
    struct graph_fixture *fixture = *state;

    assert_false(lower_until(fixture, LAUNCH_FAILED));
    assert_string_equal(fixture->err.message, "cannot compile");
    assert_int_equal(fixture->context.failed_step, STEP_COUNT - 1);
}

static bool cancel_while_waiting(const struct graph_context *context, double progress,
                                 struct error *err)
{
    (void)context, (void)progress;
    return ready_count == 0 || error_set(err, ERROR_CANCELLED, NULL, "cancelled");
}

static void test_the_wait_for_a_kernel_can_be_cancelled(void **state)
{
    struct graph_fixture *fixture = *state;

    fixture->context.proceed = cancel_while_waiting;
    assert_false(lower_until(fixture, LAUNCH_PENDING));
    assert_int_equal(fixture->err.code, ERROR_CANCELLED);
}

static void test_a_missing_kernel_is_unsupported(void **state)
{
    struct graph_fixture *fixture = *state;

    fixture->backend.kernels[KERNEL_SCAN] = NULL;
    assert_false(lower_scans(&fixture->graph));
    assert_int_equal(fixture->err.code, ERROR_UNSUPPORTED);
    assert_string_equal(fixture->err.message, "the cpu backend has no SCAN kernel");
    assert_int_equal(fixture->context.failed_step, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(test_all_kernels_start_before_any_is_awaited),
        GRAPH_TEST(test_a_failed_compilation_names_its_step),
        GRAPH_TEST(test_the_wait_for_a_kernel_can_be_cancelled),
        GRAPH_TEST(test_a_missing_kernel_is_unsupported),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
