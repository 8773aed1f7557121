/* The memory limit that containers, systemd and Slurm put on this process. */
#pragma once

#include <stddef.h>

/* The lowest limit on the process's cgroup or on one above it, in version 1 or 2; SIZE_MAX if
 * there is none. `root` goes before every path that is read, and is empty except in tests. */
size_t cgroup_memory_limit(const char *root);
