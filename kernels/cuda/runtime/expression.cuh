/* How a generated expression meets memory. Before this file, the source defines:
 *   INNER_RANK, OUTER_RANK  the loops in each nest
 *   WIDTH                   the items in a pack
 *   ACCESSES                an access for each operand
 *   INPUTS(X)               X(member, operand, type) for each input
 * After it come the type Item and the function evaluate(args, operands, item). */
#pragma once

#define LOOP_DEPTH (INNER_RANK > OUTER_RANK ? INNER_RANK : OUTER_RANK)
#include "arguments.h"
#include "complex.cuh"
#include "overlap.cuh"

using Arguments = kernel_arguments;

#define KERNEL(name, threads)                                                                      \
    __forceinline__ void name##_body(const Arguments &args);                                       \
    extern "C" __global__ void __launch_bounds__(threads)                                          \
        name(const __grid_constant__ Arguments args)                                               \
    {                                                                                              \
        await_earlier_kernels();                                                                   \
        name##_body(args);                                                                         \
    }                                                                                              \
    __forceinline__ void name##_body(const Arguments &args)

/* Defines a twin of a function that is compiled once, rather than at each use. */
#define CALLED(name)                                                                               \
    template <class... T>                                                                          \
    __noinline__ auto called_##name(T... x)                                                        \
    {                                                                                              \
        return op_##name(x...);                                                                    \
    }

inline int64 thread_in_grid()
{
    return int64(blockIdx.x) * BLOCK_THREADS + threadIdx.x;
}

constexpr int access_of(int operand)
{
    constexpr int accesses[OPERAND_COUNT] = {ACCESSES};
    return accesses[operand];
}

/* Between the items of a pack. */
inline int64 item_stride(const Arguments &args, int operand)
{
    if (access_of(operand) == ACCESS_STRIDED)
        return args.loops[0][NEST_INNER].strides[operand];
    return access_of(operand) == ACCESS_ALTERNATE ? 2 : access_of(operand) == ACCESS_VECTOR;
}

/* Where each operand is, in items. Those of absent operands are never read, and cost nothing. */
struct Offsets {
    int64 of[OPERAND_COUNT];
};

/* Moves along the innermost loop of the inner nest. */
inline Offsets skip_items(const Arguments &args, Offsets at, int64 count)
{
#pragma unroll
    for (int operand = 0; operand < OPERAND_COUNT; operand++)
        at.of[operand] += count * item_stride(args, operand);
    return at;
}

/* Moves to a flat index of a nest: a pack of the inner one, or an item of the outer one. */
template <int NEST>
Offsets advance(const Arguments &args, Offsets at, int64 index)
{
    constexpr int rank = NEST == NEST_INNER ? INNER_RANK : OUTER_RANK;

#pragma unroll
    for (int depth = 0; depth < rank; depth++) {
        const loop &level = args.loops[depth][NEST];
        const int64 above =
            depth + 1 < rank ? (__umul64hi(index, level.magic) + index) >> level.shift : 0;
        const int64 steps = index - above * level.length;

        if (NEST == NEST_INNER && depth == 0) {
            at = skip_items(args, at, steps * WIDTH);
        } else {
#pragma unroll
            for (int operand = 0; operand < OPERAND_COUNT; operand++)
                at.of[operand] += steps * level.strides[operand];
        }
        index = above;
    }
    return at;
}

template <class T, int COUNT>
struct alignas(lesser<int>(COUNT * sizeof(T), VECTOR_BYTES)) Pack {
    Stored<T> items[COUNT];
};

/* In what follows, only the first `valid` items of a pack exist. That is at least one. */
template <class T, int OPERAND, int COUNT>
struct Operand {
    Pack<T, COUNT> pack;

    void load(const Arguments &args, int64 offset, int valid)
    {
        const Stored<T> *first = static_cast<const Stored<T> *>(args.inputs[OPERAND]) + offset;

        if (access_of(OPERAND) == ACCESS_VECTOR && valid >= COUNT) {
            pack = *reinterpret_cast<const Pack<T, COUNT> *>(first);
            return;
        }
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            pack.items[i] = first[(i < valid ? i : 0) * item_stride(args, OPERAND)];
    }

    T operator[](int item) const
    {
        return T(pack.items[item]);
    }
};

/* The type of an input that yields its own offset. */
struct Index;

template <int OPERAND, int COUNT>
struct Operand<Index, OPERAND, COUNT> {
    int64 first, stride;

    void load(const Arguments &args, int64 offset, int)
    {
        first = offset;
        stride = item_stride(args, OPERAND);
    }

    int64 operator[](int item) const
    {
        return first + item * stride;
    }
};

/* Loading is apart from evaluating, so that a thread can have several packs in flight. */
template <int COUNT>
struct Operands {
#define X(member, operand, Type) Operand<Type, operand, COUNT> member;
    INPUTS(X)
#undef X

    void load(const Arguments &args, const Offsets &at, int valid = COUNT)
    {
#define X(member, operand, Type) member.load(args, at.of[operand], valid);
        INPUTS(X)
#undef X
    }
};

template <class T, int COUNT>
void store(const Arguments &args, const Offsets &at, const Pack<T, COUNT> &pack, int valid = COUNT)
{
    Stored<T> *first = static_cast<Stored<T> *>(args.out) + at.of[OPERAND_OUTPUT];

    if (access_of(OPERAND_OUTPUT) == ACCESS_VECTOR && valid >= COUNT) {
        /* The compiler may split a plain store, to share code with the loop below. */
        if constexpr (sizeof pack == sizeof(uint4))
            __stwb(reinterpret_cast<uint4 *>(first), bit_cast<uint4>(pack));
        else
            *reinterpret_cast<Pack<T, COUNT> *>(first) = pack;
        return;
    }
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        if (i < valid)
            first[i * item_stride(args, OPERAND_OUTPUT)] = pack.items[i];
}

/* How many items of the inner nest's pack exist; none beyond its end. */
inline int valid_items(const Arguments &args, int64 pack)
{
    const int64 left = args.inner_count - pack * WIDTH;

    return left >= WIDTH ? WIDTH : INNER_RANK == 1 && left > 0 ? int(left) : 0;
}

template <class T>
T scalar(const Arguments &args, int ref)
{
    return T(bit_cast<Stored<T>>(args.scalars[ref]));
}

template <class T>
T gather(const table &source, int64 position)
{
    if (uint64(position) >= uint64(source.count))
        return T{};
    return T(static_cast<const Stored<T> *>(source.data)[position]);
}

template <class T>
int64 search(const table &sorted, T key)
{
    const Stored<T> *entries = static_cast<const Stored<T> *>(sorted.data);
    int64 low = 0, high = sorted.count;

    while (low < high) {
        const int64 middle = (low + high) >> 1;

        if (op_less_equal(widen(T(entries[middle])), widen(key)))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

template <class T>
struct Placed {
    T value;
    int64 position;
};
