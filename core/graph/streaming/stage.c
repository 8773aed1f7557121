/* Finds the members of a stage. */
#include "core/graph/streaming/stage.h"

#include <stdlib.h>
#include <string.h>

#include "core/graph/storage.h"

/* These bound the frames that a step needs, and the work that two stages may both do. */
enum { MAX_MEMBERS = 128, MAX_DEPTH = 32, MAX_PRIMITIVES = 8 };
/* Pieces that are cut across the rows must still have rows this long, or they would copy slowly. */
enum { LEAST_ROW_ELEMENTS = 128 };

struct search {
    struct stage *stage;
    struct graph *graph;
    const struct stage_rules *rules;
    int depth, primitive_count, leaf_count;
};

static struct axis_map unmapped(void)
{
    struct axis_map map;

    memset(&map, -1, sizeof map);
    return map;
}

/* For an array that broadcasts to the shape that `map` is of. */
static struct axis_map broadcast_map(const struct axis_map *map, const struct shape *wide,
                                     const struct shape *narrow)
{
    struct axis_map result = unmapped();

    for (int i = 0; i < narrow->ndim; i++)
        if (narrow->dims[i] != 1)
            result.splits[i] = map->splits[wide->ndim - narrow->ndim + i];
    return result;
}

/* Of operand `operand`, counting inputs and then results. links[i] is the stage's for split i. */
static struct axis_map operand_map(const struct tensor *node, const struct split *splits,
                                   const int *links, int count, int operand)
{
    const bool is_input = operand < node->input_count;
    const struct shape shape = is_input
                                   ? node->inputs[operand]->shape
                                   : tensor_result_type(node, operand - node->input_count).shape;
    struct axis_map map = unmapped();

    for (int i = 0; i < count; i++) {
        const int axis = (int)(is_input ? splits[i].inputs[operand]
                                        : splits[i].results[operand - node->input_count]);

        if (axis >= 0 && shape.dims[axis] != 1)
            map.splits[axis] = (signed char)links[i];
    }
    return map;
}

static struct footprint footprint_of(enum dtype dtype, const struct window *window,
                                     const struct axis_map *map)
{
    struct footprint footprint = {.elements = 1, .leaf = -1};

    for (int i = 0; i < window->shape.ndim; i++) {
        if (window->strides[i] == 0 && window->shape.dims[i] > 0)
            continue;
        footprint.elements *= (double)window->shape.dims[i];
        if (map->splits[i] >= 0) {
            footprint.splits |= 1U << map->splits[i];
            footprint.strides[map->splits[i]] = llabs(window->strides[i]);
        }
    }
    footprint.bytes = footprint.elements * (double)dtype_size(dtype);
    return footprint;
}

static struct footprint operand_footprint(const struct tensor *node, int operand,
                                          const struct axis_map *map)
{
    const int result = operand - node->input_count;
    const struct tensor_type type =
        result < 0 ? tensor_type_of(node->inputs[operand]) : tensor_result_type(node, result);
    const struct window window = result < 0 && node->inputs[operand]->kind == NODE_WINDOW &&
                                         primitive_form(node->primitive, operand) != FORM_DENSE
                                     ? tensor_layout(node->inputs[operand])
                                     : window_of(&type.shape);
    struct footprint footprint = footprint_of(type.dtype, &window, map);

    footprint.is_stored = result >= 0 || primitive_form(node->primitive, operand) != FORM_FUSED;
    return footprint;
}

static double least_bytes(const struct split *splits, const struct footprint *footprint,
                          axis_set cuttable)
{
    double bytes = footprint->bytes;

    for (int i = 0; i < PRIMITIVE_MAX_SPLITS; i++)
        if ((footprint->splits & cuttable) >> i & 1)
            bytes /= (double)splits[i].length;
    return bytes;
}

static axis_set list_splits(const struct tensor *node, struct split *splits, int *links, int *count)
{
    axis_set cuttable = 0;

    *count = node->primitive->splits ? node->primitive->splits(node, splits) : 0;
    for (int i = 0; i < *count; i++) {
        links[i] = splits[i].length > 1 ? i : -1;
        cuttable |= (axis_set)(splits[i].length > 1) << i;
    }
    return cuttable;
}

double primitive_least_piece_bytes(const struct tensor *node)
{
    struct split splits[PRIMITIVE_MAX_SPLITS];
    int links[PRIMITIVE_MAX_SPLITS], count;
    const axis_set cuttable = list_splits(node, splits, links, &count);
    double most = 0;

    for (int i = 0; i < node->input_count + node->result_count; i++) {
        const struct axis_map map = operand_map(node, splits, links, count, i);
        const struct footprint footprint = operand_footprint(node, i, &map);

        most = MAX(most, least_bytes(splits, &footprint, cuttable));
    }
    return most;
}

/* Whether the stage could do without these splits, and still have pieces that fit. */
static bool can_keep_whole(const struct search *search, axis_set lost)
{
    const struct stage *stage = search->stage;
    const axis_set left = stage->cuttable & ~lost, outermost = stage->cuttable & -stage->cuttable;
    const double most_bytes =
        (double)search->rules->piece_bytes / (lost & outermost ? LEAST_ROW_ELEMENTS : 1);

    for (int i = 0; i < stage->footprints.count; i++) {
        const struct footprint *footprint = &stage->footprints.items[i];

        if (least_bytes(stage->splits, footprint, left) >
            MAX(most_bytes, least_bytes(stage->splits, footprint, stage->cuttable)))
            return false;
    }
    return left != 0 || stage->cuttable == 0;
}

void stage_rules_store(const struct stage_rules *rules, const struct tensor *x)
{
    const bool is_result = x->kind == NODE_RESULT;

    rules->stored[(is_result ? x->inputs[0] : x)->id] |= 1U << (is_result ? x->index : 0);
}

static bool is_stored(const struct search *search, const struct tensor *x)
{
    return x->kind == NODE_INPUT ||
           search->rules->stored[(x->kind == NODE_RESULT ? x->inputs[0] : x)->id];
}

/* Finds an equal member, or adds this one and says so. */
static int add_member(const struct search *search, const struct member *model, bool *is_new)
{
    struct stage *stage = search->stage;

    *is_new = false;
    for (int i = 0; i < stage->members.count; i++) {
        const struct member *member = &stage->members.items[i];

        if (member->node == model->node && member->base == model->base &&
            member->is_fused == model->is_fused &&
            memcmp(member->maps, model->maps, sizeof model->maps) == 0)
            return i;
    }
    const int index = GRAPH_APPEND(search->graph, stage->members, *model);
    *is_new = index >= 0;
    return index;
}

static int add_leaf(struct search *search, struct tensor *x, struct tensor *base,
                    const struct axis_map *map, bool is_fused)
{
    const struct window window = x == base ? window_of(&x->shape) : tensor_layout(x);
    struct footprint footprint = footprint_of(x->dtype, &window, map);
    bool is_new;

    footprint.is_stored = true;
    footprint.leaf = add_member(search,
                                &(struct member){x,
                                                 {*map},
                                                 .is_leaf = true,
                                                 .is_fused = is_fused,
                                                 .base = base,
                                                 .region = {0, x->dtype, window}},
                                &is_new);
    if (is_new)
        (void)GRAPH_APPEND(search->graph, search->stage->footprints, footprint);
    search->leaf_count += is_new;
    stage_rules_store(search->rules, base);
    return footprint.leaf;
}

static int visit(struct search *search, struct tensor *x, const struct axis_map *map,
                 bool is_fused);

static void set_input(const struct search *search, int member, int input, int value)
{
    search->stage->members.items[member].inputs[input] = value;
}

static int add_primitive(struct search *search, struct tensor *node, const struct split *splits,
                         const int *links, int count)
{
    struct member model = {node};
    bool is_new;

    for (int i = 0; i < node->result_count; i++)
        model.maps[i] = operand_map(node, splits, links, count, node->input_count + i);
    const int member = add_member(search, &model, &is_new);
    if (!is_new)
        return member;
    search->primitive_count++;
    search->stage->flops += node->primitive->flops ? node->primitive->flops(node) : 0;
    for (int i = 0; i < node->input_count + node->result_count; i++) {
        const struct axis_map map = operand_map(node, splits, links, count, i);
        struct footprint footprint = operand_footprint(node, i, &map);

        if (member > 0 || i < node->input_count)
            memset(footprint.strides, 0, sizeof footprint.strides);
        (void)GRAPH_APPEND(search->graph, search->stage->footprints, footprint);
    }
    for (int i = 0; i < node->input_count; i++) {
        const struct axis_map map = operand_map(node, splits, links, count, i);

        set_input(
            search, member, i,
            visit(search, node->inputs[i], &map, primitive_form(node->primitive, i) == FORM_FUSED));
    }
    return member;
}

/* A primitive comes along if each piece of the stage needs only its own piece of it. A small result
 * with several users is better computed once. Returns the member for `x`, or -1. */
static int take_in_primitive(struct search *search, struct tensor *x, const struct axis_map *map,
                             axis_set lost)
{
    struct stage *stage = search->stage;
    struct tensor *node = x->kind == NODE_RESULT ? x->inputs[0] : x;
    struct split splits[PRIMITIVE_MAX_SPLITS];
    int links[PRIMITIVE_MAX_SPLITS], count;
    axis_set linked = 0;
    bool is_new;

    if (!search->rules->takes_in_primitives || search->primitive_count >= MAX_PRIMITIVES ||
        node->primitive->always_joins || (node->devices && node->primitive->shares_devices) ||
        (node->users > 1 && tensor_bytes(x) <= search->rules->piece_bytes))
        return -1;
    list_splits(node, splits, links, &count);
    for (int i = 0; i < count; i++) {
        const int axis = (int)splits[i].results[MAX(x->index, 0)];

        links[i] = axis < 0 || splits[i].is_joined ? -1 : map->splits[axis];
        if (links[i] >= 0 && splits[i].length != stage->splits[links[i]].length)
            links[i] = -1;
        linked |= links[i] < 0 ? 0 : 1U << links[i];
    }
    lost |= stage->cuttable & ~linked;
    if (!(stage->cuttable & ~lost) || !can_keep_whole(search, lost))
        return -1;
    for (int i = 0; i < node->input_count + node->result_count; i++) {
        const struct axis_map own = operand_map(node, splits, links, count, i);
        const struct footprint footprint = operand_footprint(node, i, &own);

        if (least_bytes(stage->splits, &footprint, stage->cuttable & ~lost) >
            (double)search->rules->piece_bytes)
            return -1;
    }
    stage->cuttable &= ~lost;
    const int primitive = add_primitive(search, node, splits, links, count);
    return x == node || primitive < 0
               ? primitive
               : add_member(search, &(struct member){x, {*map}, {primitive}}, &is_new);
}

/* Stored arguments come first and the oldest last, so that a long chain has counted its leaves by
 * the time that it decides to go deeper. `left` has a bit for each argument still to visit. */
static int next_argument(const struct search *search, const struct tensor *x, unsigned left)
{
    int next = -1;

    for (int i = 0; left >> i; i++) {
        if (left >> i & 1 && is_stored(search, tensor_base(x->inputs[i])))
            return i;
        if (left >> i & 1 && (next < 0 || x->inputs[i]->id > x->inputs[next]->id))
            next = i;
    }
    return next;
}

static int add_expression(struct search *search, struct tensor *x, const struct axis_map *map)
{
    const struct window dense = window_of(&x->shape);
    const struct axis_map whole = unmapped();
    struct footprint footprint = footprint_of(x->dtype, &dense, map);
    bool is_new;
    const int member = add_member(search, &(struct member){x, {*map}}, &is_new);

    if (is_new && x->kind == NODE_ELEMENTWISE)
        (void)GRAPH_APPEND(search->graph, search->stage->footprints, footprint);
    for (unsigned left = is_new ? (1U << tensor_argument_count(x)) - 1 : 0; left;) {
        const int i = next_argument(search, x, left);
        const struct axis_map own = broadcast_map(map, &x->shape, &x->inputs[i]->shape);

        set_input(search, member, i, visit(search, x->inputs[i], &own, true));
        left &= ~(1U << i);
    }
    if (is_new && tensor_has_table(x)) {
        struct tensor *table = x->inputs[1];

        set_input(search, member, 1,
                  add_leaf(search, table, tensor_is_dense(table) ? tensor_base(table) : table,
                           &whole, true));
    }
    return member;
}

static bool has_room(const struct search *search)
{
    return search->depth < MAX_DEPTH && search->leaf_count < search->rules->most_leaves &&
           search->stage->members.count < MAX_MEMBERS;
}

/* Takes in a node that is no window, at the price of the `lost` splits. Returns its member, or -1.
 */
static int take_in(struct search *search, struct tensor *x, const struct axis_map *map,
                   axis_set lost)
{
    if (x->kind == NODE_PRIMITIVE || x->kind == NODE_RESULT)
        return take_in_primitive(search, x, map, lost);
    if (lost & search->stage->cuttable && !can_keep_whole(search, lost))
        return -1;
    search->stage->cuttable &= ~lost;
    return add_expression(search, x, map);
}

/* The axis of the base that axis `axis` of the window runs along from end to end, or -1. */
static int passed_axis(const struct placement *placement, const struct tensor *x, int axis)
{
    const struct shape *base = &x->inputs[0]->shape;
    int passed = -1;

    for (int j = 0; j < base->ndim; j++) {
        if (placement->steps[axis][j] == 0)
            continue;
        if (passed >= 0 || placement->steps[axis][j] != 1 || base->dims[j] != x->shape.dims[axis])
            return -1;
        passed = j;
    }
    return passed;
}

static int take_in_window(struct search *search, struct tensor *x, const struct axis_map *map)
{
    struct tensor *base = x->inputs[0];
    const struct window window = tensor_layout(x);
    struct axis_map own = unmapped();
    struct placement placement;
    axis_set lost = 0;
    bool is_new;

    if (is_stored(search, base) || x->dtype != base->dtype ||
        !window_place(&window, &base->shape, &placement))
        return -1;
    for (int i = 0; i < x->shape.ndim; i++) {
        const int passed = passed_axis(&placement, x, i);

        if (passed >= 0)
            own.splits[passed] = map->splits[i];
        else if (map->splits[i] >= 0 && window.strides[i] != 0)
            lost |= 1U << map->splits[i];
    }
    const int input = take_in(search, base, &own, lost);
    return input < 0 ? -1 : add_member(search, &(struct member){x, {*map}, {input}}, &is_new);
}

static int compute(struct search *search, struct tensor *x, const struct axis_map *map,
                   bool is_fused)
{
    search->depth++;
    const int member =
        x->kind == NODE_WINDOW ? take_in_window(search, x, map) : take_in(search, x, map, 0);
    search->depth--;
    return member >= 0 ? member : add_leaf(search, x, tensor_base(x), map, is_fused);
}

static int visit(struct search *search, struct tensor *x, const struct axis_map *map, bool is_fused)
{
    const bool is_free = x->kind == NODE_SCALAR || x->kind == NODE_INDEX || x->kind == NODE_EMPTY;

    if (is_free)
        return add_expression(search, x, map);
    if (is_stored(search, x))
        return add_leaf(search, x, x, map, is_fused);
    return has_room(search) ? compute(search, x, map, is_fused)
                            : add_leaf(search, x, tensor_base(x), map, is_fused);
}

static void choose_in_place(const struct search *search)
{
    struct stage *stage = search->stage;

    for (int i = 0; !search->graph->failed && i < stage->footprints.count; i++) {
        struct footprint *footprint = &stage->footprints.items[i];
        struct member *leaf = footprint->leaf < 0 ? NULL : &stage->members.items[footprint->leaf];

        if (leaf && leaf->is_fused &&
            least_bytes(stage->splits, footprint, stage->cuttable) >
                (double)search->rules->piece_bytes) {
            leaf->is_in_place = true;
            footprint->is_stored = false;
        }
    }
}

void stage_of_primitive(struct stage *stage, struct tensor *node, const struct stage_rules *rules)
{
    struct search search = {stage, node->graph, rules};
    int links[PRIMITIVE_MAX_SPLITS];

    *stage = (struct stage){.is_primitive = true};
    stage->cuttable = list_splits(node, stage->splits, links, &stage->split_count);
    add_primitive(&search, node, stage->splits, links, stage->split_count);
    choose_in_place(&search);
}

void stage_of_expression(struct stage *stage, struct tensor *x, bool is_computed,
                         const struct stage_rules *rules)
{
    struct search search = {stage, x->graph, rules};
    const struct window dense = window_of(&x->shape);
    struct axis_map map = unmapped();
    bool is_new;

    *stage = (struct stage){.split_count = x->shape.ndim};
    for (int i = 0; i < x->shape.ndim; i++) {
        stage->splits[i] = split_new(x->shape.dims[i], false);
        if (x->shape.dims[i] > 1) {
            map.splits[i] = (signed char)i;
            stage->cuttable |= 1U << i;
        }
    }
    struct footprint result = footprint_of(x->dtype, &dense, &map);
    result.is_stored = true;
    (void)GRAPH_APPEND(search.graph, stage->footprints, result);
    add_member(&search, &(struct member){NULL, {map}}, &is_new);
    if (is_new)
        set_input(&search, 0, 0, (is_computed ? compute : visit)(&search, x, &map, true));
    choose_in_place(&search);
}
