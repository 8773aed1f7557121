/* The middle step of segment.cuh for few columns: a block stages one column of one tile in shared
 * memory, and each thread walks STEPS steps of it. STEPS is odd, to spread them over the banks.
 * UNROLLS trades compilation time for speed. */
#pragma once

constexpr int STEPS = TILE / SEGMENT_THREADS;
static_assert(STEPS < 32, "a thread's list ends are the bits of one word");

/* Values and list ends add up to a tile, so the values and the results share one buffer. */
struct Stage {
    alignas(VECTOR_BYTES) uint8 bytes[TILE * greater(sizeof(Item), sizeof(Result))];
    uint32 ends[SEGMENT_THREADS];
    Reducer heads[SEGMENT_THREADS]; /* what precedes each thread's first end */

    Stored<Item> *values()
    {
        return reinterpret_cast<Stored<Item> *>(bytes);
    }

    Result *results(const Tile &tile)
    {
        return reinterpret_cast<Result *>(bytes + sizeof bytes) - int(tile.list_count);
    }
};

struct Count {
    int value;

    void merge(const Count &other)
    {
        value += other.value;
    }
};

/* What follows the last list end in a stretch of the path. */
struct Tail {
    Reducer state;
    int has_end;

    void merge(const Tail &later)
    {
        state = later.has_end ? later.state : merged(state, later.state);
        has_end |= later.has_end;
    }
};

inline void stage_values(const Arguments &args, const Tile &tile, int64 column, Stage &stage)
{
    const Offsets origin =
        skip_items(args, advance<NEST_OUTER>(args, {}, column), tile.first_value + threadIdx.x);
    Stored<Item> *values = stage.values() + threadIdx.x;
    const auto stage_value = [&](int i) {
        Operands<1> operands;

        operands.load(args, skip_items(args, origin, i));
        values[i] = evaluate(args, operands, 0);
    };

    /* The compiler overlaps loads only if no test comes between them, so it pays to take a whole
     * tile of values, though the last few belong to the next. */
    if (UNROLLS && tile.first_value + TILE <= args.inner_count) {
#pragma unroll
        for (int i = 0; i < TILE; i += SEGMENT_THREADS)
            stage_value(i);
        return;
    }
#pragma unroll 1
    for (int i = 0; i < tile.value_count - int(threadIdx.x); i += SEGMENT_THREADS)
        stage_value(i);
}

/* Returns whether the offsets that this thread saw are good. */
inline bool stage_ends(const Arguments &args, const Path &path, const Tile &tile, Stage &stage)
{
    constexpr int LOADS = UNROLLS ? 4 : 1;
    const int64 *offsets = path.offsets + tile.first_list;
    bool good = true;

#pragma unroll 1
    for (int64 first = threadIdx.x; first < tile.list_count; first += LOADS * SEGMENT_THREADS) {
        const int left = int(lesser<int64>(tile.list_count - first, TILE));
        int64 starts[LOADS], ends[LOADS];

#pragma unroll
        for (int i = 0; i < LOADS; i++)
            if (i * SEGMENT_THREADS < left) {
                starts[i] = offsets[first + i * SEGMENT_THREADS];
                ends[i] = offsets[first + i * SEGMENT_THREADS + 1];
            }
#pragma unroll
        for (int i = 0; i < LOADS; i++)
            if (i * SEGMENT_THREADS < left) {
                const int64 list = first + i * SEGMENT_THREADS;
                const uint64 step = uint64(ends[i]) - tile.first_value + list;

                good &= check_list(args, tile.first_list + list, starts[i], ends[i]) && step < TILE;
                if (good)
                    atomicOr(&stage.ends[uint32(step) / STEPS], 1u << uint32(step) % STEPS);
            }
    }
    return good;
}

/* Finishes the lists that begin and end within this thread's steps, and returns what follows the
 * last end. */
inline Reducer walk(const Arguments &args, const Tile &tile, Stage &stage, int list)
{
    const uint32 ends = stage.ends[threadIdx.x], first_end = ends & -ends;
    Result *result = stage.results(tile) + list;
    const Stored<Item> *value = stage.values() + (threadIdx.x * STEPS - list);
    int64 position = tile.first_value + (threadIdx.x * STEPS - list);
    Reducer state = Reducer::empty();

#pragma unroll(UNROLLS && sizeof(Reducer) <= 16 ? STEPS : 1)
    for (int step = 0; step < STEPS; step++) {
        if (first_end >> step & 1)
            stage.heads[threadIdx.x] = state;
        if (ends >> step & 1) {
            *result++ = state.result(args.ddof);
            state = Reducer::empty();
        } else {
            state.add(widen(Item(*value++)), position++);
        }
    }
    return state;
}

KERNEL(segment_reduce, SEGMENT_THREADS)
{
    __shared__ Stage stage;
    const uint32 column_count = uint32(args.outer_count), column = blockIdx.x % column_count;
    const Path path(args);
    const Tile tile(args, path, blockIdx.x / column_count);

    if (tile.first_list == args.lists.count)
        return;
    stage.ends[threadIdx.x] = 0;
    __syncthreads();
    stage_values(args, tile, column, stage);
    if (__syncthreads_or(!stage_ends(args, path, tile, stage)))
        return;

    const Lanes<SEGMENT_THREADS> lanes({0, SEGMENT_BITS});
    const int end_count = __popc(stage.ends[threadIdx.x]);
    Count all_ends = {0};
    const int list = lanes.scan(Count{end_count}, all_ends).value;
    Tail tail = {Reducer::empty(), false};
    const Tail before = lanes.scan(Tail{walk(args, tile, stage, list), end_count > 0}, tail);

    if (end_count > 0) {
        const Reducer head = merged(before.state, stage.heads[threadIdx.x]);

        if (list == 0)
            tile.of_column(args, args.lists.heads, column) = head;
        else
            stage.results(tile)[list] = head.result(args.ddof);
    }
    if (threadIdx.x == 0)
        tile.of_column(args, args.lists.tails, column) = tail.state;
    __syncthreads();
#pragma unroll(UNROLLS ? 4 : 1)
    for (int i = threadIdx.x; i < int(tile.list_count); i += SEGMENT_THREADS)
        if (i > 0)
            store_result(args, tile.first_list + i, column, stage.results(tile)[i]);
}
