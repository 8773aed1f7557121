#include "engine/files/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void descriptor_close(int descriptor)
{
    const int number = errno;

    if (descriptor >= 0)
        close(descriptor);
    errno = number;
}

int directory_open(int parent, const char *name, bool create)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    const int existing = openat(parent, name, flags);

    if (existing >= 0 || errno != ENOENT || !create)
        return existing;
    if (mkdirat(parent, name, 0700) != 0 && errno != EEXIST)
        return -1;
    const int made = openat(parent, name, flags);
    const int holder = made < 0 ? -1 : openat(made, "..", flags);
    const bool durable = holder >= 0 && fsync(holder) == 0;
    descriptor_close(holder);
    if (!durable)
        descriptor_close(made);
    return durable ? made : -1;
}

bool directory_visit(int directory, bool (*visit)(int directory, const char *name, void *context),
                     void *context)
{
    const int own = directory_open(directory, ".", false);
    DIR *entries = own < 0 ? NULL : fdopendir(own);
    bool ok = true;

    if (!entries) {
        descriptor_close(own);
        return false;
    }
    while (ok) {
        errno = 0;
        const struct dirent *entry = readdir(entries);

        if (!entry)
            break;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            ok = visit(directory, entry->d_name, context);
    }
    const int number = errno;
    closedir(entries);
    errno = number;
    return ok && number == 0;
}

static bool remove_file(int directory, const char *name, void *context)
{
    (void)context;
    return unlinkat(directory, name, 0) == 0;
}

bool directory_remove(int parent, const char *name)
{
    const int directory = directory_open(parent, name, false);
    const bool emptied = directory >= 0 && directory_visit(directory, remove_file, NULL);

    descriptor_close(directory);
    return emptied && unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

bool directory_read_text(int directory, const char *name, char *text, size_t capacity)
{
    const int file = openat(directory, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    const ssize_t length = file < 0 ? -1 : read(file, text, capacity - 1);

    descriptor_close(file);
    text[length < 0 ? 0 : length] = '\0';
    return length >= 0;
}

bool directory_write_text(int directory, const char *name, const char *text, bool durably)
{
    const int file = openat(directory, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    const ssize_t length = (ssize_t)strlen(text);
    const ssize_t written = file < 0 ? -1 : write(file, text, (size_t)length);

    if (written >= 0 && written < length)
        errno = ENOSPC;
    const bool ok = written == length && (!durably || fsync(file) == 0);
    descriptor_close(file);
    return ok;
}
