/* The directory whose files clients may read and write by path. Nothing outside it is ever opened,
 * even if links inside it change meanwhile, and nothing but regular files. Any thread may call. */
#pragma once

#include <limits.h>

#include "core/base/error.h"

struct exchange_dir;

/* A file that gets its name only once it is complete. */
struct draft {
    int fd, parent_fd;
    char name[NAME_MAX + 1], hidden_name[40];
};

struct exchange_dir *exchange_dir_open(const char *path, struct error *err);
/* A subdirectory as an exchange directory of its own. It is made if it is missing. */
struct exchange_dir *exchange_dir_enter(const struct exchange_dir *dir, const char *name,
                                        struct error *err);
void exchange_dir_close(struct exchange_dir *dir);

/* Returns a descriptor for reading, or -1. `dir` is NULL if the server has none. */
int exchange_dir_read(const struct exchange_dir *dir, const char *path, struct error *err);

bool exchange_dir_draft(const struct exchange_dir *dir, const char *path, struct draft *draft,
                        struct error *err);
/* Each ends the draft. Publishing replaces any file of that name. */
bool draft_publish(struct draft *draft, struct error *err);
void draft_discard(struct draft *draft);

/* Records what errno says about the call's `path`, and returns false. */
bool file_error(const char *action, struct error *err);
