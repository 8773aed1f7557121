#include "engine/bind/formula_select.h"

#include <string.h>

#include "engine/bind/formula_token.h"

static bool check_position(struct translation *translation, const struct term *term)
{
    if (term_is_sequence(term))
        return formula_refuse(translation->err, term->column,
                              "a subscript holds arrays by name, not as lists; take(x, [0, 2], "
                              "axis=0) selects by a list, and compress(x, mask, axis=0) by a mask");
    if (term->kind == TERM_NAME || term->kind == TERM_CALL || term->kind == TERM_NONE ||
        (term->kind == TERM_NUMBER && term->number.kind == NUMBER_INT))
        return true;
    return formula_refuse(translation->err, term->column, "a position is an integer, not %s",
                          term->kind != TERM_NUMBER          ? term_kind_name(term)
                          : term->number.kind == NUMBER_BOOL ? "True or False"
                                                             : "a float; // divides integers");
}

static bool check_entry(struct translation *translation, const struct term *entry)
{
    if (entry->kind != TERM_RANGE)
        return check_position(translation, entry);
    for (const struct term *bound = entry->first; bound; bound = bound->next)
        if (!check_position(translation, bound))
            return false;
    return true;
}

static struct term *word_term(struct translation *translation, const char *word, int column)
{
    struct term *term = term_new(translation, TERM_STRING, column);

    if (term)
        term->text = word;
    return term;
}

/* The entries from `first` on, as the argument of `index`. */
static struct term *index_term(struct translation *translation, struct term *first, int column)
{
    struct term *index = term_new(translation, TERM_LIST, column);
    bool has_ellipsis = false;

    for (struct term *entry = first, *next; index && entry; entry = next) {
        next = entry->next;
        if (index->count == MAX_SLICES)
            return formula_fail(translation->err, entry->column,
                                "this subscript is too long; an array has at most %d axes",
                                MAX_DIMS);
        if (entry->kind == TERM_ELLIPSIS && has_ellipsis)
            return formula_fail(translation->err, entry->column,
                                "a subscript has at most one \"...\"");
        has_ellipsis |= entry->kind == TERM_ELLIPSIS;
        if (entry->kind == TERM_ELLIPSIS)
            entry = word_term(translation, SLICE_ELLIPSIS_WORD, entry->column);
        else if (entry->kind == TERM_NONE)
            entry = word_term(translation, SLICE_NEW_AXIS_WORD, entry->column);
        else if (!check_entry(translation, entry))
            return NULL;
        index = term_append(index, entry);
    }
    return index;
}

static bool has_results(const struct term *term)
{
    return term_is_open(term) && term->count > 1;
}

static struct term *pick_result(struct translation *translation, struct term *x,
                                const struct term *index)
{
    const wide_int at = index->number.integer;

    if (index->kind != TERM_NUMBER || index->number.kind != NUMBER_INT || at < -x->count ||
        at >= x->count)
        return formula_fail(translation->err, index->column,
                            "%s gives %d results, so its subscript is a number from 0 to %d",
                            x->call->op->name, x->count, x->count - 1);
    return term_pick(translation, x, (int)(at < 0 ? at + x->count : at));
}

static bool check_selectable(struct translation *translation, const struct term *x, int column)
{
    return x->kind == TERM_NAME || x->kind == TERM_CALL || x->kind == TERM_DICT ||
           term_is_sequence(x) ||
           formula_refuse(translation->err, column, "%s has no subscripts or attributes",
                          term_kind_name(x));
}

struct term *term_subscript(struct translation *translation, struct term *x, struct term *index,
                            int column)
{
    if (has_results(x))
        return pick_result(translation, x, index);
    if (!check_selectable(translation, x, column))
        return NULL;
    index = index_term(translation, index->kind == TERM_TUPLE ? index->first : index, column);
    return index ? term_call_with(translation, "index", x, index, column) : NULL;
}

struct term *term_attribute(struct translation *translation, struct term *x, const char *name,
                            int column)
{
    static const char *const attributes[][2] = {
        {"T", "transpose"}, {"real", "real"}, {"imag", "imag"}};

    for (int i = 0; has_results(x) && i < x->count; i++)
        if (strcmp(name, x->call->op->results[i]) == 0)
            return term_pick(translation, x, i);
    if (has_results(x))
        return formula_fail(translation->err, column,
                            "%s has no result \"%.64s\"; its first is \"%s\"", x->call->op->name,
                            name, x->call->op->results[0]);
    if (!check_selectable(translation, x, column))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(attributes); i++)
        if (strcmp(name, attributes[i][0]) == 0)
            return term_call_with(translation, attributes[i][1], x, NULL, column);
    return formula_fail(translation->err, column,
                        "an array has the attributes T, real and imag, and not \"%.64s\"; there "
                        "are no modules, and array(\"a.b\") spells a name that has a dot",
                        name);
}
