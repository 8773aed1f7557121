/* /proc/self/cgroup gives the process's path within each hierarchy, and /proc/self/mountinfo says
 * which part of that hierarchy can be seen, and where. */
#include "core/device/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/util.h"

/* A file's lines, without their ends. A file that cannot be read has none. */
struct lines {
    FILE *file;
    char *line;
    size_t capacity;
};

static struct lines lines_open(const char *directory, const char *name)
{
    char path[PATH_MAX];
    const bool fits = snprintf(path, sizeof path, "%s/%s", directory, name) < (int)sizeof path;

    return (struct lines){fits ? fopen(path, "re") : NULL};
}

static char *lines_next(struct lines *lines)
{
    if (!lines->file || getline(&lines->line, &lines->capacity, lines->file) < 0)
        return NULL;
    lines->line[strcspn(lines->line, "\n")] = '\0';
    return lines->line;
}

static void lines_close(struct lines *lines)
{
    if (lines->file)
        fclose(lines->file);
    free(lines->line);
}

/* Lowers the limit to those that one cgroup's directory states. "max" is none. */
static void read_limits(const char *directory, size_t *limit_bytes)
{
    static const struct {
        const char *file, *label;
    } sources[] = {
        {"memory.max", ""},
        {"memory.high", ""}, /* past it, the kernel slows the process to a crawl */
        {"memory.limit_in_bytes", ""},
        {"memory.stat", "hierarchical_memory_limit "}, /* of those above, even if they are hidden */
    };

    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        struct lines lines = lines_open(directory, sources[i].file);
        const size_t length = strlen(sources[i].label);

        for (const char *line; (line = lines_next(&lines));) {
            const size_t bytes = strncmp(line, sources[i].label, length) == 0
                                     ? strtoull(line + length, NULL, 10)
                                     : 0;

            if (bytes > 0)
                *limit_bytes = MIN(*limit_bytes, bytes);
        }
        lines_close(&lines);
    }
}

/* Reads the directory `below` the mount point, and each one above it up to the mount point. */
static void read_upwards(const char *root, const char *mount_point, const char *below,
                         size_t *limit_bytes)
{
    char directory[PATH_MAX];

    if (snprintf(directory, sizeof directory, "%s%s%s", root, mount_point, below) >=
        (int)sizeof directory)
        return;
    char *const top = directory + strlen(root) + strlen(mount_point);
    read_limits(directory, limit_bytes);
    for (char *slash; (slash = strrchr(top, '/'));) {
        *slash = '\0';
        read_limits(directory, limit_bytes);
    }
}

static bool lists_memory(char *words)
{
    while (words)
        if (strcmp(strsep(&words, ","), "memory") == 0)
            return true;
    return false;
}

/* The kernel writes a space or a backslash in a path as a backslash and three octal digits. */
static char *unescape(char *path)
{
    char *to = path;

    for (const char *from = path; *from; to++) {
        const bool is_escape = from[0] == '\\' && strspn(from + 1, "01234567") >= 3;

        *to = (char)(is_escape ? strtol((char[]){from[1], from[2], from[3], 0}, NULL, 8) : *from);
        from += is_escape ? 4 : 1;
    }
    *to = '\0';
    return path;
}

/* The rest of `path` after `top`, or NULL if it lies elsewhere. */
static const char *path_below(const char *path, const char *top)
{
    const size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    const bool is_below = strncmp(path, top, length) == 0 && (!path[length] || path[length] == '/');

    return is_below && !strstr(path, "/../") ? path + length : NULL;
}

/* Each line is: ID PARENT DEVICE TOP MOUNT_POINT OPTIONS... - TYPE SOURCE OPTIONS */
static void read_mounts(const char *root, const char *path, bool is_v2, size_t *limit_bytes)
{
    enum { TOP = 3, MOUNT_POINT = 4 };
    struct lines lines = lines_open(root, "proc/self/mountinfo");

    for (char *line; (line = lines_next(&lines));) {
        char *fields[MOUNT_POINT + 1], *tail = strstr(line, " - ");

        if (!tail)
            continue;
        const char *type = is_v2 ? " - cgroup2 " : " - cgroup ";
        if (strncmp(tail, type, strlen(type)) != 0 ||
            (!is_v2 && !lists_memory(strrchr(tail, ' ') + 1)))
            continue;
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            fields[i] = strsep(&line, " ");
        const char *below = fields[MOUNT_POINT] ? path_below(path, unescape(fields[TOP])) : NULL;
        if (below)
            read_upwards(root, unescape(fields[MOUNT_POINT]), below, limit_bytes);
    }
    lines_close(&lines);
}

size_t cgroup_memory_limit(const char *root)
{
    struct lines lines = lines_open(root, "proc/self/cgroup");
    size_t limit_bytes = SIZE_MAX;

    /* Each line is ID:CONTROLLERS:PATH, and version 2 lists no controllers. */
    for (char *line; (line = lines_next(&lines));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        const bool is_v2 = line && !*controllers;

        if (line && (is_v2 || lists_memory(controllers)))
            read_mounts(root, line, is_v2, &limit_bytes);
    }
    lines_close(&lines);
    /* Sandboxes show their own limit in the usual places, whatever their /proc says. */
    read_upwards(root, "/sys/fs/cgroup", "/memory", &limit_bytes);
    return limit_bytes;
}
