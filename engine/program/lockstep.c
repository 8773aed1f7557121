#include "engine/program/lockstep.h"

#include <string.h>

#include "core/graph/sharding/exchange.h"
#include "engine/program/digest.h"

static const char *group_in(const struct value *args)
{
    const char *name = value_word(value_find(args, "group"));

    return name ? name : value_word(value_find(value_find(args, "shard"), "group"));
}

bool lockstep_is_asked(const struct value *args)
{
    return group_in(args) != NULL;
}

static bool exchange(struct execution *execution, const struct plan *plan,
                     const struct invocation *invocation, struct error *err)
{
    struct program *program = (struct program *)execution;
    int count = 0;

    for (int i = 0; program->rendezvous.exchanges_due == 0 && i < plan->task_count; i++)
        count += plan->tasks[i].primitive == &primitive_exchange;
    return rendezvous_exchange(&program->rendezvous, invocation, count, program->digest, err);
}

struct rendezvous lockstep_new_rendezvous(struct program *program)
{
    program->execution.exchange = exchange;
    return rendezvous_make(&program->request,
                           program->common.timeout_ms ? 0 : program->engine->limits.group_wait_ms);
}

/* Until the nodes have met, each is taken to have as many ranks as this one. */
static bool make_members(struct program *program, const char *name)
{
    const struct group *group = program->rendezvous.group;
    struct members *members = program_alloc(program, sizeof *members);

    if (!members)
        return false;
    if (group->world_size > SHARDING_MAX_SHARDS)
        return error_set(program->graph.err, ERROR_TOO_LARGE, "group",
                         "a call runs over at most %d ranks, and the group has %d",
                         SHARDING_MAX_SHARDS, group->world_size);
    *members =
        (struct members){name, .count = group->world_size, group->first_rank, group->devices};
    for (int rank = 0; rank < members->count; rank++)
        members->leads[rank] = rank == 0 || (rank - members->first) % members->devices.count == 0;
    if (program->scouts_for)
        *members = *program->scouts_for->members;
    program->execution.context.members = program->members = members;
    return true;
}

static bool find_group(struct program *program, const char *name, struct error *err)
{
    program->rendezvous = lockstep_new_rendezvous(program);
    program->is_in_lockstep = true;
    return rendezvous_find(&program->rendezvous, name, NULL, NULL, err);
}

bool lockstep_find(struct program *program)
{
    const char *name = program->common.group;
    bool is_shared = name != NULL;

    if (program->call && program->call->call.op->conclude)
        return true;
    for (int i = 0; i < program->step_count; i++) {
        const struct step *step = program->steps[i];
        const char *own = step ? step->common.group : NULL;

        if (own && name && strcmp(own, name) != 0)
            return error_invalid(program->graph.err, "group",
                                 "a program may name one group, not both \"%s\" and \"%s\"", name,
                                 own);
        name = own ? own : name;
        is_shared |= own && !step->call.op->conclude;
    }
    return !name || (find_group(program, name, program->graph.err) &&
                     (!is_shared || make_members(program, name)));
}

static bool meets(const struct program *program)
{
    return program->is_in_lockstep && !program->common.dry_run;
}

bool lockstep_enter(struct program *program)
{
    return !meets(program) || rendezvous_enter(&program->rendezvous, INT64_MAX, program->graph.err);
}

/* The inputs of shard_join are each node's own, and it compares them itself. */
static bool compares_inputs(const struct program *program)
{
    return program->members &&
           !(program->call && program->call->call.is_alone && program->call->call.op->prepare);
}

static bool propose_opening(struct program *program, struct error *err)
{
    struct device *device = program->rendezvous.group->devices.items[0];
    const bool compares = compares_inputs(program);
    struct proposal *proposal = &program->rendezvous.proposal;
    char id[RANDOM_ID_BYTES];

    if (!random_id(id, err))
        return false;
    const uint64_t stream[] = {device->random_key, atomic_fetch_add(&device->random_counter, 1)};
    *proposal = proposal_of_stage(STAGE_OPENING, compares ? digest_of_call(program) : 0);
    proposal->opening = (struct opening){HASH_SEED, hash_bytes(HASH_SEED, id, sizeof id),
                                         hash_bytes(HASH_SEED, stream, sizeof stream),
                                         program->rendezvous.group->first_rank};
    for (const struct symbol *symbol = program->scope.symbols; compares && symbol;
         symbol = symbol->next)
        if (symbol->loaded_for)
            proposal->opening.inputs_digest =
                hash_bytes(proposal->opening.inputs_digest,
                           &(uint64_t){digest_of_input(&symbol->held->array)}, sizeof(uint64_t));
    return true;
}

/* The first rank whose inputs are not those of rank 0, or 0. */
static int odd_rank(const struct proposal *proposals, int count)
{
    for (int rank = 1; rank < count; rank++)
        if (proposals[rank].opening.inputs_digest != proposals->opening.inputs_digest)
            return rank;
    return 0;
}

/* Every node knows that an input differs, so they go through them together to name it. */
static bool refuse_inputs(struct program *program, struct error *err)
{
    struct rendezvous *rendezvous = &program->rendezvous;
    const struct symbol *symbol = program->scope.symbols;
    int rank = 0;

    for (; symbol; symbol = symbol->next) {
        if (!symbol->loaded_for)
            continue;
        rendezvous->proposal = proposal_of_stage(STAGE_INPUT, 0);
        rendezvous->proposal.opening.inputs_digest = digest_of_input(&symbol->held->array);
        const struct proposal *proposals = rendezvous_agree(rendezvous, NULL, err);
        if (!proposals)
            return false;
        if ((rank = odd_rank(proposals, rendezvous->group->world_size)))
            break;
    }
    rendezvous->rounds_due = 0;
    error_record(err, ERROR_CONFLICT, symbol ? symbol->loaded_for : NULL,
                 "\"%s\" is not the same array on ranks 0 and %d: its shards come from different "
                 "calls, or its dtypes or shapes differ; make it again on every node",
                 symbol ? symbol->name : "", rank);
    error_add_detail(err, "rank", rank);
    return false;
}

static bool confirm(void *context, struct error *err)
{
    struct program *program = context;

    program->rendezvous.proposal = proposal_of_stage(STAGE_PUBLISHING, program->digest);
    program->is_confirmed = rendezvous_confirm(&program->rendezvous, err);
    if (program->is_confirmed)
        program->rendezvous.rounds_due = 0;
    return program->is_confirmed;
}

bool lockstep_open(struct program *program)
{
    struct members *members = program->members;
    struct error *err = program->graph.err;

    if (!meets(program))
        return true;
    const struct proposal *proposals =
        propose_opening(program, err) ? rendezvous_agree(&program->rendezvous, NULL, err) : NULL;
    if (!proposals)
        return false;
    program->common.keeping.confirm = confirm;
    program->common.keeping.context = program;
    if (!members)
        return true;
    members->stamp = proposals->opening.stamp;
    members->random_key = proposals->opening.random_key;
    for (int rank = 1; rank < members->count; rank++) {
        const bool is_here =
            rank >= members->first && rank < members->first + members->devices.count;

        members->leads[rank] =
            (is_here ? members->first : proposals[rank].opening.first_rank) == rank;
    }
    return !odd_rank(proposals, members->count) || refuse_inputs(program, err);
}

/* For a call that has failed before it had the group's turn. */
static void enter_late(struct program *program)
{
    const struct value *dry_run = value_find(program->request.args, "dry_run");
    const char *name = group_in(program->request.args);
    struct error ignored;

    if (!program->common.dry_run && !(dry_run && dry_run->kind == VALUE_BOOL && dry_run->boolean) &&
        (program->rendezvous.group || (name && find_group(program, name, &ignored))))
        rendezvous_enter(&program->rendezvous, 1, &ignored);
}

void lockstep_end(struct program *program, bool succeeded)
{
    if (!succeeded && !program->rendezvous.ranks && program->graph.err->code != ERROR_TIMEOUT &&
        program->graph.err->code != ERROR_CANCELLED)
        enter_late(program);
    struct group *group = program->rendezvous.group;
    if (!succeeded && program->is_confirmed && group->devices.count < group->world_size)
        group_break(group, "the other nodes have kept results that this one could not");
    rendezvous_close(&program->rendezvous, succeeded ? ERROR_INTERNAL : program->graph.err->code);
}
