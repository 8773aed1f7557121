#include "engine/names/duplicates.h"

#include <stdlib.h>
#include <string.h>

#include "engine/files/data_dir.h"

/* Most arrays of one size differ this early, and are then read only to be loaded. */
#define SAMPLE_BYTES (4 * KIB)
#define CHUNK_BYTES (256 * KIB)

struct search {
    struct data_dir *dir;
    char *chunks;  /* two */
    uint64_t seed; /* secret, so that clients cannot make different arrays hash alike */
    struct error *err;
};

bool found_array_open(const struct found_array *array, struct data_dir *dir, struct npy_rows *rows,
                      struct error *err)
{
    const int fd = data_dir_read(dir, array->space->name, array->name, err);

    *rows = (struct npy_rows){.fd = -1};
    return fd >= 0 && npy_rows_open(rows, fd, &array->layout, err);
}

/* A buffer of shards knows its dtype and shape. */
static int compare_shards(const struct found_array *first, const struct found_array *second)
{
    const struct value_array *a = &first->layout.header.array, *b = &second->layout.header.array;

    if (!first->shards || !second->shards)
        return !second->shards - !first->shards;
    if (a->dtype != b->dtype || a->shape.ndim != b->shape.ndim)
        return a->dtype != b->dtype ? (int)a->dtype - (int)b->dtype : a->shape.ndim - b->shape.ndim;
    const int order = strcmp(first->shards->text, second->shards->text);
    return order ? order
                 : memcmp(a->shape.dims, b->shape.dims, (size_t)a->shape.ndim * sizeof(int64_t));
}

static int compare_keys(const void *a, const void *b)
{
    const struct found_array *first = a, *second = b;

    if (first->space != second->space)
        return strcmp(first->space->name, second->space->name);
    if (compare_shards(first, second) != 0)
        return compare_shards(first, second);
    if (first->packed.home != second->packed.home)
        return first->packed.home - second->packed.home;
    if (first->packed.size_bytes != second->packed.size_bytes)
        return first->packed.size_bytes < second->packed.size_bytes ? -1 : 1;
    return (first->hash > second->hash) - (first->hash < second->hash);
}

static uint64_t hash_words(uint64_t hash, uint64_t seed, const char *bytes, size_t size_bytes)
{
    size_t at = 0;

    for (uint64_t word; at + sizeof word <= size_bytes; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        __extension__ const unsigned __int128 product = (unsigned __int128)(hash ^ word) * seed;
        hash = ((uint64_t)product ^ (uint64_t)(product >> 64)) + seed;
    }
    return hash_bytes(hash, bytes + at, size_bytes - at);
}

static bool hash_start(const struct search *search, struct found_array *array, size_t most_bytes)
{
    const size_t size_bytes = MIN(array->packed.size_bytes, most_bytes);
    struct npy_rows rows;
    bool ok = found_array_open(array, search->dir, &rows, search->err);

    array->hash = search->seed;
    for (size_t at = 0; ok && at < size_bytes; at += CHUNK_BYTES) {
        const size_t length = MIN(size_bytes - at, CHUNK_BYTES);

        ok = npy_rows_read(&rows, at, search->chunks, length, search->err);
        if (ok)
            array->hash = hash_words(array->hash, search->seed, search->chunks, length);
    }
    npy_rows_close(&rows);
    return ok;
}

static bool link_if_same(const struct search *search, struct found_array *original,
                         struct found_array *other)
{
    const size_t size_bytes = original->packed.size_bytes;
    struct npy_rows first, second = {.fd = -1};
    bool same = true, ok = found_array_open(original, search->dir, &first, search->err) &&
                           found_array_open(other, search->dir, &second, search->err);

    for (size_t at = 0; ok && same && at < size_bytes; at += CHUNK_BYTES) {
        const size_t length = MIN(size_bytes - at, CHUNK_BYTES);

        ok = npy_rows_read(&first, at, search->chunks, length, search->err) &&
             npy_rows_read(&second, at, search->chunks + CHUNK_BYTES, length, search->err);
        same = ok && memcmp(search->chunks, search->chunks + CHUNK_BYTES, length) == 0;
    }
    npy_rows_close(&first);
    npy_rows_close(&second);
    if (ok && same) {
        other->is_duplicate = true;
        other->next_duplicate = original->next_duplicate;
        original->next_duplicate = other;
    }
    return ok;
}

/* Sorts arrays whose first `hashed_bytes` are in their keys, and looks closer at each run of equal
 * keys: at a sample, then at a hash of everything, and last at the bytes themselves. */
static bool refine(const struct search *search, struct found_array *arrays, size_t count,
                   size_t hashed_bytes)
{
    const size_t next_bytes = hashed_bytes ? SIZE_MAX : SAMPLE_BYTES;

    qsort(arrays, count, sizeof *arrays, compare_keys);
    for (size_t start = 0, end; start < count; start = end) {
        struct found_array *run = &arrays[start];
        bool ok = true;

        for (end = start + 1; end < count && compare_keys(run, &arrays[end]) == 0;)
            end++;
        if (end - start == 1 || run->packed.size_bytes == 0)
            continue;
        if (run->packed.size_bytes <= hashed_bytes) {
            for (size_t i = start + 1; ok && i < end; i++)
                ok = link_if_same(search, run, &arrays[i]);
        } else {
            for (size_t i = start; ok && i < end; i++)
                ok = hash_start(search, &arrays[i], next_bytes);
            ok = ok && refine(search, run, end - start, next_bytes);
        }
        if (!ok)
            return false;
    }
    return true;
}

bool duplicates_link(struct data_dir *dir, struct found_array *arrays, size_t count,
                     struct error *err)
{
    char id[RANDOM_ID_BYTES];

    if (!random_id(id, err))
        return false;
    for (struct found_array *array = arrays; array < arrays + count; array++) {
        array->next_duplicate = NULL;
        array->is_duplicate = false;
        array->hash = 0;
    }
    const struct search search = {dir, malloc(2 * CHUNK_BYTES),
                                  hash_bytes(HASH_SEED, id, sizeof id) | 1, err};
    const bool ok = search.chunks ? refine(&search, arrays, count, 0) : error_no_memory(err);
    free(search.chunks);
    return ok;
}
