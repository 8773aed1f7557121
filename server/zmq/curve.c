#include "server/zmq/curve.h"

#include <errno.h>
#include <string.h>
#include <zmq.h>

#include "server/auth/secret_file.h"
#include "server/base/log.h"

enum { KEY_CHARACTERS = 40 };

static bool refuse_unsupported(struct error *err)
{
    return error_set(err, ERROR_UNSUPPORTED, NULL, "this libzmq cannot do CURVE: %s",
                     zmq_strerror(errno));
}

bool curve_write_key(struct text *text, struct error *err)
{
    char public_key[KEY_CHARACTERS + 1], secret_key[KEY_CHARACTERS + 1];

    if (zmq_curve_keypair(public_key, secret_key) != 0)
        return refuse_unsupported(err);
    text_printf(text, "%s\n", secret_key);
    return !text->failed || error_no_memory(err);
}

static bool use_key(void *socket, char *key, struct error *err)
{
    char public_key[KEY_CHARACTERS + 1];
    const int on = 1;

    key[strcspn(key, " \t\r\n")] = '\0';
    if (zmq_setsockopt(socket, ZMQ_CURVE_SERVER, &on, sizeof on) != 0)
        return refuse_unsupported(err);
    if (strlen(key) != KEY_CHARACTERS || zmq_curve_public(public_key, key) != 0 ||
        zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, key, KEY_CHARACTERS + 1) != 0)
        return error_invalid(err, NULL,
                             "the file of --curve-key must start with a secret key of %d Z85 "
                             "characters; --print-curve-key makes one",
                             KEY_CHARACTERS);
    log_line(LOG_INFO, "the public CURVE key is %s", public_key);
    return true;
}

bool curve_enable(void *socket, const char *key_path, struct error *err)
{
    struct text text = {0};
    const bool ok =
        secret_file_read("--curve-key", key_path, &text, err) && use_key(socket, text.bytes, err);

    text_clear(&text);
    return ok;
}
