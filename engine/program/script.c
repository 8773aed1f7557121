#include "engine/program/script.h"

#include <inttypes.h>
#include <string.h>

#include "engine/bind/formula.h"
#include "engine/bind/name.h"
#include "engine/program/program_ops.h"

/* One list of steps, while it is read. */
struct reading {
    const struct script_reader *reader;
    struct error *err;
    struct script *script;
    struct statement *last;
    int position;
    int depth;         /* of the loops around it */
    int earlier_steps; /* of the lists around it */
};

struct param *script_array_params(struct arena *arena, const char *const *names, int count)
{
    struct param *params = arena_alloc(arena, (size_t)(count + 1) * sizeof *params);

    for (int i = 0; params && i < count; i++)
        params[i] =
            (struct param){names[i],    "An array.",      (size_t)i * sizeof(struct tensor *),
                           PARAM_ARRAY, .required = true, .own_dtype = true};
    return params;
}

static const struct op *alias_table(struct arena *arena, const char *key)
{
    struct op *op = arena_alloc(arena, sizeof *op);
    const struct param *params = script_array_params(arena, &key, 1);

    if (op)
        *op = (struct op){"=", .params = params, .args_bytes = sizeof(struct tensor *)};
    return params ? op : NULL;
}

static bool refuse_depth(struct error *err)
{
    return error_set(err, ERROR_TOO_LARGE, "steps", "loops and functions nest at most %d deep",
                     SCRIPT_MAX_DEPTH);
}

static bool append(struct reading *reading, struct statement model)
{
    struct script *script = reading->script;
    struct statement *statement = arena_alloc(reading->reader->arena, sizeof *statement);

    if (!statement || !model.op)
        return error_no_memory(reading->err);
    *statement = model;
    statement->position = reading->position;
    *(reading->last ? &reading->last->next : &script->first) = statement;
    reading->last = statement;
    script->step_count += statement_step_count(statement);
    if (model.kind >= STATEMENT_LOOP)
        script->depth = MAX(script->depth, model.body.depth + 1);
    if (reading->depth + script->depth > SCRIPT_MAX_DEPTH)
        return refuse_depth(reading->err);
    return reading->earlier_steps + script->step_count <= reading->reader->max_steps ||
           error_set(reading->err, ERROR_TOO_LARGE, "steps",
                     "with its formulas and functions written out, the program has more than the "
                     "%" PRId64 " steps that --max-steps allows",
                     reading->reader->max_steps);
}

static bool append_call(struct reading *reading, const struct op *op, const struct value *args,
                        int column)
{
    if (!op->infer || op->is_never_step)
        return error_invalid(reading->err, "op", "%s cannot be a step of a program", op->name);
    return append(reading, (struct statement){.op = op, args, .column = column});
}

static bool append_function(struct reading *reading, const char *name, const struct value *args,
                            int column)
{
    const struct script_reader *reader = reading->reader;
    struct statement model = {.kind = STATEMENT_FUNCTION, .args = args, .column = column};

    model.op = reader->find_function(reader->context, name, &model.body, reading->err);
    return model.op && append(reading, model);
}

/* An operation hides a function of its name. */
static const struct op *find_callee(void *context, const char *name, struct error *err)
{
    const struct script_reader *reader = context;
    const struct op *op = catalog_named(reader->catalog, name);
    struct script body;

    if (op && (!op->infer || op->conclude)) {
        error_record(err, ERROR_INVALID_ARGUMENT, NULL, "%s cannot be called in a formula", name);
        return NULL;
    }
    if (!op)
        op = reader->find_function(reader->context, name, &body, err);
    if (op || err->code != ERROR_NOT_FOUND)
        return op;
    if (catalog_nearest(reader->catalog, name))
        return catalog_find(reader->catalog, name, err);
    error_prefix(err, "there is no operation \"%.64s\", and ", name);
    return NULL;
}

static bool append_formula(struct reading *reading, const struct formula_call *call)
{
    bool ok = call != NULL;

    for (; ok && call; call = call->next)
        if (!call->op)
            ok = append(reading, (struct statement){.kind = STATEMENT_ALIAS,
                                                    alias_table(reading->reader->arena, "x"),
                                                    call->args,
                                                    .column = call->column});
        else if (call->op->infer)
            ok = append_call(reading, call->op, call->args, call->column);
        else
            ok = append_function(reading, call->op->name, call->args, call->column);
    return ok;
}

static bool read_steps(struct reading *reading, const struct value *steps);

static bool append_loop(struct reading *reading, const struct value *args)
{
    struct statement model = {.kind = STATEMENT_LOOP, &op_loop, args};
    struct reading inner = {reading->reader, reading->err, &model.body, .depth = reading->depth + 1,
                            reading->earlier_steps + reading->script->step_count};

    if (inner.depth > SCRIPT_MAX_DEPTH)
        return refuse_depth(reading->err);
    return read_steps(&inner, value_find(args, "steps")) && append(reading, model);
}

/* Sets `*op` to the loop's table if the fault may be in its body. */
static bool read_step(struct reading *reading, const struct value *step, const struct op **op)
{
    const struct script_reader *reader = reading->reader;
    const struct formula_callees callees = {find_callee, (void *)reader};
    const char *formula = value_word(step), *name = value_word(value_find(step, "op"));
    const char *function = value_word(value_find(step, "function"));

    if (formula)
        return append_formula(reading,
                              formula_translate(reader->arena, &callees, formula, reading->err));
    if (function && (!name || strcmp(name, op_function_call.name) == 0))
        return append_function(reading, function, step, 0);
    if (!name)
        return error_invalid(reading->err, "steps",
                             "a step is a formula, or an object whose \"op\" names an operation or "
                             "whose \"function\" names a function");
    if (strcmp(name, op_loop.name) == 0) {
        *op = &op_loop;
        return append_loop(reading, step);
    }
    const struct op *found = catalog_find(reader->catalog, name, reading->err);
    return found && append_call(reading, found, step, 0);
}

static bool read_steps(struct reading *reading, const struct value *steps)
{
    const int64_t most = reading->reader->max_steps;

    if (!steps || steps->kind != VALUE_LIST)
        return error_invalid(reading->err, "steps", "steps must be a list of calls");
    if (steps->count > most)
        return error_set(reading->err, ERROR_TOO_LARGE, "steps",
                         "the program has %d steps, and --max-steps allows %" PRId64, steps->count,
                         most);
    VALUE_FOR_EACH (step, steps) {
        struct statement failed = {.position = reading->position};

        if (!read_step(reading, step, &failed.op)) {
            statement_blame(&failed, -1, reading->err);
            return false;
        }
        reading->position++;
    }
    return true;
}

bool script_read(const struct script_reader *reader, const struct value *steps,
                 struct script *script, struct error *err)
{
    *script = (struct script){0};
    return read_steps(&(struct reading){reader, err, script}, steps);
}

static bool is_among(const struct param *params, const char *key)
{
    while (params->name && strcmp(params->name, key) != 0)
        params++;
    return params->name != NULL;
}

static bool append_temporary(struct reading *reading, const struct value *args,
                             const struct value *item)
{
    struct arena *arena = reading->reader->arena;
    struct value *alias = value_new(arena, VALUE_OBJECT);
    const char *name = item->key + (*item->key == '$');

    if (value_find(args, item->key) != item)
        return error_invalid(reading->err, item->key, "\"%.64s\" is given twice", item->key);
    if (!name_check(name, item->key, reading->err))
        return false;
    const char *temporary = arena_printf(arena, "$%s", name);
    value_set(alias, item->key, value_borrow(arena, item));
    if (temporary)
        value_set(alias, "out", value_string(arena, temporary));
    return append(
        reading, (struct statement){.kind = STATEMENT_ALIAS, alias_table(arena, item->key), alias});
}

bool script_read_eval(const struct script_reader *reader, const struct value *args,
                      const struct param *common, struct script *script, struct error *err)
{
    const struct formula_callees callees = {find_callee, (void *)reader};
    const struct value *formula = value_find(args, "formula");
    struct reading reading = {reader, err, script, .position = -1};

    *script = (struct script){0};
    if (!value_word(formula))
        return error_invalid(err, "formula", "eval needs the argument \"formula\", as a string");
    const struct formula_call *calls =
        formula_translate_expression(reader->arena, &callees, value_word(formula), err);
    if (!calls) {
        statement_blame(&(struct statement){.position = -1}, -1, err);
        return false;
    }
    const struct formula_call *last = calls;
    while (last->next)
        last = last->next;
    VALUE_FOR_EACH (item, args)
        if (is_among(common, item->key))
            value_set(last->args, item->key, value_borrow(reader->arena, item));
        else if (item != formula && item->kind != VALUE_NULL &&
                 !append_temporary(&reading, args, item))
            return false;
    return append_formula(&reading, calls) && (!reader->arena->exhausted || error_no_memory(err));
}

bool script_of_function(struct arena *arena, const struct op *table, const struct script *body,
                        const struct value *args, struct script *script, struct error *err)
{
    struct statement *statement = arena_alloc(arena, sizeof *statement);

    if (!statement)
        return error_no_memory(err);
    *statement = (struct statement){NULL, STATEMENT_FUNCTION, table, args, *body, -1};
    *script = (struct script){statement, statement_step_count(statement), body->depth + 1};
    return true;
}
