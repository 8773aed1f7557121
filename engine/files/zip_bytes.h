/* A byte_source as libzip reads one. One thread at a time. */
#pragma once

#include <zip.h>

#include "engine/files/bundle.h"

/* All zeroes but for `bytes`. It must outlive libzip's source. */
struct zip_bytes {
    struct byte_source bytes;
    uint64_t position;
    zip_error_t error;
    bool has_failed; /* libzip has no room for our own reason, which is `failure` */
    struct error failure;
};

/* NULL without memory. */
zip_source_t *zip_bytes_open(struct zip_bytes *zip_bytes);
