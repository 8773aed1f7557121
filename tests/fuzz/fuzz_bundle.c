/* The input is a .npz, safetensors or .npy file. Each member that is listed must give exactly the
 * bytes of its dtype and shape, or fail. */
#include <stdlib.h>
#include <string.h>

#include "engine/files/unpack.h"
#include "tests/fuzz/fuzz.h"

struct input {
    const uint8_t *data;
    size_t size;
};

static struct pool pool = {.host_budget_bytes = 4 * MIB,
                           .mutex = PTHREAD_MUTEX_INITIALIZER,
                           .changed = PTHREAD_COND_INITIALIZER};
static struct engine engine = {
    &pool, .limits = {.npy_header_bytes = KIB, .max_members = 8, .member_index_bytes = KIB}};

static bool read_input(const void *context, size_t offset, char *to, size_t size_bytes,
                       struct error *err)
{
    const struct input *input = context;

    (void)err;
    if (offset > input->size || size_bytes > input->size - offset)
        abort();
    memcpy(to, input->data + offset, size_bytes);
    return true;
}

static bool count_bytes(void *count, char *bytes, size_t size_bytes, struct error *err)
{
    (void)err;
    memset(bytes, 0, size_bytes); /* for the sanitizer to check that they are there */
    *(size_t *)count += size_bytes;
    return true;
}

static bool read_members(const struct bundle *bundle, struct error *err)
{
    for (const struct member *at = bundle->members; at < bundle->members + bundle->count; at++) {
        size_t count = 0;

        if (!unpack_member(bundle, at, (struct transfer_handler){count_bytes, &count}, err))
            return false;
        if (count != shape_bytes(&at->value->array->shape, at->value->array->dtype))
            abort();
    }
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    const struct request request = {&arena, .caller = {NULL, ROLE_WRITE, -1}};
    struct bundle bundle = {&engine, &request, {size, read_input, &(struct input){data, size}}};
    struct error err;

    if (!unpack_list(&bundle, &err) || !read_members(&bundle, &err) ||
        !unpack_keeping_steps(&bundle, "m", NULL, &err))
        fuzz_check_writable(&arena, value_error(&arena, &err));
    arena_clear(&arena);
    if (pool.host_used_bytes != 0)
        abort();
    return 0;
}
