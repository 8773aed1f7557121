/* Stores an expression. Each thread loads DEPTH packs before it stores any. */
#pragma once

KERNEL(map, BLOCK_THREADS)
{
    const int64 first = int64(blockIdx.x) * (DEPTH * BLOCK_THREADS) + threadIdx.x;
    Operands<WIDTH> operands[DEPTH];
    Offsets at[DEPTH];
    int valid[DEPTH];

#pragma unroll
    for (int i = 0; i < DEPTH; i++) {
        at[i] = advance<NEST_INNER>(args, {}, first + i * BLOCK_THREADS);
        valid[i] = valid_items(args, first + i * BLOCK_THREADS);
        if (valid[i])
            operands[i].load(args, at[i], valid[i]);
    }
#pragma unroll
    for (int i = 0; i < DEPTH; i++) {
        Pack<Item, WIDTH> results;

        if (!valid[i])
            break;
#pragma unroll
        for (int item = 0; item < WIDTH; item++)
            results.items[item] = evaluate(args, operands[i], item);
        store(args, at[i], results, valid[i]);
    }
}
