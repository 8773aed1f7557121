#include "engine/bind/formula_term.h"

#include <string.h>

#include "engine/bind/formula_token.h"

struct term *term_new(struct translation *translation, enum term_kind kind, int column)
{
    struct term *term = arena_alloc(&translation->terms, sizeof *term);

    if (term)
        *term = (struct term){kind, column};
    return term;
}

struct term *term_append(struct term *parent, struct term *item)
{
    if (!parent || !item)
        return NULL;
    item->next = NULL;
    *(parent->last ? &parent->last->next : &parent->first) = item;
    parent->last = item;
    parent->count++;
    return parent;
}

const char *term_kind_name(const struct term *term)
{
    static const char *const names[] = {
        [TERM_NUMBER] = "a number", [TERM_NONE] = "None",     [TERM_ELLIPSIS] = "\"...\"",
        [TERM_STRING] = "a string", [TERM_NAME] = "an array", [TERM_CALL] = "a computed array",
        [TERM_LIST] = "a list",     [TERM_TUPLE] = "a tuple", [TERM_DICT] = "a dict",
        [TERM_RANGE] = "a range",
    };

    return names[term->kind];
}

const char *translation_temporary(struct translation *translation)
{
    return arena_printf(translation->arena, FORMULA_TEMPORARY "%d", translation->temporary_count++);
}

bool term_is_sequence(const struct term *term)
{
    return term->kind == TERM_LIST || term->kind == TERM_TUPLE;
}

bool term_is_open(const struct term *term)
{
    return term->kind == TERM_CALL && !term->text;
}

bool term_name_results(struct translation *translation, struct term *term, struct value *names)
{
    const struct op *op = term->call->op;
    struct value *out = names;

    if (translation->arena->exhausted)
        return false;
    if (!op || !op->lists_results) {
        out = term->count == 1 ? names->first : value_new(translation->arena, VALUE_OBJECT);
        struct value *name = names->first;
        for (int i = 0; op && term->count > 1 && i < term->count; i++) {
            struct value *next = name->next;

            name->next = NULL;
            value_set(out, op->results[i], name);
            name = next;
        }
    }
    value_set(term->call->args, "out", out);
    return out;
}

struct term *term_pick(struct translation *translation, struct term *term, int result)
{
    struct value *names = value_new(translation->arena, VALUE_LIST);

    for (int i = 0; i < term->count; i++) {
        const char *name = translation_temporary(translation);

        value_append(names, value_string(translation->arena, name));
        if (i == result)
            term->text = name;
    }
    return term_name_results(translation, term, names) ? term : NULL;
}

static struct value *result_value(struct translation *translation, struct term *term)
{
    if (term_is_open(term) && term->count == 0)
        return formula_fail(translation->err, term->column, "%s gives no result",
                            term->call->op->name);
    if (term_is_open(term) && term->count > 1)
        return formula_fail(translation->err, term->column,
                            "%s gives %d results, where one belongs; assign them all, as in "
                            "$a, $b = ..., or pick one, as in %s(...)[0]",
                            term->call->op->name, term->count, term->call->op->name);
    if (term_is_open(term) && !term_pick(translation, term, 0))
        return NULL;
    return value_string(translation->arena, term->text);
}

/* As JSON would have given it, so that it takes the precision of the arrays that it meets. */
static struct value *number_value(struct arena *arena, const struct number *number)
{
    const wide_int integer = number->integer;

    if (number->kind == NUMBER_COMPLEX)
        return value_complex(arena, number->re, number->im);
    if (number->kind == NUMBER_BOOL)
        return value_bool(arena, integer);
    if (number->kind == NUMBER_INT && integer >= INT64_MIN && integer <= UINT64_MAX) {
        struct value *value = value_int(arena, (int64_t)integer);

        if (value && integer > INT64_MAX)
            value->kind = VALUE_UINT;
        return value;
    }
    struct value *value = value_real(arena, number_real(number));
    if (value)
        value->is_oversized = number->kind != NUMBER_REAL;
    return value;
}

static bool check_literal(struct translation *translation, const struct term *term)
{
    for (const struct term *item = term->first; item; item = item->next) {
        if (term_is_sequence(item) && !check_literal(translation, item))
            return false;
        if (!term_is_sequence(item) && item->kind != TERM_NUMBER)
            return formula_refuse(
                translation->err, item->column,
                "a list that stands for an array holds numbers, not %s; %s", term_kind_name(item),
                item->kind == TERM_NONE ? "NaN is a missing number" : "stack([a, b]) joins arrays");
    }
    return true;
}

static const struct param *param_named(const struct param *params, const char *name)
{
    for (; params && params->name; params++)
        if (strcmp(params->name, name) == 0)
            return params;
    return NULL;
}

static const struct param any_array = {"x", .kind = PARAM_ARRAY};

static struct value *items_value(struct translation *translation, struct term *term,
                                 const struct param *param)
{
    const bool is_dict = term->kind == TERM_DICT;

    if (term_is_sequence(term) && param && param->kind == PARAM_ARRAY &&
        !check_literal(translation, term))
        return NULL;
    struct value *parent = value_new(translation->arena, is_dict ? VALUE_OBJECT : VALUE_LIST);
    for (struct term *item = term->first; item; item = item->next) {
        const struct param *inner = !param    ? NULL
                                    : is_dict ? param_named(param->fields, item->key)
                                    : param->kind == PARAM_ARRAYS ? &any_array
                                                                  : NULL;
        struct value *value = term_value(translation, item, inner);

        if (!value)
            return NULL;
        value_set(parent, item->key, value);
    }
    return parent;
}

/* A bare word is also how a dtype or a choice is written. */
static struct value *word_value(struct translation *translation, const struct term *term,
                                const struct param *param)
{
    static const char *const python_types[][2] = {
        {"int", "int64"}, {"float", "float64"}, {"complex", "complex128"}};

    if (param && param->kind == PARAM_BOOL)
        return formula_fail(translation->err, term->column, "%s must be True or False, not %s",
                            param->name, term->text);
    for (size_t i = 0; param && param->kind == PARAM_DTYPE && i < COUNT_OF(python_types); i++)
        if (strcmp(term->text, python_types[i][0]) == 0)
            return value_string(translation->arena, python_types[i][1]);
    return value_string(translation->arena, term->text);
}

struct value *term_value(struct translation *translation, struct term *term,
                         const struct param *param)
{
    switch (term->kind) {
    case TERM_NUMBER:
        return number_value(translation->arena, &term->number);
    case TERM_NONE:
        return value_new(translation->arena, VALUE_NULL);
    case TERM_STRING:
        return value_string(translation->arena, term->text);
    case TERM_NAME:
        return word_value(translation, term, param);
    case TERM_CALL:
        return result_value(translation, term);
    case TERM_LIST:
    case TERM_TUPLE:
    case TERM_DICT:
    case TERM_RANGE:
        return items_value(translation, term, param);
    case TERM_ELLIPSIS:
        break;
    }
    return formula_fail(translation->err, term->column, "\"...\" belongs in a subscript");
}

/* An option may take away the last result, as `on_error` does with `info`. */
static int result_count(const struct op *op, const struct value *args)
{
    int count = op->lists_results ? 1 : op_result_count(op);

    for (const struct param *param = op->params; param && param->name; param++) {
        const char *choice = param->adds_results ? value_word(value_find(args, param->name)) : "";

        if (param->adds_results && (!choice || strcmp(choice, param->choices[0]) == 0))
            count--;
    }
    return count;
}

static struct term *append_call(struct translation *translation, const struct op *op,
                                struct value *args, int column)
{
    struct formula_call *call = arena_alloc(translation->arena, sizeof *call);
    struct term *term = term_new(translation, TERM_CALL, column);

    if (!call || !term || translation->arena->exhausted)
        return NULL;
    *call = (struct formula_call){NULL, op, args, column};
    *(translation->last ? &translation->last->next : &translation->first) = call;
    translation->last = call;
    term->call = call;
    term->count = op ? result_count(op, args) : 1;
    return term;
}

static const struct op *find_callee(struct translation *translation, const char *name, int column)
{
    struct error *err = translation->err;
    const struct op *op = translation->callees->find(translation->callees->context, name, err);

    if (!op && err->code == ERROR_NOT_FOUND)
        formula_record(err, column, "%s", err->message);
    else if (!op)
        error_add_detail(err, "column", column);
    return op;
}

/* Where positional arguments start. As in Python's range, one alone is where `arange` stops. */
static const struct param *first_positional(const struct op *op, const struct term *arguments)
{
    bool has_stop = false;

    if (strcmp(op->name, "arange") != 0)
        return op->params;
    for (const struct term *item = arguments->first; item; item = item->next)
        has_stop |= item->key ? strcmp(item->key, "stop") == 0 : item != arguments->first;
    return has_stop ? op->params : param_named(op->params, "stop");
}

static bool check_keyword(struct translation *translation, const struct term *argument)
{
    if (strcmp(argument->key, "out") == 0)
        return formula_refuse(translation->err, argument->column,
                              "a call in a formula takes no out; write the name before \"=\"");
    return (strcmp(argument->key, "op") != 0 && strcmp(argument->key, "function") != 0) ||
           formula_refuse(translation->err, argument->column, "a call in a formula takes no %s",
                          argument->key);
}

struct term *term_call(struct translation *translation, const char *name, struct term *arguments,
                       int column)
{
    const struct op *op = arguments ? find_callee(translation, name, column) : NULL;

    if (!op)
        return NULL;
    const struct param *next = first_positional(op, arguments);
    struct value *args = value_new(translation->arena, VALUE_OBJECT);
    for (struct term *item = arguments->first; args && item; item = item->next) {
        if (item->key && !check_keyword(translation, item))
            return NULL;
        if (!item->key && (!next || !next->name))
            return formula_fail(translation->err, item->column,
                                "%s takes at most %d positional arguments", name, args->count);
        const struct param *param = item->key ? param_named(op->params, item->key) : next++;
        struct value *value = term_value(translation, item, param);
        if (!value)
            return NULL;
        value_set(args, item->key ? item->key : param->name, value);
    }
    return append_call(translation, op, args, column);
}

struct term *term_call_with(struct translation *translation, const char *name, struct term *a,
                            struct term *b, int column)
{
    struct term arguments = {TERM_TUPLE};

    if (!term_append(&arguments, a))
        return NULL;
    term_append(&arguments, b);
    return term_call(translation, name, &arguments, column);
}

static bool check_array(struct translation *translation, const struct term *term)
{
    if (term->kind == TERM_STRING)
        return formula_refuse(translation->err, term->column,
                              "a string is not an array; array(\"my-name\") spells a name");
    return (term->kind != TERM_NONE && term->kind != TERM_ELLIPSIS) ||
           formula_refuse(translation->err, term->column, "%s is not an array",
                          term_kind_name(term));
}

struct term *term_operate(struct translation *translation, enum formula_operator which,
                          struct term *a, struct term *b, int column)
{
    if (!check_array(translation, a) || (b && !check_array(translation, b)))
        return NULL;
    if (a->kind != TERM_NUMBER || (b && b->kind != TERM_NUMBER))
        return term_call_with(translation, formula_operators[which].op, a, b, column);
    if (!number_fold(which, &a->number, b ? &b->number : NULL, translation->err)) {
        error_add_detail(translation->err, "column", column);
        return NULL;
    }
    a->column = MIN(a->column, column);
    return a;
}

struct term *term_alias(struct translation *translation, struct term *term)
{
    struct value *x =
        check_array(translation, term) ? term_value(translation, term, &any_array) : NULL;
    struct value *args = x ? value_new(translation->arena, VALUE_OBJECT) : NULL;

    value_set(args, "x", x);
    return args ? append_call(translation, NULL, args, term->column) : NULL;
}
