/* Network addresses as text: "host", "host:port" or "[::1]:port". */
#pragma once

#include "core/base/error.h"

enum { ADDRESS_TEXT_BYTES = 320 };

/* Judges by the spelling alone, and never asks a resolver. */
bool address_is_loopback(const char *address);

/* Returns a listening socket and writes its address, with the real port; or -1 with err set. */
int address_listen(const char *address, char bound[static ADDRESS_TEXT_BYTES], struct error *err);
