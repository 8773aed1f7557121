#include "kernels/cuda/fft/radices.h"

#include <math.h>

#include "core/base/util.h"
#include "core/device/fft_chain.h"
#include "kernels/cuda/runtime/arguments.h"

enum {
    /* Points in each thread. More than the first take registers from other blocks. */
    EASY_SLOTS = 16,
    MAX_SLOTS = 32,
    EASY_THREADS = 512,
    MAX_THREADS = 640,
    FEW_THREADS = 128,
    MAX_BLOCK_BYTES = 65536,
    SECTOR_BYTES = 32,
    MAX_CLUSTER_BLOCKS = 8,
    REGISTERS = 65536,
};

struct search {
    int points, point_bytes;
    int least_teams; /* by columns, those that read one sector, or two in a cluster */
    int blocks;      /* that every count of threads and of butterflies is to divide among */
    bool by_columns;
    struct radices trial, best;
    double best_cost;
};

/* In rough instructions for a row, counting those of threads that have no butterfly left. The
 * weights are fitted to filters of 60 lengths on an H100, but for the cost of a slot in double
 * precision or by columns, which is an estimate. */
static double cost_of(const struct search *search, const struct radices *radices)
{
    const int team_threads = radices->team_threads;
    const int threads = team_threads * search->least_teams / search->blocks;
    const bool fills_block = team_threads * search->least_teams >= 3 * WARP_THREADS;
    double cost = 0;
    int most_slots = 0, most_rounds = 0;

    for (int i = 0; i < radices->count; i++) {
        const int radix = radices->items[i], butterflies = search->points / radix;
        const int slots = radix * (int)divide_up(butterflies, team_threads);
        const int sines = 1 + (radix > 4) + (radix > 16);

        if (butterflies % search->blocks != 0)
            return INFINITY;
        /* Each point is traded and twiddled. */
        cost += slots * (10 + 1.6 * log2(radix) + 30.0 * sines / radix);
        most_slots = MAX(most_slots, slots);
        most_rounds = MAX(most_rounds, slots / radix);
    }
    if (most_slots > MAX_SLOTS || threads > MAX_THREADS)
        return INFINITY;
    const double occupied = fills_block ? (double)align_up(threads, WARP_THREADS) : threads;
    const double registers = search->point_bytes * (most_slots / 4.0 + 6);
    /* Doubles and strided addresses leave fewer registers for further slots. */
    const double slot_cost = search->point_bytes > 8 || search->by_columns ? 0.06
                             : fills_block                                 ? 0.01
                                                                           : 0.11;
    cost *= occupied * (1 + slot_cost * MAX(most_slots - EASY_SLOTS, 0));
    /* A block that is alone on its multiprocessor leaves memory idle while it computes. */
    if (threads > EASY_THREADS || 2 * occupied * registers > 1.25 * REGISTERS)
        cost *= 1.35;
    /* Loads for several rounds at once tend to spill. */
    if (team_threads < search->points / radices->items[0])
        cost *= 1.45;
    if (!search->by_columns && team_threads * search->point_bytes < 2 * SECTOR_BYTES)
        cost *= 1 + 1.0 / team_threads;
    /* Two sectors of columns then fill a block, which has no registers for so many addresses. */
    if (search->by_columns && search->blocks == 1 && search->point_bytes == 8 && most_rounds >= 4 &&
        2 * threads >= EASY_THREADS)
        cost *= 1.15;
    return cost;
}

static void try_teams(struct search *search)
{
    struct radices *trial = &search->trial;

    for (int i = 0; i < trial->count; i++)
        for (int rounds = 1; rounds * trial->items[i] <= MAX_SLOTS &&
                             (i == 0 || trial->items[i] < trial->items[i - 1]);
             rounds++) {
            trial->team_threads =
                (int)align_up(divide_up(search->points / trial->items[i], rounds), search->blocks);
            const double cost = cost_of(search, trial);

            if (cost < search->best_cost) {
                search->best = *trial;
                search->best_cost = cost;
            }
        }
}

/* A single radix would give each thread a whole row, whose reads would not coalesce. */
static void try_factors(struct search *search, int rest, int count, int largest)
{
    search->trial.count = count;
    if (rest == 1 && count > 1)
        try_teams(search);
    for (int radix = largest; radix > 1 && count < MAX_RADICES; radix--)
        if (rest % radix == 0) {
            search->trial.items[count] = radix;
            try_factors(search, rest / radix, count + 1, radix);
        }
}

/* Two sectors of each row if they fit, and more while the block is small. */
static int teams_by_columns(const struct search *search, int most)
{
    const int team_threads = search->best.team_threads;
    int teams = search->least_teams;

    while (2 * teams <= most &&
           2 * teams * team_threads <= (teams == search->least_teams ? EASY_THREADS : FEW_THREADS))
        teams *= 2;
    return teams;
}

/* Where a block is too large to read two sectors, its threads may take two butterflies each. */
static void halve_teams(struct radices *radices, const struct search *search)
{
    enum { LARGEST_RADIX = 10 };

    if (2 * search->least_teams * radices->team_threads > EASY_THREADS &&
        radices->items[0] <= LARGEST_RADIX)
        radices->team_threads = (int)divide_up(radices->team_threads, 2);
}

/* The fewest that come close to filling their warps. Teams that would straddle warps are about a
 * tenth faster alone, if that leaves no more than a quarter of the lanes idle. */
static int teams_by_rows(const struct search *search, int most)
{
    const int team_threads = search->best.team_threads;
    int teams = MAX(FEW_THREADS / team_threads, 1);

    if (team_threads > WARP_THREADS && team_threads % WARP_THREADS != 0 &&
        team_threads >= 0.75 * (double)align_up(team_threads, WARP_THREADS))
        return 1;
    while (teams < most && (teams + 1) * team_threads <= BLOCK_THREADS &&
           teams * team_threads <
               0.9 * (double)align_up((size_t)teams * team_threads, WARP_THREADS))
        teams++;
    return MIN(teams, most);
}

static bool divides_among(const struct radices *radices, int points, int blocks)
{
    bool divides = radices->team_threads % blocks == 0;

    for (int i = 0; i < radices->count; i++)
        divides &= points / radices->items[i] % blocks == 0;
    return divides;
}

/* Two sectors of each row, in as few blocks as leave room for several on a multiprocessor. */
static void spread_over_cluster(struct radices *radices, const struct search *search, bool is_alone)
{
    const int teams = 2 * SECTOR_BYTES / search->point_bytes,
              bytes = 2 * SECTOR_BYTES * search->points;
    int blocks = 2;

    while (blocks < MAX_CLUSTER_BLOCKS && bytes / blocks > MAX_BLOCK_BYTES / (is_alone ? 1 : 2))
        blocks *= 2;
    while (blocks < MAX_CLUSTER_BLOCKS && teams * radices->team_threads / blocks > EASY_THREADS)
        blocks *= 2;
    if (divides_among(radices, search->points, blocks)) {
        radices->teams = teams;
        radices->blocks = blocks;
    }
}

struct radices radices_choose(struct transform_form form)
{
    const int point_bytes = form.is_double ? 16 : 8;
    const int most_teams = MAX_BLOCK_BYTES / point_bytes / form.points;
    const bool needs_cluster = form.by_columns && form.points > CHAIN_BLOCK_COLUMN_POINTS;
    const int sectors = needs_cluster ? 2 : 1;
    struct search search = {form.points,
                            point_bytes,
                            form.by_columns ? sectors * SECTOR_BYTES / point_bytes : 1,
                            needs_cluster ? MAX_CLUSTER_BLOCKS : 1,
                            form.by_columns,
                            .best_cost = INFINITY};

    try_factors(&search, form.points, 0, MAX_RADIX);
    if (form.by_columns && form.is_alone && form.is_stored && !form.is_double && !needs_cluster)
        halve_teams(&search.best, &search);
    search.best.teams = (form.by_columns ? teams_by_columns : teams_by_rows)(&search, most_teams);
    search.best.blocks = 1;
    if (needs_cluster || (form.by_columns && form.has_clusters && form.is_alone &&
                          2 * SECTOR_BYTES * form.points > MAX_BLOCK_BYTES))
        spread_over_cluster(&search.best, &search, form.is_alone);
    return search.best;
}
