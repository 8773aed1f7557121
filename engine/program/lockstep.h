/* A program that names a group runs in step with the group's other nodes. It holds the group's turn
 * from before it reads its names until it has published. The nodes meet when it opens, at each
 * collective, before each plan's first exchange, and last before they publish.
 *
 * If only collective steps name the group, each node may have a program of its own. Otherwise all
 * must have the same, and its arrays can be sharded over the group's ranks, which are its
 * `members`. A dry run meets nobody. */
#pragma once

#include "engine/program/program.h"

/* Whether a call's own keys name a group. */
bool lockstep_is_asked(const struct value *args);
/* One with the call's patience, that has found no group yet. The program's exchanges will go
 * through its own. */
struct rendezvous lockstep_new_rendezvous(struct program *program);

/* These come in this order, and do nothing to a program without a group. */

bool lockstep_find(struct program *program);
bool lockstep_enter(struct program *program);
/* Once the names are read. From here on the program's `keeping` asks the group before it publishes.
 */
bool lockstep_open(struct program *program);
/* Tells the others of a failure, wherever it came, and lets go of the group. */
void lockstep_end(struct program *program, bool succeeded);
