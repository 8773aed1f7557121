/* The directory where persisted arrays and functions live. docs/operating.md gives its layout.
 *
 * A change is written under staging/ and synced. Renaming it to committed/ is the moment it
 * happens; its files then move to their places, and if the server dies first, the next start moves
 * the rest. So all arrays of one call are the old ones or the new ones. Any thread may call. */
#pragma once

#include "engine/bind/value.h"

struct data_dir;

/* Takes the directory for this process alone, and finishes a change that was interrupted. */
struct data_dir *data_dir_open(const char *path, struct error *err);
void data_dir_close(struct data_dir *dir);

enum { SAVED_ON_HOST = -1, SAVED_ANYWHERE = -2 };

struct saved_array {
    const char *name;
    int64_t expires_ms; /* since 1970; 0 for never */
    int device;         /* an index, or one of the above */
    const char *shards; /* or NULL. It takes the place of the device: see names/saved_shards.h */
};

/* The descriptor is borrowed. */
typedef bool saved_array_visitor(void *context, const char *space, const struct saved_array *saved,
                                 int fd, struct error *err);

/* Removes the arrays that have expired, and visits the rest. A visit that fails with invalid_format
 * has its file set aside, and `notice` is told. Any other failure ends the walk. */
bool data_dir_walk(struct data_dir *dir, saved_array_visitor *visit,
                   void (*notice)(void *context, const char *message), void *context,
                   struct error *err);

/* Both trees are borrowed. `signatures` is NULL if there are none, or they cannot be read. */
typedef bool saved_function_visitor(void *context, const char *space, const char *name,
                                    const struct value *saved, const struct value *signatures,
                                    struct error *err);

/* The same for functions, whose expiry is the visitor's business. */
bool data_dir_walk_functions(struct data_dir *dir, saved_function_visitor *visit,
                             void (*notice)(void *context, const char *message), void *context,
                             struct error *err);
/* Signatures only save time, so they are not synced, and a failure loses them. */
void data_dir_save_signatures(const struct data_dir *dir, const char *space, const char *name,
                              const struct value *signatures);
/* Returns a descriptor of an array's file, or -1. */
int data_dir_read(const struct data_dir *dir, const char *space, const char *name,
                  struct error *err);

/* The first format does not say where arrays belong. To leave it, record every array's device and
 * then upgrade. The records count only from then on, so this may stop at any point and be redone.
 */
bool data_dir_is_old(const struct data_dir *dir);
bool data_dir_record_device(const struct data_dir *dir, const char *space, const char *name,
                            int device, struct error *err);
bool data_dir_upgrade(struct data_dir *dir, struct error *err);

struct change {
    struct data_dir *dir;
    const char *space;
    int fd;
    char path[40];
};

/* Call change_end whatever this returns. */
bool change_begin(struct change *change, struct data_dir *dir, const char *space,
                  struct error *err);
/* Calls `write` with the array's new, empty file. */
bool change_add(struct change *change, const struct saved_array *saved,
                bool (*write)(void *context, int fd, struct error *), void *context,
                struct error *err);
/* Drops the signatures of the function that it replaces. */
bool change_add_function(struct change *change, const char *name, const struct value *saved,
                         struct error *err);
/* Durable on success. After a failure, the old files stand. */
bool change_commit(struct change *change, struct error *err);
void change_end(struct change *change);

/* Takes names of one namespace off the disk, with one sync for all. It needs no free space, and
 * costs nothing until a name is added. No change to that namespace may be committed meanwhile. */
struct removal {
    struct data_dir *dir;
    const char *space;
    bool started;
    int home;   /* the namespace's directory, or -1 */
    int number; /* the first errno */
};

/* Set only `dir` and `namespace` first. A failure is reported by removal_end. */
void removal_add(struct removal *removal, const char *name);
void removal_add_function(struct removal *removal, const char *name);
/* Durable on success. */
bool removal_end(struct removal *removal, struct error *err);
