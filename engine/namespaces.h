/* The engine's namespaces. Any thread may call. */
#pragma once

#include "engine/base/state.h"

/* Finds or adds a namespace, which lasts as long as the engine. */
struct name_space *engine_namespace(struct engine *engine, const char *name, struct error *err);
struct share *namespace_share(struct name_space *space);
/* The version that a name has just now; 0 if it is absent. */
int64_t namespace_version(struct name_space *space, const char *name);
struct shared_limits *engine_shared_limits(struct engine *engine);
/* The error does not repeat the name, which may be a misplaced token. */
bool engine_check_namespace(const char *name, struct error *err);
/* Everyone, on a server without tokens: an admin of the namespace "default". */
struct caller engine_default_caller(const struct engine *engine);

void engine_destroy_namespaces(struct engine *engine);
