#include "server/service/service.h"

#include <inttypes.h>
#include <string.h>

struct request_id service_next_request_id(struct service *service)
{
    struct request_id id = {0};
    uint64_t number = ++service->last_request_id;

    for (int i = (int)sizeof id.text - 2; i >= 0; i--, number >>= 4)
        id.text[i] = "0123456789abcdef"[number & 15];
    return id;
}

bool service_is_ready(const struct service *service, struct error *err)
{
    return engine_is_alive(service->engine, err) &&
           (service->phase == PHASE_SERVING ||
            error_set(err, ERROR_OVERLOADED, NULL,
                      "the server is stopping; retry on another, or after a restart"));
}

/* Jobs may finish while the server drains, which is of use only if their replies can be read. */
static bool is_about_jobs(const char *op)
{
    return strcmp(op, "job") == 0 || strcmp(op, "jobs") == 0 || strcmp(op, "job_cancel") == 0;
}

bool service_admit(struct service *service, struct traffic *traffic, const char *op,
                   struct error *err)
{
    return (service_is_ready(service, err) || is_about_jobs(op)) &&
           share_take(traffic->share, LIMIT_CALLS, 1, err);
}

void service_dismiss(struct traffic *traffic)
{
    share_return(traffic->share, LIMIT_CALLS, 1);
}

bool service_check_json_size(const struct service *service, size_t size_bytes, struct error *err)
{
    return size_bytes <= (size_t)service->limits.json_bytes ||
           error_set(err, ERROR_TOO_LARGE, NULL,
                     "the JSON is longer than %" PRId64 " bytes; send arrays as .npy or as binary "
                     "parts, or raise --max-json-size",
                     service->limits.json_bytes);
}
