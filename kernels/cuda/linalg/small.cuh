/* The frame for kernels on matrices of ORDER² ITEMs. A warp moves a run of them through shared
 * memory with wide, adjacent accesses. LANES lanes then share each matrix, and hold its rows in
 * registers: row r is in slot r / LANES of lane r % LANES. */
#pragma once

#include "items.cuh"
#include "lanes.cuh"

constexpr int SLOTS = (ORDER + LANES - 1) / LANES;
constexpr int AREA = ORDER * ORDER;
constexpr int WARP_MATRICES = WARP_THREADS / LANES, WARP_ITEMS = WARP_MATRICES * AREA;

/* An odd pitch, and matrices an odd multiple of LANES apart, keep a warp's lanes in different banks
 * whether they read along rows or along columns. */
constexpr int PITCH = ORDER | 1;
constexpr int MATRIX_PITCH = ((ORDER * PITCH + LANES - 1) / LANES | 1) * LANES;

/* The widest pack to which every warp's run is aligned. */
constexpr int WIDTH = lesser<int>(WARP_ITEMS & -WARP_ITEMS, PACK_ITEMS);
constexpr int WARP_PACKS = WARP_ITEMS / WIDTH;
constexpr int ROUNDS = (WARP_PACKS + WARP_THREADS - 1) / WARP_THREADS;

struct alignas(WIDTH * sizeof(Item)) Pack {
    Item items[WIDTH];
};

/* The calling thread's view of its warp's matrices. */
struct Stage {
    Item *items;  /* of the whole warp */
    Item *matrix; /* this lane's */
    int64 first;  /* the index of the warp's first matrix */
    int count;    /* of matrices that exist */
    uint32 lane;  /* in the warp */
    int member;   /* among the lanes of the matrix */

    explicit Stage(const small_arguments &args)
    {
        constexpr int WARPS = SMALL_THREADS / WARP_THREADS;
        __shared__ Item shared[WARPS][WARP_MATRICES * MATRIX_PITCH];
        const int warp = threadIdx.x / WARP_THREADS;

        lane = threadIdx.x % WARP_THREADS;
        member = lane % LANES;
        items = shared[warp];
        matrix = items + lane / LANES * MATRIX_PITCH;
        first = (int64(blockIdx.x) * WARPS + warp) * WARP_MATRICES;
        count = int(lesser<int64>(args.batch - first, WARP_MATRICES));
    }

    int row(int slot) const
    {
        return slot * LANES + member;
    }

    bool has_row(int slot) const
    {
        return (slot + 1) * LANES <= ORDER || row(slot) < ORDER;
    }

    /* The value that the holder of a row of this matrix passes. */
    template <class T>
    T from_holder(T value, int row) const
    {
        return LANES == 1 ? value : shuffle(value, lane - member + row % uint32(LANES));
    }

    Item &item(uint32 index) const
    {
        return items[index + index / ORDER * (PITCH - ORDER) +
                     index / AREA * (MATRIX_PITCH - ORDER * PITCH)];
    }

    /* Lowers the status to STATUS_DOUBTFUL if any lane of the warp says so. */
    void doubt(const small_arguments &args, bool is_doubtful) const
    {
        if (__any_sync(~0u, is_doubtful) && lane == 0 &&
            *static_cast<volatile int64 *>(args.status) == GREATEST_INT64)
            atomicMin(args.status, GREATEST_INT64 - 1);
    }

    /* Lanes beyond the end of the batch get copies, and their results are dropped. */
    void load(const small_arguments &args) const
    {
        const Item *in = static_cast<const Item *>(args.in) + first * AREA;

        if (count == WARP_MATRICES) {
            Pack packs[ROUNDS];

#pragma unroll
            for (int i = 0; i < ROUNDS; i++)
                if (has_pack(i))
                    packs[i] = reinterpret_cast<const Pack *>(in)[i * WARP_THREADS + lane];
#pragma unroll
            for (int i = 0; i < ROUNDS * WIDTH; i++)
                if (has_pack(i / WIDTH))
                    packed_item(i / WIDTH, i % WIDTH) = packs[i / WIDTH].items[i % WIDTH];
        } else {
#pragma unroll 1
            for (int i = lane; i < WARP_ITEMS; i += WARP_THREADS)
                item(i) = in[i < count * AREA ? i : i % AREA];
        }
        __syncwarp();
    }

    /* `failure` is 0, or the pivot at which this lane's matrix failed, counted from 1. */
    void store(const small_arguments &args, int failure) const
    {
        Item *out = static_cast<Item *>(args.out) + first * AREA;

        __syncwarp();
        report(args, failure);
        __syncwarp();
        if (count == WARP_MATRICES) {
#pragma unroll
            for (int i = 0; i < ROUNDS; i++)
                if (has_pack(i))
                    reinterpret_cast<Pack *>(out)[i * WARP_THREADS + lane] = gather_pack(i);
        } else {
#pragma unroll 1
            for (int i = lane; i < count * AREA; i += WARP_THREADS)
                out[i] = item(i);
        }
    }

  private:
    bool has_pack(int round) const
    {
        return (round + 1) * WARP_THREADS <= WARP_PACKS || round * WARP_THREADS + lane < WARP_PACKS;
    }

    /* Where no pack crosses the end of a row, one division serves all its items. */
    Item &packed_item(int round, int place) const
    {
        const uint32 start = (round * WARP_THREADS + lane) * WIDTH;

        return ORDER % WIDTH == 0 ? (&item(start))[place] : item(start + place);
    }

    Pack gather_pack(int round) const
    {
        Pack pack;

#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            pack.items[i] = packed_item(round, i);
        return pack;
    }

    void report(const small_arguments &args, int failure) const
    {
        const int64 index = first + lane / LANES;

        if (failure)
#pragma unroll 1
            for (int i = member; i < ORDER * PITCH; i += LANES)
                matrix[i] = scale(Item(), not_a_number<Real>());
        const bool speaks = member == 0 && index < args.batch;
        const uint32 failed_lanes = __ballot_sync(~0u, speaks && failure);
        const int64 status = index * ORDER + failure - 1;

        /* The status may be in main memory, where atomics are slow, so few threads try. */
        if (args.info && speaks)
            args.info[index] = failure;
        else if (!args.info && lane + 1 == __ffs(failed_lanes) &&
                 status < *static_cast<volatile int64 *>(args.status))
            atomicMin(args.status, status);
    }
};

/* `Rows` holds a matrix in the registers of its lanes. */
template <class Rows>
__forceinline__ void eliminate_all(const small_arguments &args)
{
    const Stage stage(args);
    Rows rows;
    int failure = 0;

    if (stage.count <= 0)
        return;
    stage.load(args);
    rows.read(stage);
#pragma unroll Rows::UNROLLED_STEPS
    for (int k = 0; k < ORDER; k++)
        if (!rows.eliminate(stage, k) && !failure)
            failure = k + 1;
    rows.write(stage);
    if constexpr (Rows::MEASURES_CONDITION)
        stage.doubt(args, !failure && rows.is_ill_conditioned(stage));
    stage.store(args, failure);
}
