#include "engine/program/loop.h"

#include <inttypes.h>

#include "engine/program/cut.h"
#include "engine/program/program_ops.h"
#include "ops/base/casts.h"
#include "ops/base/variables.h"

#define LOOP_FOR_EACH_CARRY(item, loop)                                                            \
    for (struct carry * (item) = (loop)->carries; (item) < (loop)->carries + (loop)->carry_count;  \
         (item)++)

/* As a status, so that the executor treats it as one more check: STATUS_OK goes on. */
static struct wanted want_flag(struct program *program, const struct loop *loop)
{
    struct graph *graph = &program->graph;
    struct tensor *flag = loop->flag ? program_read(program, loop->flag, "while") : NULL;
    union scalar value;

    if (!flag)
        return (struct wanted){-1, STATUS_OK};
    if (flag->shape.ndim > 0)
        graph_fail(graph, ERROR_INVALID_ARGUMENT, "while",
                   "while must be 0-d, and \"%s\" has shape %s; reduce it with any or all",
                   loop->flag->name, shape_format(&flag->shape).text);
    if (tensor_scalar_now(flag, &value) &&
        (flag->index < 0 || graph->parameters.items[flag->index].source != PARAMETER_PASS))
        return (struct wanted){-1, scalar_cast(value, flag->dtype, DTYPE_BOOL).i ? STATUS_OK : 0};
    struct tensor *yes = tensor_int(graph, STATUS_OK), *no = tensor_int(graph, 0);
    return cut_want(tensor_where(tensor_to_device(flag, graph->device), yes, no));
}

static void note_type(struct carry *carry)
{
    const struct symbol *symbol = carry->symbol;

    carry->type = symbol_type(symbol);
    carry->is_weak = symbol->is_weak;
}

/* A number is stored, so that the first pass has the plan of the others. */
static void note_first_values(struct program *program, const struct loop *loop)
{
    LOOP_FOR_EACH_CARRY (carry, loop) {
        struct symbol *symbol = carry->symbol;

        carry->is_typed = carry->exists_before && symbol_has_value(symbol);
        if (!carry->is_typed)
            continue;
        note_type(carry);
        if (symbol->tensor || symbol->held->is_scalar) {
            scope_read(&program->scope, symbol, &program->graph);
            symbol->is_carried = true;
        }
    }
}

static void check_times(struct program *program, int64_t times)
{
    const int64_t most = program->engine->limits.max_loop_times;

    if (times < 0)
        graph_fail(&program->graph, ERROR_INVALID_ARGUMENT, "times",
                   "times must be at least 0, not %" PRId64, times);
    if (times > most)
        graph_fail(&program->graph, ERROR_TOO_LARGE, "times",
                   "times is %" PRId64 ", and --max-loop-times allows %" PRId64, times, most);
}

static void drop_if_dead(struct program *program, struct symbol *symbol, int step)
{
    if (symbol && symbol->carried_until <= step && symbol->last_read <= step &&
        !symbol_is_published(symbol))
        program_drop(program, symbol);
}

/* Lets go of what only further passes would have needed. */
static int leave(struct program *program, const struct loop *loop)
{
    for (int i = loop->first + 1; i < loop->last; i++)
        for (struct operand *operand = program->steps[i]->operands; operand;
             operand = operand->next)
            drop_if_dead(program, operand->symbol, loop->last);
    if (loop->index)
        program_drop(program, loop->index);
    program->loop = loop->outer;
    program->first_step = loop->last + 1;
    return loop->last + 1;
}

static int start_pass(struct program *program, struct loop *loop, bool goes_on)
{
    const struct parameter index = {{.i = loop->repetition.pass}, PARAMETER_PASS};

    if (!goes_on || loop->repetition.pass >= loop->repetition.end)
        return leave(program, loop);
    program->loop = loop;
    if (loop->index) {
        scope_write(&program->scope, loop->index,
                    tensor_variable(&program->graph, DTYPE_INT64, index));
        loop->index->is_weak = true;
    }
    return loop->first + 1;
}

int loop_start(struct program *program, struct step *step)
{
    const struct loop_args *args = step->call.args;
    struct loop *loop = step->loop;
    struct wanted times = {-1, args->times.integer}, flag = want_flag(program, loop);
    union scalar value;

    if (args->times.array && tensor_scalar_now(args->times.array, &value) &&
        scalar_fits(value, args->times.array->dtype, DTYPE_INT64))
        times.value = value.i;
    else if (args->times.array)
        times = cut_want(call_int(&step->call, &args->times, "times"));
    note_first_values(program, loop);
    cut_prepare(program);
    cut_evaluate(program);
    cut_read(program, &times);
    cut_read(program, &flag);
    check_times(program, times.value);
    if (!cut_finish(program, loop->first + 1))
        return -1;
    /* A dry run cannot know them, and assumes that there are passes. */
    if (program->common.dry_run && times.output >= 0)
        times.value = 2;
    loop->repetition = (struct repetition){.end = times.value};
    return start_pass(program, loop,
                      flag.value == STATUS_OK || (program->common.dry_run && flag.output >= 0));
}

/* A weak number on either side takes the dtype of the other. */
static void keep_type(struct program *program, struct carry *carry)
{
    struct symbol *symbol = carry->symbol;
    struct graph *graph = &program->graph;
    const struct tensor_type type = symbol_type(symbol);

    if (!shape_equal(&type.shape, &carry->type.shape) ||
        (type.dtype != carry->type.dtype && !carry->is_weak && !symbol->is_weak)) {
        graph_fail(graph, ERROR_INVALID_ARGUMENT, "steps",
                   "\"%s\" is carried by the loop, so it must keep its dtype and shape: it was %s "
                   "%s, and has become %s %s",
                   symbol->name, dtype_name(carry->type.dtype),
                   shape_format(&carry->type.shape).text, dtype_name(type.dtype),
                   shape_format(&type.shape).text);
    } else if (symbol->is_weak && !carry->is_weak) {
        struct tensor *x =
            tensor_to_device(scope_read(&program->scope, symbol, graph), graph->device);

        symbol->tensor = cast_implicitly(x, carry->type.dtype);
        symbol->is_weak = false;
    }
}

/* Whether the next pass can read the symbol's new value as this one has read the old. */
static bool is_steady(const struct carry *carry)
{
    const struct symbol *symbol = carry->symbol;
    const struct held *held = symbol->held;

    return symbol->input == INPUT_UNREAD ||
           (held_is_whole(held) && symbol->is_weak == carry->is_weak &&
            symbol->tensor->dtype == held->type.dtype &&
            shape_equal(&symbol->tensor->shape, &held->type.shape) &&
            symbol->tensor->device == held->home);
}

/* Each gets memory of its own, since the memory of this pass's inputs is written by the next. */
static void store_carried(const struct loop *loop)
{
    LOOP_FOR_EACH_CARRY (carry, loop) {
        struct symbol *symbol = carry->symbol;

        if (!symbol->tensor || !symbol_is_needed_after(symbol, loop->last))
            continue;
        symbol->is_carried = true;
        if (!loop->is_cut && tensor_base(symbol->tensor)->kind == NODE_INPUT)
            symbol->tensor = tensor_copy(symbol->tensor);
    }
}

/* Returns whether the executor could make the following passes too. */
static bool list_feeds(struct program *program, struct loop *loop)
{
    struct repetition *repetition = &loop->repetition;
    struct feed *feeds = graph_alloc(&program->graph, (size_t)loop->carry_count * sizeof *feeds);

    repetition->feeds = feeds;
    repetition->feed_count = 0;
    if (!feeds || loop->is_cut || program->graph.is_sharded)
        return false;
    LOOP_FOR_EACH_CARRY (carry, loop) {
        const struct symbol *symbol = carry->symbol;

        if (!symbol->next_held)
            continue;
        if (symbol->next_held->output < 0 || !is_steady(carry))
            return false;
        if (symbol->input != INPUT_UNREAD)
            feeds[repetition->feed_count++] =
                (struct feed){symbol->input, symbol->next_held->output};
    }
    return true;
}

int loop_end(struct program *program, struct loop *loop)
{
    struct repetition *repetition = &loop->repetition;
    struct execution *execution = &program->execution;

    LOOP_FOR_EACH_CARRY (carry, loop)
        if (carry->is_typed && symbol_has_value(carry->symbol))
            keep_type(program, carry);
    struct wanted flag = want_flag(program, loop);
    store_carried(loop);
    cut_prepare(program);
    const bool repeats = list_feeds(program, loop) && (flag.output >= 0 || flag.value == STATUS_OK);
    LOOP_FOR_EACH_CARRY (carry, loop)
        if (carry->is_typed && symbol_has_value(carry->symbol))
            note_type(carry);
    repetition->flag_output = flag.output;
    execution->repetition = repeats ? repetition : NULL;
    execution->context.repeats = !loop->is_cut;
    if (repeats && program->graph.outputs.count == 0)
        repetition->pass = repetition->end - 1;
    cut_evaluate(program);
    execution->repetition = NULL;
    execution->context.repeats = false;
    cut_read(program, &flag);
    if (!cut_finish(program, loop->first + 1))
        return -1;
    repetition->pass++;
    /* A dry run goes on only to the pass that stands for all the later ones. */
    return start_pass(program, loop,
                      program->common.dry_run ? !repeats && !loop->is_cut && repetition->pass < 2
                                              : flag.value == STATUS_OK);
}
