/* Carries the binary parts of a request, as they arrive back to back, to where the call reads
 * them: small ones to main memory, large ones straight to a device. */
#pragma once

#include "server/http/exchange.h"

/* All zeroes but for the first three members. Its memory belongs to the exchange's arena. */
struct upload {
    struct exchange *exchange;
    struct parts parts;
    bool big_endian;

    int index;           /* of the part that is arriving */
    size_t filled_bytes; /* of that part */
    char *memory;        /* where it goes, unless it has a buffer */
    char *stage;         /* where bytes wait to be swapped on their way to a buffer */
    struct device *home; /* of the first that went to a device, which the others follow */
};

/* The caller sees to it that no more bytes come than the parts hold. */
bool upload_write(struct upload *upload, const char *bytes, size_t length, struct error *err);
