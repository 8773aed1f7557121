#include "kernels/cuda/fft/fft_chain.h"

#include <string.h>

#include "core/base/util.h"
#include "kernels/cuda/fft/radices.h"
#include "kernels/cuda/runtime/kernel_cache.h"
#include "kernels/cuda/runtime/launcher.h"
#include "kernels/cuda/runtime/layout.h"

enum setting { RADICES, FIFTH_RADIX, TEAM_THREADS, TEAMS, BY_COLUMNS, IS_PADDED, ENDING, KEEPS };
enum { RADIX_BITS = 4 };

static const struct family family = {
    "fft_chain.cuh",
    {"fft_chain"},
    {{"RADICES"},
     {"FIFTH_RADIX"},
     {"TEAM_THREADS"},
     {"TEAMS"},
     {"BY_COLUMNS"},
     {"IS_PADDED"},
     {"ENDING", (const char *const[]){"STORE", "REDUCE_ALONG", "REDUCE_ACROSS"}},
     {"KEEPS", (const char *const[]){"SUM", "LEAST", "GREATEST"}}},
};

static void choose_settings(const struct chain_work *work, const struct chain_stages *stages,
                            uint16_t *settings)
{
    const struct shape *shape = &work->expr->shape;
    const bool by_columns = shape_span(shape, work->axis + 1, shape->ndim) > 1;
    const struct radices radices =
        radices_choose((int)work->length / (expr_is_real_transform(stages->first) ? 2 : 1),
                       stages->real == DTYPE_FLOAT64, by_columns);
    uint32_t digits = 0;

    for (int i = 0; i < radices.count; i++)
        digits |= (uint32_t)(radices.items[i] - 1) << (i * RADIX_BITS);
    settings[RADICES] = (uint16_t)digits;
    settings[FIFTH_RADIX] = (uint16_t)(digits >> 16);
    settings[TEAM_THREADS] = (uint16_t)radices.team_threads;
    settings[TEAMS] = (uint16_t)radices.teams;
    settings[BY_COLUMNS] = by_columns;
    settings[IS_PADDED] = work->given < chain_stage_length(stages, 0, work->length);
    settings[ENDING] = work->ending;
    settings[KEEPS] = work->combine == EXPR_MAXIMUM ? 2 : work->combine == EXPR_MINIMUM;
}

/* The real side of a transform is read and written in pairs, which have to be aligned as such. */
static void describe_pairs(struct layout layout, const struct chain_stages *stages,
                           struct variant *variant)
{
    layout.width = 2;
    for (int stage = 0; stage < stages->count; stage++) {
        const unsigned operands =
            stages->items[stage].inputs | (unsigned)(stage == stages->count - 1) << OPERAND_OUTPUT;

        for (int i = 0; i < OPERAND_COUNT && !chain_stage_is_spectrum(stages, stage); i++)
            if (operands >> i & 1)
                variant->accesses[i] = layout_access(&layout, i);
    }
}

bool cuda_fft_chain(struct launch *launch, const struct chain_work *work, struct error *err)
{
    const struct expr *expr = work->expr;
    const struct chain_stages stages = chain_find_stages(expr->nodes, expr->node_count);
    const axis_set along = 1U << work->axis;
    int64_t out_strides[MAX_DIMS] = {0};
    struct layout layout;
    struct variant variant;
    struct kernel_arguments args;

    if (work->ending == CHAIN_STORE)
        shape_dense_strides(&expr->shape, out_strides);
    layout_init(&layout, expr, work->out, expr_dtype(expr));
    layout.is_general = false;
    expr_nest(expr, along, out_strides, &layout.nests[NEST_INNER]);
    expr_nest(expr, shape_all_axes(&expr->shape) & ~along, out_strides, &layout.nests[NEST_OUTER]);
    layout_describe(&layout, &family, &variant, &args);
    if (expr_is_real_transform(stages.first))
        describe_pairs(layout, &stages, &variant);
    /* The search for radices is too slow to repeat at every run. */
    if (launch->kernel)
        memcpy(variant.settings, kernel_variant(launch->kernel)->settings, sizeof variant.settings);
    else
        choose_settings(work, &stages, variant.settings);

    args.inner_count = work->given;
    args.out_count = args.outer_count;
    if (work->ending == CHAIN_REDUCE_ACROSS) {
        args.out_count = args.outer_count / work->group_rows * work->parts;
        args.outer_count = work->group_rows;
        args.split_count = (int)work->parts;
    }
    const struct grid grid = {divide_up(args.out_count, variant.settings[TEAMS]), 1,
                              variant.settings[TEAMS] * variant.settings[TEAM_THREADS]};
    return launcher_bind(launch, &variant, err) && launcher_enqueue(launch, 0, grid, &args, err);
}
