/* The directory where persisted arrays live. docs/operating.md gives its layout.
 *
 * A change is written under staging/ and synced. Renaming it to committed/ is the moment it
 * happens; its files then move to their places, and if the server dies first, the next start moves
 * the rest. So all arrays of one call are the old ones or the new ones. Any thread may call. */
#pragma once

#include "core/error.h"

struct data_dir;

/* Takes the directory for this process alone, and finishes a change that was interrupted. */
struct data_dir *data_dir_open(const char *path, struct error *err);
void data_dir_close(struct data_dir *dir);

struct saved_array {
    const char *tenant, *name;
    int fd;             /* borrowed */
    int64_t expires_ms; /* since 1970; 0 for never */
};

/* A visit that fails with invalid_format has its file set aside, and `notice` is told. Any other
 * failure ends the walk. */
bool data_dir_walk(struct data_dir *dir,
                   bool (*visit)(void *context, const struct saved_array *, struct error *),
                   void (*notice)(void *context, const char *message), void *context,
                   struct error *err);

struct change {
    struct data_dir *dir;
    const char *tenant;
    int fd;
    char path[40];
};

/* Call change_end whatever this returns. */
bool change_begin(struct change *change, struct data_dir *dir, const char *tenant,
                  struct error *err);
/* Calls `write` with the array's new, empty file. */
bool change_add(struct change *change, const char *name, int64_t expires_ms,
                bool (*write)(void *context, int fd, struct error *), void *context,
                struct error *err);
/* Durable on success. After a failure, the old files stand. */
bool change_commit(struct change *change, struct error *err);
void change_end(struct change *change);

/* Takes arrays of one namespace off the disk, with one sync for all. It needs no free space, and
 * costs nothing until an array is added. No change to that namespace may be committed meanwhile. */
struct removal {
    struct data_dir *dir;
    const char *tenant;
    bool started;
    int home;   /* the namespace's directory, or -1 */
    int number; /* the first errno */
};

/* Set only `dir` and `tenant` first. A failure is reported by removal_end. */
void removal_add(struct removal *removal, const char *name);
/* Durable on success. */
bool removal_end(struct removal *removal, struct error *err);
