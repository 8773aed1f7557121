/* Tokens are never compared, only their digests under a key that no client knows. So the time that
 * a look-up takes does not depend on how much of a guess is right. */
#include "server/auth/auth.h"

#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "server/auth/secret_file.h"
#include "server/auth/token_file.h"
#include "server/base/log.h"

struct grant {
    unsigned char digest[AUTH_DIGEST_BYTES];
    struct identity identity;
    int line_number;
};

static void init_traffic(struct traffic *traffic)
{
    link_init(&traffic->failed_chains);
    link_init(&traffic->messages);
    link_init(&traffic->turn);
}

static int compare_traffic(const void *a, const void *b)
{
    return strcmp(((const struct traffic *)a)->name, ((const struct traffic *)b)->name);
}

void auth_init(struct auth *auth, struct engine *engine, const char *path, struct caller everyone)
{
    *auth = (struct auth){.engine = engine, .path = path, .everyone = everyone};
    auth->anonymous.share = everyone.space ? namespace_share(everyone.space) : NULL;
    init_traffic(&auth->anonymous);
    pthread_mutex_init(&auth->mutex, NULL);
}

void auth_destroy(struct auth *auth)
{
    for (struct traffic *traffic = auth->anonymous.next, *next; traffic; traffic = next) {
        next = traffic->next;
        tdelete(traffic, &auth->traffic_by_name, compare_traffic);
        free(traffic);
    }
    free(auth->grants);
    pthread_mutex_destroy(&auth->mutex);
}

static bool digest(const struct auth *auth, const char *token, struct grant *grant,
                   struct error *err)
{
    return gnutls_hmac_fast(GNUTLS_MAC_SHA256, auth->key, sizeof auth->key, token, strlen(token),
                            grant->digest) == 0 ||
           error_set(err, ERROR_INTERNAL, NULL, "GnuTLS cannot compute an HMAC");
}

static int compare_grants(const void *a, const void *b)
{
    return memcmp(((const struct grant *)a)->digest, ((const struct grant *)b)->digest,
                  AUTH_DIGEST_BYTES);
}

static struct traffic *find_traffic(struct auth *auth, const char *name, struct error *err)
{
    struct traffic *const *found =
        tfind(&(struct traffic){.name = name}, &auth->traffic_by_name, compare_traffic);
    struct traffic *newest = auth->anonymous.next;

    if (found)
        return *found;
    struct name_space *space = engine_namespace(auth->engine, name, err);
    if (!space)
        return NULL;
    const size_t name_bytes = strlen(name) + 1;
    struct traffic *traffic = malloc(sizeof *traffic + name_bytes);
    if (!traffic) {
        error_no_memory(err);
        return NULL;
    }
    *traffic = (struct traffic){.next = newest,
                                .name = memcpy(traffic + 1, name, name_bytes),
                                .index = newest ? newest->index + 1 : 1,
                                .space = space,
                                .share = namespace_share(space)};
    if (!tsearch(traffic, &auth->traffic_by_name, compare_traffic)) {
        free(traffic);
        error_no_memory(err);
        return NULL;
    }
    init_traffic(traffic);
    auth->anonymous.next = traffic;
    return traffic;
}

static bool make_grants(struct auth *auth, const struct token_line *line, struct grant *grants,
                        size_t count, struct error *err)
{
    for (struct grant *grant = grants; line; line = line->next, grant++) {
        struct traffic *traffic = find_traffic(auth, line->namespace, err);

        if (!traffic || !digest(auth, line->token, grant, err))
            return false;
        grant->identity =
            (struct identity){traffic, {traffic->space, line->role, line->quota_bytes}};
        grant->line_number = line->number;
    }
    qsort(grants, count, sizeof *grants, compare_grants);
    for (size_t i = 1; i < count; i++) {
        const int one = grants[i - 1].line_number, other = grants[i].line_number;

        if (compare_grants(&grants[i - 1], &grants[i]) == 0)
            return error_invalid(err, NULL, "line %d repeats the token of line %d", MAX(one, other),
                                 MIN(one, other));
    }
    return true;
}

static int count_namespaces(struct auth *auth)
{
    int count = 0;

    auth->load_count++;
    for (size_t i = 0; i < auth->grant_count; i++) {
        struct traffic *traffic = auth->grants[i].identity.traffic;

        count += traffic->last_load != auth->load_count;
        traffic->last_load = auth->load_count;
    }
    return count;
}

static bool install(struct auth *auth, const struct token_line *lines, struct error *err)
{
    size_t count = 0;

    for (const struct token_line *line = lines; line; line = line->next)
        count++;
    struct grant *grants = calloc(count, sizeof *grants);
    if (!grants)
        return error_no_memory(err);
    if (!make_grants(auth, lines, grants, count, err)) {
        free(grants);
        return false;
    }
    pthread_mutex_lock(&auth->mutex);
    free(auth->grants);
    auth->grants = grants;
    auth->grant_count = count;
    pthread_mutex_unlock(&auth->mutex);
    const int namespace_count = count_namespaces(auth);
    engine_shared_limits(auth->engine)->namespace_count = namespace_count;
    log_line(LOG_INFO, "loaded %zu tokens for %d namespaces", count, namespace_count);
    return true;
}

bool auth_load(struct auth *auth, struct error *err)
{
    struct text text = {0};
    struct arena arena = {0};

    if (!auth->path)
        return true;
    if (!auth->grants && gnutls_rnd(GNUTLS_RND_KEY, auth->key, sizeof auth->key) != 0)
        return error_set(err, ERROR_INTERNAL, NULL, "GnuTLS has no random numbers");
    bool ok = secret_file_read("--tokens", auth->path, &text, err);
    if (ok) {
        const struct token_line *lines = token_file_parse(&arena, text.bytes, text.length, err);

        ok = lines && install(auth, lines, err);
        if (!ok)
            error_prefix(err, "--tokens %s: ", auth->path);
    }
    arena_clear(&arena);
    text_clear(&text);
    return ok;
}

bool auth_identify(struct auth *auth, const char *token, const char *how, struct identity *identity,
                   struct error *err)
{
    struct grant model;

    if (!auth->path) {
        identity->caller = auth->everyone;
        return true;
    }
    if (!token)
        return error_set(err, ERROR_UNAUTHENTICATED, NULL, "this server needs a token; %s", how);
    if (!digest(auth, token, &model, err))
        return false;
    pthread_mutex_lock(&auth->mutex);
    const struct grant *grant =
        bsearch(&model, auth->grants, auth->grant_count, sizeof model, compare_grants);
    if (grant)
        *identity = grant->identity;
    pthread_mutex_unlock(&auth->mutex);
    return grant || error_set(err, ERROR_UNAUTHENTICATED, NULL,
                              "the token is not valid; ask the server's operator for one");
}
