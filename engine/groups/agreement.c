#include "engine/groups/agreement.h"

#include <stdio.h>
#include <string.h>

#include "core/base/util.h"

struct proposal proposal_make(const char *op, const char *tag, int root, int reducer)
{
    struct proposal proposal = {.root = root, .reducer = reducer, .dtype = -1};

    snprintf(proposal.op, sizeof proposal.op, "%s", op);
    proposal.tag = tag ? hash_bytes(HASH_SEED, tag, strlen(tag)) : 0;
    return proposal;
}

static const struct {
    const char *op, *disagreement;
} stages[STAGE_COUNT] = {
    [STAGE_OPENING] = {"a program",
                       "were given different calls, or have different functions of one name"},
    [STAGE_INPUT] = {"a program", "read different names"},
    [STAGE_EXCHANGE] = {"an exchange",
                        "would exchange different arrays; do their plain inputs differ?"},
    [STAGE_PUBLISHING] = {"a program's end",
                          "have made different arrays; do their plain inputs differ?"},
};

struct proposal proposal_of_stage(enum stage stage, uint64_t digest)
{
    struct proposal proposal = proposal_make(stages[stage].op, NULL, -1 - (int)stage, 0);

    proposal.tag = digest;
    return proposal;
}

void proposal_set_axis(struct proposal *proposal, int64_t axis)
{
    proposal->tag = hash_bytes(proposal->tag ^ HASH_SEED, &axis, sizeof axis);
}

void proposal_set_array(struct proposal *proposal, enum dtype dtype, const struct shape *shape)
{
    proposal->dtype = (int32_t)dtype;
    proposal->ndim = shape->ndim;
    memcpy(proposal->dims, shape->dims, (size_t)shape->ndim * sizeof *shape->dims);
}

bool proposal_array(const struct proposal *proposal, enum dtype *dtype, struct shape *shape)
{
    struct error ignored;

    if (proposal->dtype < 0 || proposal->dtype >= DTYPE_COUNT || proposal->ndim < 0 ||
        proposal->ndim > MAX_DIMS)
        return false;
    *dtype = (enum dtype)proposal->dtype;
    *shape = (struct shape){.ndim = (int)proposal->ndim};
    memcpy(shape->dims, proposal->dims, (size_t)shape->ndim * sizeof *shape->dims);
    return shape_check(shape, *dtype, NULL, &ignored);
}

bool agreement_all_well(const struct proposal *proposals, int count, int first_rank,
                        struct error *err)
{
    for (int i = 0; i < count; i++) {
        const uint32_t code = (uint32_t)proposals[i].failure - 1;

        if (proposals[i].failure == 0)
            continue;
        error_record(
            err, ERROR_COLLECTIVE_FAILED, NULL,
            "the call of rank %d failed with %s, so this one has kept nothing; the group is usable",
            first_rank + i, error_code_name(code < ERROR_CODE_COUNT ? code : ERROR_INTERNAL));
        error_add_detail(err, "rank", first_rank + i);
        return false;
    }
    return true;
}

static bool same_call(const struct proposal *first, const struct proposal *other, int rank,
                      struct error *err)
{
    if (strncmp(first->op, other->op, sizeof first->op) != 0)
        return error_invalid(err, NULL, "rank 0 called %.16s and rank %d called %.16s", first->op,
                             rank, other->op);
    if (first->tag != other->tag && first->root < 0 && first->root >= -STAGE_COUNT)
        return error_invalid(err, NULL, "ranks 0 and %d %s", rank,
                             stages[-1 - first->root].disagreement);
    if (first->tag != other->tag)
        return error_invalid(err, "tag", "ranks 0 and %d gave different tags or axes", rank);
    if (first->root != other->root)
        return error_invalid(err, "root", "rank 0 names root %d and rank %d names root %d",
                             first->root, rank, other->root);
    return first->reducer == other->reducer ||
           error_invalid(err, "reducer", "ranks 0 and %d gave different reducers", rank);
}

static bool same_array(const struct proposal *proposals, int first, int other, int axis,
                       struct error *err)
{
    enum dtype dtypes[2];
    struct shape shapes[2];

    if (!proposal_array(&proposals[first], &dtypes[0], &shapes[0]) ||
        !proposal_array(&proposals[other], &dtypes[1], &shapes[1]))
        return error_set(err, ERROR_COLLECTIVE_FAILED, NULL,
                         "rank %d described no possible array; do the servers run one version?",
                         other);
    struct shape stretched = shapes[1];
    if (axis >= 0)
        stretched.dims[axis] = shapes[0].dims[axis];
    return (dtypes[0] == dtypes[1] && shape_equal(&shapes[0], &stretched)) ||
           error_invalid(err, "x", "rank %d has %s %s and rank %d has %s %s", first,
                         dtype_name(dtypes[0]), shape_format(&shapes[0]).text, other,
                         dtype_name(dtypes[1]), shape_format(&shapes[1]).text);
}

bool agreement_of_all(const struct proposal *proposals, int count, struct error *err)
{
    if (!agreement_all_well(proposals, count, 0, err))
        return false;
    for (int rank = 1; rank < count; rank++)
        if (!same_call(proposals, &proposals[rank], rank, err))
            return false;
    return true;
}

bool agreement_of_arrays(const struct proposal *proposals, int count, int64_t *axis,
                         enum dtype *dtype, struct shape *shape, struct error *err)
{
    int first = 0, free_axis = -1;

    while (first < count && !proposal_array(&proposals[first], dtype, shape))
        first++;
    if (first == count)
        return error_set(err, ERROR_COLLECTIVE_FAILED, "x", "no rank has an array");
    if (axis && !shape_axis(shape, *axis, "axis", &free_axis, err))
        return false;
    for (int rank = 0; rank < count; rank++)
        if (proposals[rank].dtype != -1 && !same_array(proposals, first, rank, free_axis, err))
            return false;
    if (axis)
        *axis = free_axis;
    return true;
}

bool agreement_of_pair(const struct proposal *mine, const struct proposal *theirs, int peer,
                       struct error *err)
{
    const char *answer = strcmp(mine->op, "send") == 0   ? "recv"
                         : strcmp(mine->op, "recv") == 0 ? "send"
                                                         : mine->op;

    if (!agreement_all_well(theirs, 1, peer, err))
        return false;
    if (strncmp(theirs->op, answer, sizeof theirs->op) != 0)
        return error_invalid(err, NULL, "%s needs rank %d to call %s, and it called %.16s",
                             mine->op, peer, answer, theirs->op);
    if (mine->tag != theirs->tag)
        return error_invalid(err, "tag", "rank %d gave a different tag", peer);
    return strcmp(answer, "recv") == 0 || same_array(theirs, 0, 0, -1, err);
}
