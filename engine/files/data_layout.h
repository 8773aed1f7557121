/* What data_dir.c and data_walk.c share, and nothing else includes. */
#pragma once

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "core/base/error.h"

#define DATA ".npy"
#define EXPIRY ".expires"
#define DEVICE ".device"
#define FUNCTION ".function"
#define SIGNATURES ".signatures"
/* Between the namespace and the name of a file in a change. No name has one. */
#define SEPARATOR "+"

struct data_dir {
    int fd, arrays_fd, staging_fd;
    atomic_uint next_change;
    pthread_mutex_t mutex; /* guards committed/ and the files in place */
    bool is_old;
    bool unfinished; /* committed/ may exist */
};

struct file_name {
    char text[NAME_MAX + 1];
};

static inline struct file_name joined(const char *first, const char *second, const char *third,
                                      const char *fourth)
{
    struct file_name name;

    snprintf(name.text, sizeof name.text, "%.100s%.4s%.128s%.20s", first, second, third, fourth);
    return name;
}

static inline bool disk_error(const char *action, struct error *err)
{
    const bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == ENOMEM;
    char text[128];

    return error_set(err, full ? ERROR_OUT_OF_MEMORY : ERROR_INTERNAL, "persist",
                     "cannot %s --data-dir: %s", action, strerror_r(errno, text, sizeof text));
}
