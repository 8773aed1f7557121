/* Long lists, by a radix sort from the least digit that reads and writes them once for each digit
 * (Adinets and Merrill's Onesweep). A list is cut into tiles. A block sorts its tile by the digit,
 * and learns where each digit's items go from the counts that earlier tiles have published. */
#pragma once

#include "keys.cuh"

/* Holds a position within a list, and two bits more. */
using Count = Either<WIDE, uint64, uint32>;

constexpr int PASSES = KEY_BITS / RADIX_BITS, TILE_ITEMS = TILE / BLOCK_THREADS;
constexpr int BLOCK_WARPS = BLOCK_THREADS / WARP_THREADS;
/* Earlier tiles that a thread asks at once, and blocks that should fit on a multiprocessor. */
constexpr int LOOKBACK = 4, MIN_BLOCKS = 3;
static_assert(RADIX == BLOCK_THREADS, "a thread looks after each digit");

struct LongLists {
    const sort_arguments &args;
    int count, tile_count;

    explicit LongLists(const sort_arguments &args) : args(args)
    {
        count = RAGGED ? int(args.counters->long_lists >> 32) : int(args.list_count);
        tile_count = RAGGED ? int(uint32(args.counters->long_lists)) : count * row_tiles();
    }

    int row_tiles() const
    {
        return int((args.row_length + TILE - 1) / TILE);
    }

    long_list operator[](int list) const
    {
        if (RAGGED)
            return args.long_lists[list];
        return {list * args.row_length, args.row_length, list * row_tiles()};
    }

    int owner_of(int tile) const
    {
        int low = 0, high = count - 1;

        if (!RAGGED)
            return tile / row_tiles();
        while (low < high) {
            const int middle = (low + high + 1) / 2;

            if (args.long_lists[middle].first_tile <= tile)
                low = middle;
            else
                high = middle - 1;
        }
        return low;
    }

    /* This thread's. */
    Count &digit_count(int list, int pass) const
    {
        return static_cast<Count *>(
            args.digit_counts)[(int64(list) * PASSES + pass) * RADIX + threadIdx.x];
    }
};

inline uint32 digit_of(Key key, int pass)
{
    static_assert(RADIX_BITS == 8);
    return __byte_perm(uint32(KEY_BITS > 32 && pass >= 4 ? uint64(key) >> 32 : key), 0,
                       0x4440 + pass % 4);
}

/* Each block takes a run of tiles, and counts the digits of every pass. */
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)
    count_digits(const __grid_constant__ sort_arguments args)
{
    constexpr int DEPTH = 8;
    __shared__ uint32 counts[PASSES][RADIX];
    const LongLists lists(args);
    const Order order = {args.descending != 0};
    const int end_tile = int((blockIdx.x + int64(1)) * lists.tile_count / gridDim.x);

    for (int tile = int(blockIdx.x * int64(lists.tile_count) / gridDim.x); tile < end_tile;) {
        const int owner = lists.owner_of(tile);
        const long_list list = lists[owner];
        const Bits *in = static_cast<const Bits *>(args.in) + list.start;
        const int64 end = lesser((end_tile - list.first_tile) * TILE, list.length);

        for (int pass = 0; pass < PASSES; pass++)
            counts[pass][threadIdx.x] = 0;
        __syncthreads();
#pragma unroll 1
        for (int64 at = (tile - list.first_tile) * TILE + threadIdx.x; at < end;
             at += DEPTH * BLOCK_THREADS) {
            const int left = int(lesser<int64>(end - at, DEPTH * BLOCK_THREADS));
            Bits items[DEPTH];

#pragma unroll
            for (int i = 0; i < DEPTH; i++)
                items[i] = i * BLOCK_THREADS < left ? in[at + i * BLOCK_THREADS] : 0;
#pragma unroll
            for (int i = 0; i < DEPTH; i++)
#pragma unroll
                for (int pass = 0; pass < PASSES && i * BLOCK_THREADS < left; pass++)
                    atomicAdd(&counts[pass][digit_of(order.key_of(items[i]), pass)], 1u);
        }
        __syncthreads();
        for (int pass = 0; pass < PASSES; pass++)
            if (counts[pass][threadIdx.x] != 0)
                atomicAdd(&lists.digit_count(owner, pass), Count(counts[pass][threadIdx.x]));
        tile = int(list.first_tile + (end + TILE - 1) / TILE);
    }
}

/* Turns the counts into each digit's start, and drops the passes in which all have one digit. */
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)
    plan_passes(const __grid_constant__ sort_arguments args)
{
    const LongLists lists(args);

    for (int list = blockIdx.x; list < lists.count; list += gridDim.x) {
        uint32 passes = 0;

#pragma unroll 1
        for (int pass = 0; pass < PASSES; pass++) {
            const Count count = lists.digit_count(list, pass);

            lists.digit_count(list, pass) = sum_before(count);
            passes |= uint32(!__syncthreads_or(count == lists[list].length)) << pass;
        }
        if (threadIdx.x == 0)
            args.passes[list] = passes ? passes : 1;
    }
}

/* What one tile tells the later ones about this thread's digit: first its own count, and then where
 * its items end. The low bits say which. Their meaning moves on with each pass, so that what the
 * pass before has left reads as nothing yet. */
struct Lookback {
    volatile Count *word;
    uint32 own_flag, end_flag;

    Lookback(const sort_arguments &args, int tile, int earlier_passes)
        : word(static_cast<Count *>(args.lookback) + int64(tile) * RADIX + threadIdx.x),
          own_flag((2 * earlier_passes + 1) % 4), end_flag((2 * earlier_passes + 2) % 4)
    {
    }

    void publish(Count count, uint32 flag) const
    {
        *word = count << 2 | flag;
    }

    /* Tiles are handed out in order, so those that it waits for are running. A list's first tile
     * publishes only its end. */
    Count find_start(int earlier_tiles) const
    {
        Count start = 0;

        for (int back = 1;;) {
            Count words[LOOKBACK];

#pragma unroll
            for (int i = 0; i < LOOKBACK; i++)
                words[i] = word[-int64(lesser(back + i, earlier_tiles)) * RADIX];
#pragma unroll
            for (int i = 0; i < LOOKBACK; i++) {
                if (words[i] % 4 == end_flag)
                    return start + (words[i] >> 2);
                if (words[i] % 4 != own_flag)
                    break;
                start += words[i] >> 2;
                back++;
            }
        }
    }
};

/* The passes alternate between the results and the spares, so that the last ends in the results.
 * Positions are narrow until then. */
struct Route {
    const Bits *values_from;
    Bits *values_to;
    const Count *positions_from;
    Count *positions_to;
    bool is_first, is_last;

    Route(const sort_arguments &args, int64 start, uint32 passes)
    {
        const int later_passes = __popc(passes >> args.pass) - 1;
        const bool to_spares = later_passes % 2;
        Bits *values = static_cast<Bits *>(args.values) + start;
        Bits *spare_values = static_cast<Bits *>(args.spare_values) + start;
        Count *positions = reinterpret_cast<Count *>(args.positions + start);
        Count *spare_positions = static_cast<Count *>(args.spare_positions) + start;

        is_first = passes % (1 << args.pass) == 0;
        is_last = later_passes == 0;
        values_from = is_first    ? static_cast<const Bits *>(args.in) + start
                      : to_spares ? values
                                  : spare_values;
        values_to = to_spares ? spare_values : values;
        positions_from = to_spares ? positions : spare_positions;
        positions_to = to_spares ? spare_positions : positions;
    }
};

struct TileMemory {
    uint32 slots[BLOCK_WARPS][RADIX]; /* each warp's count of a digit, then its next free slot */
    Count moves[RADIX];               /* from a slot to its place in the list */
    Count positions[POSITIONS ? TILE : 2];
    Bits values[TILE];
};
static_assert(sizeof(TileMemory) <= TILE_KIB << 10);

/* The lanes that agree with this one in a bit of the digit. From C++ it takes twice the
 * instructions.
 */
inline uint32 match_bit(uint32 digit, uint32 bit)
{
    uint32 lanes;

    asm volatile("{ .reg .pred is_set;"
                 "  and.b32 %0, %1, %2;"
                 "  setp.ne.u32 is_set, %0, 0;"
                 "  vote.sync.ballot.b32 %0, is_set, 0xffffffff;"
                 "  @!is_set not.b32 %0, %0; }"
                 : "=r"(lanes)
                 : "r"(digit), "r"(bit));
    return lanes;
}

inline uint32 match_digit(uint32 digit)
{
    uint32 peers = ~0u;

#pragma unroll
    for (int bit = 0; bit < RADIX_BITS; bit++)
        peers &= match_bit(digit, 1 << bit);
    return peers;
}

/* A warp holds consecutive items, a row of lanes after another. The last warp that has any is
 * filled up with items that sort last. */
struct Tile {
    TileMemory &memory;
    const Route &route;
    Order order;
    int pass, length;
    int64 start; /* in the list */
    Bits items[TILE_ITEMS];
    Count positions[POSITIONS ? TILE_ITEMS : 1];

    uint32 digit(Bits item) const
    {
        return digit_of(order.key_of(item), pass);
    }

    static int warp_start()
    {
        return threadIdx.x / WARP_THREADS * (WARP_THREADS * TILE_ITEMS);
    }

    static uint32 *warp_slots(TileMemory &memory)
    {
        return memory.slots[threadIdx.x / WARP_THREADS];
    }

    void load_and_count()
    {
        const int first = warp_start() + lane_in_warp(), left = length - first;
        const Bits *from = route.values_from + start + first;
        const Bits last = is_same<Item, bool> ? Bits(!order.descending) : order.bits_of(LAST_KEY);

#pragma unroll
        for (int i = 0; i < TILE_ITEMS; i++)
            items[i] = i * WARP_THREADS < left ? from[i * WARP_THREADS] : last;
#pragma unroll
        for (int i = 0; POSITIONS && i < TILE_ITEMS; i++)
            positions[i] = !route.is_first && i * WARP_THREADS < left
                               ? (route.positions_from + start + first)[i * WARP_THREADS]
                               : Count(start + first + i * WARP_THREADS);
#pragma unroll
        for (int i = 0; i < TILE_ITEMS; i++)
            atomicAdd(&warp_slots(memory)[digit(items[i])], 1u);
    }

    void put_in_order()
    {
#pragma unroll
        for (int i = 0; i < TILE_ITEMS; i++) {
            const uint32 own = digit(items[i]), peers = match_digit(own);
            const uint32 slot = warp_slots(memory)[own] + __popc(peers & earlier_lanes());

            __syncwarp();
            if ((peers & later_lanes()) == 0)
                warp_slots(memory)[own] = slot + 1;
            __syncwarp();
            memory.values[slot] = items[i];
            if (POSITIONS)
                memory.positions[slot] = positions[i];
        }
    }

    void store() const
    {
#pragma unroll 4
        for (int slot = threadIdx.x; slot < length; slot += BLOCK_THREADS) {
            const Bits item = memory.values[slot];
            const Count place = memory.moves[digit(item)] + slot;

            route.values_to[place] = item;
            if (POSITIONS && route.is_last)
                reinterpret_cast<int64 *>(route.positions_to)[place] = memory.positions[slot];
            else if (POSITIONS)
                route.positions_to[place] = memory.positions[slot];
        }
    }
};

/* The warps' counts of this thread's digit, which `lookback` publishes, become their first slots.
 */
template <class Publish>
uint32 deal_slots(TileMemory &memory, Publish publish)
{
    uint32 counts[BLOCK_WARPS], total = 0;

#pragma unroll
    for (int warp = 0; warp < BLOCK_WARPS; warp++)
        total += counts[warp] = memory.slots[warp][threadIdx.x];
    publish(total);
    const uint32 first = sum_before(total);
    total = first;
#pragma unroll
    for (int warp = 0; warp < BLOCK_WARPS; warp++) {
        memory.slots[warp][threadIdx.x] = total;
        total += counts[warp];
    }
    return first;
}

inline void sort_tile(const sort_arguments &args, const LongLists &lists, int number)
{
    TileMemory &memory = *reinterpret_cast<TileMemory *>(block_memory);
    const int owner = lists.owner_of(number);
    const uint32 passes = args.passes[owner];

    /* Votes tell the compiler that a warp stays together. */
    if (!__any_sync(~0u, passes >> args.pass & 1))
        return;
    const long_list list = lists[owner];
    const int earlier_tiles = int(number - list.first_tile);
    const int64 start = int64(earlier_tiles) * TILE;
    const Route route(args, list.start, passes);
    const Lookback lookback(args, number, __popc(passes % (1 << args.pass)));
    Tile tile = {memory,
                 route,
                 {args.descending != 0},
                 args.pass,
                 int(lesser<int64>(list.length - start, TILE)),
                 start};
    const bool has_items = __any_sync(~0u, Tile::warp_start() < tile.length);
    uint32 count = 0;

    if (has_items)
        tile.load_and_count();
    __syncthreads();
    const uint32 first_slot = deal_slots(memory, [&](uint32 total) {
        count = total;
        if (earlier_tiles > 0)
            lookback.publish(count, lookback.own_flag);
    });
    __syncthreads();
    if (has_items)
        tile.put_in_order();
    const Count place = earlier_tiles > 0 ? lookback.find_start(earlier_tiles)
                                          : lists.digit_count(owner, args.pass);
    lookback.publish(place + count, lookback.end_flag);
    memory.moves[threadIdx.x] = place - first_slot;
    __syncthreads();
    tile.store();
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, MIN_BLOCKS)
    sort_by_digit(const __grid_constant__ sort_arguments args)
{
    __shared__ int ticket;
    const LongLists lists(args);

#pragma unroll 1
    for (int turn = blockIdx.x; turn < lists.tile_count; turn += gridDim.x) {
        if (threadIdx.x == 0)
            ticket = atomicAdd(&args.counters->tickets[args.pass], 1u);
#pragma unroll
        for (int warp = 0; warp < BLOCK_WARPS; warp++)
            reinterpret_cast<TileMemory *>(block_memory)->slots[warp][threadIdx.x] = 0;
        __syncthreads();
        sort_tile(args, lists, ticket);
        __syncthreads();
    }
}
