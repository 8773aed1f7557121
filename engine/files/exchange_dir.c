/* A path is resolved first, and must end up inside. Then it is opened a step at a time without
 * following links. openat2 does both at once, but sandboxes and older kernels lack it. */
#include "engine/files/exchange_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define DIRECTORY_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

struct exchange_dir {
    int fd;
    char root[PATH_MAX + 1]; /* without links, and ending in a slash */
};

static enum error_code code_of(int number)
{
    switch (number) {
    case ENOENT:
    case ENOTDIR:
        return ERROR_NOT_FOUND;
    case EACCES:
    case EPERM:
    case EROFS:
    case ELOOP:
        return ERROR_FORBIDDEN;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
    case ENOMEM:
        return ERROR_OUT_OF_MEMORY;
    case ENAMETOOLONG:
    case EISDIR:
        return ERROR_INVALID_ARGUMENT;
    default:
        return ERROR_INTERNAL;
    }
}

bool file_error(const char *action, struct error *err)
{
    const int number = errno;
    char text[128];

    return error_set(err, code_of(number), "path", "cannot %s: %s", action,
                     strerror_r(number, text, sizeof text));
}

/* realpath, with a slash at the end. */
static bool resolve(const char *path, char resolved[PATH_MAX + 1])
{
    if (!realpath(path, resolved))
        return false;
    if (resolved[1])
        memcpy(resolved + strlen(resolved), "/", 2);
    return true;
}

struct exchange_dir *exchange_dir_open(const char *path, struct error *err)
{
    struct exchange_dir *dir = malloc(sizeof *dir);

    if (dir)
        dir->fd = resolve(path, dir->root) ? open(dir->root, DIRECTORY_FLAGS) : -1;
    if (dir && dir->fd >= 0)
        return dir;
    error_record(err, ERROR_INVALID_ARGUMENT, NULL, "--exchange-dir %s cannot be opened: %s", path,
                 strerror(errno));
    free(dir);
    return NULL;
}

struct exchange_dir *exchange_dir_enter(const struct exchange_dir *dir, const char *name,
                                        struct error *err)
{
    struct exchange_dir *inner = malloc(sizeof *inner);

    if (!inner) {
        error_no_memory(err);
        return NULL;
    }
    const int length = snprintf(inner->root, sizeof inner->root, "%s%s/", dir->root, name);
    mkdirat(dir->fd, name, 0777);
    errno = ENAMETOOLONG;
    inner->fd = length < PATH_MAX ? openat(dir->fd, name, DIRECTORY_FLAGS) : -1;
    if (inner->fd >= 0)
        return inner;
    file_error("open the namespace's directory", err);
    free(inner);
    return NULL;
}

void exchange_dir_close(struct exchange_dir *dir)
{
    if (dir)
        close(dir->fd);
    free(dir);
}

static bool refuse_outside(struct error *err)
{
    return error_set(err, ERROR_FORBIDDEN, "path",
                     "the path must be relative to --exchange-dir, with no \"..\" and no link "
                     "that leaves it");
}

static bool refuse_irregular(struct error *err)
{
    return error_invalid(err, "path", "the path names something other than a regular file");
}

/* ".." is refused as it stands, so that no reply tells what exists outside. */
static bool check_path(const struct exchange_dir *dir, const char *path, struct error *err)
{
    if (!dir)
        return error_set(err, ERROR_UNSUPPORTED, "path",
                         "the server shares no files; start it with --exchange-dir");
    if (strlen(dir->root) + strlen(path) >= PATH_MAX)
        return error_invalid(err, "path", "the path is too long");
    for (const char *at = path; (at = strstr(at, "..")); at++)
        if ((at == path || at[-1] == '/') && (at[2] == '/' || !at[2]))
            return refuse_outside(err);
    return *path != '/' || refuse_outside(err);
}

/* Resolves the first `length` bytes of the path. Returns the part that is below the root. */
static char *resolve_within(const struct exchange_dir *dir, const char *path, size_t length,
                            char resolved[PATH_MAX + 1], struct error *err)
{
    char joined[PATH_MAX];
    const size_t root_length = strlen(dir->root);

    memcpy(joined, dir->root, root_length);
    memcpy(joined + root_length, path, length);
    joined[root_length + length] = '\0';
    if (!resolve(joined, resolved))
        file_error("find the path", err);
    else if (strncmp(resolved, dir->root, root_length) != 0)
        refuse_outside(err);
    else
        return resolved + root_length;
    return NULL;
}

/* Opens each directory that is followed by a slash, and moves `path` past them. */
static int descend(const struct exchange_dir *dir, char **path, struct error *err)
{
    int fd = openat(dir->fd, ".", DIRECTORY_FLAGS);

    while (fd >= 0 && strchr(*path, '/')) {
        const int parent_fd = fd;

        fd = openat(parent_fd, strsep(path, "/"), DIRECTORY_FLAGS);
        close(parent_fd);
    }
    if (fd < 0)
        file_error("open the directory", err);
    return fd;
}

/* Opening a device can have effects, so the kind is checked before as well as after. */
static int open_regular(int parent_fd, const char *name, struct error *err)
{
    struct stat status;

    if (fstatat(parent_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISREG(status.st_mode)) {
        refuse_irregular(err);
        return -1;
    }
    const int fd =
        openat(parent_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0) {
        file_error("open the file", err);
        return -1;
    }
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        return fd;
    refuse_irregular(err);
    close(fd);
    return -1;
}

int exchange_dir_read(const struct exchange_dir *dir, const char *path, struct error *err)
{
    char resolved[PATH_MAX + 1];
    char *rest =
        check_path(dir, path, err) ? resolve_within(dir, path, strlen(path), resolved, err) : NULL;

    if (!rest || (!*rest && !refuse_irregular(err)))
        return -1;
    rest[strlen(rest) - 1] = '\0';
    const int parent_fd = descend(dir, &rest, err);
    if (parent_fd < 0)
        return -1;
    const int fd = open_regular(parent_fd, rest, err);
    close(parent_fd);
    return fd;
}

static bool create_hidden(struct draft *draft, struct error *err)
{
    struct stat status;
    uint64_t bits;

    if (fstatat(draft->parent_fd, draft->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        !S_ISREG(status.st_mode))
        return S_ISLNK(status.st_mode) ? error_set(err, ERROR_FORBIDDEN, "path",
                                                   "the path names a link, which is not replaced")
                                       : refuse_irregular(err);
    if (getrandom(&bits, sizeof bits, 0) != sizeof bits)
        return file_error("name the file", err);
    snprintf(draft->hidden_name, sizeof draft->hidden_name, ".arrayd-%016" PRIx64 ".tmp", bits);
    draft->fd =
        openat(draft->parent_fd, draft->hidden_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return draft->fd >= 0 || file_error("create the file", err);
}

bool exchange_dir_draft(const struct exchange_dir *dir, const char *path, struct draft *draft,
                        struct error *err)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char resolved[PATH_MAX + 1];

    if (!check_path(dir, path, err))
        return false;
    if (!*name || strlen(name) > NAME_MAX)
        return error_invalid(err, "path", "a file's name has 1 to %d bytes", NAME_MAX);
    memcpy(draft->name, name, strlen(name) + 1);
    char *rest = resolve_within(dir, path, (size_t)(name - path), resolved, err);
    draft->parent_fd = rest ? descend(dir, &rest, err) : -1;
    if (draft->parent_fd < 0)
        return false;
    if (create_hidden(draft, err))
        return true;
    close(draft->parent_fd);
    return false;
}

bool draft_publish(struct draft *draft, struct error *err)
{
    const bool ok = (close(draft->fd) == 0 && renameat(draft->parent_fd, draft->hidden_name,
                                                       draft->parent_fd, draft->name) == 0) ||
                    file_error("finish the file", err);

    if (!ok)
        unlinkat(draft->parent_fd, draft->hidden_name, 0);
    close(draft->parent_fd);
    return ok;
}

void draft_discard(struct draft *draft)
{
    close(draft->fd);
    unlinkat(draft->parent_fd, draft->hidden_name, 0);
    close(draft->parent_fd);
}
