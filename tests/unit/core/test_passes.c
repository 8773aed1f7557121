/* Each pass alone, on a small graph. */
#include "core/graph/passes/passes.h"
#include "tests/unit/graph_fixture.h"

static struct tensor *output(const struct graph *graph, int index)
{
    assert_false(graph->failed);
    return graph->outputs.items[index].tensor;
}

/* What the primitive behind an output works on. */
static struct tensor *operand(const struct graph *graph, int index)
{
    return tensor_base(output(graph, index))->inputs[0];
}

static int count_primitives(const struct graph *graph, const struct primitive *primitive)
{
    int count = 0;

    GRAPH_FOR_EACH (node, graph)
        count += node->primitive == primitive;
    return count;
}

static struct tensor *sines(struct tensor *x, int count)
{
    for (int i = 0; i < count; i++)
        x = tensor_unary(EXPR_SIN, x);
    return x;
}

static struct tensor *sum(struct tensor *x, int axis)
{
    return tensor_reduce(x, 1U << axis, (struct reducer){REDUCER_SUM});
}

static struct tensor *apply(const struct primitive *primitive, struct tensor *x)
{
    const struct tensor_type type = tensor_type_of(x);

    return primitive_apply(x->graph,
                           &(struct application){primitive, WITH_INPUTS(x), WITH_RESULT(type)});
}

static void assert_shape(const struct tensor *x, struct shape shape)
{
    assert_string_equal(shape_format(&x->shape).text, shape_format(&shape).text);
}

static void test_drop_dead_keeps_what_outputs_need(void **state)
{
    struct graph *graph = *state;
    struct tensor *x = matrix(graph, 4, 6);

    sum(sines(x, 2), 0);
    struct tensor *needed[] = {x, sines(x, 1), NULL};
    keep(needed[2] = tensor_copy(needed[1]));
    sum(needed[2], 1);
    pass_drop_dead(graph);
    assert_int_equal(graph->node_count, COUNT_OF(needed));
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        assert_int_equal(needed[i]->id, i);
        assert_ptr_equal(i ? needed[i - 1]->next : graph->first, needed[i]);
    }
    assert_null(needed[2]->next);
}

static void test_merge_joins_equal_nodes_only(void **state)
{
    struct graph *graph = *state;
    struct tensor *x = matrix(graph, 4, 4), *y = matrix(graph, 4, 4);
    struct tensor *const others[] = {sum(sines(x, 2), 0), sum(sines(x, 2), 1), sum(sines(y, 2), 0)};

    for (size_t i = 0; i < COUNT_OF(others); i++)
        keep(tensor_binary(EXPR_ADD, sum(sines(x, 2), 0), others[i]));
    pass_merge_equal(graph);
    for (int i = 0; i < (int)COUNT_OF(others); i++)
        assert_int_equal(operand(graph, i)->inputs[0] == operand(graph, i)->inputs[1], i == 0);
}

static void test_merge_leaves_outputs_and_effects_apart(void **state)
{
    static const struct primitive effect = {"effect", .has_effect = true};
    struct graph *graph = *state;
    struct tensor *x = matrix(graph, 4, 4);

    keep(sum(x, 0));
    keep(sum(x, 0));
    keep(tensor_binary(EXPR_ADD, apply(&effect, x), apply(&effect, x)));
    pass_merge_equal(graph);
    assert_ptr_not_equal(tensor_base(output(graph, 0)), tensor_base(output(graph, 1)));
    assert_ptr_not_equal(operand(graph, 2)->inputs[0], operand(graph, 2)->inputs[1]);
}

static void test_a_window_moves_to_the_leaves(void **state)
{
    struct graph *graph = *state;
    struct tensor *x = matrix(graph, 4, 6);

    keep(tensor_slice(tensor_reverse_axes(sines(x, 1)), 0, 1, 2, 1));
    pass_push_windows(graph);
    const struct tensor *sine = operand(graph, 0);
    assert_int_equal(sine->kind, NODE_ELEMENTWISE);
    assert_int_equal(sine->op, EXPR_SIN);
    assert_ptr_equal(tensor_base(sine->inputs[0]), x);
    const struct window window = tensor_layout(sine->inputs[0]);
    assert_true(window_equal(&window, &(struct window){{2, {2, 4}}, 1, {1, 6}}));
}

static void test_a_window_stays_on_a_dear_expression_that_is_shared(void **state)
{
    struct graph *graph = *state;
    struct tensor *dear = sines(matrix(graph, 4, 4), 30);

    keep(tensor_binary(EXPR_ADD, dear, tensor_reverse_axes(dear)));
    pass_push_windows(graph);
    assert_int_equal(operand(graph, 0)->inputs[1]->kind, NODE_WINDOW);
    assert_ptr_equal(tensor_base(operand(graph, 0)->inputs[1]), dear);
}

static void test_only_a_small_part_travels_alone(void **state)
{
    struct graph *graph = *state;
    const int64_t used_rows[] = {2, 90}, moved_rows[] = {2, 100};

    for (int i = 0; i < 2; i++) {
        struct tensor *moved = tensor_move(matrix_on(graph, NULL, 100, 1000), graph->device);

        keep(sum(tensor_slice(moved, 0, 5, used_rows[i], 1), 0));
    }
    pass_trim_moves(graph);
    for (int i = 0; i < 2; i++) {
        const struct tensor *move = tensor_base(operand(graph, i));

        assert_ptr_equal(move->primitive, &primitive_move);
        assert_int_equal(shape_count(&move->shape), moved_rows[i] * 1000);
    }
}

static void expand_to_sine(const struct tensor *node, struct tensor **results)
{
    results[0] = sines(node->inputs[0], 1);
}

static void test_expand_stores_only_what_is_an_output(void **state)
{
    static const struct primitive compound = {"compound", .expand = expand_to_sine};
    struct graph *graph = *state;
    struct tensor *x = matrix(graph, 4, 6);

    keep(apply(&compound, x));
    keep(sum(apply(&compound, x), 0));
    pass_expand(graph);
    assert_ptr_equal(output(graph, 0)->primitive, &primitive_store);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(operand(graph, i)->op, EXPR_SIN);
        assert_ptr_equal(operand(graph, i)->inputs[0], x);
    }
}

static void test_store_gives_each_primitive_its_form(void **state)
{
    static const struct primitive dense = {"dense", {FORM_DENSE}}, fused = {"fused", {FORM_FUSED}},
                                  strided = {"strided", {FORM_STRIDED}};
    struct graph *graph = *state;
    struct tensor *x = matrix(graph, 4, 6), *turned = tensor_reverse_axes(x);
    const struct {
        const struct primitive *primitive;
        struct tensor *input;
        bool is_stored;
    } cases[] = {
        {&dense, x, false},        {&dense, turned, true},        {&dense, sines(x, 1), true},
        {&strided, turned, false}, {&strided, sines(x, 1), true}, {&fused, sines(x, 1), false}};

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        keep(apply(cases[i].primitive, cases[i].input));
    pass_store(graph);
    for (int i = 0; i < (int)COUNT_OF(cases); i++) {
        const struct tensor *given = operand(graph, i);

        assert_int_equal(given->primitive == &primitive_store, cases[i].is_stored);
        assert_ptr_equal(cases[i].is_stored ? given->inputs[0] : given, cases[i].input);
    }
}

static void test_store_repeats_only_a_cheap_broadcast(void **state)
{
    struct graph *graph = *state;
    struct tensor *x = matrix(graph, 4, 6), *row = matrix(graph, 1, 6);

    keep(tensor_binary(EXPR_ADD, x, sines(row, 1)));
    keep(tensor_binary(EXPR_ADD, x, sines(row, 20)));
    pass_store(graph);
    assert_int_equal(operand(graph, 0)->inputs[1]->kind, NODE_ELEMENTWISE);
    assert_ptr_equal(operand(graph, 1)->inputs[1]->primitive, &primitive_store);
}

static void test_cut_keeps_to_each_limit_with_few_stores(void **state)
{
    struct graph *graph = *state;
    struct tensor *total = matrix(graph, 4, 6);

    for (int i = 0; i < EXPR_MAX_INPUTS; i++)
        total = tensor_binary(EXPR_ADD, total, matrix(graph, 4, 6));
    keep(total);
    keep(sines(matrix(graph, 4, 6), EXPR_MAX_NODES - 1));
    keep(sines(matrix(graph, 4, 6), 2 * EXPR_MAX_NODES));
    pass_cut(graph);
    assert_int_equal(count_primitives(graph, &primitive_store), 2 + 1 + 3);
    GRAPH_FOR_EACH (node, graph) {
        const struct expression_size size = expression_measure(node);

        assert_in_range(size.nodes, 1, EXPR_MAX_NODES);
        assert_in_range(size.inputs, 1, EXPR_MAX_INPUTS);
    }
}

static void test_stack_adds_an_axis(void **state)
{
    struct graph *graph = *state;
    struct tensor *x = matrix(graph, 4, 6);

    keep(tensor_running_sum(tensor_reverse_axes(sines(x, 1)), 1));
    assert_true(pass_stack(graph, 5));
    assert_shape(x, (struct shape){3, {5, 4, 6}});
    assert_shape(output(graph, 0), (struct shape){3, {5, 6, 4}});
}

static void test_stack_refuses_a_primitive_that_does_not_split(void **state)
{
    static const struct primitive whole = {"whole"};
    struct graph *graph = *state;

    keep(apply(&whole, matrix(graph, 4, 6)));
    assert_false(pass_stack(graph, 5));
    assert_false(graph->failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(test_drop_dead_keeps_what_outputs_need),
        GRAPH_TEST(test_merge_joins_equal_nodes_only),
        GRAPH_TEST(test_merge_leaves_outputs_and_effects_apart),
        GRAPH_TEST(test_a_window_moves_to_the_leaves),
        GRAPH_TEST(test_a_window_stays_on_a_dear_expression_that_is_shared),
        GRAPH_TEST(test_only_a_small_part_travels_alone),
        GRAPH_TEST(test_expand_stores_only_what_is_an_output),
        GRAPH_TEST(test_store_gives_each_primitive_its_form),
        GRAPH_TEST(test_store_repeats_only_a_cheap_broadcast),
        GRAPH_TEST(test_cut_keeps_to_each_limit_with_few_stores),
        GRAPH_TEST(test_stack_adds_an_axis),
        GRAPH_TEST(test_stack_refuses_a_primitive_that_does_not_split),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
