/* The certificate and the key that HTTPS is served with. */
#pragma once

#include "core/base/error.h"
#include "core/base/text.h"

/* PEM text. All zeroes is plain HTTP. */
struct tls {
    struct text certificate, key;
};

/* Both paths are NULL for plain HTTP. Call tls_clear even if this fails. */
bool tls_load(struct tls *tls, const char *certificate_path, const char *key_path,
              struct error *err);
void tls_clear(struct tls *tls);
