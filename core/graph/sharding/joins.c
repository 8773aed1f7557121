/* Pieces that have to be joined. Where a primitive can merge them, the members work side by side,
 * and only what they have found travels. Otherwise that passes from each member to the next. */
#include "core/graph/sharding/cutting.h"

/* A larger result is cut between the members, and a smaller one is whole on each. */
#define MAX_REPLICATED_BYTES (64 * KIB)

/* What a piece hands on: its carries, and the results that lack the split. */
enum { STATE_COUNT = PIECE_MAX_CARRIES + PRIMITIVE_MAX_OPERANDS };

static struct tensor **state_at(const struct cutting *cutting, struct piece *piece, int index)
{
    const int result = index - PIECE_MAX_CARRIES;

    if (result < 0)
        return &piece->carries[index];
    return result < cutting->node->result_count &&
                   cutting->splits[cutting->across].results[result] < 0
               ? &piece->results[result]
               : NULL;
}

/* A spread for each item of the state. One that the piece lacks has no holding. */
static struct spread *offer_state(const struct cutting *cutting, struct member_piece *piece)
{
    struct graph *graph = cutting->partition->local;
    struct spread *state = graph_alloc(graph, STATE_COUNT * sizeof *state);

    for (int i = 0; state && i < STATE_COUNT; i++) {
        struct tensor **item = state_at(cutting, &piece->piece, i);
        struct tensor *x = item ? *item : NULL;

        if (x)
            state[i] = spread_of_piece(cutting->partition, piece->member, x);
    }
    return graph->failed ? NULL : state;
}

/* `part` is NULL for all of it. */
static void ask_for_state(const struct spread *state, int member, const struct box *part,
                          struct want *wants)
{
    for (int i = 0; i < STATE_COUNT; i++)
        if (state[i].count > 0)
            wants[i] = (struct want){&state[i], member, part ? *part : box_of(&state[i].shape)};
}

static void take_state(const struct cutting *cutting, struct piece *piece, const struct want *wants)
{
    for (int i = 0; i < PRIMITIVE_MAX_OPERANDS; i++)
        piece->results[i] = NULL;
    for (int i = 0; i < STATE_COUNT; i++)
        if (state_at(cutting, piece, i))
            *state_at(cutting, piece, i) = wants[i].tensor;
}

static void join_piece(const struct cutting *cutting, struct member_piece *piece)
{
    partition_enter(cutting->partition, piece->member);
    if (!piece->piece.graph->failed)
        cutting->node->primitive->join(&piece->piece);
}

static const struct sharding *sharding_of_joined(const struct cutting *cutting)
{
    const struct tensor *node = cutting->node;
    int axis = REPLICATED;

    for (int i = node->shape.ndim - 1; tensor_bytes(node) > MAX_REPLICATED_BYTES && i >= 0; i--)
        if (axis < 0 ||
            node->shape.dims[i] >= MIN(cutting->sharding->count, node->shape.dims[axis]))
            axis = i;
    return partition_evenly(cutting->partition, cutting->sharding, &node->shape, axis);
}

static void join_in_turn(struct cutting *cutting, struct spread *results)
{
    struct partition *partition = cutting->partition;
    struct spread *state = NULL;

    for (int m = 0; m < cutting->count; m++) {
        struct member_piece *piece = &cutting->pieces[m];
        struct want wants[STATE_COUNT] = {0};

        if (state)
            ask_for_state(state, piece->member, NULL, wants);
        wants_fetch(partition, wants, STATE_COUNT);
        take_state(cutting, &piece->piece, wants);
        piece->piece.is_first = m == 0;
        piece->piece.is_last = m == cutting->count - 1;
        join_piece(cutting, piece);
        state = offer_state(cutting, piece);
    }
    if (state && state[PIECE_MAX_CARRIES].count > 0)
        *results = spread_lay(partition, &state[PIECE_MAX_CARRIES], sharding_of_joined(cutting));
    else
        *results = cutting_result(cutting, 0);
}

/* Each receiver gets the state of its first `count` pieces, or of a box of it. */
struct receiver {
    int member, count;
    const struct box *part;
    struct piece *piece; /* that they are merged into */
    bool finishes;
};

static void merge_for(const struct cutting *cutting, const struct receiver *receiver,
                      const struct want *wants)
{
    struct piece *piece = receiver->piece, later = *piece;

    partition_enter(cutting->partition, receiver->member);
    take_state(cutting, piece, wants);
    for (ptrdiff_t m = 1; m < receiver->count && !piece->graph->failed; m++) {
        take_state(cutting, &later, wants + m * STATE_COUNT);
        piece->is_last = receiver->finishes && m == receiver->count - 1;
        cutting->node->primitive->merge(piece, &later);
    }
}

static void merge_states(struct cutting *cutting, const struct receiver *receivers, int count)
{
    struct partition *partition = cutting->partition;
    const ptrdiff_t each = (ptrdiff_t)cutting->count * STATE_COUNT;
    struct want *wants = wants_new(partition, (size_t)(count * each));

    for (ptrdiff_t m = 0; wants && m < cutting->count; m++) {
        const struct spread *state = offer_state(cutting, &cutting->pieces[m]);

        for (int r = 0; state && r < count; r++)
            if (m < receivers[r].count)
                ask_for_state(state, receivers[r].member, receivers[r].part,
                              wants + r * each + m * STATE_COUNT);
    }
    wants_fetch(partition, wants, (size_t)(count * each));
    for (int r = 0; !partition->local->failed && r < count; r++)
        if (receivers[r].count > 0)
            merge_for(cutting, &receivers[r], wants + r * each);
}

/* As a scan: each piece is then computed with the carries of all before it. */
static void merge_earlier(struct cutting *cutting, struct receiver *receivers,
                          struct spread *result)
{
    for (int m = 0; m < cutting->count; m++)
        receivers[m] =
            (struct receiver){cutting->pieces[m].member, m, NULL, &cutting->pieces[m].piece};
    merge_states(cutting, receivers, cutting->count);
    for (int m = 0; m < cutting->count; m++) {
        struct piece *piece = &cutting->pieces[m].piece;

        piece->is_apart = false;
        piece->is_first = m == 0;
        piece->is_last = m == cutting->count - 1;
        join_piece(cutting, &cutting->pieces[m]);
    }
    *result = cutting_result(cutting, 0);
}

static void merge_all(struct cutting *cutting, struct receiver *receivers, struct spread *result)
{
    struct partition *partition = cutting->partition;
    const struct tensor *node = cutting->node;

    *result = spread_new(partition, node->dtype, &node->shape, sharding_of_joined(cutting));
    struct piece *pieces = graph_alloc(partition->local, (size_t)result->count * sizeof *pieces);
    for (int r = 0; pieces && r < result->count; r++) {
        const struct holding *holding = &result->holdings[r];

        pieces[r] = cutting->pieces[0].piece;
        receivers[r] = (struct receiver){holding->member,
                                         shape_count(&holding->box.shape) > 0 ? cutting->count : 0,
                                         &holding->box, &pieces[r], true};
    }
    if (!pieces)
        return;
    merge_states(cutting, receivers, result->count);
    for (int r = 0; r < result->count; r++)
        if (!result->holdings[r].tensor)
            result->holdings[r].tensor = pieces[r].results[0];
}

void cutting_join(struct cutting *cutting, struct spread *results)
{
    struct receiver *receivers = graph_alloc(cutting->partition->local,
                                             (size_t)cutting->sharding->count * sizeof *receivers);

    cutting_fetch(cutting, ~0U);
    if (!receivers || !cutting->node->primitive->merge || cutting->count == 1) {
        join_in_turn(cutting, results);
        return;
    }
    for (int m = 0; m < cutting->count; m++) {
        cutting->pieces[m].piece.is_apart = true;
        cutting->pieces[m].piece.is_last = false;
        join_piece(cutting, &cutting->pieces[m]);
    }
    if (cutting->splits[cutting->across].results[0] >= 0)
        merge_earlier(cutting, receivers, results);
    else
        merge_all(cutting, receivers, results);
}
