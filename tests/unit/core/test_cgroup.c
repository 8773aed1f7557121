/* Each case lays out a mock of /proc and /sys in a directory of its own. */
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base/util.h"
#include "core/device/cgroup.h"
#include "tests/unit/unit.h"

#define V2_MOUNT "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
#define V1_UNLIMITED "9223372036854771712\n"

static int make_root(void **state)
{
    *state = strdup("/tmp/arrayd-cgroup-XXXXXX");
    return *state && mkdtemp(*state) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

static int remove_root(void **state)
{
    const int result = nftw(*state, remove_entry, 16, FTW_DEPTH | FTW_PHYS);

    free(*state);
    return result;
}

static void lay(const char *root, const char *name, const char *text)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void test_no_limit(void **state)
{
    assert_int_equal(cgroup_memory_limit(*state), SIZE_MAX);
    lay(*state, "proc/self/cgroup", "\nnonsense\n1:memory\n0::/user.slice\n");
    lay(*state, "proc/self/mountinfo", "\n - cgroup2 \n" V2_MOUNT);
    lay(*state, "sys/fs/cgroup/user.slice/memory.max", "max\n");
    lay(*state, "sys/fs/cgroup/other.slice/memory.max", "4096\n");
    assert_int_equal(cgroup_memory_limit(*state), SIZE_MAX);
}

static void test_the_lowest_on_the_way_up_in_v2(void **state)
{
    lay(*state, "proc/self/cgroup", "0::/system.slice/arrayd.service\n");
    lay(*state, "proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n" V2_MOUNT);
    lay(*state, "sys/fs/cgroup/system.slice/arrayd.service/memory.max", "8589934592\n");
    assert_int_equal(cgroup_memory_limit(*state), 8 * GIB);
    lay(*state, "sys/fs/cgroup/system.slice/memory.max", "4294967296\n");
    assert_int_equal(cgroup_memory_limit(*state), 4 * GIB);
    lay(*state, "sys/fs/cgroup/system.slice/arrayd.service/memory.high", "1073741824\n");
    assert_int_equal(cgroup_memory_limit(*state), GIB);
}

static void test_a_slurm_step_in_v1(void **state)
{
    lay(*state, "proc/self/cgroup",
        "5:cpu,cpuacct:/a\n4:hugetlb,memory:/slurm/job_7/step_0\n0::/\n");
    lay(*state, "proc/self/mountinfo",
        "37 36 0:33 / /cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
        "40 36 0:36 / /cgroup/memory rw - cgroup cgroup rw,hugetlb,memory\n");
    lay(*state, "cgroup/cpu/slurm/memory.limit_in_bytes", "4096\n");
    lay(*state, "cgroup/memory/a/memory.limit_in_bytes", "4096\n");
    lay(*state, "cgroup/memory/memory.limit_in_bytes", V1_UNLIMITED);
    lay(*state, "cgroup/memory/slurm/job_7/memory.limit_in_bytes", "2147483648\n");
    lay(*state, "cgroup/memory/slurm/job_7/step_0/memory.limit_in_bytes", V1_UNLIMITED);
    assert_int_equal(cgroup_memory_limit(*state), 2 * GIB);
}

static void test_a_container_that_sees_part_of_the_tree(void **state)
{
    lay(*state, "proc/self/cgroup", "4:memory:/pods/a\\x2db/inner\n");
    lay(*state, "proc/self/mountinfo",
        "40 36 0:36 /pods/a\\134x2db /my\\040groups ro - cgroup cgroup rw,memory\n");
    lay(*state, "my groups/inner/memory.limit_in_bytes", "2147483648\n");
    assert_int_equal(cgroup_memory_limit(*state), 2 * GIB);
    lay(*state, "my groups/memory.stat", "rss 4096\nhierarchical_memory_limit 1073741824\n");
    assert_int_equal(cgroup_memory_limit(*state), GIB);
}

static void test_the_usual_places_without_proc(void **state)
{
    lay(*state, "sys/fs/cgroup/memory/memory.limit_in_bytes", "2147483648\n");
    assert_int_equal(cgroup_memory_limit(*state), 2 * GIB);
    lay(*state, "sys/fs/cgroup/memory.max", "1073741824\n");
    assert_int_equal(cgroup_memory_limit(*state), GIB);
}

#define IN_A_ROOT(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_ROOT(test_no_limit),
        IN_A_ROOT(test_the_lowest_on_the_way_up_in_v2),
        IN_A_ROOT(test_a_slurm_step_in_v1),
        IN_A_ROOT(test_a_container_that_sees_part_of_the_tree),
        IN_A_ROOT(test_the_usual_places_without_proc),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
