#include "server/describe/reference.h"

#include <inttypes.h>
#include <string.h>

#include "server/describe/catalog.h"
#include "server/wire/json_write.h"

static const char *const kind_names[PARAM_ANY + 1] = {
    [PARAM_BOOL] = "boolean",
    [PARAM_INT] = "integer",
    [PARAM_REAL] = "number",
    [PARAM_STRING] = "string",
    [PARAM_NAME] = "name",
    [PARAM_ENUM] = "",
    [PARAM_REAL_OR_ENUM] = "number, ",
    [PARAM_DTYPE] = "dtype",
    [PARAM_DEVICE] = "device",
    [PARAM_PLACE] = "device or `\"host\"`",
    [PARAM_INTS] = "integer or list",
    [PARAM_NUMBERS] = "number or list",
    [PARAM_SLICES] = "list of slices",
    [PARAM_ARRAY] = "array",
    [PARAM_ARRAYS] = "list of arrays",
    [PARAM_OBJECT] = "object",
    [PARAM_ANY] = "JSON",
};

/* A bar would end the table's cell. */
static void write_cell(struct text *text, const char *words)
{
    for (; words && *words; words++) {
        text_add(text, *words == '|' ? "\\" : "");
        text_append(text, words, 1);
    }
}

static void write_dtype_kinds(struct text *text, unsigned kinds)
{
    static const char *const names[] = {"bool", "signed", "unsigned", "float", "complex"};
    const char *separator = " (";

    for (size_t bit = 0; bit < COUNT_OF(names); bit++)
        if (kinds >> bit & 1) {
            text_printf(text, "%s%s", separator, names[bit]);
            separator = ", ";
        }
    text_add(text, ")");
}

static void write_type(struct text *text, const struct param *param)
{
    text_add(text, kind_names[param->kind]);
    for (const char *const *choice = param->choices; choice && *choice; choice++)
        text_printf(text, "%s`\"%s\"`", choice == param->choices ? "" : ", ", *choice);
    if (param->has_min)
        text_printf(text, " ≥ %" PRId64, param->min);
    if (param->varies && param->kind != PARAM_SLICES)
        text_add(text, param->kind == PARAM_NUMBERS ? ", or array" : ", or 0-d array");
    if (!param->varies && param->kinds && param->kinds != KINDS_ALL)
        write_dtype_kinds(text, param->kinds);
}

static void write_default(struct text *text, const struct param *param)
{
    struct arena arena = {0};
    const struct value *fallback = catalog_default(&arena, param);
    struct error ignored; /* text->failed says the same */

    if (param->required) {
        text_add(text, "required");
    } else if (fallback) {
        text_add(text, "`");
        json_write(text, fallback, &ignored);
        text_add(text, "`");
    }
    arena_clear(&arena);
}

static void write_rows(struct text *text, const struct param *params, const char *parent)
{
    for (const struct param *param = params; param->name; param++) {
        text_printf(text, "| `%s%s%s` | ", parent, *parent ? "." : "", param->name);
        write_type(text, param);
        text_add(text, " | ");
        write_default(text, param);
        text_add(text, " | ");
        write_cell(text, param->doc);
        text_add(text, " |\n");
        if (param->fields)
            write_rows(text, param->fields, param->name);
    }
}

static void write_params(struct text *text, const struct param *params)
{
    if (!params->name)
        return;
    text_add(text, "\n| Argument | Type | Default | Meaning |\n|---|---|---|---|\n");
    write_rows(text, params, "");
}

static void write_member(struct text *text, const struct op *op)
{
    text_printf(text, "- `%s`: %s", op->name, op->summary);
    for (int i = 0; op->results && op->results[i]; i++)
        text_printf(text, "%s`%s`", i ? ", " : " Results: ", op->results[i]);
    text_add(text, op->results ? ".\n" : "\n");
}

static void write_group(struct text *text, const struct op *first)
{
    enum { NAMES_IN_HEADING = 6 };
    const struct param *common = engine_common_params(first);
    struct text members = {0};
    int count = 0;

    for (int i = 0; engine_catalog()->in_order[i]; i++) {
        const struct op *op = engine_catalog()->in_order[i];

        if (!catalog_are_alike(op, first))
            continue;
        if (count++ < NAMES_IN_HEADING)
            text_printf(text, "%s%s", op == first ? "\n## " : ", ", op->name);
        write_member(&members, op);
    }
    text_printf(text, "%s\n\n%s", count > NAMES_IN_HEADING ? " and others" : "",
                members.bytes ? members.bytes : "");
    text->failed |= members.failed;
    text_clear(&members);
    write_params(text, first->params);
    text_add(text, "\n");
    for (const struct param *param = common; param->name; param++)
        text_printf(text, "%s`%s`%s", param == common ? "Also takes " : "", param->name,
                    param[1].name ? ", " : ". ");
    text_printf(text, "Example for `%s`: `%s`\n", first->name, first->example);
}

bool reference_write(struct text *text, struct error *err)
{
    text_add(text, "# Operations\n\n"
                   "`arrayd --print-reference` writes this page from the operation tables. "
                   "[The protocol](protocol.md)\nsays how to spell arrays and calls, and what "
                   "the keys that calls share, such as `out`, mean.\n"
                   "A null argument is the same as an absent one.\n");
    for (int i = 0; engine_catalog()->in_order[i]; i++)
        if (catalog_first_alike(engine_catalog()->in_order[i]) == engine_catalog()->in_order[i])
            write_group(text, engine_catalog()->in_order[i]);
    return !text->failed || error_no_memory(err);
}
