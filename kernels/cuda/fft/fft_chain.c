#include "kernels/cuda/fft/fft_chain.h"

#include <string.h>

#include "core/base/util.h"
#include "kernels/cuda/fft/radices.h"
#include "kernels/cuda/runtime/device.h"
#include "kernels/cuda/runtime/kernel_cache.h"
#include "kernels/cuda/runtime/launcher.h"
#include "kernels/cuda/runtime/layout.h"

enum setting {
    RADICES,
    MORE_RADICES,
    TEAM_THREADS,
    TEAMS,
    BLOCKS,
    BY_COLUMNS,
    DYNAMIC_KIB,
    IS_PADDED,
    IS_CROPPED,
    ENDING,
    KEEPS
};
enum { RADIX_BITS = 5, STATIC_KIB = 48 };

static const struct family family = {
    "fft_chain.cuh",
    {"fft_chain"},
    {{"RADICES"},
     {"MORE_RADICES"},
     {"TEAM_THREADS"},
     {"TEAMS"},
     {"BLOCKS"},
     {"BY_COLUMNS"},
     {"DYNAMIC_KIB"},
     {"IS_PADDED"},
     {"IS_CROPPED"},
     {"ENDING", (const char *const[]){"STORE", "REDUCE_ALONG", "REDUCE_ACROSS"}},
     {"KEEPS", (const char *const[]){"SUM", "LEAST", "GREATEST"}}},
};

/* More than a block may declare, if the GPU has room for whole points and their gaps. Else 0. */
static size_t dynamic_kib(const struct backend_device *device, const struct radices *radices,
                          int points, enum dtype real)
{
    const size_t bytes = (size_t)(points + 1) * radices->teams * 2 * dtype_size(real);
    const size_t kib =
        align_up(radices->blocks > 1 ? bytes / radices->blocks : bytes / 4 * 5, KIB) / KIB;

    return kib > STATIC_KIB && kib * KIB <= device->shared_bytes ? kib : 0;
}

static void choose_settings(const struct backend_device *device, const struct chain_work *work,
                            const struct chain_stages *stages, uint16_t *settings)
{
    const struct shape *shape = &work->expr->shape;
    const bool by_columns = shape_span(shape, work->axis + 1, shape->ndim) > 1;
    const bool is_real = expr_is_real_transform(stages->first);
    const int points = (int)work->length / (is_real ? 2 : 1);
    const struct radices radices = radices_choose((struct transform_form){
        points, stages->real == DTYPE_FLOAT64, by_columns, device->has_clusters && !is_real,
        stages->count == 2, work->ending == CHAIN_STORE});
    uint32_t digits = 0;

    for (int i = 0; i < radices.count; i++)
        digits |= (uint32_t)(radices.items[i] - 1) << (i * RADIX_BITS);
    settings[RADICES] = (uint16_t)digits;
    settings[MORE_RADICES] = (uint16_t)(digits >> 16);
    settings[TEAM_THREADS] = (uint16_t)radices.team_threads;
    settings[TEAMS] = (uint16_t)radices.teams;
    settings[BLOCKS] = (uint16_t)radices.blocks;
    settings[BY_COLUMNS] = by_columns;
    settings[IS_PADDED] = work->given < chain_stage_length(stages, 0, work->length);
    settings[IS_CROPPED] =
        shape->dims[work->axis] < chain_stage_length(stages, stages->count - 1, work->length);
    settings[DYNAMIC_KIB] = (uint16_t)dynamic_kib(device, &radices, points, stages->real);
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

/* A stride that is known spares each of a thread's loads the arithmetic of its address. */
static void describe_alternates(const struct layout *layout, struct variant *variant)
{
    for (int i = 0; i < layout->expr->input_count; i++)
        if (layout->nests[NEST_INNER].strides[0][i] == 2)
            variant->accesses[i] = ACCESS_ALTERNATE;
}

/* Long lines of neighbouring columns each start a block, which keeps its reads aligned. */
static int64_t rows_in_line(const struct layout *layout, const struct variant *variant, int64_t all)
{
    const struct nest *rows = &layout->nests[NEST_OUTER];
    const int64_t neighbours = rows->dims[rows->rank - 1];

    return variant->settings[BY_COLUMNS] && neighbours >= 8L * variant->settings[TEAMS] ? neighbours
                                                                                        : all;
}

bool cuda_fft_chain(struct launch *launch, const struct chain_work *work, struct error *err)
{
    const struct expr *expr = work->expr;
    const struct chain_stages stages = chain_find_stages(expr->nodes, expr->node_count);
    const axis_set along = 1U << work->axis;
    const int64_t *out_strides = work->ending == CHAIN_STORE ? work->out_strides : NULL;
    struct layout layout;
    struct variant variant;
    struct kernel_arguments args;

    layout_init(&layout, expr, work->out, expr_dtype(expr));
    layout.is_general = false;
    expr_nest(expr, along, out_strides, &layout.nests[NEST_INNER]);
    expr_nest(expr, shape_all_axes(&expr->shape) & ~along, out_strides, &layout.nests[NEST_OUTER]);
    layout_describe(&layout, &family, &variant, &args);
    if (expr_is_real_transform(stages.first))
        describe_pairs(layout, &stages, &variant);
    describe_alternates(&layout, &variant);
    /* The search for radices is too slow to repeat at every run. */
    if (launch->kernel)
        memcpy(variant.settings, kernel_variant(launch->kernel)->settings, sizeof variant.settings);
    else
        choose_settings(launch->device, work, &stages, variant.settings);

    args.inner_count = work->given;
    args.out_count = args.outer_count;
    if (work->ending == CHAIN_REDUCE_ACROSS) {
        args.out_count = args.outer_count / work->group_rows * work->parts;
        args.outer_count = work->group_rows;
        args.split_count = (int)work->parts;
    }
    const int teams = variant.settings[TEAMS], blocks = variant.settings[BLOCKS];
    const int64_t line_rows = rows_in_line(&layout, &variant, args.out_count);
    const int64_t line_groups = divide_up(line_rows, teams);
    const struct grid grid = {args.out_count / line_rows * line_groups * blocks, 1,
                              teams * variant.settings[TEAM_THREADS] / blocks,
                              variant.settings[DYNAMIC_KIB] * KIB, blocks};

    args.chain = (struct chain_arguments){line_rows, (unsigned)line_groups, (int)work->skipped,
                                          (int)expr->shape.dims[work->axis]};
    return launcher_bind(launch, &variant, err) && launcher_enqueue(launch, 0, grid, &args, err);
}
