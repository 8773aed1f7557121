#include "ops/linalg/panels.h"

#include "ops/linalg/matrix.h"

/* Thinner panels would make slow products, and fewer would leave members idle. */
enum { LEAST_HEIGHT = 16, FAST_HEIGHT = 512, MOST_HEIGHT = 2048, PANELS_FOR_EACH = 8 };
#define LEAST_RELAYED_BYTES (64 * KIB)

bool panels_begin(struct panels *panels, struct partition *partition, const struct tensor *node,
                  const struct sharding *members)
{
    const int64_t order = matrix_rows(node), count = members->count;
    const int64_t even = MAX(divide_up(order, PANELS_FOR_EACH * count),
                             MIN(divide_up(order, 2 * count), FAST_HEIGHT));
    const int64_t height = (int64_t)align_up((size_t)MIN(even, MOST_HEIGHT),
                                             even > FAST_HEIGHT ? FAST_HEIGHT / 4 : LEAST_HEIGHT);

    *panels = (struct panels){partition, members, node->inputs[0]->shape, height,
                              (int)divide_up(order, height)};
    return matrix_batch(node->inputs[0]) == 1;
}

bool panels_enter(const struct panels *panels, int panel)
{
    partition_enter(panels->partition, panels_owner(panels, panel));
    return partition_is_local(panels->partition, panels_owner(panels, panel)) &&
           !panels->partition->local->failed;
}

struct box panels_box(const struct panels *panels, const struct shape *shape, int panel,
                      int64_t first, int64_t end)
{
    return box_cut(box_cut(box_of(shape), shape->ndim - 1, first, end), shape->ndim - 2,
                   panels_start(panels, panel), panels_start(panels, panel + 1));
}

struct want *panels_broadcast(const struct panels *panels, int panel, struct tensor *x, int first,
                              int end)
{
    struct partition *partition = panels->partition;
    const struct spread source = spread_of_piece(partition, panels_owner(panels, panel), x);
    const int count = panels->members->count;
    struct want *copies = wants_new(partition, (size_t)count);
    struct spread relay = source;

    /* The owner's link would carry it once for each member. So each gets a slice, to pass on. */
    if (MIN(end - first, count) > 3 && tensor_bytes(x) >= LEAST_RELAYED_BYTES)
        relay =
            spread_lay(partition, &source,
                       partition_evenly(partition, panels->members, &x->shape, x->shape.ndim - 2));
    for (int j = first; copies && j < MIN(end, first + count); j++)
        copies[j % count] = (struct want){j % count == panel % count ? &source : &relay,
                                          panels_owner(panels, j), box_of(&x->shape)};
    wants_fetch(partition, copies, (size_t)count);
    return partition->local->failed ? NULL : copies;
}

struct spread panels_collect(const struct panels *panels, const struct spread *like,
                             const struct want *blocks, int count)
{
    struct holding *holdings =
        graph_alloc(panels->partition->local, (size_t)count * sizeof *holdings);

    for (int i = 0; holdings && i < count; i++)
        holdings[i] = (struct holding){blocks[i].member, blocks[i].box, blocks[i].tensor};
    return (struct spread){SPREAD_CUT, like->dtype, like->shape, .count = holdings ? count : 0,
                           holdings};
}
