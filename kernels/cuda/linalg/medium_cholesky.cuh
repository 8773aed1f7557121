/* A right-looking Cholesky of one matrix in the registers of a block. Its SIDE² threads are laid
 * over the matrix again and again, so each holds one item of every tile of the lower triangle, and
 * all stay busy to the end. There are TILES of those on a side. Only the pivot's column passes
 * through shared memory.
 *
 * An upper factor is the transposed lower factor of the transpose. */
#include "items.cuh"

constexpr int PITCH = padded(TILES);

/* Row i·SIDE + r of a column is at [r][i], where a thread reads its own in whole packs. */
struct alignas(VECTOR_BYTES) Column {
    Item items[SIDE][PITCH];
};

/* Items above the diagonal or beyond the order are computed with the rest, but never reach one that
 * counts. */
struct Share {
    Item items[TILES][TILES];
    int order, row, column; /* the last two within a tile */
    int row_stride, column_stride;

    /* Neighbouring threads take neighbours in memory. */
    explicit Share(const medium_arguments &args) : order(args.order)
    {
        const int along = threadIdx.x % SIDE, across = threadIdx.x / SIDE;

        row = args.upper ? along : across;
        column = args.upper ? across : along;
        row_stride = args.upper ? 1 : order;
        column_stride = args.upper ? order : 1;
    }

    bool is_factor(int i, int j) const
    {
        return (i < TILES - 1 || i * SIDE + row < order) && (j < i || column <= row);
    }

    int place(int i, int j) const
    {
        return (i * SIDE + row) * row_stride + (j * SIDE + column) * column_stride;
    }

    void read(const Item *in)
    {
#pragma unroll
        for (int i = 0; i < TILES; i++)
#pragma unroll
            for (int j = 0; j <= i; j++)
                items[i][j] = is_factor(i, j) ? in[place(i, j)] : Item();
    }

    /* Finishes column `k` of the tiles in column `first`. Returns whether its pivot was sound. */
    __forceinline__ bool eliminate(Column &shared, int first, int k)
    {
        Item own[TILES];

        if (column == k)
#pragma unroll
            for (int i = first; i < TILES; i++)
                shared.items[row][i] = items[i][first];
        __syncthreads();
        const Real pivot = cast<Real>(shared.items[k][first]);
        const Real root = sqrt(pivot), reciprocal = 1 / root;

#pragma unroll
        for (int i = first; i < TILES; i++) {
            own[i] = scale(shared.items[row][i], reciprocal);
            if (column == k)
                items[i][first] = i == first && row == k ? cast<Item>(root) : own[i];
        }
#pragma unroll
        for (int j = first; j < TILES; j++) {
            const Item mirrored = op_conj(scale(shared.items[column][j], reciprocal));

            if (j > first || column > k)
#pragma unroll
                for (int i = j; i < TILES; i++)
                    items[i][j] = minus_product(items[i][j], own[i], mirrored);
        }
        return pivot > 0 && pivot < infinity<Real>();
    }

    void write(Item *out) const
    {
#pragma unroll
        for (int i = 0; i < TILES; i++)
#pragma unroll
            for (int j = 0; j <= i; j++)
                if (is_factor(i, j))
                    out[place(i, j)] = items[i][j];
    }

    /* Copies the other triangle, or without `in` zeroes it. */
    void write_rest(const Item *in, Item *out) const
    {
#pragma unroll 1
        for (int i = 0; i < TILES; i++)
#pragma unroll 1
            for (int j = i + (column <= row); j * SIDE + column < order; j++)
                out[place(i, j)] = in ? in[place(i, j)] : Item();
    }
};

extern "C" __global__ void __launch_bounds__(SIDE *SIDE)
    medium_cholesky(const medium_arguments args)
{
    /* They alternate, so that one barrier for each column is enough. */
    __shared__ Column columns[2];
    const int64 start = int64(blockIdx.x) * args.order * args.order;
    const Item *in = static_cast<const Item *>(args.in) + start;
    Item *out = static_cast<Item *>(args.out) + start;
    Share share(args);
    int failure = 0;

    share.read(in);
#pragma unroll
    for (int first = 0; first < TILES; first++) {
        const int count = first < TILES - 1 ? SIDE : args.order - first * SIDE;

#pragma unroll 1
        for (int k = 0; k < count; k++)
            if (!share.eliminate(columns[k & 1], first, k) && !failure)
                failure = first * SIDE + k + 1;
    }
    share.write(out);
    if (args.clean || in != out)
        share.write_rest(args.clean ? nullptr : in, out);
    if (threadIdx.x == 0)
        args.info[blockIdx.x] = failure;
}
