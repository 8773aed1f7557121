/* FFT calls in a closed loop. Every row is one random signal, with a number of the call's own added
 * to its first sample, and so to every bin: a reply that reaches the wrong call is noticed. */
#include <complex.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

#include "bench/load/connection.h"

enum { NPY_HEADER_BYTES = 128, DISTINCT_TAGS = 1009, PATIENCE_MS = 60000 };

struct trial {
    const struct settings *settings;
    size_t size_bytes;
    float complex *signal, *spectrum;
    void *zmq;
    bool is_echo;
    void (*converse)(struct trial *trial, long client, float complex *input);
    pthread_barrier_t connected;
    pthread_mutex_t mutex;
    double begin_s, end_s;
    struct latencies {
        double *items;
        size_t count, capacity;
    } * clients;
};

static void make_signal(struct trial *trial)
{
    const long points = trial->settings->points;
    double complex *roots = allocate((size_t)points * sizeof *roots);

    trial->signal = allocate((size_t)points * sizeof *trial->signal);
    trial->spectrum = allocate((size_t)points * sizeof *trial->spectrum);
    for (long i = 0; i < points; i++) {
        trial->signal[i] = (float complex)(drand48() - 0.5 + I * (drand48() - 0.5));
        roots[i] = cexp(-2 * M_PI * I * (double)i / (double)points);
    }
    for (long bin = 0; bin < points; bin++) {
        double complex sum = 0;

        for (long i = 0; i < points; i++)
            sum += trial->signal[i] * roots[i * bin % points];
        trial->spectrum[bin] = (float complex)sum;
    }
    free(roots);
}

static float tag_of(const struct trial *trial, long client, long call, long row)
{
    return (float)((call * trial->settings->clients + client + row) % DISTINCT_TAGS);
}

static void tag_input(const struct trial *trial, long client, long call, float complex *input)
{
    for (long row = 0; row < trial->settings->rows; row++)
        input[row * trial->settings->points] = trial->signal[0] + tag_of(trial, client, call, row);
}

static void check_output(const struct trial *trial, long client, long call, const char *bytes,
                         size_t size_bytes)
{
    int wrong = 0;

    if (size_bytes != trial->size_bytes)
        fail("a reply has %zu bytes of data instead of %zu", size_bytes, trial->size_bytes);
    for (long row = 0; row < trial->settings->rows; row++) {
        const float tag = tag_of(trial, client, call, row);

        for (long i = 0; i < trial->settings->points; i++, bytes += sizeof(float complex)) {
            float bin[2];

            memcpy(bin, bytes, sizeof bin);
            wrong |= !(fabsf(bin[0] - tag - crealf(trial->spectrum[i])) +
                           fabsf(bin[1] - cimagf(trial->spectrum[i])) <
                       0.02F);
        }
    }
    if (wrong)
        fail("call %ld of client %ld has a wrong result", call, client);
}

static void check_echo(const struct trial *trial, long client, long call, const char *bytes,
                       size_t size_bytes)
{
    float complex first = 0;

    memcpy(&first, bytes, MIN(size_bytes, sizeof first));
    if (size_bytes != trial->size_bytes ||
        first != trial->signal[0] + tag_of(trial, client, call, 0))
        fail("call %ld of client %ld has a wrong echo", call, client);
}

static void start_together(struct trial *trial)
{
    pthread_barrier_wait(&trial->connected);
    pthread_mutex_lock(&trial->mutex);
    if (trial->begin_s == 0) {
        trial->begin_s = now_s() + 1e-3 * (double)trial->settings->warm_ms;
        trial->end_s = trial->begin_s + 1e-3 * (double)trial->settings->measure_ms;
    }
    pthread_mutex_unlock(&trial->mutex);
}

/* Returns whether to send more. Each client has at least one call measured. */
static bool note_reply(struct trial *trial, long client, double sent_s)
{
    struct latencies *latencies = &trial->clients[client];
    const double time_s = now_s();

    if (time_s < trial->begin_s)
        return true;
    if (latencies->count == latencies->capacity) {
        latencies->capacity = 2 * latencies->capacity + 1024;
        latencies->items = realloc(latencies->items, latencies->capacity * sizeof(double));
        if (!latencies->items)
            fail("no memory for the latencies");
    }
    latencies->items[latencies->count++] = time_s - sent_s;
    return time_s < trial->end_s;
}

static void converse_http(struct trial *trial, long client, float complex *input)
{
    char header[NPY_HEADER_BYTES + 1] = "\x93NUMPY\x01\0\x76\0", fields[NPY_HEADER_BYTES - 10];
    const struct http_request request = {"POST", "/v1/ops/fft",    NULL, header, NPY_HEADER_BYTES,
                                         input,  trial->size_bytes};
    const size_t capacity = NPY_HEADER_BYTES + trial->size_bytes;
    char *reply = allocate(capacity);
    const int fd = connection_open(trial->settings->address);

    snprintf(fields, sizeof fields, "{'descr': '<c8', 'fortran_order': False, 'shape': (%ld, %ld)}",
             trial->settings->rows, trial->settings->points);
    snprintf(header + 10, sizeof header - 10, "%-117s\n", fields);
    start_together(trial);
    for (long call = 0, more = true; more; call++) {
        tag_input(trial, client, call, input);
        const double sent_s = now_s();
        const size_t length = connection_exchange(fd, &request, reply, capacity);
        more = note_reply(trial, client, sent_s);
        const size_t data_offset = MIN(length, 10 + (size_t)(unsigned char)reply[8]);
        check_output(trial, client, call, reply + data_offset, length - data_offset);
    }
    close(fd);
    free(reply);
}

/* A call's id gives its number, and its place in the window. */
static void send_call(const struct trial *trial, void *socket, long id, const float complex *input)
{
    char header[160];
    const int length = snprintf(header, sizeof header,
                                "{\"op\":\"fft\",\"id\":%ld,\"x\":{\"dtype\":\"complex64\","
                                "\"shape\":[%ld,%ld],\"part\":0}}",
                                id, trial->settings->rows, trial->settings->points);

    if (zmq_send(socket, header, (size_t)length, ZMQ_SNDMORE) < 0 ||
        zmq_send(socket, input, trial->size_bytes, 0) < 0)
        fail("cannot send: %s", zmq_strerror(zmq_errno()));
}

static long receive_call(void *socket, zmq_msg_t *data)
{
    char header[1024] = "";

    if (zmq_recv(socket, header, sizeof header - 1, 0) < 0)
        fail("cannot receive: %s", zmq_strerror(zmq_errno()));
    const char *id = strstr(header, "\"id\":");
    if (!id || strstr(header, "\"error\"") || zmq_msg_recv(data, socket, 0) < 0)
        fail("the server replied %s", header);
    return labs(strtol(id + 5, NULL, 10));
}

static void *connect_dealer(const struct trial *trial)
{
    void *socket = zmq_socket(trial->zmq, ZMQ_DEALER);

    if (!socket || zmq_setsockopt(socket, ZMQ_SNDHWM, &(int){0}, sizeof(int)) != 0 ||
        zmq_setsockopt(socket, ZMQ_RCVHWM, &(int){0}, sizeof(int)) != 0 ||
        zmq_setsockopt(socket, ZMQ_RCVTIMEO, &(int){PATIENCE_MS}, sizeof(int)) != 0 ||
        zmq_connect(socket, trial->settings->address) != 0)
        fail("cannot connect to %s: %s", trial->settings->address, zmq_strerror(zmq_errno()));
    return socket;
}

static void converse_zmq(struct trial *trial, long client, float complex *input)
{
    const long window = trial->settings->window;
    double *sent_s = allocate((size_t)window * sizeof *sent_s);
    void *socket = connect_dealer(trial);
    zmq_msg_t data;

    zmq_msg_init(&data);
    start_together(trial);
    for (long opened = 0, closed = 0; closed < window;) {
        long id = opened;

        if (opened < window) {
            opened++;
        } else {
            id = receive_call(socket, &data);
            const bool more = note_reply(trial, client, sent_s[id % window]);
            (trial->is_echo ? check_echo : check_output)(trial, client, id, zmq_msg_data(&data),
                                                         zmq_msg_size(&data));
            closed += !more;
            if (!more)
                continue;
            id += window;
        }
        tag_input(trial, client, id, input);
        sent_s[id % window] = now_s();
        send_call(trial, socket, id, input);
    }
    zmq_msg_close(&data);
    zmq_close(socket);
    free(sent_s);
}

static void run_client(void *context, long client)
{
    struct trial *trial = context;
    const long points = trial->settings->points;
    float complex *input = allocate(trial->size_bytes);

    for (long row = 0; row < trial->settings->rows; row++)
        memcpy(input + row * points, trial->signal, (size_t)points * sizeof *input);
    trial->converse(trial, client, input);
    free(input);
}

static void report(const struct trial *trial, double elapsed_s)
{
    size_t count = 0;

    for (long i = 0; i < trial->settings->clients; i++)
        count += trial->clients[i].count;
    double *all = allocate(count * sizeof *all), *end = all;
    for (long i = 0; i < trial->settings->clients; i++) {
        end = mempcpy(end, trial->clients[i].items, trial->clients[i].count * sizeof *all);
        free(trial->clients[i].items);
    }
    printf("{\"calls\": %zu, \"calls_per_s\": %.1f, \"p50_us\": %.1f, \"p99_us\": %.1f}\n", count,
           (double)count / elapsed_s, 1e6 * quantile(all, count, 0.5),
           1e6 * quantile(all, count, 0.99));
    free(all);
}

static void measure(struct trial trial)
{
    const struct settings *settings = trial.settings;

    trial.size_bytes = (size_t)(settings->rows * settings->points) * sizeof(float complex);
    trial.clients = allocate((size_t)settings->clients * sizeof *trial.clients);
    pthread_barrier_init(&trial.connected, NULL, (unsigned)settings->clients);
    pthread_mutex_init(&trial.mutex, NULL);
    make_signal(&trial);
    run_threads(settings->clients, run_client, &trial);
    report(&trial, now_s() - trial.begin_s);
    free(trial.clients);
    free(trial.spectrum);
    free(trial.signal);
}

void measure_http_calls(const struct settings *settings)
{
    measure((struct trial){settings, .converse = converse_http});
}

static void measure_zmq(const struct settings *settings, bool is_echo)
{
    void *zmq = zmq_ctx_new();

    zmq_ctx_set(zmq, ZMQ_MAX_SOCKETS, (int)settings->clients + 1);
    zmq_ctx_set(zmq, ZMQ_IO_THREADS, (int)MIN(settings->clients, 4));
    measure((struct trial){settings, .zmq = zmq, .is_echo = is_echo, .converse = converse_zmq});
    zmq_ctx_term(zmq);
}

void measure_zmq_calls(const struct settings *settings)
{
    measure_zmq(settings, false);
}

static void *echo(void *socket)
{
    zmq_msg_t frame;

    zmq_msg_init(&frame);
    while (zmq_msg_recv(&frame, socket, 0) >= 0)
        zmq_msg_send(&frame, socket, zmq_msg_more(&frame) ? ZMQ_SNDMORE : 0);
    zmq_msg_close(&frame);
    zmq_close(socket);
    return NULL;
}

/* The echo has a context of its own, as a server has. */
void measure_zmq_echo(const struct settings *settings)
{
    void *zmq = zmq_ctx_new(), *socket = zmq_socket(zmq, ZMQ_ROUTER);
    char endpoint[64];
    struct settings own = *settings;
    pthread_t thread;

    if (zmq_bind(socket, "tcp://127.0.0.1:*") != 0 ||
        zmq_getsockopt(socket, ZMQ_LAST_ENDPOINT, endpoint, &(size_t){sizeof endpoint}) != 0 ||
        pthread_create(&thread, NULL, echo, socket) != 0)
        fail("cannot start the echo: %s", zmq_strerror(zmq_errno()));
    own.address = endpoint;
    measure_zmq(&own, true);
    zmq_ctx_term(zmq);
    pthread_join(thread, NULL);
}
