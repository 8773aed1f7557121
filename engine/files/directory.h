/* Small steps on open directories. They fail with errno set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns a descriptor, or -1. With `create`, makes it first if it is missing, durably. */
int directory_open(int parent, const char *name, bool create);

/* Calls visit for each entry until one fails. Visits may remove or rename their own entry. */
bool directory_visit(int directory, bool (*visit)(int directory, const char *name, void *context),
                     void *context);

/* Removes a directory and the files in it. */
bool directory_remove(int parent, const char *name);

/* The start of a small file, as a string. */
bool directory_read_text(int directory, const char *name, char *text, size_t capacity);
/* Replaces the file's contents, and with `durably` syncs them. */
bool directory_write_text(int directory, const char *name, const char *text, bool durably);

/* Closes a descriptor unless it is -1, and keeps errno. */
void descriptor_close(int descriptor);
