#include "server/base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "server/wire/json_write.h"

static const char *const level_names[] = {
    [LOG_DEBUG] = "debug", [LOG_INFO] = "info", [LOG_WARNING] = "warning", [LOG_ERROR] = "error"};
static enum log_level least_level = LOG_INFO;

bool log_set_level(const char *name, struct error *err)
{
    for (enum log_level level = LOG_DEBUG; level <= LOG_ERROR; level++)
        if (strcmp(name, level_names[level]) == 0) {
            least_level = level;
            return true;
        }
    return error_invalid(err, NULL, "--log-level is debug, info, warning or error, not %s", name);
}

bool log_wants(enum log_level level)
{
    return level >= least_level;
}

void log_line(enum log_level level, const char *format, ...)
{
    struct log_entry entry;
    char message[1024];
    va_list args;

    if (!log_wants(level))
        return;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    log_begin(&entry, level, message);
    log_end(&entry);
}

void log_begin(struct log_entry *entry, enum log_level level, const char *message)
{
    struct timespec now;
    struct tm utc;
    char seconds[32];

    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof seconds, "%FT%T", gmtime_r(&now.tv_sec, &utc));
    *entry = (struct log_entry){0};
    entry->fields = value_new(&entry->arena, VALUE_OBJECT);
    log_add_text(entry, "time",
                 arena_printf(&entry->arena, "%s.%03ldZ", seconds, now.tv_nsec / 1000000));
    log_add_text(entry, "level", level_names[level]);
    log_add_text(entry, "message", message);
}

void log_add_text(struct log_entry *entry, const char *key, const char *text)
{
    if (text && *text)
        value_set(entry->fields, key, value_string(&entry->arena, text));
}

void log_add_int(struct log_entry *entry, const char *key, int64_t number)
{
    value_set(entry->fields, key, value_int(&entry->arena, number));
}

void log_end(struct log_entry *entry)
{
    struct text line = {0};
    struct error ignored;
    const bool ok = !entry->arena.exhausted && json_write(&line, entry->fields, &ignored);

    fprintf(stderr, "%s\n",
            ok ? line.bytes : "{\"level\":\"error\",\"message\":\"no memory was left to log\"}");
    text_clear(&line);
    arena_clear(&entry->arena);
}
