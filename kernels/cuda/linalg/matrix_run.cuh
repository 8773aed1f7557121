/* A run of neighbouring matrices of a batch, in shared memory. */
#pragma once

#include "items.cuh"

template <int COUNT>
struct alignas(COUNT * sizeof(Item)) Items {
    Item items[COUNT];
};

/* Where the GPU can, the bytes bypass the registers, so any number of copies may be under way. */
template <class T>
void start_copy(T *to_shared, const T *from)
{
#if __CUDA_ARCH__ >= 800
    const uint32 to = uint32(__cvta_generic_to_shared(to_shared));
    const uint64 address = __cvta_generic_to_global(from);

    if constexpr (sizeof(T) == VECTOR_BYTES)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(address)
                     : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to), "l"(address),
                     "n"(sizeof(T))
                     : "memory");
#else
    *to_shared = *from;
#endif
}

/* Of this thread only, so a barrier must follow. */
inline void await_copies()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

inline const Item *matrix_at(const small_operand &x, int64 index)
{
    const int64 outer = index < x.period ? 0 : index / x.period;

    return static_cast<const Item *>(x.data) + (index - outer * x.period) * x.inner_stride +
           outer * x.outer_stride;
}

/* COUNT matrices, which THREADS threads move. They lie in lines as they do in memory: by rows, or
 * BY_COLUMNS. Lines of whole packs are padded, and the others spread over the banks by
 * themselves. Either way, no pack of a dense batch is broken up. */
template <int HEIGHT, int BREADTH, bool BY_COLUMNS, int COUNT, int THREADS>
struct alignas(VECTOR_BYTES) MatrixRun {
    static constexpr int AREA = HEIGHT * BREADTH, LENGTH = BY_COLUMNS ? HEIGHT : BREADTH;
    static constexpr bool IS_PADDED = LENGTH % PACK_ITEMS == 0;
    static constexpr int PITCH = IS_PADDED ? padded(LENGTH) : LENGTH;
    static constexpr int MATRIX_PITCH = IS_PADDED ? padded(AREA / LENGTH * PITCH) : AREA;
    /* The widest pack to which every run is aligned. */
    static constexpr int WIDTH = lesser(COUNT * AREA & -(COUNT * AREA), PACK_ITEMS);
    static constexpr int PACKS = COUNT * AREA / WIDTH;

    using Pack = Items<WIDTH>;

    Item items[COUNT * MATRIX_PITCH];

    Item &at(int matrix, int row, int column)
    {
        return items[matrix * MATRIX_PITCH +
                     (BY_COLUMNS ? column * PITCH + row : row * PITCH + column)];
    }

    /* Places beyond the end of the batch get its last matrix. */
    void start_load(const small_operand &x, int64 first, int64 batch, uint32 thread)
    {
        if (x.is_dense && first + COUNT <= batch) {
            const Pack *in = static_cast<const Pack *>(x.data) + first / COUNT * PACKS;

#pragma unroll
            for (uint32 i = 0; i < PACKS; i += THREADS)
                if (i + THREADS <= PACKS || i + thread < PACKS)
                    start_copy(&pack(i + thread), in + i + thread);
            return;
        }
        constexpr uint32 SHARERS = THREADS / COUNT;
        const uint32 matrix = thread / SHARERS;

        if (matrix >= COUNT)
            return;
        const Item *in = matrix_at(x, lesser(first + matrix, batch - 1));
        const int line_stride = BY_COLUMNS ? x.column_stride : x.row_stride;
        const int item_stride = BY_COLUMNS ? x.row_stride : x.column_stride;
#pragma unroll 4
        for (uint32 i = thread % SHARERS; i < AREA; i += SHARERS) {
            const int line = i / LENGTH, place = i % LENGTH;

            start_copy(&items[matrix * MATRIX_PITCH + line * PITCH + place],
                       in + int64(line) * line_stride + int64(place) * item_stride);
        }
    }

    /* To a dense batch. */
    void store(void *data, int64 first, int64 batch, uint32 thread)
    {
        Item *out = static_cast<Item *>(data) + first * AREA;

        if (first + COUNT <= batch) {
#pragma unroll
            for (uint32 i = 0; i < PACKS; i += THREADS)
                if (i + THREADS <= PACKS || i + thread < PACKS)
                    reinterpret_cast<Pack *>(out)[i + thread] = pack(i + thread);
        } else {
#pragma unroll 1
            for (uint32 i = thread; i < (batch - first) * AREA; i += THREADS)
                out[i] = item(i);
        }
    }

  private:
    Item &item(uint32 index)
    {
        return items[index + index / LENGTH * (PITCH - LENGTH) +
                     index / AREA * (MATRIX_PITCH - AREA / LENGTH * PITCH)];
    }

    Pack &pack(uint32 index)
    {
        return reinterpret_cast<Pack &>(item(index * WIDTH));
    }
};
