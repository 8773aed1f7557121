/* The groups of one server, by name. Any thread may call. */
#pragma once

#include "engine/groups/group.h"

struct groups;

struct groups *groups_create(struct pool *pool, int64_t max_count, struct error *err);
void groups_destroy(struct groups *groups);

/* These two return a reference. */
struct group *groups_find(struct groups *groups, const char *name, struct error *err);
/* A nameless group of these devices, formed once and kept for reuse. */
struct group *groups_of_devices(struct groups *groups, const struct device_list *devices,
                                struct scheduler *scheduler, const struct request *request,
                                struct error *err);

/* A new group within this server, yet to be formed. Distinct GPUs get communicators. */
struct group *groups_make_local(struct groups *groups, const struct device_list *devices,
                                struct error *err);
bool groups_make_id(struct groups *groups, struct comm_id *id, struct error *err);
/* Says that a join is under way with this id. */
void groups_use_id(struct groups *groups, const struct comm_id *id);

/* So that a join which --max-groups would refuse does not wait for the other ranks first. */
bool groups_check_room(struct groups *groups, const char *name, struct error *err);
/* Takes a reference of its own, and breaks the group that had the name. */
bool groups_put(struct groups *groups, const char *name, struct group *group, struct error *err);
bool groups_remove(struct groups *groups, const char *name, struct error *err);

/* Calls visit, under the lock, for each named group. */
void groups_visit(struct groups *groups, void (*visit)(const char *, struct group *, void *),
                  void *context);
