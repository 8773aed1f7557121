/* The middle step of segment.cuh for many columns: a thread walks one column of one tile, and its
 * neighbours make the reads adjacent. */
#pragma once

inline Reducer reduce_values(const Arguments &args, const Offsets &origin, int64 first, int64 end)
{
    Reducer state = Reducer::empty();

#pragma unroll 4
    for (int64 value = first; value < end; value++) {
        Operands<1> operands;

        operands.load(args, skip_items(args, origin, value));
        state.add(widen(evaluate(args, operands, 0)), value);
    }
    return state;
}

KERNEL(segment_reduce, BLOCK_THREADS)
{
    const int64 index = thread_in_grid() / args.outer_count;
    const int64 column = thread_in_grid() - index * args.outer_count;

    if (index >= args.lists.tile_count)
        return;
    const Path path(args);
    const Tile tile(args, path, index);
    const Offsets origin = advance<NEST_OUTER>(args, {}, column);
    const int64 end_list = tile.first_list + tile.list_count;
    const int64 end_value = tile.first_value + tile.value_count;
    int64 value = tile.first_value;

    for (int64 list = tile.first_list; list < end_list; list++) {
        const int64 end = path.offsets[list + 1];

        if (!check_list(args, list, path.offsets[list], end))
            return;
        const Reducer state = reduce_values(args, origin, value, lesser(end, end_value));
        if (list == tile.first_list)
            tile.of_column(args, args.lists.heads, column) = state;
        else
            store_result(args, list, column, state.result(args.ddof));
        value = greater(value, end);
    }
    tile.of_column(args, args.lists.tails, column) = reduce_values(args, origin, value, end_value);
}
