#include "ops/ragged/lists.h"

#include <inttypes.h>

#include "core/graph/reduce.h"
#include "ops/base/rearrange.h"

bool call_offsets(struct call *call, struct tensor **offsets)
{
    const struct shape *shape = &(*offsets)->shape;

    if (shape->ndim != 1 || shape->dims[0] == 0)
        return call_refuse(call, "offsets",
                           "offsets must be a vector of n + 1 entries for n lists, not shape %s",
                           shape_format(shape).text);
    *offsets = as_positions(*offsets);
    return !call->graph->failed;
}

bool call_offsets_list(struct call *call, const struct tensor_list *offsets)
{
    if (offsets->count == 0)
        return call_refuse(call, "offsets", "%s needs at least one array of offsets",
                           call->op->name);
    for (int i = 0; i < offsets->count; i++) {
        if (!call_offsets(call, &offsets->items[i]))
            return false;
        if (list_count(offsets->items[i]) != list_count(offsets->items[0]))
            return call_refuse(call, "offsets",
                               "offsets[%d] has %" PRId64 " lists, and offsets[0] has %" PRId64, i,
                               list_count(offsets->items[i]), list_count(offsets->items[0]));
    }
    return true;
}

static void explain_bad_offset(const struct check *check, int64_t status, struct error *err)
{
    error_record(err, ERROR_INVALID_ARGUMENT, check->param,
                 "entry %" PRId64 " of offsets is wrong: they must never decrease, and must lie "
                 "between 0 and %" PRId64 ", %s",
                 status, check->number,
                 check->number == LISTS_UNBOUNDED ? "which no array exceeds"
                                                  : "the length of the values");
    error_add_detail(err, "position", status);
}

struct tensor *lists_check(struct tensor *offsets, int64_t length, struct tensor *status)
{
    if (offsets->graph->failed)
        return offsets;
    status = status ? status : tensor_first_bad_offset(offsets, length);
    tensor_check(status, (struct check){
                             .explain = explain_bad_offset, .param = "offsets", .number = length});
    return status;
}

struct tensor *list_starts(struct tensor *offsets)
{
    return tensor_slice(offsets, 0, 0, list_count(offsets), 1);
}

struct tensor *list_lengths(struct tensor *offsets)
{
    return tensor_binary(EXPR_SUBTRACT, tensor_slice(offsets, 0, 1, list_count(offsets), 1),
                         list_starts(offsets));
}

struct tensor *lists_end(struct tensor *offsets)
{
    return tensor_window(offsets, &(struct window){.offset = list_count(offsets)});
}

struct tensor *offsets_from_lengths(struct tensor *lengths)
{
    struct tensor *const parts[] = {tensor_flatten(tensor_zero(lengths)), lengths};

    return lengths->graph->failed ? lengths : tensor_running_sum(tensor_join(parts, 2, 0), 0);
}

struct membership lists_membership(struct tensor *offsets, int64_t length)
{
    struct tensor *values = tensor_iota(offsets->graph, length, 0);
    struct tensor *list = tensor_with_int(EXPR_SUBTRACT, tensor_search(offsets, values), 1);
    struct tensor *first = tensor_window(offsets, &(struct window){.offset = 0});

    return (struct membership){
        list, tensor_binary(EXPR_SUBTRACT, values, tensor_gather(offsets, list)),
        tensor_binary(EXPR_AND, tensor_binary(EXPR_LESS_EQUAL, first, values),
                      tensor_binary(EXPR_LESS, values, lists_end(offsets)))};
}
