#include "engine/restore_functions.h"

#include "engine/files/data_dir.h"
#include "engine/functions/archive.h"
#include "engine/functions/keep.h"
#include "engine/functions/record.h"
#include "engine/functions/signatures.h"
#include "engine/namespaces.h"

static bool load(void *context, const char *space_name, const char *name, const struct value *saved,
                 const struct value *signatures, struct error *err)
{
    struct unpacker *unpacker = context;
    struct name_space *space = engine_namespace(unpacker->engine, space_name, err);
    struct named_function item;

    if (!space && err->code == ERROR_INVALID_ARGUMENT)
        err->code = ERROR_INVALID_FORMAT;
    if (!space || !archive_unpack(unpacker, space, name, saved, &item, err))
        return false;
    if (signatures)
        signatures_unpack(item.function->record->signatures, signatures);
    return functions_adopt(space, item, err);
}

static void notice(void *unpacker, const char *message)
{
    engine_notice(((const struct unpacker *)unpacker)->engine, message);
}

bool restore_functions(struct engine *engine, struct error *err)
{
    struct unpacker unpacker = {engine};
    const bool ok = data_dir_walk_functions(engine->data_dir, load, notice, &unpacker, err);

    unpacker_clear(&unpacker);
    return ok;
}
