/* Products of ROWS×DEPTH and DEPTH×COLUMNS matrices. A block takes MATRICES of them, and a thread
 * computes a tile of at most PRODUCT_TILE² items of one result. */
#include "matrix_run.cuh"
#include "overlap.cuh"

using A = MatrixRun<ROWS, DEPTH, A_IS_TURNED, MATRICES, PRODUCT_THREADS>;
using B = MatrixRun<DEPTH, COLUMNS, B_IS_TURNED, MATRICES, PRODUCT_THREADS>;
using C = MatrixRun<ROWS, COLUMNS, false, MATRICES, PRODUCT_THREADS>;

/* Deals the rows or the columns of a result to threads in turn: singly, or in whole packs where the
 * operand lies in packs along them. Either keeps neighbouring threads in different banks. */
template <int LENGTH, bool IS_PACKED, int TILE = PRODUCT_TILE>
struct Deal {
    static constexpr int THREADS = (LENGTH + TILE - 1) / TILE;
    static constexpr int EACH = (LENGTH + THREADS - 1) / THREADS;
    static constexpr int RUN = IS_PACKED && EACH % PACK_ITEMS == 0 ? PACK_ITEMS : 1;
    uint32 thread;

    bool has(int i) const
    {
        return (i / RUN + 1) * THREADS * RUN <= LENGTH ||
               (i / RUN * THREADS + thread) * RUN < LENGTH;
    }

    /* Of its item i, or if it has none of some other. */
    int position(int i) const
    {
        return (has(i) ? i / RUN * THREADS + thread : 0) * RUN + i % RUN;
    }
};

using Rows = Deal<ROWS, A_IS_TURNED && A::IS_PADDED>;
/* Complex doubles are bound by arithmetic, so threads that would be idle take half of each tile. */
constexpr bool HALVES_TILES =
    sizeof(Item) == 16 &&
    2 * MATRICES * Rows::THREADS * Deal<COLUMNS, false>::THREADS <= PRODUCT_THREADS;
using Columns = Deal<COLUMNS, !B_IS_TURNED && B::IS_PADDED, PRODUCT_TILE / (HALVES_TILES ? 2 : 1)>;

struct Tile {
    uint32 matrix = threadIdx.x / (Rows::THREADS * Columns::THREADS);
    Rows rows = {threadIdx.x / Columns::THREADS % Rows::THREADS};
    Columns columns = {threadIdx.x % Columns::THREADS};
    Item sums[Rows::EACH][Columns::EACH] = {};

    /* Unrolled by packs, so that an operand that lies along the depth is read in those. */
    void multiply(A &a, B &b)
    {
        constexpr int STEP = DEPTH <= 8 ? DEPTH : PACK_ITEMS;

#pragma unroll 2
        for (uint32 k = 0; k < DEPTH / STEP; k++)
            add_terms<STEP>(a, b, k * STEP);
        add_terms<DEPTH % STEP>(a, b, DEPTH / STEP * STEP);
    }

    template <int COUNT>
    void add_terms(A &a, B &b, int first)
    {
#pragma unroll
        for (int k = 0; k < COUNT; k++)
#pragma unroll
            for (int i = 0; i < Rows::EACH; i++)
#pragma unroll
                for (int j = 0; j < Columns::EACH; j++)
                    sums[i][j] = minus_product(
                        sums[i][j], op_negative(a.at(matrix, rows.position(i), first + k)),
                        b.at(matrix, first + k, columns.position(j)));
    }

    void write(C &c) const
    {
#pragma unroll
        for (int i = 0; i < Rows::EACH; i++)
#pragma unroll
            for (int j = 0; j < Columns::EACH; j++)
                if (rows.has(i) && columns.has(j))
                    c.at(matrix, rows.position(i), columns.position(j)) = sums[i][j];
    }
};

extern "C" __global__ void __launch_bounds__(PRODUCT_THREADS)
    small_product(const product_arguments args)
{
    __shared__ union {
        struct {
            A a;
            B b;
        } in;
        C out;
    } shared;
    const int64 first = int64(blockIdx.x) * MATRICES;
    Tile tile;

    await_earlier_kernels();
    shared.in.a.start_load(args.a, first, args.batch, threadIdx.x);
    shared.in.b.start_load(args.b, first, args.batch, threadIdx.x);
    await_copies();
    __syncthreads();
    if (tile.matrix < MATRICES)
        tile.multiply(shared.in.a, shared.in.b);
    __syncthreads();
    if (tile.matrix < MATRICES)
        tile.write(shared.out);
    __syncthreads();
    shared.out.store(args.out, first, args.batch, threadIdx.x);
}
