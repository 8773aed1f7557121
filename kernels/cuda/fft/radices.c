#include "kernels/cuda/fft/radices.h"

#include <math.h>

#include "core/base/util.h"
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
};

struct search {
    int points, point_bytes;
    int least_teams; /* by columns, those that read one sector */
    bool by_columns;
    struct radices trial, best;
    double best_cost;
};

/* In rough instructions for a row, counting those of threads that have no butterfly left. */
static double cost_of(const struct search *search, const struct radices *radices)
{
    const int threads = radices->team_threads * search->least_teams;
    double cost = 0;
    int most_slots = 0;

    for (int i = 0; i < radices->count; i++) {
        const int radix = radices->items[i];
        const int slots = radix * (int)divide_up(search->points / radix, radices->team_threads);

        /* Each point is traded and twiddled, and each butterfly takes one sine or two. */
        cost += slots * radices->team_threads *
                (10 + 2.5 * log2(radix) + (radix > 4 ? 50.0 : 25.0) / radix);
        most_slots = MAX(most_slots, slots);
    }
    if (most_slots > MAX_SLOTS || threads > MAX_THREADS)
        return INFINITY;
    cost *= 1 + 0.004 * search->point_bytes * MAX(most_slots - EASY_SLOTS, 0);
    cost *= 1 + 0.005 * MAX(EASY_SLOTS - most_slots, 0);
    if (!search->by_columns && radices->team_threads * search->point_bytes < 2 * SECTOR_BYTES)
        cost *= 1 + 1.0 / radices->team_threads;
    return threads > EASY_THREADS ? 1.2 * cost : cost;
}

static void try_teams(struct search *search)
{
    struct radices *trial = &search->trial;

    for (int i = 0; i < trial->count; i++)
        for (int rounds = 1; rounds * trial->items[i] <= MAX_SLOTS; rounds++) {
            trial->team_threads = (int)divide_up(search->points / trial->items[i], rounds);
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

/* The fewest that come close to filling their warps. */
static int teams_by_rows(const struct search *search, int most)
{
    const int team_threads = search->best.team_threads;
    int teams = MAX(FEW_THREADS / team_threads, 1);

    while (teams < most && (teams + 1) * team_threads <= BLOCK_THREADS &&
           teams * team_threads <
               0.9 * (double)align_up((size_t)teams * team_threads, WARP_THREADS))
        teams++;
    return MIN(teams, most);
}

struct radices radices_choose(int points, bool is_double, bool by_columns)
{
    const int point_bytes = is_double ? 16 : 8, most_teams = MAX_BLOCK_BYTES / point_bytes / points;
    struct search search = {points, point_bytes, by_columns ? SECTOR_BYTES / point_bytes : 1,
                            by_columns, .best_cost = INFINITY};

    try_factors(&search, points, 0, MAX_RADIX);
    search.best.teams = (by_columns ? teams_by_columns : teams_by_rows)(&search, most_teams);
    return search.best;
}
