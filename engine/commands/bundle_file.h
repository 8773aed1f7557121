/* read_file of a .npz or safetensors file. */
#pragma once

#include "engine/commands/command.h"

/* Keeps every member as out.name, together, and returns {"arrays"}. If `out` is NULL, returns an
 * object of their data. */
struct value *bundle_file_read(const struct command_call *call, int fd, const char *out,
                               struct error *err);
