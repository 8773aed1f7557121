/* The log: one JSON object a line on standard error, so a client's text cannot forge a line. Any
 * thread may call. */
#pragma once

#include "engine/bind/value.h"

enum log_level { LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERROR };

/* Drops what is below the named level. Call it before any thread starts. */
bool log_set_level(const char *name, struct error *err);
bool log_wants(enum log_level level);

void log_line(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A line with further fields. */
struct log_entry {
    struct arena arena;
    struct value *fields;
};

void log_begin(struct log_entry *entry, enum log_level level, const char *message);
/* NULL or empty text leaves the field out. */
void log_add_text(struct log_entry *entry, const char *key, const char *text);
void log_add_int(struct log_entry *entry, const char *key, int64_t number);
void log_end(struct log_entry *entry);
