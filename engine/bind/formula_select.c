/* `slice` takes leading axes only, and a formula is translated before any rank is known. So the
 * entries after "..." are applied to the transpose, and None is a stack of one array. */
#include "engine/bind/formula_select.h"

#include <string.h>

#include "engine/bind/formula_token.h"

/* The entries on one side of "...", from the outermost axis inwards. */
struct side {
    struct term *entries[2 * MAX_DIMS];
    int count;
    int axis_count; /* those that are not None */
};

static bool check_position(struct translation *translation, const struct term *term)
{
    if (term_is_sequence(term))
        return formula_refuse(translation->err, term->column,
                              "a subscript cannot hold a list; take(x, [0, 2], axis=0) selects by "
                              "positions, and compress(x, mask, axis=0) by a mask");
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

static bool split_index(struct translation *translation, struct term *first, struct side *leading,
                        struct side *trailing)
{
    struct side *side = leading;

    for (struct term *entry = first; entry; entry = entry->next) {
        if (entry->kind == TERM_ELLIPSIS && side == trailing)
            return formula_refuse(translation->err, entry->column,
                                  "a subscript has at most one \"...\"");
        if (entry->kind == TERM_ELLIPSIS) {
            side = trailing;
            continue;
        }
        if (side->count == (int)COUNT_OF(side->entries))
            return formula_refuse(translation->err, entry->column,
                                  "this subscript is too long; an array has at most %d axes",
                                  MAX_DIMS);
        if (!check_entry(translation, entry))
            return false;
        side->entries[side->count++] = entry;
        side->axis_count += entry->kind != TERM_NONE;
    }
    for (int i = 0, j = trailing->count - 1; i < j; i++, j--) {
        struct term *entry = trailing->entries[i];

        trailing->entries[i] = trailing->entries[j];
        trailing->entries[j] = entry;
    }
    return true;
}

/* `whole_count` further axes are taken whole, which checks that the array has them. */
static struct term *slice_side(struct translation *translation, struct term *x,
                               const struct side *side, int whole_count, int column)
{
    struct term *index = term_new(translation, TERM_LIST, column);

    for (int i = 0; i < side->count; i++)
        if (side->entries[i]->kind != TERM_NONE)
            index = term_append(index, side->entries[i]);
    for (int i = 0; i < whole_count; i++)
        index = term_append(index, term_new(translation, TERM_NONE, column));
    return index ? term_call_with(translation, "slice", x, index, column) : NULL;
}

static struct term *add_axes(struct translation *translation, struct term *x,
                             const struct side *side, bool from_end, int column)
{
    for (int i = 0, axis = 0; x && i < side->count; i++) {
        const enum term_kind kind = side->entries[i]->kind;

        if (kind == TERM_NONE) {
            struct term *arrays = term_append(term_new(translation, TERM_LIST, column), x);
            struct term *at = term_integer(translation, from_end ? -1 - axis : axis, column);

            x = at ? term_call_with(translation, "stack", arrays, at, column) : NULL;
        }
        axis += kind == TERM_NONE || kind == TERM_RANGE;
    }
    return x;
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
    struct side leading = {0}, trailing = {0};

    if (has_results(x))
        return pick_result(translation, x, index);
    if (!check_selectable(translation, x, column) ||
        !split_index(translation, index->kind == TERM_TUPLE ? index->first : index, &leading,
                     &trailing))
        return NULL;
    x = slice_side(translation, x, &leading, trailing.axis_count, column);
    if (trailing.axis_count > 0) {
        x = term_call_with(translation, "transpose", x, NULL, column);
        x = slice_side(translation, x, &trailing, 0, column);
        x = term_call_with(translation, "transpose", x, NULL, column);
    }
    x = add_axes(translation, x, &leading, false, column);
    return add_axes(translation, x, &trailing, true, column);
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
