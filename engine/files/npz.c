#include "engine/files/npz.h"

#include <string.h>

#include "engine/files/zip_bytes.h"

#define SUFFIX ".npy"
/* Deflate can do no better. */
enum { MOST_INFLATION = 1032 };

struct npz {
    const struct bundle *bundle;
    struct zip_bytes input;
    size_t index_bytes; /* read before the archive was open */
    zip_t *archive;
    zip_file_t *entry; /* the one that is being read */
};

static bool has_magic(const char *bytes, size_t length)
{
    return length >= 4 && (memcmp(bytes, "PK\3\4", 4) == 0 || memcmp(bytes, "PK\5\6", 4) == 0);
}

static bool refuse_damaged(const char *problem, struct error *err)
{
    return error_set(err, ERROR_INVALID_FORMAT, NULL, "the .npz file is damaged or cut short: %s",
                     problem);
}

static bool refuse(const struct npz *npz, zip_error_t *error, struct error *err)
{
    if (npz->input.has_failed) {
        *err = npz->input.failure;
        return false;
    }
    if (zip_error_code_zip(error) == ZIP_ER_MEMORY)
        return error_no_memory(err);
    return refuse_damaged(zip_error_code_zip(error) == ZIP_ER_NOZIP
                              ? "it does not end with a zip directory"
                              : zip_error_strerror(error),
                          err);
}

/* libzip keeps all that it reads while it opens an archive, several times over. It starts by
 * searching the end, where a comment may be. */
static bool read_archive(const void *context, size_t offset, char *to, size_t size_bytes,
                         struct error *err)
{
    const size_t search_bytes = 65 * KIB;
    struct npz *npz = (struct npz *)context;
    const struct byte_source *source = &npz->bundle->source;

    npz->index_bytes += npz->archive ? 0 : size_bytes;
    return bundle_check_index(npz->bundle, MAX(npz->index_bytes, search_bytes) - search_bytes,
                              err) &&
           source->read(source->context, offset, to, size_bytes, err);
}

static void close_entry(struct npz *npz)
{
    if (npz->entry)
        zip_fclose(npz->entry);
    npz->entry = NULL;
}

static void close_archive(void *context)
{
    struct npz *npz = context;

    close_entry(npz);
    zip_discard(npz->archive);
}

static bool open_archive(struct npz *npz, struct error *err)
{
    zip_source_t *source = zip_bytes_open(&npz->input);
    zip_error_t error;

    if (!source)
        return error_no_memory(err);
    zip_error_init(&error);
    npz->archive = zip_open_from_source(source, ZIP_RDONLY, &error);
    if (!npz->archive) {
        refuse(npz, &error, err);
        zip_source_free(source);
    }
    zip_error_fini(&error);
    return npz->archive &&
           (arena_defer(npz->bundle->request->arena, close_archive, npz) || error_no_memory(err));
}

static bool open_entry(struct npz *npz, uint64_t index, struct error *err)
{
    close_entry(npz);
    npz->entry = zip_fopen_index(npz->archive, index, 0);
    return npz->entry || refuse(npz, zip_get_error(npz->archive), err);
}

/* Goes on from the last read, which is where every caller's offset is. */
static bool read_entry(const void *context, size_t offset, char *to, size_t size_bytes,
                       struct error *err)
{
    const struct npz *npz = context;
    const zip_int64_t length = zip_fread(npz->entry, to, size_bytes);

    (void)offset;
    if (length < 0)
        return refuse(npz, zip_file_get_error(npz->entry), err);
    return (size_t)length == size_bytes || refuse_damaged("the data ends early", err);
}

/* libzip checks the CRC when it meets the end. */
static bool finish_entry(const struct npz *npz, struct error *err)
{
    char more;
    const zip_int64_t length = zip_fread(npz->entry, &more, 1);

    if (length < 0)
        return refuse(npz, zip_file_get_error(npz->entry), err);
    return length == 0 || refuse_damaged("the data is longer than its directory says", err);
}

/* No claim is believed that the file's own bytes could not make good, even by sharing them. */
static bool check_entry(const zip_stat_t *status, size_t *unclaimed_bytes, struct error *err)
{
    const bool is_stored = status->comp_method == ZIP_CM_STORE;

    if (status->encryption_method != ZIP_EM_NONE ||
        (!is_stored && status->comp_method != ZIP_CM_DEFLATE))
        return error_set(err, ERROR_INVALID_FORMAT, NULL,
                         "it is encrypted, or compressed with something other than deflate");
    if (status->comp_size > *unclaimed_bytes ||
        status->size > status->comp_size * (is_stored ? 1 : MOST_INFLATION))
        return refuse_damaged("it claims more data than it can hold", err);
    *unclaimed_bytes -= status->comp_size;
    return true;
}

static bool add_entry(struct bundle *bundle, const zip_stat_t *status, size_t *unclaimed_bytes,
                      struct error *err)
{
    struct npz *npz = bundle->state;
    const size_t length = strlen(status->name), stem = length - MIN(length, strlen(SUFFIX));

    if (length > 0 && status->name[length - 1] == '/')
        return true; /* a folder */
    if (strcmp(status->name + stem, SUFFIX) != 0)
        return error_set(
            err, ERROR_INVALID_FORMAT, NULL,
            "it is not a .npy file, so this zip archive is not .npz; load a PyTorch or "
            "Excel file, and save its arrays with numpy.savez or as safetensors");
    struct member *member =
        check_entry(status, unclaimed_bytes, err) && open_entry(npz, status->index, err)
            ? bundle_add_npy(bundle, status->name, stem,
                             &(struct byte_source){status->size, read_entry, npz}, err)
            : NULL;
    if (member)
        member->entry = status->index;
    return member != NULL;
}

static bool list_members(struct bundle *bundle, struct error *err)
{
    struct npz *npz = arena_alloc(bundle->request->arena, sizeof *npz);
    size_t unclaimed_bytes = bundle->source.size_bytes;

    if (!npz)
        return error_no_memory(err);
    *npz = (struct npz){bundle, {{bundle->source.size_bytes, read_archive, npz}}};
    bundle->state = npz;
    if (!open_archive(npz, err))
        return false;
    const uint64_t count = (uint64_t)zip_get_num_entries(npz->archive, 0);
    if (!bundle_reserve(bundle, count, err))
        return false;
    for (uint64_t i = 0; i < count; i++) {
        zip_stat_t status;

        if (zip_stat_index(npz->archive, i, 0, &status) != 0)
            return refuse(npz, zip_get_error(npz->archive), err);
        if (!add_entry(bundle, &status, &unclaimed_bytes, err)) {
            error_prefix(err, "member \"%.100s\": ", status.name);
            return false;
        }
    }
    return true;
}

static bool seek_data(struct npz *npz, const struct member *member, struct error *err)
{
    char header[256];
    bool ok = open_entry(npz, member->entry, err);

    for (size_t at = 0; ok && at < member->offset; at += sizeof header)
        ok = read_entry(npz, at, header, MIN(member->offset - at, sizeof header), err);
    return ok;
}

static bool read_member(const struct bundle *bundle, const struct member *member, size_t offset,
                        char *to, size_t size_bytes, struct error *err)
{
    struct npz *npz = bundle->state;

    return (offset > 0 || seek_data(npz, member, err)) &&
           read_entry(npz, offset, to, size_bytes, err) &&
           (offset + size_bytes < member_stored_bytes(member) || finish_entry(npz, err));
}

const struct bundle_format npz_format = {has_magic, list_members, read_member};
