/* Primitives, by their rule for splitting. The members share the split that moves least. */
#include <math.h>

#include "core/graph/sharding/cutting.h"
#include "core/graph/sharding/rules.h"

/* The largest cut input that lacks a split, or with -1 the largest of all. -1 if there is none. */
static int largest_without(const struct cutting *cutting, int split)
{
    int largest = -1;

    for (int i = 0; i < cutting->node->input_count; i++)
        if (cutting_input(cutting, i)->kind == SPREAD_CUT && cutting_axis(cutting, split, i) < 0 &&
            (largest < 0 || spread_bytes(cutting_input(cutting, i)) >
                                spread_bytes(cutting_input(cutting, largest))))
            largest = i;
    return largest;
}

/* The split that runs along the cut of an input, or -1. */
static int split_along_cut(const struct cutting *cutting, int input)
{
    for (int s = 0; s < cutting->split_count; s++)
        if (cutting_axis(cutting, s, input) == spread_axis(cutting_input(cutting, input)))
            return s;
    return -1;
}

/* The largest input that is cut along the split already, or -1. */
static int largest_along(const struct cutting *cutting, int split)
{
    int largest = -1;

    for (int i = 0; i < cutting->node->input_count; i++)
        if (cutting_input(cutting, i)->kind == SPREAD_CUT && split_along_cut(cutting, i) == split &&
            (largest < 0 || spread_bytes(cutting_input(cutting, i)) >
                                spread_bytes(cutting_input(cutting, largest))))
            largest = i;
    return largest;
}

/* An input that lacks the split goes to every member. It may go whole if that takes no more room
 * than a shard of the largest does. Returns one that may not, or -1. */
static int find_bulky(const struct cutting *cutting, int split)
{
    const struct spread *largest = cutting_input(cutting, largest_without(cutting, -1));
    const int lacking = largest_without(cutting, split);

    return lacking >= 0 && spread_bytes(cutting_input(cutting, lacking)) * largest->count >
                               MAX(spread_bytes(largest), (double)tensor_bytes(cutting->node))
               ? lacking
               : -1;
}

/* The bytes that would move, or more for what is worse than that. */
static double cost_of(const struct cutting *cutting, int s)
{
    const struct split *split = &cutting->splits[s];
    const int largest = largest_without(cutting, -1), bulky = find_bulky(cutting, s);
    const double count = cutting_input(cutting, largest)->count;
    const bool stays = largest_along(cutting, s) >= 0;
    double bytes = 0;

    if (split->length < (stays ? 1 : 2) ||
        (bulky == largest && (split->is_joined || split_along_cut(cutting, bulky) < 0)))
        return INFINITY;
    for (int i = 0; i < cutting->node->input_count; i++) {
        const struct spread *x = cutting_input(cutting, i);

        if (x->kind == SPREAD_CUT && split_along_cut(cutting, i) != s)
            bytes += spread_bytes(x) * (cutting_axis(cutting, s, i) < 0 ? count : 1);
    }
    if (split->is_joined && split->results[0] < 0)
        bytes += 2 * count * (double)tensor_bytes(cutting->node);
    if (split->is_joined && !cutting->node->primitive->merge)
        bytes *= count;
    return stays ? bytes : bytes * MAX(count / (double)split->length, 1);
}

static bool choose_split(struct cutting *cutting)
{
    double least = INFINITY;

    for (int s = 0; s < cutting->split_count; s++)
        if (cost_of(cutting, s) < least) {
            least = cost_of(cutting, s);
            cutting->across = s;
        }
    if (isinf(least))
        return false;
    const int along = largest_along(cutting, cutting->across);
    const struct shape length = {1, {cutting->splits[cutting->across].length}};
    cutting->sharding = (along >= 0 ? partition_alike : partition_evenly)(
        cutting->partition,
        cutting_input(cutting, along >= 0 ? along : largest_without(cutting, -1))->sharding,
        &length, 0);
    return true;
}

/* Puts the results of one turn in their place in the member's own. */
static void add_turn(const struct cutting *cutting, struct member_piece *piece,
                     const struct member_piece *all)
{
    struct tensor *so_far[PRIMITIVE_MAX_OPERANDS];

    for (int i = 0; i < cutting->node->result_count; i++)
        so_far[i] = piece->piece.results[i];
    piece->piece.is_first = piece->piece.is_last = true;
    cutting_compute(cutting, piece);
    for (int i = 0; i < cutting->node->result_count; i++) {
        const struct box outer = cutting_result_box(cutting, all, i);
        const struct box inner = cutting_result_box(cutting, piece, i);
        const struct window part = box_window(&outer, &inner);
        struct tensor *x = piece->piece.results[i];

        piece->piece.results[i] = tensor_update(
            so_far[i] ? so_far[i] : tensor_empty(x->graph, x->dtype, &outer.shape), &part, x);
    }
}

/* The shards of a bulky input visit every member in turn, as in a product of two cut matrices. */
static void compute_in_turns(struct cutting *cutting, int bulky)
{
    const int split = split_along_cut(cutting, bulky);
    const struct sharding *turns = cutting_input(cutting, bulky)->sharding;
    const int64_t length = cutting->splits[split].length;
    unsigned changing = 0;

    for (int i = 0; i < cutting->node->input_count; i++)
        changing |= (unsigned)(cutting_axis(cutting, split, i) >= 0) << i;
    for (const struct shard *turn = turns->shards; turn < turns->shards + turns->count; turn++) {
        if (turn->start >= MIN(turn->stop, length))
            continue;
        for (int m = 0; m < cutting->count; m++) {
            cutting->pieces[m].starts[split] = turn->start;
            cutting->pieces[m].lengths[split] = MIN(turn->stop, length) - turn->start;
        }
        cutting_fetch(cutting, turn->start == 0 ? ~0U : changing);
        for (int m = 0; m < cutting->count && !cutting->partition->local->failed; m++) {
            struct member_piece *piece = &cutting->pieces[m], all = *piece;

            all.starts[split] = 0;
            all.lengths[split] = length;
            piece->piece.is_first = turn->start == 0;
            piece->piece.is_last = turn->stop >= length;
            partition_enter(cutting->partition, piece->member);
            if (cutting->splits[split].is_joined)
                cutting->node->primitive->join(&piece->piece);
            else
                add_turn(cutting, piece, &all);
        }
    }
}

/* Builds the node from others that split, as for tiling. */
static bool divide(struct partition *partition, const struct tensor *node, const struct spread *x,
                   struct spread *results)
{
    struct tensor *parts[PRIMITIVE_MAX_OPERANDS];

    if (!node->primitive->divide ||
        !node->primitive->divide(node, (size_t)(spread_bytes(x) / x->count / 2), parts))
        return false;
    for (int i = 0; i < node->result_count; i++)
        results[i] = partition_new_value(partition, parts[i]);
    return true;
}

static bool has_empty_operand(const struct tensor *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (shape_count(&node->inputs[i]->shape) == 0 && node->primitive != &primitive_store)
            return true;
    return false;
}

bool rule_for_primitive(struct partition *partition, const struct tensor *node,
                        struct spread *results)
{
    const struct primitive *primitive = node->primitive;
    struct cutting cutting = {partition, node, .across = -1};

    if (primitive->has_effect || primitive->is_blocking || has_empty_operand(node))
        return false;
    const int largest = largest_without(&cutting, -1);
    if (largest >= 0 && primitive->distribute && primitive->distribute(partition, node, results))
        return true;
    cutting.split_count = primitive->splits ? primitive->splits(node, cutting.splits) : 0;
    if (largest < 0)
        cutting.sharding = rule_replicas(partition, node);
    else if (primitive == &primitive_store)
        cutting.sharding = cutting_input(&cutting, 0)->sharding;
    else if (!choose_split(&cutting))
        return divide(partition, node, cutting_input(&cutting, largest), results);
    if (largest >= 0 && primitive == &primitive_store)
        cutting.across = cutting.sharding->axis;
    if (!cutting_begin(&cutting))
        return false;
    const int bulky = largest < 0 ? -1 : find_bulky(&cutting, cutting.across);
    const bool is_joined = largest >= 0 && cutting.splits[cutting.across].is_joined;
    if (bulky >= 0 && (is_joined || split_along_cut(&cutting, bulky) < 0))
        partition_warn_gathered(partition);
    if (is_joined) {
        cutting_join(&cutting, results);
        return true;
    }
    if (bulky >= 0 && split_along_cut(&cutting, bulky) >= 0) {
        compute_in_turns(&cutting, bulky);
    } else {
        cutting_fetch(&cutting, ~0U);
        for (int m = 0; m < cutting.count; m++)
            cutting_compute(&cutting, &cutting.pieces[m]);
    }
    for (int i = 0; i < node->result_count; i++)
        results[i] = cutting_result(&cutting, i);
    return true;
}
