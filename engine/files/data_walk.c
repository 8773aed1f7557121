/* The part of data_dir.h that reads the arrays and functions back at a start. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/util.h"
#include "engine/files/data_dir.h"
#include "engine/files/data_layout.h"
#include "engine/files/directory.h"
#include "engine/files/value_file.h"

static bool ends_with(const char *name, const char *suffix)
{
    return strlen(name) > strlen(suffix) &&
           strcmp(name + strlen(name) - strlen(suffix), suffix) == 0;
}

static int read_device(const struct data_dir *dir, const char *text)
{
    if (dir->is_old)
        return SAVED_ANYWHERE;
    if (strncmp(text, "host", strlen("host")) == 0)
        return SAVED_ON_HOST;
    const long index = strtol(text, NULL, 10);
    return index >= 0 && index <= INT_MAX ? (int)index : SAVED_ANYWHERE;
}

int data_dir_read(const struct data_dir *dir, const char *space, const char *name,
                  struct error *err)
{
    const int fd = openat(dir->arrays_fd, joined(space, "/", name, DATA).text,
                          O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0)
        disk_error("read", err);
    return fd;
}

struct walk {
    struct data_dir *dir;
    saved_array_visitor *visit_array; /* only one of these two is set */
    saved_function_visitor *visit_function;
    void *context;
    void (*notice)(void *context, const char *message);
    const char *space;
    struct removal expired;
    struct error *err;
    bool failed; /* so that `err` has the reason, rather than errno */
};

static bool set_aside(const struct walk *walk, int home, const char *file)
{
    const int damaged = directory_open(walk->dir->fd, "damaged", true);
    char moment[24], message[1024];

    snprintf(moment, sizeof moment, ".%" PRId64, realtime_ms());
    const struct file_name name = joined(walk->space, SEPARATOR, file, moment);
    const bool ok = damaged >= 0 && renameat(home, file, damaged, name.text) == 0;
    descriptor_close(damaged);
    snprintf(message, sizeof message, "a persisted %s is damaged, and is now damaged/%s: %s",
             walk->visit_array ? "array" : "function", name.text, walk->err->message);
    if (ok)
        walk->notice(walk->context, message);
    return ok;
}

static bool load_array(struct walk *walk, int home, const char *name, int fd)
{
    char expiry[32], device[8 * KIB] = "";

    if (!walk->dir->is_old)
        directory_read_text(home, joined("", "", name, DEVICE).text, device, sizeof device);
    directory_read_text(home, joined("", "", name, EXPIRY).text, expiry, sizeof expiry);
    const struct saved_array saved = {name, strtoll(expiry, NULL, 10),
                                      read_device(walk->dir, device),
                                      *device == 's' ? device : NULL};
    if (!saved.expires_ms || saved.expires_ms > realtime_ms())
        return walk->visit_array(walk->context, walk->space, &saved, fd, walk->err);
    removal_add(&walk->expired, name);
    return true;
}

static bool load_function(struct walk *walk, int home, const char *name, int fd)
{
    const int hints =
        openat(home, joined("", "", name, SIGNATURES).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct arena arena = {0};
    const struct value *signatures = hints < 0 ? NULL : value_file_read(&arena, hints, walk->err);
    const struct value *saved = value_file_read(&arena, fd, walk->err);
    const bool ok = saved && walk->visit_function(walk->context, walk->space, name, saved,
                                                  signatures, walk->err);

    descriptor_close(hints);
    arena_clear(&arena);
    return ok;
}

static bool visit_file(int home, const char *file, void *context)
{
    struct walk *walk = context;
    const char *suffix = walk->visit_array ? DATA : FUNCTION;
    struct file_name name = {0};

    if (!ends_with(file, suffix))
        return true;
    memcpy(name.text, file, strlen(file) - strlen(suffix));
    const int fd = openat(home, file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    const bool loaded = (walk->visit_array ? load_array : load_function)(walk, home, name.text, fd);
    close(fd);
    if (loaded || walk->err->code == ERROR_INVALID_FORMAT)
        return loaded || set_aside(walk, home, file);
    error_prefix(walk->err, "cannot load arrays/%s/%s from --data-dir: ", walk->space, file);
    walk->failed = true;
    return false;
}

static bool visit_namespace(int arrays, const char *space, void *context)
{
    struct walk *walk = context;
    const int home = directory_open(arrays, space, false);
    struct error err;

    if (home < 0)
        return errno == ENOTDIR;
    walk->space = space;
    walk->expired = (struct removal){walk->dir, space};
    const bool ok = directory_visit(home, visit_file, walk);
    const int number = errno;
    if (!removal_end(&walk->expired, &err))
        walk->notice(walk->context, err.message);
    close(home);
    errno = number;
    return ok;
}

static bool walk_all(struct walk *walk)
{
    return directory_visit(walk->dir->arrays_fd, visit_namespace, walk) ||
           (!walk->failed && disk_error("read", walk->err));
}

bool data_dir_walk(struct data_dir *dir, saved_array_visitor *visit,
                   void (*notice)(void *context, const char *message), void *context,
                   struct error *err)
{
    return walk_all(&(struct walk){dir, visit, NULL, context, notice, .err = err});
}

bool data_dir_walk_functions(struct data_dir *dir, saved_function_visitor *visit,
                             void (*notice)(void *context, const char *message), void *context,
                             struct error *err)
{
    return walk_all(&(struct walk){dir, NULL, visit, context, notice, .err = err});
}
