/* A program reads all its names at one moment, before its first step. */
#pragma once

#include "engine/program/program.h"

/* Reads the names, applies `free`, chooses the program's device, and agrees with its group. */
bool snapshot_take(struct program *program);

/* Waits until no other call is updating a name that this one writes. */
bool snapshot_take_turn(struct program *program);
int snapshot_published_count(const struct program *program);
