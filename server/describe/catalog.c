#include "server/describe/catalog.h"

bool catalog_are_alike(const struct op *a, const struct op *b)
{
    return a->params == b->params && engine_common_params(a) == engine_common_params(b) &&
           !a->results == !b->results && a->needs_out == b->needs_out;
}

const struct op *catalog_first_alike(const struct op *op)
{
    int position = 0;

    while (!catalog_are_alike(engine_catalog()->in_order[position], op))
        position++;
    return engine_catalog()->in_order[position];
}

struct value *catalog_default(struct arena *arena, const struct param *param)
{
    if (param->required || param->no_default)
        return NULL;
    if (param->kind == PARAM_BOOL)
        return value_bool(arena, param->fallback != 0);
    if (param->kind == PARAM_INT)
        return value_int(arena, (int64_t)param->fallback);
    if (param->kind == PARAM_ENUM)
        return value_string(arena, param->choices[(int)param->fallback]);
    if (param->kind == PARAM_DTYPE)
        return value_string(arena, dtype_name((enum dtype)param->fallback));
    return param->kind == PARAM_REAL ? value_real(arena, param->fallback) : NULL;
}
