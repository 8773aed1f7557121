#include "server/zmq/frames.h"

#include <stdlib.h>
#include <string.h>

/* Below this, a copy is cheaper than waking the socket's thread to end a loan. */
#define LEAST_LOAN_BYTES (32 * KIB)

struct loan {
    struct link link;
    struct borrower *borrower;
    struct buffer *buffer;
    size_t size_bytes;
    struct transit transit;
};

/* Returns the place of the next frame, which the caller initialises and then counts. */
static zmq_msg_t *make_room(struct frames *frames)
{
    if (frames->count == frames->capacity) {
        const int capacity = 2 * frames->capacity + 4;
        zmq_msg_t *items = realloc(frames->items, (size_t)capacity * sizeof *items);

        if (!items)
            return NULL;
        frames->items = items;
        frames->capacity = capacity;
    }
    return &frames->items[frames->count];
}

bool frames_receive(struct frames *frames, void *socket, int max_count, bool *truncated)
{
    zmq_msg_t frame;

    *truncated = false;
    zmq_msg_init(&frame);
    for (bool more = true; more && zmq_msg_recv(&frame, socket, ZMQ_DONTWAIT) >= 0;) {
        zmq_msg_t *place = frames->count < max_count && !*truncated ? make_room(frames) : NULL;

        more = zmq_msg_more(&frame);
        *truncated = !place;
        if (place) {
            zmq_msg_init(place);
            zmq_msg_move(place, &frame);
            frames->count++;
        }
    }
    zmq_msg_close(&frame);
    return frames->count > 0;
}

static void *add_sized(struct frames *frames, size_t size_bytes, struct error *err)
{
    zmq_msg_t *frame = make_room(frames);

    if (!frame || zmq_msg_init_size(frame, size_bytes) != 0) {
        error_no_memory(err);
        return NULL;
    }
    frames->count++;
    return zmq_msg_data(frame);
}

bool frames_add_copy(struct frames *frames, const void *bytes, size_t size_bytes, struct error *err)
{
    void *data = add_sized(frames, size_bytes, err);

    if (data)
        memcpy(data, bytes, size_bytes);
    return data != NULL;
}

static void return_loan(void *data, void *context)
{
    struct loan *loan = context;

    (void)data;
    inbox_put(loan->borrower->returns, &loan->link);
}

/* Takes over the reference to the buffer. */
static bool add_loan(struct frames *frames, struct loan terms, size_t offset,
                     struct transit *transit, struct error *err)
{
    struct loan *loan = malloc(sizeof *loan);
    zmq_msg_t *frame = make_room(frames);

    if (!loan || !frame ||
        zmq_msg_init_data(frame, terms.buffer->data + offset, terms.size_bytes, return_loan,
                          loan)) {
        free(loan);
        buffer_release(terms.buffer);
        return error_no_memory(err);
    }
    *loan = terms;
    loan->transit = transit_split(transit, loan->size_bytes);
    loan->borrower->borrowed_bytes += loan->size_bytes;
    frames->count++;
    return true;
}

bool frames_add_array(struct frames *frames, const struct value_array *array, struct pool *pool,
                      struct borrower *borrower, struct transit *transit, struct error *err)
{
    struct loan terms = {.borrower = borrower,
                         .size_bytes = shape_bytes(&array->shape, array->dtype)};

    if (terms.size_bytes < LEAST_LOAN_BYTES) {
        void *data = add_sized(frames, terms.size_bytes, err);

        return data && value_array_read(array, 0, data, terms.size_bytes, err);
    }
    if (array->buffer && !array->buffer->home) {
        terms.buffer = buffer_retain(array->buffer);
        return add_loan(frames, terms, array->offset_bytes, transit, err);
    }
    terms.buffer = buffer_create_host(pool, terms.size_bytes, PLACE_HEAP, err);
    return terms.buffer && add_loan(frames, terms, 0, transit, err) &&
           value_array_read(array, 0, terms.buffer->data, terms.size_bytes, err);
}

struct borrower *frames_end_loan(struct link *returned)
{
    struct loan *loan = LINK_OWNER(returned, struct loan, link);
    struct borrower *borrower = loan->borrower;

    borrower->borrowed_bytes -= loan->size_bytes;
    buffer_release(loan->buffer);
    transit_clear(&loan->transit);
    free(loan);
    return borrower;
}

void frames_truncate(struct frames *frames, int count)
{
    while (frames->count > count)
        zmq_msg_close(&frames->items[--frames->count]);
}

void frames_clear(struct frames *frames)
{
    frames_truncate(frames, 0);
    free(frames->items);
    *frames = (struct frames){0};
}
