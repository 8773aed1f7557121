/* Bitonic sorting networks in registers. They are not stable, so they sort entries, of which no two
 * are equal unless their items are the same in every bit. */
#pragma once

#include "keys.cuh"

/* A key above a position, in one integer. */
template <class Word>
struct PackedEntry {
    static constexpr int SHIFT = 4 * sizeof(Word);
    Word word;

    static PackedEntry of(Key key, int position)
    {
        return {Word(key) << SHIFT | Word(position)};
    }

    bool operator<(const PackedEntry &other) const
    {
        return word < other.word;
    }

    Key key() const
    {
        return Key(word >> SHIFT);
    }

    int position() const
    {
        return int(word % SHORT_LENGTH);
    }
};

struct WideEntry {
    uint32 low, high, place;

    static WideEntry of(uint64 key, int position)
    {
        return {uint32(key), uint32(key >> 32), uint32(position)};
    }

    bool operator<(const WideEntry &other) const
    {
        return (key() < other.key()) | ((key() == other.key()) & (place < other.place));
    }

    uint64 key() const
    {
        return uint64(high) << 32 | low;
    }

    int position() const
    {
        return int(place);
    }
};

/* No wider than a key. Only zeros and NaNs need their positions, and the keys that the NaNs have
 * left unused make room for those. */
struct BareEntry {
    static constexpr Key FIRST_NAN = LAST_KEY - SHORT_LENGTH;
    Key word;

    static BareEntry of(Key key, int position)
    {
        if (!is_float<Item> || key < TOP_BIT)
            return {key};
        return {key == LAST_KEY  ? FIRST_NAN + position
                : key == TOP_BIT ? TOP_BIT + position
                                 : key + SHORT_LENGTH};
    }

    bool operator<(const BareEntry &other) const
    {
        return word < other.word;
    }

    Key key() const
    {
        if (!is_float<Item> || word < TOP_BIT)
            return word;
        return word >= FIRST_NAN ? LAST_KEY : greater<Key>(word - SHORT_LENGTH, TOP_BIT);
    }

    int position() const
    {
        return int(word - (word >= FIRST_NAN ? FIRST_NAN : TOP_BIT));
    }
};

using Entry =
    Either<KEY_BITS <= 16, PackedEntry<uint32>,
           Either<!POSITIONS, BareEntry, Either<KEY_BITS == 32, PackedEntry<uint64>, WideEntry>>>;
static_assert(sizeof(Entry) == ENTRY_BYTES);

/* No item's entry comes after it. */
inline Entry padding()
{
    const uint32 ones[3] = {~0u, ~0u, ~0u};

    return bit_cast<Entry>(ones);
}

inline Bits bits_of(const Entry &entry, Order order, const Bits *list)
{
    return is_shared_key(entry.key()) ? list[entry.position()] : order.bits_of(entry.key());
}

/* The lesser or the greater. */
inline Entry either(const Entry &a, const Entry &b, bool wants_lesser)
{
    if constexpr (sizeof(Entry) == sizeof(uint32)) {
        const uint32 x = bit_cast<uint32>(a), y = bit_cast<uint32>(b);

        return bit_cast<Entry>(wants_lesser ? min(x, y) : max(x, y));
    } else {
        return (b < a) == wants_lesser ? b : a;
    }
}

/* The entries of one thread. */
struct Run {
    Entry at[NETWORK_ITEMS];

    /* Orders each pair whose places differ in these bits. */
    template <int BITS>
    void compare()
    {
#pragma unroll
        for (int i = 0; i < NETWORK_ITEMS; i++)
            if (i < (i ^ BITS)) {
                const Entry a = at[i], b = at[i ^ BITS];

                at[i] = either(a, b, true);
                at[i ^ BITS] = either(a, b, false);
            }
    }

    /* Sorts each group of SIZE that is bitonic. */
    template <int SIZE>
    void settle()
    {
        if constexpr (SIZE > 1) {
            compare<SIZE / 2>();
            settle<SIZE / 2>();
        }
    }

    /* Sorts each group of `size`, a power of two, or all if that is more than there are. */
    template <int SIZE = 2>
    void sort(int size)
    {
        if constexpr (SIZE <= NETWORK_ITEMS) {
            if (size < SIZE)
                return;
            compare<SIZE - 1>();
            settle<SIZE / 2>();
            sort<2 * SIZE>(size);
        }
    }
};
