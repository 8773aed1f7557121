/* Every change to a name: roles, conditions, quotas, expiry and the disk. Any thread may call. */
#pragma once

#include "engine/base/state.h"
#include "engine/names/store.h"

/* How a call's named results are kept. */
struct keeping {
    double ttl;
    bool persist;
    const struct value *if_version;
    /* Optional. The last say, once nothing but a race or a fault could stop the publication. */
    bool (*confirm)(void *context, struct error *err);
    void *context;
};

#define IF_VERSION_DOC "An object from name to version, 0 for absent. Anything else is `conflict`."
#define KEEPING_PARAMS(type)                                                                       \
    {PARAM_AS("ttl", type, keeping.ttl, PARAM_REAL), .no_default = true, AT_LEAST(0),              \
     .doc = "Seconds until what is kept expires."},                                                \
        {PARAM_AS("persist", type, keeping.persist, PARAM_BOOL),                                   \
         .doc = "Reply once what is kept is durable in `--data-dir`."},                            \
    {                                                                                              \
        PARAM_AS("if_version", type, keeping.if_version, PARAM_ANY), .access = ACCESS_READS_KEYS,  \
                                                                     .doc = IF_VERSION_DOC         \
    }

/* When what is kept now expires, on realtime_ms; 0 for never. */
int64_t keeping_expiry_ms(const struct keeping *keeping);

/* What can be refused before any work is done. */
bool names_admit(const struct engine *engine, const struct request *request,
                 const struct keeping *keeping, bool keeps, struct error *err);
/* Needs the store's lock. `if_version` may be NULL. */
bool names_match(struct store *store, const struct value *if_version, struct error *err);

/* Writes all the distinct names or none, and fills in the rest of each item. */
bool names_publish(struct engine *engine, const struct request *request,
                   const struct keeping *keeping, struct stored *items, int count,
                   struct error *err);
/* Adds a name that was persisted before this start, whatever the limits say now. Only before any
 * call runs. */
bool names_adopt(struct name_space *space, struct stored *item, struct error *err);
bool names_delete(struct engine *engine, struct name_space *space, const char *name,
                  const struct value *if_version, struct error *err);
/* Whether the caller may delete `names`, which is a list of names or one name: its role, their
 * spelling and their number. `param` is blamed if not. */
bool names_check_list(const struct engine *engine, const struct caller *caller,
                      const struct value *names, const char *param, struct error *err);
/* Makes that check, and then removes those that exist, and counts them. After a failure every name
 * is still served. `if_version` and `deleted` may be NULL. */
bool names_delete_list(struct engine *engine, const struct caller *caller,
                       const struct value *names, const char *param, const struct value *if_version,
                       int64_t *deleted, struct error *err);
/* Gives back a name that store_begin_overwrite hid, or if `spoiled` deletes it and returns true. */
bool names_end_overwrite(struct engine *engine, struct name_space *space, const char *name,
                         const struct buffer *buffer, bool spoiled);

/* Gives the unpersisted arrays with that prefix that have a ttl a new one, and counts them. */
int64_t names_renew(struct name_space *space, const char *prefix, double ttl);
/* Removes the names whose time has come. Reads already ignore them. */
void names_expire(struct engine *engine, struct name_space *space);
