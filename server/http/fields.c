#include "server/http/fields.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/base/util.h"

/* Returns -1 if there is no digit. Saturates. */
static int64_t take_number(const char **at)
{
    char *end;

    if (!isdigit((unsigned char)**at))
        return -1;
    const int64_t number = strtoll(*at, &end, 10);
    *at = end;
    return number;
}

static bool take_prefix(const char **at, const char *prefix)
{
    const bool found = strncasecmp(*at, prefix, strlen(prefix)) == 0;

    if (found)
        *at += strlen(prefix);
    return found;
}

static bool is_blank(const char *text)
{
    return !text[strspn(text, " \t")];
}

int64_t field_length(const char *field)
{
    const int64_t length = take_number(&field);

    return is_blank(field) ? length : -1;
}

struct range field_range(const char *field, size_t size_bytes)
{
    struct range range = {RANGE_WHOLE, 0, size_bytes};

    if (!field || !take_prefix(&field, "bytes="))
        return range;
    const int64_t first = take_number(&field);
    const bool has_dash = take_prefix(&field, "-");
    const int64_t last = take_number(&field);
    if (!has_dash || !is_blank(field) || (last < 0 ? first < 0 : last < first))
        return range;
    range.first = first >= 0 ? (size_t)first : size_bytes - MIN((size_t)last, size_bytes);
    if (first >= 0 && last >= 0)
        range.end = MIN((size_t)last + 1, size_bytes);
    range.kind = range.first < size_bytes ? RANGE_PARTIAL : RANGE_UNSATISFIABLE;
    return range;
}

struct tag {
    bool is_any, is_weak, is_well_formed;
    int64_t version; /* -1 in another server's tag */
    const char *variant;
    size_t variant_length;
};

/* False at the end of the list. */
static bool take_tag(const char **at, struct tag *tag)
{
    *at += strspn(*at, ", \t");
    if (!**at)
        return false;
    tag->is_weak = take_prefix(at, "W/");
    const bool quoted = take_prefix(at, "\"");
    const char *end = *at + strcspn(*at, quoted ? "\"" : ", \t");
    tag->is_any = **at == '*' && end == *at + 1;
    tag->version = take_number(at);
    tag->variant = *at;
    tag->variant_length = (size_t)(end - *at);
    if (tag->variant_length > 0 && **at != '-')
        tag->version = -1;
    *at = end;
    tag->is_well_formed = quoted ? take_prefix(at, "\"") : tag->is_any || tag->version >= 0;
    return true;
}

static bool tag_is(const struct tag *tag, int64_t version, const char *variant)
{
    return tag->is_well_formed && tag->version == version &&
           (!variant || (strlen(variant) == tag->variant_length &&
                         memcmp(variant, tag->variant, tag->variant_length) == 0));
}

bool field_matches_version(const char *field, int64_t version)
{
    for (struct tag tag; take_tag(&field, &tag);)
        if (tag.is_any || (!tag.is_weak && tag_is(&tag, version, NULL)))
            return true;
    return false;
}

bool field_matches_weakly(const char *field, int64_t version, const char *variant)
{
    for (struct tag tag; take_tag(&field, &tag);)
        if (tag.is_any || tag_is(&tag, version, variant))
            return true;
    return false;
}

bool field_is_tag(const char *field, int64_t version, const char *variant)
{
    struct tag tag;

    return take_tag(&field, &tag) && is_blank(field) && !tag.is_weak &&
           tag_is(&tag, version, variant);
}

bool field_is_tag_list(const char *field)
{
    struct tag tag = {0};

    while (take_tag(&field, &tag) && tag.is_well_formed)
        continue;
    return tag.is_well_formed;
}

bool field_is_word(const char *field, const char *word)
{
    return take_prefix(&field, word) && is_blank(field);
}

bool field_is_same_origin(const char *origin, const char *host)
{
    /* https is what a page sees behind a proxy that ends TLS. */
    return host && (take_prefix(&origin, "http://") || take_prefix(&origin, "https://")) &&
           strcasecmp(origin, host) == 0;
}

const char *field_bearer_token(const char *field)
{
    return field && take_prefix(&field, "Bearer ") ? field + strspn(field, " ") : NULL;
}
