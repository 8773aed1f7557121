#include "engine/data_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/util.h"
#include "engine/directory.h"

#define FORMAT "arrayd-data 2\n"
#define OLD_FORMAT "arrayd-data 1\n"
#define DATA ".npy"
#define EXPIRY ".expires"
#define DEVICE ".device"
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

static struct file_name joined(const char *first, const char *second, const char *third,
                               const char *fourth)
{
    struct file_name name;

    snprintf(name.text, sizeof name.text, "%.100s%.4s%.128s%.20s", first, second, third, fourth);
    return name;
}

static bool ends_with(const char *name, const char *suffix)
{
    return strlen(name) > strlen(suffix) &&
           strcmp(name + strlen(name) - strlen(suffix), suffix) == 0;
}

static bool disk_error(const char *action, struct error *err)
{
    const bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == ENOMEM;
    char text[128];

    return error_set(err, full ? ERROR_OUT_OF_MEMORY : ERROR_INTERNAL, "persist",
                     "cannot %s --data-dir: %s", action, strerror_r(errno, text, sizeof text));
}

static bool unlink_if_there(int directory, const char *name)
{
    return unlinkat(directory, name, 0) == 0 || errno == ENOENT;
}

/* All files of a change belong to one namespace. */
struct move {
    const struct data_dir *dir;
    int home; /* that namespace's directory, or -1 before the first file */
};

/* Safe to repeat. An empty file says that the array has none of that kind, and stays behind. */
static bool move_into_place(int committed, const char *file, void *context)
{
    struct move *move = context;
    struct file_name tenant = {0};
    const size_t length = strcspn(file, SEPARATOR);
    struct stat status;

    errno = EINVAL;
    if (!file[length] || fstatat(committed, file, &status, 0) != 0)
        return false;
    memcpy(tenant.text, file, length);
    if (move->home < 0)
        move->home = directory_open(move->dir->arrays_fd, tenant.text, true);
    const char *name = file + length + 1;
    return move->home >= 0 &&
           (status.st_size == 0 ? unlink_if_there(move->home, name)
                                : renameat(committed, file, move->home, name) == 0);
}

static bool finish_committed(struct data_dir *dir)
{
    struct move move = {dir, -1};

    if (!dir->unfinished)
        return true;
    const int committed = directory_open(dir->fd, "committed", false);
    dir->unfinished = committed < 0
                          ? errno != ENOENT
                          : !(directory_visit(committed, move_into_place, &move) &&
                              (move.home < 0 || fsync(move.home) == 0) &&
                              directory_remove(dir->fd, "committed") && fsync(dir->fd) == 0);
    descriptor_close(move.home);
    descriptor_close(committed);
    return !dir->unfinished;
}

static bool is_harmless(int directory, const char *name, void *context)
{
    (void)directory, (void)context;
    return strcmp(name, "lost+found") == 0 || strcmp(name, "format.new") == 0;
}

static bool write_format(const struct data_dir *dir, struct error *err)
{
    return (directory_write_text(dir->fd, "format.new", FORMAT, true) &&
            renameat(dir->fd, "format.new", dir->fd, "format") == 0 && fsync(dir->fd) == 0) ||
           disk_error("write to", err);
}

/* Only an empty directory is adopted, since files in it will be removed. */
static bool check_format(struct data_dir *dir, struct error *err)
{
    char format[64];
    const bool has_format = directory_read_text(dir->fd, "format", format, sizeof format);

    dir->is_old = strcmp(format, OLD_FORMAT) == 0;
    if (has_format)
        return dir->is_old || strcmp(format, FORMAT) == 0 ||
               error_invalid(err, NULL,
                             "--data-dir has the format \"%.*s\", which this version cannot read",
                             (int)strcspn(format, "\r\n"), format);
    if (errno != ENOENT)
        return disk_error("read", err);
    if (!directory_visit(dir->fd, is_harmless, NULL))
        return error_invalid(err, NULL, "--data-dir holds other files; give an empty directory");
    return write_format(dir, err);
}

static bool remove_change(int staging, const char *name, void *context)
{
    (void)context;
    return directory_remove(staging, name);
}

static bool take_over(struct data_dir *dir, const char *path, struct error *err)
{
    dir->fd = directory_open(AT_FDCWD, path, true);
    if (dir->fd < 0)
        return disk_error("open", err);
    if (flock(dir->fd, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK
                   ? error_set(err, ERROR_CONFLICT, NULL, "another server is using --data-dir")
                   : disk_error("lock", err);
    if (!check_format(dir, err))
        return false;
    dir->arrays_fd = directory_open(dir->fd, "arrays", true);
    dir->staging_fd = dir->arrays_fd < 0 ? -1 : directory_open(dir->fd, "staging", true);
    return (dir->staging_fd >= 0 && directory_visit(dir->staging_fd, remove_change, NULL) &&
            finish_committed(dir)) ||
           disk_error("recover", err);
}

struct data_dir *data_dir_open(const char *path, struct error *err)
{
    struct data_dir *dir = malloc(sizeof *dir);

    if (!dir) {
        error_no_memory(err);
        return NULL;
    }
    *dir = (struct data_dir){-1, -1, -1, .mutex = PTHREAD_MUTEX_INITIALIZER, .unfinished = true};
    if (take_over(dir, path, err))
        return dir;
    error_prefix(err, "%s: ", path);
    data_dir_close(dir);
    return NULL;
}

void data_dir_close(struct data_dir *dir)
{
    if (!dir)
        return;
    descriptor_close(dir->staging_fd);
    descriptor_close(dir->arrays_fd);
    descriptor_close(dir->fd);
    free(dir);
}

/* Device 0 is written as nothing, which spares most arrays the file. */
static struct file_name device_text(int device)
{
    struct file_name text = {""};

    if (device == SAVED_ON_HOST)
        return (struct file_name){"host\n"};
    if (device > 0)
        snprintf(text.text, sizeof text.text, "%d\n", device);
    return text;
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

bool data_dir_is_old(const struct data_dir *dir)
{
    return dir->is_old;
}

bool data_dir_record_device(const struct data_dir *dir, const char *tenant, const char *name,
                            int device, struct error *err)
{
    const struct file_name path = joined(tenant, "/", name, DEVICE), text = device_text(device);

    return (text.text[0] ? directory_write_text(dir->arrays_fd, path.text, text.text, false)
                         : unlink_if_there(dir->arrays_fd, path.text)) ||
           disk_error("write to", err);
}

bool data_dir_upgrade(struct data_dir *dir, struct error *err)
{
    if (syncfs(dir->fd) != 0)
        return disk_error("write to", err);
    dir->is_old = !write_format(dir, err);
    return !dir->is_old;
}

int data_dir_read(const struct data_dir *dir, const char *tenant, const char *name,
                  struct error *err)
{
    const int fd = openat(dir->arrays_fd, joined(tenant, "/", name, DATA).text,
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
    const char *tenant;
    struct removal expired;
    struct error *err;
    bool failed; /* so that `err` has the reason, rather than errno */
};

static bool set_aside(const struct walk *walk, int home, const char *file)
{
    const int damaged = directory_open(walk->dir->fd, "damaged", true);
    char moment[24], message[1024];

    snprintf(moment, sizeof moment, ".%" PRId64, realtime_ms());
    const struct file_name name = joined(walk->tenant, SEPARATOR, file, moment);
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
    const bool loaded = walk->visit(walk->context, walk->tenant, &saved, fd, walk->err);
    close(fd);
    if (loaded || walk->err->code == ERROR_INVALID_FORMAT)
        return loaded || set_aside(walk, home, file);
    error_prefix(walk->err, "cannot load arrays/%s/%s from --data-dir: ", walk->tenant, file);
    walk->failed = true;
    return false;
}

static bool visit_tenant(int arrays, const char *tenant, void *context)
{
    struct walk *walk = context;
    const int home = directory_open(arrays, tenant, false);
    struct error err;

    if (home < 0)
        return errno == ENOTDIR;
    walk->tenant = tenant;
    walk->expired = (struct removal){walk->dir, tenant};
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

    return directory_visit(dir->arrays_fd, visit_tenant, &walk) ||
           (!walk.failed && disk_error("read", err));
}

bool change_begin(struct change *change, struct data_dir *dir, const char *tenant,
                  struct error *err)
{
    *change = (struct change){dir, tenant};
    snprintf(change->path, sizeof change->path, "%u", dir->next_change++);
    change->fd = mkdirat(dir->staging_fd, change->path, 0700) == 0
                     ? directory_open(dir->staging_fd, change->path, false)
                     : -1;
    return change->fd >= 0 || disk_error("write to", err);
}

/* An empty one has nothing to sync but its name, which goes with the directory. */
static bool add_text(const struct change *change, const char *name, const char *suffix,
                     const char *text)
{
    return directory_write_text(change->fd, joined(change->tenant, SEPARATOR, name, suffix).text,
                                text, text[0] != '\0');
}

bool change_add(struct change *change, const struct saved_array *saved,
                bool (*write)(void *context, int fd, struct error *), void *context,
                struct error *err)
{
    const char *name = saved->name;
    const int file = openat(change->fd, joined(change->tenant, SEPARATOR, name, DATA).text,
                            O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    char expiry[32] = "";

    if (file < 0)
        return disk_error("write to", err);
    if (saved->expires_ms)
        snprintf(expiry, sizeof expiry, "%" PRId64 "\n", saved->expires_ms);
    bool ok = write(context, file, err);
    if (!ok)
        error_prefix(err, "cannot persist \"%s\" in --data-dir: ", name);
    else if (fsync(file) != 0 || !add_text(change, name, EXPIRY, expiry) ||
             !add_text(change, name, DEVICE, device_text(saved->device).text))
        ok = disk_error("write to", err);
    close(file);
    return ok;
}

static bool commit_locked(struct change *change)
{
    struct data_dir *dir = change->dir;

    if (!finish_committed(dir) ||
        renameat(dir->staging_fd, change->path, dir->fd, "committed") != 0)
        return false;
    dir->unfinished = true;
    if (fsync(dir->fd) != 0) {
        const int number = errno;

        renameat(dir->fd, "committed", dir->staging_fd, change->path);
        errno = number;
        return false;
    }
    finish_committed(dir); /* or else the next change or start will */
    return true;
}

bool change_commit(struct change *change, struct error *err)
{
    if (fsync(change->fd) != 0)
        return disk_error("write to", err);
    pthread_mutex_lock(&change->dir->mutex);
    const bool ok = commit_locked(change) || disk_error("write to", err);
    pthread_mutex_unlock(&change->dir->mutex);
    return ok;
}

void change_end(struct change *change)
{
    descriptor_close(change->fd);
    directory_remove(change->dir->staging_fd, change->path);
}

static void start_removal(struct removal *removal)
{
    struct data_dir *dir = removal->dir;

    /* An unfinished change would bring its files back. After it, the lock is not needed, so a long
     * removal delays no other namespace. */
    pthread_mutex_lock(&dir->mutex);
    const bool finished = finish_committed(dir);
    removal->home = finished ? directory_open(dir->arrays_fd, removal->tenant, false) : -1;
    if (removal->home < 0 && !(finished && errno == ENOENT))
        removal->number = errno;
    pthread_mutex_unlock(&dir->mutex);
    removal->started = true;
}

void removal_add(struct removal *removal, const char *name)
{
    if (!removal->started)
        start_removal(removal);
    if (removal->home >= 0 &&
        !(unlink_if_there(removal->home, joined("", "", name, DATA).text) &&
          unlink_if_there(removal->home, joined("", "", name, EXPIRY).text) &&
          unlink_if_there(removal->home, joined("", "", name, DEVICE).text)) &&
        !removal->number)
        removal->number = errno;
}

bool removal_end(struct removal *removal, struct error *err)
{
    if (!removal->started)
        return true;
    if (removal->home >= 0 && fsync(removal->home) != 0 && !removal->number)
        removal->number = errno;
    descriptor_close(removal->home);
    errno = removal->number;
    return !removal->number || disk_error("remove a file from", err);
}
