/* Small files that hold tokens and keys. Any thread may call. */
#pragma once

#include "core/base/error.h"
#include "core/base/text.h"

/* `text` starts empty, and its bytes are never NULL after success. A failure names the flag. */
bool secret_file_read(const char *flag, const char *path, struct text *text, struct error *err);
