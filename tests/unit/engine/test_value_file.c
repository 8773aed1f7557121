#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/files/value_file.h"
#include "server/wire/json_read.h"
#include "server/wire/json_write.h"
#include "tests/unit/unit.h"

enum { MAX_FILE_BYTES = 1024 };

struct file {
    unsigned char bytes[MAX_FILE_BYTES];
    size_t size_bytes;
};

static struct value *every_kind(struct arena *arena)
{
    static const char json[] = "{\"\": [null, true, -1, 18446744073709551615, -0.0, "
                               "99999999999999999999, \"text\"], \"empty\": {}}";
    static const int16_t elements[] = {1, 2, 3, 4, 5, 6};
    struct error err;
    struct value *value = json_read(arena, json, strlen(json), 4, NULL, &err);

    value_set(value, "complex", value_complex(arena, 1, 2));
    value_set(value, "array",
              value_array(arena, &(struct value_array){DTYPE_INT16, {2, {2, 3}}, true, elements}));
    return value;
}

static struct file file_of(const struct value *value)
{
    const int fd = memfd_create("value", 0);
    struct file file;

    assert_true(value_file_write(fd, value));
    file.size_bytes = (size_t)pread(fd, file.bytes, sizeof file.bytes, 0);
    close(fd);
    assert_in_range(file.size_bytes, 1, MAX_FILE_BYTES - 1);
    return file;
}

static struct value *read_back(struct arena *arena, const struct file *file)
{
    const int fd = memfd_create("value", 0);
    struct error err;

    assert_int_equal(pwrite(fd, file->bytes, file->size_bytes, 0), file->size_bytes);
    struct value *value = value_file_read(arena, fd, &err);
    close(fd);
    if (!value)
        assert_int_equal(err.code, ERROR_INVALID_FORMAT);
    return value;
}

static void test_every_kind_comes_back(NO_STATE)
{
    struct arena arena = {0};
    struct text before = {0}, after = {0};
    struct error err;
    const struct value *value = every_kind(&arena);
    const struct file file = file_of(value);
    const struct value *copy = read_back(&arena, &file);

    assert_true(json_write(&before, value, &err) && json_write(&after, copy, &err));
    assert_string_equal(after.bytes, before.bytes);
    assert_true(copy->first->first->next->next->next->next->next->is_oversized);
    text_clear(&before);
    text_clear(&after);
    arena_clear(&arena);
}

static void seal(struct file *file)
{
    const size_t length = file->size_bytes - sizeof(uint64_t);
    const uint64_t hash = hash_bytes(HASH_SEED, file->bytes, length);

    memcpy(file->bytes + length, &hash, sizeof hash);
}

/* Past the checksum, a changed file is either refused or is exactly another value's. */
static void test_any_changed_bit_is_noticed_or_harmless(NO_STATE)
{
    struct arena arena = {0};
    const struct file whole = file_of(every_kind(&arena));

    for (size_t bit = 0; bit < 8 * whole.size_bytes; bit++) {
        struct file file = whole;

        arena_clear(&arena);
        file.bytes[bit / 8] ^= 1 << bit % 8;
        assert_null(read_back(&arena, &file));
        seal(&file);
        const struct value *value = read_back(&arena, &file);
        if (value)
            assert_memory_equal(file_of(value).bytes, file.bytes, file.size_bytes);
    }
    arena_clear(&arena);
}

static void test_a_file_that_was_cut_is_refused(NO_STATE)
{
    struct arena arena = {0};
    const struct file whole = file_of(every_kind(&arena));

    for (size_t size_bytes = sizeof(uint64_t); size_bytes < whole.size_bytes; size_bytes++) {
        struct file file = whole;

        file.size_bytes = size_bytes;
        seal(&file);
        assert_null(read_back(&arena, &file));
    }
    arena_clear(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_kind_comes_back),
        cmocka_unit_test(test_any_changed_bit_is_noticed_or_harmless),
        cmocka_unit_test(test_a_file_that_was_cut_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
