/* Items of the real dtype ITEM as unsigned keys, in the order of core/device/order_work.h. Both
 * zeros have one key, and every NaN has the greatest. */
#pragma once

#include "lanes.cuh"
#include "order_arguments.h"

using Item = ITEM;
using Key = Either<sizeof(Item) == 8, uint64, uint32>;
/* Items travel as these, so that none changes on the way. */
using Bits = Either<sizeof(Item) == 1, uint8, Either<sizeof(Item) == 2, uint16, Key>>;

constexpr int KEY_BITS = 8 * sizeof(Item);
constexpr Key TOP_BIT = Key(1) << (KEY_BITS - 1), LAST_KEY = TOP_BIT | (TOP_BIT - 1);

struct Order {
    bool descending;

    Key key_of(Bits bits) const
    {
        if constexpr (is_same<Item, float>) {
            /* The GPU's arithmetic makes every NaN 0x7fffffff, and adding zero makes -0.0 plain. */
            const Key plain =
                bit_cast<Key>(__fmaf_rn(bit_cast<float>(bits), descending ? -1.0f : 1.0f, 0.0f));

            return plain ^ (Key(int32(plain) >> 31) | TOP_BIT);
        } else if constexpr (is_float<Item>) {
            constexpr Key infinite = KEY_BITS == 16 ? 0x7c00 : Key(0x7ff0000000000000);
            const Key size = bits & (TOP_BIT - 1);
            const bool is_below = (bits >= TOP_BIT) != descending && size != 0;

            return size > infinite ? LAST_KEY : size ^ (is_below ? TOP_BIT - 1 : TOP_BIT);
        } else {
            return (is_same<Item, bool> ? Key(bits != 0) : Key(bits)) ^ integer_flips();
        }
    }

    /* One of the items that have the key. */
    Bits bits_of(Key key) const
    {
        if constexpr (is_float<Item>)
            return Bits(key ^ (key >= TOP_BIT ? TOP_BIT : LAST_KEY) ^ (descending ? TOP_BIT : 0));
        else
            return Bits(key ^ integer_flips());
    }

    Key integer_flips() const
    {
        return (is_signed<Item> ? TOP_BIT : 0) ^ (descending ? LAST_KEY : 0);
    }
};

/* Whether items with different bits have this key. */
inline bool is_shared_key(Key key)
{
    return is_float<Item> && (key == TOP_BIT || key == LAST_KEY);
}

template <class Count>
struct Tally {
    Count count;

    void merge(const Tally &other)
    {
        count += other.count;
    }
};

/* The sum over the block's earlier threads. All BLOCK_THREADS of them must call. */
template <class Count>
Count sum_before(Count count)
{
    Tally<Count> total = {0};

    return Lanes<BLOCK_THREADS>({0, BLOCK_BITS}).scan(Tally<Count>{count}, total).count;
}

inline int lane_in_warp()
{
    return threadIdx.x % WARP_THREADS;
}

inline uint32 earlier_lanes()
{
    return (1u << lane_in_warp()) - 1;
}

inline uint32 later_lanes()
{
    return ~1u << lane_in_warp();
}
