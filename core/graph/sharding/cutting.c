#include "core/graph/sharding/cutting.h"

#include "core/graph/sharding/recompute.h"

/* The last is for the positions of a scatter, whose values are the first. */
enum { WANTS_PER_PIECE = PRIMITIVE_MAX_OPERANDS + 1 };

int cutting_axis(const struct cutting *cutting, int split, int input)
{
    const int axis = split < 0 ? -1 : (int)cutting->splits[split].inputs[input];
    const struct shape *shape = &cutting->node->inputs[input]->shape;

    return axis >= 0 && shape->dims[axis] >= cutting->splits[split].length ? axis : -1;
}

bool cutting_begin(struct cutting *cutting)
{
    const struct sharding *sharding = cutting->sharding;
    struct graph *graph = cutting->partition->local;

    cutting->pieces =
        sharding ? graph_alloc(graph, (size_t)sharding->count * sizeof *cutting->pieces) : NULL;
    for (int i = 0; cutting->pieces && i < sharding->count; i++) {
        const struct shard *shard = &sharding->shards[i];
        struct member_piece *piece = &cutting->pieces[cutting->count];

        if (cutting->across >= 0 && shard->start == shard->stop)
            continue;
        *piece = (struct member_piece){(int)shard->member, .holding = i};
        piece->piece = (struct piece){
            graph, cutting->node, cutting->splits, cutting->split_count, piece->starts, true, true};
        for (int s = 0; s < cutting->split_count; s++) {
            piece->starts[s] = s == cutting->across ? shard->start : 0;
            piece->lengths[s] =
                s == cutting->across ? shard->stop - shard->start : cutting->splits[s].length;
        }
        cutting->count++;
    }
    return cutting->pieces != NULL;
}

/* An input that is longer than its split keeps the difference. */
static struct box input_box(const struct cutting *cutting, const struct member_piece *piece,
                            int input)
{
    struct box box = box_of(&cutting->node->inputs[input]->shape);

    for (int s = 0; s < cutting->split_count; s++) {
        const int axis = cutting_axis(cutting, s, input);

        if (axis >= 0)
            box = box_cut(box, axis, piece->starts[s],
                          piece->starts[s] + piece->lengths[s] + box.shape.dims[axis] -
                              cutting->splits[s].length);
    }
    return box;
}

struct box cutting_result_box(const struct cutting *cutting, const struct member_piece *piece,
                              int result)
{
    const struct tensor_type type = tensor_result_type(cutting->node, result);
    struct box box = box_of(&type.shape);

    for (int s = 0; s < cutting->split_count; s++)
        box = box_cut(box, cutting->splits[s].results[result], piece->starts[s],
                      piece->starts[s] + piece->lengths[s]);
    return box;
}

static bool is_placing(const struct tensor *x)
{
    return x->kind == NODE_ELEMENTWISE && x->op == EXPR_PLACE;
}

static void ask(const struct cutting *cutting, const struct member_piece *piece, int input,
                struct want *wants)
{
    const struct tensor *x = cutting->node->inputs[input];
    const struct box box = input_box(cutting, piece, input);

    if (!is_placing(x)) {
        wants[input] = (struct want){cutting_input(cutting, input), piece->member, box};
        return;
    }
    for (int i = 0; i < 2; i++)
        wants[i ? WANTS_PER_PIECE - 1 : input] =
            (struct want){partition_value(cutting->partition, x->inputs[i]), piece->member,
                          box_of_argument(&box, &x->inputs[i]->shape)};
}

static void take(const struct cutting *cutting, struct member_piece *piece, int input,
                 const struct want *wants)
{
    const struct tensor *x = cutting->node->inputs[input];
    const struct box box = input_box(cutting, piece, input);
    struct tensor *arguments[] = {wants[input].tensor, wants[WANTS_PER_PIECE - 1].tensor};

    piece->piece.inputs[input] =
        is_placing(x) ? recompute_function(piece->piece.graph, x, &box, arguments) : arguments[0];
}

void cutting_fetch(struct cutting *cutting, unsigned inputs)
{
    const struct tensor *node = cutting->node;
    const size_t count = (size_t)cutting->count * WANTS_PER_PIECE;
    struct want *wants = wants_new(cutting->partition, count);

    for (ptrdiff_t m = 0; wants && m < cutting->count; m++)
        for (int i = 0; i < node->input_count; i++)
            if (inputs >> i & 1)
                ask(cutting, &cutting->pieces[m], i, wants + m * WANTS_PER_PIECE);
    wants_fetch(cutting->partition, wants, count);
    for (ptrdiff_t m = 0; wants && m < cutting->count; m++) {
        struct member_piece *piece = &cutting->pieces[m];

        partition_enter(cutting->partition, piece->member);
        for (int i = 0; i < node->input_count; i++)
            if (inputs >> i & 1)
                take(cutting, piece, i, wants + m * WANTS_PER_PIECE);
        for (int i = 0; i < node->result_count; i++)
            piece->piece.types[i] = (struct tensor_type){
                tensor_result_type(node, i).dtype, cutting_result_box(cutting, piece, i).shape,
                cutting->partition->local->device};
    }
}

void cutting_compute(const struct cutting *cutting, struct member_piece *own)
{
    const struct tensor *node = cutting->node;
    struct piece *piece = &own->piece;

    partition_enter(cutting->partition, own->member);
    if (node->primitive->always_joins && !piece->graph->failed) {
        node->primitive->join(piece);
        return;
    }
    struct tensor *first = piece->graph->failed
                               ? &piece->graph->placeholder
                               : primitive_reapply(piece->graph, node, piece->inputs, piece->types);
    for (int i = 0; i < node->result_count; i++)
        piece->results[i] = primitive_result(first, i);
}

struct spread cutting_result(const struct cutting *cutting, int result)
{
    struct partition *partition = cutting->partition;
    const struct tensor_type type = tensor_result_type(cutting->node, result);
    const int axis =
        cutting->across < 0 ? REPLICATED : cutting->splits[cutting->across].results[result];

    /* A result that lacks the split of independent pieces is one that nothing looks at. */
    if (cutting->across >= 0 && axis < 0)
        return spread_of_plain(tensor_empty(partition->local, type.dtype, &type.shape));
    const struct spread spread =
        spread_new(partition, type.dtype, &type.shape,
                   partition_alike(partition, cutting->sharding, &type.shape, axis));
    for (int m = 0; !partition->local->failed && m < cutting->count; m++)
        spread.holdings[cutting->pieces[m].holding].tensor =
            cutting->pieces[m].piece.results[result];
    return spread;
}
