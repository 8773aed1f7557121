#include "server/service/metrics.h"

#include <stdlib.h>
#include <string.h>

const int64_t histogram_bounds_us[HISTOGRAM_BOUNDS] = {
    30,     100,    300,     1000,    3000,     10000,    30000,
    100000, 300000, 1000000, 3000000, 10000000, 60000000, 600000000,
};

static int compare_name(const void *name, const void *op)
{
    return strcmp(name, ((const struct op_metrics *)op)->name);
}

static int compare_ops(const void *a, const void *b)
{
    return compare_name(((const struct op_metrics *)a)->name, b);
}

bool metrics_init(struct metrics *metrics, struct error *err)
{
    int count = 0;

    while (engine_catalog()->in_order[count])
        count++;
    metrics->ops = calloc((size_t)count + 1, sizeof *metrics->ops);
    if (!metrics->ops)
        return error_no_memory(err);
    for (int i = 0; i < count; i++)
        metrics->ops[i].name = engine_catalog()->in_order[i]->name;
    metrics->ops[count].name = "unknown";
    metrics->op_count = (size_t)count;
    qsort(metrics->ops, metrics->op_count, sizeof *metrics->ops, compare_ops);
    return true;
}

void metrics_destroy(struct metrics *metrics)
{
    free(metrics->ops);
}

struct op_metrics *metrics_of_op(struct metrics *metrics, const char *name)
{
    struct op_metrics *found =
        name ? bsearch(name, metrics->ops, metrics->op_count, sizeof *found, compare_name) : NULL;

    return found ? found : &metrics->ops[metrics->op_count];
}

void histogram_add(struct histogram *histogram, int64_t time_us)
{
    int bucket = 0;

    while (bucket < HISTOGRAM_BOUNDS && time_us > histogram_bounds_us[bucket])
        bucket++;
    histogram->counts[bucket]++;
    histogram->sum_us += time_us;
}
