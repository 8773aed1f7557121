#include "engine/files/data_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/files/data_layout.h"
#include "engine/files/directory.h"
#include "engine/files/value_file.h"

#define FORMAT "arrayd-data 3\n"
/* The same without sharded arrays, whose files it would take for whole ones. */
#define UNSHARDED_FORMAT "arrayd-data 2\n"
#define OLD_FORMAT "arrayd-data 1\n"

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
    struct file_name space = {0};
    const size_t length = strcspn(file, SEPARATOR);
    struct stat status;

    errno = EINVAL;
    if (!file[length] || fstatat(committed, file, &status, 0) != 0)
        return false;
    memcpy(space.text, file, length);
    if (move->home < 0)
        move->home = directory_open(move->dir->arrays_fd, space.text, true);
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
    if (strcmp(format, UNSHARDED_FORMAT) == 0)
        return write_format(dir, err);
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

bool data_dir_is_old(const struct data_dir *dir)
{
    return dir->is_old;
}

bool data_dir_record_device(const struct data_dir *dir, const char *space, const char *name,
                            int device, struct error *err)
{
    const struct file_name path = joined(space, "/", name, DEVICE), text = device_text(device);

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

bool change_begin(struct change *change, struct data_dir *dir, const char *space, struct error *err)
{
    *change = (struct change){dir, space};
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
    return directory_write_text(change->fd, joined(change->space, SEPARATOR, name, suffix).text,
                                text, text[0] != '\0');
}

static int create_file(const struct change *change, const char *name, const char *suffix)
{
    return openat(change->fd, joined(change->space, SEPARATOR, name, suffix).text,
                  O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

bool change_add(struct change *change, const struct saved_array *saved,
                bool (*write)(void *context, int fd, struct error *), void *context,
                struct error *err)
{
    const char *name = saved->name;
    const int file = create_file(change, name, DATA);
    char expiry[32] = "";

    if (file < 0)
        return disk_error("write to", err);
    if (saved->expires_ms)
        snprintf(expiry, sizeof expiry, "%" PRId64 "\n", saved->expires_ms);
    bool ok = write(context, file, err);
    if (!ok)
        error_prefix(err, "cannot persist \"%s\" in --data-dir: ", name);
    else if (fsync(file) != 0 || !add_text(change, name, EXPIRY, expiry) ||
             !add_text(change, name, DEVICE,
                       saved->shards ? saved->shards : device_text(saved->device).text))
        ok = disk_error("write to", err);
    close(file);
    return ok;
}

bool change_add_function(struct change *change, const char *name, const struct value *saved,
                         struct error *err)
{
    const int file = create_file(change, name, FUNCTION);
    const bool ok = file >= 0 && value_file_write(file, saved) && fsync(file) == 0 &&
                    add_text(change, name, SIGNATURES, "");

    descriptor_close(file);
    return ok || disk_error("write to", err);
}

void data_dir_save_signatures(const struct data_dir *dir, const char *space, const char *name,
                              const struct value *signatures)
{
    const int file = openat(dir->arrays_fd, joined(space, "/", name, SIGNATURES).text,
                            O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    if (file >= 0)
        value_file_write(file, signatures);
    descriptor_close(file);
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
    removal->home = finished ? directory_open(dir->arrays_fd, removal->space, false) : -1;
    if (removal->home < 0 && !(finished && errno == ENOENT))
        removal->number = errno;
    pthread_mutex_unlock(&dir->mutex);
    removal->started = true;
}

/* The first suffix is that of the file that makes the name exist. */
static void remove_files(struct removal *removal, const char *name, const char *const *suffixes)
{
    if (!removal->started)
        start_removal(removal);
    for (; removal->home >= 0 && *suffixes; suffixes++)
        if (!unlink_if_there(removal->home, joined("", "", name, *suffixes).text)) {
            removal->number = removal->number ? removal->number : errno;
            return;
        }
}

void removal_add(struct removal *removal, const char *name)
{
    remove_files(removal, name, (const char *const[]){DATA, EXPIRY, DEVICE, NULL});
}

void removal_add_function(struct removal *removal, const char *name)
{
    remove_files(removal, name, (const char *const[]){FUNCTION, SIGNATURES, NULL});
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
