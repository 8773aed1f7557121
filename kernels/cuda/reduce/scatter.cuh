/* Combines the values of an expression into the positions that it gives them. MODE is one of the
 * structs below. */
#pragma once

struct Unbuffered {
    static void begin(const Arguments &)
    {
    }

    static void end(const Arguments &)
    {
    }
};

struct Store : Unbuffered {
    static void put(const Arguments &args, Placed<Item> item)
    {
        static_cast<Item *>(args.out)[item.position] = item.value;
    }
};

struct Add : Unbuffered {
    static void put(const Arguments &args, Placed<int64> item)
    {
        if (item.value != 0)
            atomicAdd(static_cast<uint64 *>(args.out) + item.position, uint64(item.value));
    }
};

struct Max : Unbuffered {
    static void put(const Arguments &args, Placed<int64> item)
    {
        int64 *target = static_cast<int64 *>(args.out) + item.position;

        /* A stale value is only ever too small, and reading spares most of the atomics. */
        if (item.value > *static_cast<volatile int64 *>(target))
            atomicMax(target, item.value);
    }
};

/* Each block adds into its own bins first. They are kept as halves, because shared memory has
 * native atomics for 32 bits only. */
struct AddPrivately {
    struct Bins {
        uint32 low[PRIVATE_BINS], high[PRIVATE_BINS];
    };

    static Bins &bins()
    {
        __shared__ Bins shared;
        return shared;
    }

    static void begin(const Arguments &args)
    {
        for (int i = threadIdx.x; i < args.out_count; i += BLOCK_THREADS)
            bins().low[i] = bins().high[i] = 0;
        __syncthreads();
    }

    static void put(const Arguments &, Placed<int64> item)
    {
        const uint32 low = uint32(item.value);
        const uint32 before = atomicAdd(&bins().low[item.position], low);
        const uint32 high = uint32(uint64(item.value) >> 32) + (before + low < before);

        if (high != 0)
            atomicAdd(&bins().high[item.position], high);
    }

    static void end(const Arguments &args)
    {
        __syncthreads();
        for (int i = threadIdx.x; i < args.out_count; i += BLOCK_THREADS)
            Add::put(args, {int64(uint64(bins().high[i]) << 32 | bins().low[i]), i});
    }
};

KERNEL(scatter, BLOCK_THREADS)
{
    MODE::begin(args);
    for (int64 pack = thread_in_grid();; pack += int64(gridDim.x) * BLOCK_THREADS) {
        const int valid = valid_items(args, pack);
        Operands<WIDTH> operands;

        if (!valid)
            break;
        operands.load(args, advance<NEST_INNER>(args, {}, pack), valid);
#pragma unroll
        for (int i = 0; i < WIDTH; i++) {
            const Placed<Item> item = evaluate(args, operands, i);

            if (i < valid && uint64(item.position) < uint64(args.out_count))
                MODE::put(args, item);
        }
    }
    MODE::end(args);
}
