/* The files of device/, which embed.py turns into strings when the server is built. */
#pragma once

extern const int embedded_count;
extern const char *const embedded_names[];
extern const char *const embedded_texts[];
/* Changes whenever any of them does. */
extern const char embedded_digest[];
