#include "engine/base/state.h"

bool engine_is_alive(const struct engine *engine, struct error *err)
{
    return !engine->lost ||
           error_set(err, ERROR_DEVICE_LOST, NULL,
                     "a device has failed, and the server is about to exit; retry after a restart");
}

void engine_notice(const struct engine *engine, const char *message)
{
    if (engine->limits.hooks.notice)
        engine->limits.hooks.notice(engine->limits.hooks.context, message);
}

void engine_note_failure(struct engine *engine, const struct error *err)
{
    if (err->code == ERROR_DEVICE_LOST && !atomic_exchange(&engine->lost, true))
        engine_notice(engine, err->message);
}
