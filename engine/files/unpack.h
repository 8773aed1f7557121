/* From the bytes of a .npz or safetensors file to arrays, and from those to names. One thread at a
 * time. */
#pragma once

#include "engine/files/bundle.h"

/* Whether a file that starts so is a bundle. */
bool unpack_has_magic(const char *bytes, size_t length);

/* Lists the members of a bundle whose first three members are set, by name. A .npy file is one too,
 * whose member's name is empty. Refuses one that the budgets have no room for. */
bool unpack_list(struct bundle *bundle, struct error *err);

/* Shows the handler a member's native elements, in pieces, in the file's order, at least once. */
bool unpack_member(const struct bundle *bundle, const struct member *member,
                   struct transfer_handler handler, struct error *err);

/* Appends to a list of warnings what became of the members' dtypes. */
void unpack_warn(const struct bundle *bundle, struct value *warnings);

/* The steps of a program that keeps each member as prefix.name. `device` may be NULL. It checks the
 * names and the quota, so call it before any member is read. */
struct value *unpack_keeping_steps(const struct bundle *bundle, const char *prefix,
                                   const struct value *device, struct error *err);
/* From that program's reply, {"arrays": [info, ...]}. */
struct value *unpack_describe_kept(struct arena *arena, const struct value *reply);
