/* The part of data_dir.h that reads the arrays back at a start. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/util.h"
#include "engine/files/data_dir.h"
#include "engine/files/data_layout.h"
#include "engine/files/directory.h"

static bool ends_with(const char *name, const char *suffix)
{
    return strlen(name) > strlen(suffix) &&
           strcmp(name + strlen(name) - strlen(suffix), suffix) == 0;
}

static int read_device(const struct data_dir *dir, int home, const char *name)
{
    char text[16];

    if (dir->is_old)
        return SAVED_ANYWHERE;
    directory_read_text(home, joined("", "", name, DEVICE).text, text, sizeof text);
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
    saved_array_visitor *visit;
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
    snprintf(message, sizeof message, "a persisted array is damaged, and is now damaged/%s: %s",
             name.text, walk->err->message);
    if (ok)
        walk->notice(walk->context, message);
    return ok;
}

static bool visit_file(int home, const char *file, void *context)
{
    struct walk *walk = context;
    struct file_name name = {0};
    char expiry[32];

    if (!ends_with(file, DATA))
        return true;
    memcpy(name.text, file, strlen(file) - strlen(DATA));
    directory_read_text(home, joined("", "", name.text, EXPIRY).text, expiry, sizeof expiry);
    const struct saved_array saved = {name.text, strtoll(expiry, NULL, 10),
                                      read_device(walk->dir, home, name.text)};
    if (saved.expires_ms && saved.expires_ms <= realtime_ms()) {
        removal_add(&walk->expired, saved.name);
        return true;
    }
    const int fd = openat(home, file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    const bool loaded = walk->visit(walk->context, walk->space, &saved, fd, walk->err);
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

bool data_dir_walk(struct data_dir *dir, saved_array_visitor *visit,
                   void (*notice)(void *context, const char *message), void *context,
                   struct error *err)
{
    struct walk walk = {dir, visit, context, notice, .err = err};

    return directory_visit(dir->arrays_fd, visit_namespace, &walk) ||
           (!walk.failed && disk_error("read", err));
}
