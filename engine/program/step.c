#include "engine/program/step.h"

#include <stdio.h>
#include <string.h>

#include "engine/base/request.h"
#include "engine/bind/name.h"
#include "engine/program/program_ops.h"

/* A step takes all but the first WHOLE_CALL_KEYS. */
enum { WHOLE_CALL_KEYS = 9 };
/* clang-format off */
#define PROGRAM_PARAMS                                                                             \
    {PARAM(common_args, dry_run, PARAM_BOOL),                                                      \
     .doc = "Describe the results and the memory needed, and run nothing."},                       \
    {PARAM(common_args, explain, PARAM_BOOL),                                                      \
     .doc = "With `dry_run`, also list the tasks that would run."},                                \
    {PARAM(common_args, max_device_memory, PARAM_INT), AT_LEAST(0), .no_default = true,            \
     .doc = "The most bytes that the call may add on each device."},                               \
    {PARAM(common_args, timeout_ms, PARAM_INT), AT_LEAST(1), .no_default = true,                   \
     .doc = "Fail after this long, and keep nothing."},                                            \
    {PARAM(common_args, async, PARAM_BOOL), .doc = "Reply at once with the id of a job."},         \
    {PARAM(common_args, free, PARAM_ANY), .access = ACCESS_WRITES,                                 \
     .doc = "Names to delete once the inputs are read, even if the call then fails."},             \
    KEEPING_PARAMS(common_args),                                                                   \
    {PARAM(common_args, group, PARAM_NAME),                                                        \
     .doc = "Run over this group, every node of which gets the same call."},                       \
    {PARAM(common_args, device, PARAM_PLACE),                                                      \
     .doc = "Run here. By default, where most input bytes are, or on the least loaded device."},   \
    {PARAM(common_args, transfer, PARAM_BOOL), .fallback = true,                                   \
     .doc = "Copy inputs that are on other devices, instead of refusing them."}
/* clang-format on */

const struct param program_params[] = {PROGRAM_PARAMS, {0}};
const struct param call_params[] = {
    PROGRAM_PARAMS,
    {PARAM(common_args, devices, PARAM_INTS),
     .doc = "Split the call over these devices. The result is on the first."},
    {PARAM(common_args, out, PARAM_ANY), .access = ACCESS_WRITES,
     .doc = "Keep the result under this name. For several results, an object from result to name; "
            "for a collective, a list."},
    {PARAM(common_args, out_device, PARAM_PLACE), .doc = "Where the kept result lives."},
    {SHARD_PARAM(common_args)},
    {0},
};
const struct param *const step_params = call_params + WHOLE_CALL_KEYS;

static void note_given(const struct binding *binding, struct common_args *common)
{
    common->has_max_device_memory = params_given(binding->params, binding->given,
                                                 offsetof(struct common_args, max_device_memory));
    common->has_device =
        params_given(binding->params, binding->given, offsetof(struct common_args, device));
    common->has_out_device =
        params_given(binding->params, binding->given, offsetof(struct common_args, out_device));
    common->has_transfer =
        params_given(binding->params, binding->given, offsetof(struct common_args, transfer));
}

/* The keys that say what is called. They have been looked at already. */
static const struct param naming_params[] = {
    {"op", .kind = PARAM_STRING}, {"function", .kind = PARAM_STRING}, {0}};

bool common_bind(struct binder *binder, const struct value *args, const char *owner,
                 struct binding *own, const struct param *table, const struct param *named,
                 struct common_args *common)
{
    const char *name = NULL;
    struct binding bindings[] = {*own, {table, common, 0}, {named, &name, 0}};

    if (!bind_object(binder, args, owner, bindings, COUNT_OF(bindings)))
        return false;
    own->given = bindings[0].given;
    note_given(&bindings[1], common);
    if (params_given(table, bindings[1].given, offsetof(struct common_args, shard)) &&
        !shard_key_finish(&common->shard, args, binder->pool, binder->err))
        return false;
    common->group = value_word(value_find(args, "group"));
    if (common->group && common->shard.group && strcmp(common->group, common->shard.group) != 0)
        return error_invalid(binder->err, "shard", "shard must name the group of the call");
    common->group = common->group ? common->group : common->shard.group;
    return !common->explain || common->dry_run ||
           error_invalid(binder->err, "explain", "explain needs dry_run");
}

static bool bind_out(const struct value *value, bool in_program, const char **name,
                     struct error *err)
{
    *name = value_word(value);
    if (!*name)
        return error_invalid(err, "out", "out must be a name, not %s", value_kind_name(value));
    return name_check(*name + (in_program && **name == '$'), "out", err);
}

static bool bind_out_list(struct step *step, bool in_program, struct error *err)
{
    const struct value *out = step->common.out;

    if (out->kind != VALUE_LIST)
        return bind_out(out, in_program, &step->outs[step->out_count++], err);
    if (out->count > POOL_MAX_DEVICES)
        return error_invalid(err, "out", "out has more names than a server has ranks");
    VALUE_FOR_EACH (name, out) {
        if (name->kind != VALUE_NULL &&
            !bind_out(name, in_program, &step->outs[step->out_count], err))
            return false;
        step->out_count++;
    }
    return true;
}

static bool bind_out_object(struct step *step, bool in_program, struct error *err)
{
    const struct op *op = step->call.op;
    const struct value *out = step->common.out;
    int matched = 0;

    for (; step->out_count < step->call.result_count; step->out_count++) {
        const struct value *name = value_find(out, op->results[step->out_count]);

        matched += name != NULL;
        if (name && name->kind != VALUE_NULL &&
            !bind_out(name, in_program, &step->outs[step->out_count], err))
            return false;
    }
    if (out->kind == VALUE_OBJECT && matched == out->count)
        return true;
    char form[256] = "";
    for (int i = 0; op->results[i]; i++)
        snprintf(form + strlen(form), sizeof form - strlen(form), "%s\"%s\": NAME", i ? ", " : "",
                 op->results[i]);
    return error_invalid(err, "out", "%s has several results, so out is {%s}", op->name, form);
}

static bool bind_outs(struct step *step, bool in_program, struct error *err)
{
    const struct op *op = step->call.op;

    if (step->call.result_count == 0)
        return error_invalid(err, "out", "%s returns nothing, so it takes no out", op->name);
    if (!op->lists_results && step->call.result_count == 1)
        return bind_out(step->common.out, in_program, &step->outs[step->out_count++], err);
    if (!(op->lists_results ? bind_out_list(step, in_program, err)
                            : bind_out_object(step, in_program, err)))
        return false;
    for (int i = 0; i < step->out_count; i++)
        for (int j = 0; step->outs[i] && j < i; j++)
            if (step->outs[j] && strcmp(step->outs[i], step->outs[j]) == 0)
                return error_invalid(err, "out", "out gives the name \"%s\" twice", step->outs[i]);
    return true;
}

static bool bind_placement(struct step *step, struct graph *graph)
{
    struct common_args *common = &step->common;
    struct call *call = &step->call;
    struct error *err = graph->err;

    if (!devices_from(graph->context->pool, &common->devices, &call->devices, err))
        return false;
    if (common->shard.is_given && (common->has_out_device || call->op->lists_results))
        return error_invalid(err, "shard",
                             common->has_out_device
                                 ? "give either shard or out_device"
                                 : "the results of %s are on their ranks, so it takes no shard",
                             call->op->name);
    if (call->devices.count > 0 && common->has_device)
        return error_invalid(err, "devices", "give either device or devices");
    if (call->devices.count > 1 && !call->op->splits)
        graph_warn_not_split(graph);
    if (call->devices.count > 0)
        common->device = call->devices.items[0];
    if (common->has_device || common->device)
        call->placed = common->device ? PLACED_ON_DEVICE : PLACED_ON_HOST;
    if (call->placed == PLACED_ON_HOST && !call->op->runs_on_host)
        return error_invalid(err, "device",
                             "%s runs on a device; out_device keeps its result on \"host\"",
                             call->op->name);
    return call->placed != PLACED_ON_HOST || !common->out_device ||
           error_invalid(err, "out_device", "out_device contradicts device");
}

/* Applies the arguments that change what results there are, and where they go. */
static void read_options(struct step *step)
{
    const struct param *params = step->call.op->params;

    for (const struct param *param = params; param && param->name; param++) {
        const void *member = (const char *)step->call.args + param->offset;

        if (param->adds_results && *(const int *)member == 0)
            step->call.result_count--;
        if (!param->overwrites || !*(const bool *)member)
            continue;
        step->call.in_place = true;
        step->overwritten = step->operands;
        while (step->overwritten->param != params)
            step->overwritten = step->overwritten->next;
    }
}

static bool bind_overwrite(struct step *step, bool in_program, struct error *err)
{
    const char *name = step->overwritten->name;

    if (!name || (in_program && name[0] != '$'))
        return error_invalid(err, "overwrite",
                             in_program ? "a program may overwrite only its temporaries"
                                        : "overwrite needs x to be the name of a resident array");
    if (step->common.has_out_device || step->common.shard.is_given)
        return error_invalid(err, step->common.has_out_device ? "out_device" : "shard",
                             "with overwrite, the result stays where x is");
    for (int i = 0; i < step->out_count; i++)
        if (step->outs[i] && (strcmp(step->outs[i], name) == 0) != (i == 0))
            return error_invalid(err, "out",
                                 "with overwrite, the name \"%s\" is for the first result", name);
    step->outs[0] = name;
    step->out_count = MAX(step->out_count, 1);
    return true;
}

bool step_bind(struct step *step, struct graph *graph, struct arena *arena, const struct op *op,
               const struct value *args, enum step_form form)
{
    static const struct param op_key[] = {{"op", .kind = PARAM_STRING}, {0}};
    const bool in_program = form == STEP_IN_PROGRAM;
    const struct param *named = form == STEP_IS_CALL ? NULL : op->infer ? op_key : naming_params;
    const size_t most_results = op->lists_results ? POOL_MAX_DEVICES : (size_t)op_result_count(op);
    struct binder binder = {arena, graph->context->pool, graph->err};
    struct binding own = {op->params, arena_alloc(arena, op->args_bytes), 0};

    step->call =
        (struct call){.op = op,
                      .graph = graph,
                      .args = own.args,
                      .result_count = op_result_count(op),
                      .results = arena_alloc(arena, most_results * sizeof(struct tensor *))};
    step->outs = arena_alloc(arena, most_results * sizeof *step->outs);
    if (!own.args || !step->call.results || !step->outs)
        return error_no_memory(graph->err);
    if (!common_bind(&binder, args, op->name, &own, in_program ? step_params : call_params, named,
                     &step->common))
        return false;
    step->call.given = own.given;
    step->operands = binder.operands;
    read_options(step);
    if (!bind_placement(step, graph))
        return false;
    if (step->common.out && !bind_outs(step, in_program, graph->err))
        return false;
    if (step->overwritten)
        return bind_overwrite(step, in_program, graph->err);
    return step->common.out || step->call.result_count == 0 || op->conclude ||
           !(in_program || op->needs_out || step->common.has_out_device ||
             step->common.shard.is_given) ||
           error_invalid(graph->err, "out", "%s needs \"out\" here, to name its result", op->name);
}

bool step_bind_loop(struct step *step, struct graph *graph, struct arena *arena,
                    const struct value *args)
{
    struct binder binder = {arena, graph->context->pool, graph->err};
    struct loop_args *bound = arena_alloc(arena, sizeof *bound);
    struct binding own = {op_loop.params, bound, 0};

    if (!bound)
        return error_no_memory(graph->err);
    if (!common_bind(&binder, args, op_loop.name, &own, (const struct param[]){{0}}, naming_params,
                     &step->common))
        return false;
    step->call = (struct call){&op_loop, graph, bound, own.given};
    step->operands = binder.operands;
    for (const struct operand *operand = step->operands; operand; operand = operand->next)
        if (operand->tensor == &bound->flag && !operand->name)
            return error_invalid(graph->err, "while",
                                 "while must name a 0-d temporary, which the steps assign");
    if (bound->index && *bound->index != '$')
        return error_invalid(graph->err, "index", "index must name a temporary, such as \"$i\"");
    return !bound->index || name_check(bound->index + 1, "index", graph->err);
}

struct bound_step {
    void *args;
    struct operand operands[];
};

bool step_rewind(struct step *step, struct arena *arena)
{
    const size_t args_bytes = step->call.op->args_bytes;
    struct bound_step *bound = step->as_bound;
    size_t count = 0;

    if (bound) {
        for (struct operand *operand = step->operands; operand; operand = operand->next)
            *operand = bound->operands[count++];
        memcpy(step->call.args, bound->args, args_bytes);
        step->call.memo = NULL;
        return true;
    }
    for (const struct operand *operand = step->operands; operand; operand = operand->next)
        count++;
    bound = arena_alloc(arena, sizeof *bound + count * sizeof *bound->operands + args_bytes);
    if (!bound)
        return false;
    bound->args = &bound->operands[count];
    memcpy(bound->args, step->call.args, args_bytes);
    count = 0;
    for (const struct operand *operand = step->operands; operand; operand = operand->next)
        bound->operands[count++] = *operand;
    step->as_bound = bound;
    return true;
}
