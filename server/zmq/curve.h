/* CURVE, which encrypts ZeroMQ and proves the server to its clients. Keys are Z85 text. */
#pragma once

#include "core/base/error.h"
#include "core/base/text.h"

/* Appends a new secret key, as a line. */
bool curve_write_key(struct text *text, struct error *err);

/* Before the socket is bound: makes it a server with the file's key, and logs the public one. */
bool curve_enable(void *socket, const char *key_path, struct error *err);
