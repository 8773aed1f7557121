/* Builds the graph of a stage, whole or for one piece. A chain is a piece of the independent
 * splits, and its steps go through the joined ones. */
#include "core/graph/streaming/stage.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "core/graph/storage.h"

/* Where nothing is used twice, larger pieces would only delay the first and the last. */
enum { MAX_STREAMED_ELEMENTS = 1 << 24 };
/* About 40 ms of a GPU, for which a step keeps other long calls waiting. */
#define MAX_PIECE_FLOPS 2.2e12

struct box {
    int64_t starts[PRIMITIVE_MAX_SPLITS], lengths[PRIMITIVE_MAX_SPLITS];
};

struct builder {
    const struct stage *stage;
    struct graph *graph;
    const struct box *box; /* NULL for the whole, which has a `leaf` instead of a `step` */
    struct tensor *(*leaf)(const struct member *member, struct graph *graph, void *context);
    void *context;
    struct tile_step *step;
    struct tensor **built; /* by member */
};

static void crop(const struct builder *builder, struct window *window, const struct axis_map *map)
{
    for (int i = 0; builder->box && i < window->shape.ndim; i++) {
        const int split = (int)map->splits[i];

        if (split >= 0)
            window_slice(window, i, builder->box->starts[split],
                         builder->box->lengths[split] + window->shape.dims[i] -
                             builder->stage->splits[split].length,
                         1);
    }
}

static struct tensor_type piece_type(const struct builder *builder, const struct member *member,
                                     int result)
{
    struct tensor_type type = tensor_result_type(member->node, result);
    struct window window = window_of(&type.shape);

    crop(builder, &window, &member->maps[result]);
    return (struct tensor_type){type.dtype, window.shape, builder->graph->device};
}

static struct tensor *build_leaf(const struct builder *builder, const struct member *member)
{
    struct region region = member->region;

    if (builder->leaf)
        return builder->leaf(member, builder->graph, builder->context);
    crop(builder, &region.window, member->maps);
    return (member->is_in_place ? tile_in_place : tile_read)(builder->step, &region);
}

static struct tensor *build_window(const struct builder *builder, const struct member *member,
                                   struct tensor *base)
{
    const struct tensor *whole_base = builder->stage->members.items[member->inputs[0]].node;
    const struct window dense = window_of(&base->shape);
    struct window window = tensor_layout(member->node);
    struct placement placement;

    window_place(&window, &whole_base->shape, &placement);
    window.shape = piece_type(builder, member, 0).shape;
    window_unplace(&window, &placement, base->shape.ndim, dense.strides);
    return tensor_window(base, &window);
}

static struct tensor *build_primitive(const struct builder *builder, const struct member *member,
                                      struct tensor *const *inputs)
{
    struct tensor_type types[PRIMITIVE_MAX_OPERANDS];

    for (int i = 0; i < member->node->result_count; i++)
        types[i] = piece_type(builder, member, i);
    builder->graph->devices = builder->box ? NULL : member->node->devices;
    struct tensor *node = primitive_reapply(builder->graph, member->node, inputs, types);
    builder->graph->devices = NULL;
    return node;
}

static struct tensor *build_node(const struct builder *builder, const struct member *member,
                                 struct tensor *const *inputs)
{
    struct graph *graph = builder->graph;
    struct tensor model = *member->node;
    struct window window = tensor_layout(&model);

    crop(builder, &window, member->maps);
    switch (model.kind) {
    case NODE_INDEX:
        return builder->box ? tensor_positions(graph, &window)
                            : tensor_index(graph, &window.shape, window.strides);
    case NODE_WINDOW:
        assert(inputs[0]);
        return build_window(builder, member, inputs[0]);
    case NODE_PRIMITIVE:
        return build_primitive(builder, member, inputs);
    case NODE_RESULT:
        return primitive_result(inputs[0], model.index);
    case NODE_ELEMENTWISE:
    case NODE_SCALAR:
    case NODE_EMPTY:
    case NODE_INPUT:
        break;
    }
    model.shape = window.shape;
    model.device = graph->device;
    model.inputs = (struct tensor **)inputs;
    return graph_add(graph, &model);
}

static struct tensor *build(const struct builder *builder, int index);

static void build_inputs(const struct builder *builder, const struct member *member,
                         struct tensor **inputs)
{
    for (int i = 0; i < (member->node ? member->node->input_count : 1); i++)
        inputs[i] = build(builder, member->inputs[i]);
}

static struct tensor *build(const struct builder *builder, int index)
{
    const struct member *member = &builder->stage->members.items[index];
    struct tensor *inputs[PRIMITIVE_MAX_OPERANDS] = {0};
    struct graph *graph = builder->graph;

    if (graph->failed)
        return &graph->placeholder;
    if (builder->built[index])
        return builder->built[index];
    if (member->is_leaf)
        return builder->built[index] = build_leaf(builder, member);
    build_inputs(builder, member, inputs);
    if (graph->failed)
        return &graph->placeholder;
    const int step = graph->step;
    graph->step = member->node ? member->node->step : step;
    builder->built[index] = member->node ? build_node(builder, member, inputs) : inputs[0];
    graph->step = step;
    return builder->built[index];
}

static int result_count(const struct stage *stage)
{
    return stage->is_primitive ? stage->members.items[0].node->result_count : 1;
}

static void build_results(const struct builder *builder, struct tensor **results)
{
    struct tensor *first = build(builder, 0);

    for (int i = 0; i < result_count(builder->stage); i++)
        results[i] = primitive_result(first, i);
}

static struct tensor **room_for_members(const struct stage *stage, struct graph *graph)
{
    return graph_alloc(graph, (size_t)stage->members.count * sizeof(struct tensor *));
}

void stage_build_whole(const struct stage *stage, struct graph *graph,
                       struct tensor *(*leaf)(const struct member *member, struct graph *graph,
                                              void *context),
                       void *context, struct tensor **results)
{
    build_results(
        &(struct builder){stage, graph, NULL, leaf, context, NULL, room_for_members(stage, graph)},
        results);
}

static double piece_share(const struct tiling *tiling, axis_set splits)
{
    const struct stage *stage = tiling->context;
    double share = 1;

    for (int i = 0; i < stage->split_count; i++)
        if (splits >> i & 1 && stage->splits[i].length > 0)
            share *= (double)tiling->lengths[i] / (double)stage->splits[i].length;
    return share;
}

/* How far a piece reaches along a split, in the array where that is least. Cutting the farthest
 * keeps runs long. An array that lacks the split is read again for each piece, so if it is large,
 * pieces are better square. */
static double reach(const struct tiling *tiling, int split, double most_elements)
{
    const struct stage *stage = tiling->context;
    double stride = INFINITY;

    for (int i = 0; i < stage->footprints.count; i++) {
        const struct footprint *footprint = &stage->footprints.items[i];

        if (footprint->is_stored && footprint->strides[split])
            stride = MIN(stride, (double)footprint->strides[split]);
        else if (footprint->is_stored && footprint->leaf >= 0 &&
                 footprint->elements > most_elements)
            stride = 1;
    }
    return stride * (double)tiling->lengths[split];
}

/* Returns false if none of these splits can be cut further. */
static bool halve_one_of(struct tiling *tiling, axis_set splits, double most_elements)
{
    const struct stage *stage = tiling->context;
    double farthest = 0;
    int best = -1;

    for (int i = 0; i < stage->split_count; i++) {
        const double own = (splits & stage->cuttable) >> i & 1 && tiling->lengths[i] > 1
                               ? reach(tiling, i, most_elements)
                               : 0;

        if (own > farthest) {
            farthest = own;
            best = i;
        }
    }
    if (best >= 0)
        tiling->lengths[best] = divide_up(tiling->lengths[best], 2);
    return best >= 0;
}

static int64_t piece_count(const struct tiling *tiling, int split, bool is_rehearsal)
{
    const struct split *rule = &((const struct stage *)tiling->context)->splits[split];
    const int64_t count = rule->length > 0 ? divide_up(rule->length, tiling->lengths[split]) : 1;

    /* The first, which has no offset, and the last differ from the rest. */
    return is_rehearsal ? MIN(count, 3) : count;
}

static struct wave all_pieces(const struct tiling *tiling, int64_t wave, bool is_rehearsal)
{
    const struct stage *stage = tiling->context;
    struct wave all = {1, 1};

    (void)wave;
    for (int i = 0; i < stage->split_count; i++)
        *(stage->splits[i].is_joined ? &all.steps : &all.chains) *=
            piece_count(tiling, i, is_rehearsal);
    return all;
}

/* The splits of the largest array that is above the limit and can still shrink. */
static axis_set splits_of_largest(const struct tiling *tiling, double most_elements)
{
    const struct stage *stage = tiling->context;
    axis_set open = 0, splits = 0;

    for (int i = 0; i < stage->split_count; i++)
        open |= (axis_set)(tiling->lengths[i] > 1) << i & stage->cuttable;
    for (int i = 0; i < stage->footprints.count; i++) {
        const struct footprint *footprint = &stage->footprints.items[i];
        const double elements = footprint->elements * piece_share(tiling, footprint->splits);

        if (footprint->is_stored && footprint->splits & open && elements > most_elements) {
            most_elements = elements;
            splits = footprint->splits;
        }
    }
    return splits;
}

static void cut_pieces(struct tiling *tiling, int64_t side)
{
    const struct stage *stage = tiling->context;
    const bool reuses =
        stage->is_primitive && stage->members.items[0].node->primitive->join && stage->flops > 0;
    const double most = (double)(reuses ? side * side : MIN(side * side, MAX_STREAMED_ELEMENTS));
    axis_set independent = 0;

    for (int i = 0; i < stage->split_count; i++) {
        tiling->lengths[i] = stage->splits[i].length;
        independent |= (axis_set)!stage->splits[i].is_joined << i;
    }
    while (halve_one_of(tiling, splits_of_largest(tiling, most), most))
        continue;
    while (stage->flops * piece_share(tiling, ~0U) > MAX_PIECE_FLOPS &&
           halve_one_of(tiling, ~0U, 0))
        continue;
    while (all_pieces(tiling, 0, false).chains < tiling->devices.count &&
           halve_one_of(tiling, independent, most))
        continue;
    tiling->waves = 1;
}

static struct box box_of(const struct tile_step *step)
{
    const struct tiling *tiling = step->tiling;
    const struct stage *stage = tiling->context;
    int64_t rest[] = {step->chain, step->index};
    struct box box;

    for (int i = stage->split_count - 1; i >= 0; i--) {
        const int64_t count = piece_count(tiling, i, step->is_rehearsal);
        int64_t *digits = &rest[stage->splits[i].is_joined], position = *digits % count;

        *digits /= count;
        if (position == count - 1)
            position = piece_count(tiling, i, false) - 1;
        box.starts[i] = position * tiling->lengths[i];
        box.lengths[i] = MIN(tiling->lengths[i], stage->splits[i].length - box.starts[i]);
    }
    return box;
}

static struct region result_region(const struct builder *builder, int result)
{
    struct region region = builder->step->tiling->results[result];

    crop(builder, &region.window, &builder->stage->members.items[0].maps[result]);
    return region;
}

static bool follows_joined_split(const struct stage *stage, int result)
{
    for (int i = 0; i < stage->split_count; i++)
        if (stage->splits[i].is_joined && stage->splits[i].results[result] >= 0)
            return true;
    return false;
}

static struct region carry_region(int carry, const struct tensor *like)
{
    return (struct region){-1 - carry, like->dtype, window_of(&like->shape)};
}

/* What a piece takes over is found out by joining it as if it were the first. */
static void join_piece(const struct builder *builder)
{
    const struct stage *stage = builder->stage;
    const struct member *root = stage->members.items;
    struct tile_step *step = builder->step;
    struct piece piece = {builder->graph,     root->node,           stage->splits,
                          stage->split_count, builder->box->starts, true};

    build_inputs(builder, root, piece.inputs);
    for (int i = 0; i < root->node->result_count; i++)
        piece.types[i] = piece_type(builder, root, i);
    if (builder->graph->failed)
        return;
    piece.is_last = step->is_last && step->index == 0;
    root->node->primitive->join(&piece);
    for (int i = 0; step->index > 0 && i < PIECE_MAX_CARRIES && piece.carries[i]; i++) {
        const struct region region = carry_region(i, piece.carries[i]);

        piece.carries[i] = tile_current(step, &region, NULL);
    }
    for (int i = 0; step->index > 0 && i < root->node->result_count; i++) {
        const struct region region = result_region(builder, i);

        piece.results[i] = piece.results[i] && !follows_joined_split(stage, i)
                               ? tile_current(step, &region, NULL)
                               : NULL;
    }
    if (step->index > 0 && !builder->graph->failed) {
        piece.is_first = false;
        piece.is_last = step->is_last;
        root->node->primitive->join(&piece);
    }
    for (int i = 0; i < root->node->result_count; i++) {
        const struct region region = result_region(builder, i);

        if (piece.results[i])
            tile_write(step, &region, piece.results[i],
                       step->is_last || follows_joined_split(stage, i));
    }
    for (int i = 0; i < PIECE_MAX_CARRIES && piece.carries[i]; i++) {
        const struct region region = carry_region(i, piece.carries[i]);

        tile_write(step, &region, step->is_last ? NULL : piece.carries[i], step->is_last);
    }
}

static void build_piece(struct tile_step *step)
{
    const struct stage *stage = step->tiling->context;
    const struct box box = box_of(step);
    const struct builder builder = {stage, &step->graph, &box, .step = step,
                                    .built = room_for_members(stage, &step->graph)};
    struct tensor *results[PRIMITIVE_MAX_OPERANDS];

    if (stage->is_primitive && (step->index > 0 || !step->is_last ||
                                stage->members.items->node->primitive->always_joins)) {
        join_piece(&builder);
        return;
    }
    build_results(&builder, results);
    for (int i = 0; i < result_count(stage); i++) {
        const struct region region = result_region(&builder, i);

        if (region.array >= 0)
            tile_write(step, &region, results[i], true);
    }
}

const struct tiled_work stage_in_pieces = {cut_pieces, all_pieces, build_piece, true, true};
