#include "tests/unit/cuda_fixture.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernels/cuda/linalg/libraries.h"
#include "kernels/cuda/runtime/kernel_cache.h"

struct backend_device device;
atomic_int load_count, unload_count;
bool loads_fail;
static char cache_path[32];

static bool count_load(void *context, const void *cubin, const char *const *entries,
                       struct module *module, struct error *err)
{
    (void)context, (void)entries, (void)module;
    if (loads_fail || memcmp(cubin, "\177ELF", 4) != 0)
        return error_set(err, ERROR_INTERNAL, NULL, "cannot load");
    load_count++;
    return true;
}

static void count_unload(struct module *module)
{
    (void)module;
    unload_count++;
}

int set_up(NO_STATE)
{
    const struct module_loader loader = {90, NULL, count_load, count_unload};

    load_count = unload_count = 0;
    loads_fail = false;
    device.shared_bytes = 227 << 10;
    device.kernels = kernel_cache_create(&loader, CAPACITY);
    device.libraries = libraries_create();
    strcpy(cache_path, "/tmp/arrayd-kernels-XXXXXX");
    return !device.kernels || !device.libraries || !mkdtemp(cache_path) ||
           setenv("ARRAYD_KERNEL_CACHE", cache_path, 1);
}

int for_each_cached_file(int (*visit)(int directory, const char *name, int flags))
{
    DIR *directory = opendir(cache_path);
    int count = 0;

    if (!directory)
        return 0;
    for (const struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.' && visit(dirfd(directory), entry->d_name, 0) == 0;
    closedir(directory);
    return count;
}

int tear_down(NO_STATE)
{
    kernel_cache_destroy(device.kernels);
    libraries_destroy(device.libraries);
    for_each_cached_file(unlinkat);
    return rmdir(cache_path) || load_count != unload_count;
}

bool await_launch(struct launch *launch, struct error *err)
{
    return cuda_backend.launch_await(launch, INT64_MAX, err) == LAUNCH_READY;
}

int add_node(struct expr *expr, enum expr_op op, enum dtype dtype, int arg_count, int first,
             int second)
{
    expr->nodes[expr->node_count] = (struct expr_node){op, dtype, 0, arg_count, {first, second}};
    return expr->node_count++;
}

struct expr dense_input(enum dtype dtype, struct shape shape)
{
    struct expr expr = {.shape = shape, .input_count = 1};

    add_node(&expr, EXPR_INPUT, dtype, 0, 0, 0);
    shape_dense_strides(&shape, expr.inputs[0].strides);
    return expr;
}

struct map_work dense_map(const struct expr *expr)
{
    struct map_work work = {expr, {NULL, expr_dtype(expr), expr->shape, {0}}};

    shape_dense_strides(&expr->shape, work.out.strides);
    return work;
}
