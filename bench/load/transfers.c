/* Bytes in bulk, each beside its bare transport: one large array up and down again, and frames
 * through pipelines. The client's side is alike in both. A bare server keeps nothing, which no real
 * one can beat. */
#include <arpa/inet.h>
#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "bench/load/connection.h"

#define BARE_BLOCK_BYTES (256 * KIB)
#define ARRAY_PATH "/v1/arrays/load"

struct transfer {
    const struct settings *settings;
    size_t size_bytes;
    char *sent, *received;
    int *fds, *far_fds; /* the second are the bare server's */
    char reply[1024];   /* the latest JSON */
    char upload[64];
    int64_t version;
};

struct share {
    size_t offset, size_bytes;
};

static struct share share_of(const struct transfer *transfer, long client)
{
    const size_t clients = (size_t)transfer->settings->clients;
    const size_t offset = transfer->size_bytes * (size_t)client / clients;

    return (struct share){offset, transfer->size_bytes * (size_t)(client + 1) / clients - offset};
}

/* Returns the text after the reply's key. */
static const char *ask(struct transfer *transfer, struct http_request request, const char *key)
{
    memset(transfer->reply, 0, sizeof transfer->reply);
    connection_exchange(transfer->fds[0], &request, transfer->reply, sizeof transfer->reply - 1);
    const char *found = strstr(transfer->reply, key);
    if (!found)
        fail("the reply has no %s %s", key, transfer->reply);
    return found + strlen(key);
}

static void write_share(void *context, long client)
{
    const struct transfer *transfer = context;
    const struct share share = share_of(transfer, client);
    char call[256], field[64], reply[256];
    const int length = snprintf(call, sizeof call,
                                "{\"upload\":\"%s\",\"offset\":%zu,"
                                "\"x\":{\"dtype\":\"uint8\",\"shape\":[%zu],\"part\":0}}",
                                transfer->upload, share.offset, share.size_bytes);

    snprintf(field, sizeof field, "Arrayd-Header-Length: %d\r\n", length);
    connection_exchange(transfer->fds[client],
                        &(struct http_request){"POST", "/v1/ops/upload_write", field, call,
                                               (size_t)length, transfer->sent + share.offset,
                                               share.size_bytes},
                        reply, sizeof reply);
}

static void upload(struct transfer *transfer)
{
    char path[160];
    struct http_request request = {"POST", path};

    if (transfer->settings->clients == 1) {
        snprintf(path, sizeof path, ARRAY_PATH "?dtype=uint8&shape=%zu", transfer->size_bytes);
        request = (struct http_request){"PUT", path, .data = transfer->sent,
                                        .data_bytes = transfer->size_bytes};
    } else {
        snprintf(path, sizeof path, "/v1/ops/upload_begin?dtype=uint8&shape=%zu",
                 transfer->size_bytes);
        sscanf(ask(transfer, request, "\"upload\":\""), "%63[^\"]", transfer->upload);
        run_threads(transfer->settings->clients, write_share, transfer);
        snprintf(path, sizeof path, "/v1/ops/upload_commit?out=load&upload=%s", transfer->upload);
    }
    transfer->version = strtoll(ask(transfer, request, "\"version\":"), NULL, 10);
}

static void read_share(void *context, long client)
{
    const struct transfer *transfer = context;
    const struct share share = share_of(transfer, client);
    char fields[128];

    snprintf(fields, sizeof fields, "If-Match: \"%" PRId64 "\"\r\nRange: bytes=%zu-%zu\r\n",
             transfer->version, share.offset, share.offset + share.size_bytes - 1);
    connection_exchange(transfer->fds[client],
                        &(struct http_request){"GET", ARRAY_PATH "?format=raw", fields},
                        transfer->received + share.offset, share.size_bytes);
}

static void download(struct transfer *transfer)
{
    run_threads(transfer->settings->clients, read_share, transfer);
}

static void move_blocks(int fd, size_t size_bytes, bool sending)
{
    char *block = memset(allocate(BARE_BLOCK_BYTES), 1, BARE_BLOCK_BYTES);

    for (size_t at = 0; at < size_bytes; at += BARE_BLOCK_BYTES)
        if (sending)
            connection_send(fd, block, MIN(size_bytes - at, BARE_BLOCK_BYTES));
        else
            connection_receive(fd, block, MIN(size_bytes - at, BARE_BLOCK_BYTES));
    free(block);
}

/* Even threads are the clients, and odd ones the server. */
static void bare_share_up(void *context, long thread)
{
    const struct transfer *transfer = context;
    const struct share share = share_of(transfer, thread / 2);

    if (thread % 2)
        move_blocks(transfer->far_fds[thread / 2], share.size_bytes, false);
    else
        connection_send(transfer->fds[thread / 2], transfer->sent + share.offset, share.size_bytes);
}

static void bare_share_down(void *context, long thread)
{
    const struct transfer *transfer = context;
    const struct share share = share_of(transfer, thread / 2);

    if (thread % 2)
        move_blocks(transfer->far_fds[thread / 2], share.size_bytes, true);
    else
        connection_receive(transfer->fds[thread / 2], transfer->received + share.offset,
                           share.size_bytes);
}

static void bare_upload(struct transfer *transfer)
{
    run_threads(2 * transfer->settings->clients, bare_share_up, transfer);
}

static void bare_download(struct transfer *transfer)
{
    run_threads(2 * transfer->settings->clients, bare_share_down, transfer);
}

static struct transfer prepare(const struct settings *settings)
{
    const size_t size_bytes = (size_t)settings->size_bytes,
                 fd_bytes = settings->clients * sizeof(int);
    const struct transfer transfer = {settings,
                                      size_bytes,
                                      allocate(align_up(size_bytes, 8)),
                                      allocate(size_bytes),
                                      allocate(fd_bytes),
                                      allocate(fd_bytes)};

    if (settings->size_bytes < settings->clients)
        fail("--bytes must be at least --clients");
    for (uint64_t at = 0; at < size_bytes; at += 8)
        memcpy(transfer.sent + at, &(uint64_t){(at + 1) * UINT64_C(0x9e3779b97f4a7c15)}, 8);
    return transfer;
}

/* The first transfer warms the connections and touches the memory. */
static double median_rate(struct transfer *transfer, void (*move)(struct transfer *))
{
    const size_t rounds = (size_t)transfer->settings->rounds;
    double *rates = allocate(rounds * sizeof *rates);

    move(transfer);
    for (size_t i = 0; i < rounds; i++) {
        const double started_s = now_s();

        move(transfer);
        rates[i] = (double)transfer->size_bytes / (now_s() - started_s);
    }
    const double rate = quantile(rates, rounds, 0.5);
    free(rates);
    return rate;
}

static void conclude(struct transfer *transfer, double up_rate, double down_rate)
{
    printf("{\"up_gb_per_s\": %.4g, \"down_gb_per_s\": %.4g}\n", up_rate / 1e9, down_rate / 1e9);
    free(transfer->sent);
    free(transfer->received);
    free(transfer->fds);
    free(transfer->far_fds);
}

void measure_transfers(const struct settings *settings)
{
    struct transfer transfer = prepare(settings);

    for (long i = 0; i < settings->clients; i++)
        transfer.fds[i] = connection_open(settings->address);
    const double up_rate = median_rate(&transfer, upload);
    const double down_rate = median_rate(&transfer, download);
    if (memcmp(transfer.sent, transfer.received, transfer.size_bytes) != 0)
        fail("the array came back changed");
    ask(&transfer, (struct http_request){"DELETE", ARRAY_PATH}, "\"deleted\"");
    conclude(&transfer, up_rate, down_rate);
}

void measure_raw_tcp(const struct settings *settings)
{
    struct transfer transfer = prepare(settings);
    struct sockaddr_in place = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    char address[32];

    if (bind(listener, (struct sockaddr *)&place, sizeof place) != 0 || listen(listener, 1) != 0 ||
        getsockname(listener, (struct sockaddr *)&place, &(socklen_t){sizeof place}) != 0)
        fail("cannot listen on loopback");
    snprintf(address, sizeof address, "127.0.0.1:%d", ntohs(place.sin_port));
    for (long i = 0; i < settings->clients; i++) {
        transfer.fds[i] = connection_open(address);
        transfer.far_fds[i] = accept(listener, NULL, NULL);
    }
    const double up_rate = median_rate(&transfer, bare_upload);
    conclude(&transfer, up_rate, median_rate(&transfer, bare_download));
}

/* Frames take turns, and differ in one loud sample. By Parseval's theorem a spectrum's sum then
 * tells which frame it is of, so one that is lost, reordered or cut in the wrong place is noticed.
 */
enum { DISTINCT_FRAMES = 7, QUEUED_FRAMES = 8, STREAM_PATIENCE_MS = 60000 };

struct streaming {
    const struct settings *settings;
    size_t frame_bytes;
    int16_t *frames[DISTINCT_FRAMES];
    double powers[DISTINCT_FRAMES];
    double begin_s, end_s;
    struct stream {
        void *contexts[2], *push, *pull;
        atomic_long frame_count; /* 0 until the last is about to be sent */
        double frames_per_s;
    } * streams;
};

static void make_frames(struct streaming *streaming)
{
    const long points = streaming->settings->points, count = 2 * points * streaming->settings->rows;

    streaming->frame_bytes = (size_t)count * sizeof(int16_t);
    for (int tag = 0; tag < DISTINCT_FRAMES; tag++) {
        int16_t *frame = streaming->frames[tag] = allocate(streaming->frame_bytes);

        for (long i = 0; i < count; i++) {
            const double window =
                0.5 - 0.5 * cos(2 * M_PI * (double)(i / 2 % points) / (double)(points - 1));

            frame[i] = (int16_t)(i == points ? 2000L * (tag + 1) : lrand48() % 17 - 8);
            streaming->powers[tag] += (double)points * pow(window * frame[i], 2);
        }
    }
}

static void send_frames(const struct streaming *streaming, struct stream *stream)
{
    for (long count = 1, timed = 0; !stream->frame_count; count++) {
        timed += now_s() > streaming->begin_s;
        if (now_s() > streaming->end_s && timed > 2)
            stream->frame_count = count;
        if (zmq_send_const(stream->push, streaming->frames[count % DISTINCT_FRAMES],
                           streaming->frame_bytes, 0) < 0)
            fail("cannot send: %s", zmq_strerror(zmq_errno()));
    }
}

static bool is_right(const struct streaming *streaming, long tag, zmq_msg_t *frame)
{
    const long points = streaming->settings->points;
    const char *bytes = zmq_msg_data(frame);
    double sum = 0;

    if (!streaming->settings->address)
        return zmq_msg_size(frame) == streaming->frame_bytes &&
               memcmp(bytes, streaming->frames[tag], (size_t)points * sizeof(float)) == 0;
    if (zmq_msg_size(frame) != (size_t)points * sizeof(float))
        return false;
    for (long i = 0; i < points; i++) {
        float power;

        memcpy(&power, bytes + (size_t)i * sizeof power, sizeof power);
        sum += power;
    }
    return fabs(sum / streaming->powers[tag] - 1) < 1e-3;
}

static void receive_frames(const struct streaming *streaming, struct stream *stream)
{
    zmq_msg_t frame;
    double first_s = 0;
    long timed = 0;

    zmq_msg_init(&frame);
    for (long count = 1; count == 1 || count - 1 != stream->frame_count; count++) {
        if (zmq_msg_recv(&frame, stream->pull, 0) < 0)
            fail("cannot receive: %s", zmq_strerror(zmq_errno()));
        if (!is_right(streaming, count % DISTINCT_FRAMES, &frame))
            fail("frame %ld has a wrong result", count);
        if (now_s() > streaming->begin_s && timed++ == 0)
            first_s = now_s();
    }
    stream->frames_per_s = (double)(timed - 1) / (now_s() - first_s);
    zmq_msg_close(&frame);
}

static void run_stream_end(void *context, long index)
{
    const struct streaming *streaming = context;

    (index % 2 ? receive_frames : send_frames)(streaming, &streaming->streams[index / 2]);
}

/* Each end has a context, and so a thread of libzmq, as it would in a program of its own. */
static void *open_stream_end(void **context, int type)
{
    *context = zmq_ctx_new();
    void *socket = zmq_socket(*context, type);
    if (!socket || zmq_setsockopt(socket, ZMQ_SNDHWM, &(int){QUEUED_FRAMES}, sizeof(int)) != 0 ||
        zmq_setsockopt(socket, ZMQ_RCVTIMEO, &(int){STREAM_PATIENCE_MS}, sizeof(int)) != 0)
        fail("cannot open a socket: %s", zmq_strerror(zmq_errno()));
    return socket;
}

/* Takes the next two of the endpoints, or without any joins the two ends. */
static void open_stream(struct stream *stream, char **endpoints)
{
    char own[64];

    stream->push = open_stream_end(&stream->contexts[0], ZMQ_PUSH);
    stream->pull = open_stream_end(&stream->contexts[1], ZMQ_PULL);
    const char *source = endpoints ? strsep(endpoints, ",") : own;
    const char *sink = endpoints ? strsep(endpoints, ",") : "tcp://127.0.0.1:*";
    if (!sink)
        fail("each client needs two endpoints");
    if ((endpoints ? zmq_connect : zmq_bind)(stream->pull, sink) != 0 ||
        zmq_getsockopt(stream->pull, ZMQ_LAST_ENDPOINT, own, &(size_t){sizeof own}) != 0 ||
        zmq_connect(stream->push, source) != 0)
        fail("cannot connect: %s", zmq_strerror(zmq_errno()));
}

static void measure_streams(const struct settings *settings, char **endpoints)
{
    struct streaming streaming = {settings};
    double frames_per_s = 0;

    make_frames(&streaming);
    streaming.streams = allocate((size_t)settings->clients * sizeof *streaming.streams);
    for (long i = 0; i < settings->clients; i++)
        open_stream(&streaming.streams[i], endpoints);
    streaming.begin_s = now_s() + 1e-3 * (double)settings->warm_ms;
    streaming.end_s = streaming.begin_s + 1e-3 * (double)settings->measure_ms;
    run_threads(2 * settings->clients, run_stream_end, &streaming);
    for (struct stream *at = streaming.streams; at < streaming.streams + settings->clients; at++) {
        frames_per_s += at->frames_per_s;
        zmq_close(at->push);
        zmq_close(at->pull);
        zmq_ctx_term(at->contexts[0]);
        zmq_ctx_term(at->contexts[1]);
    }
    printf("{\"gb_per_s\": %.4f}\n", frames_per_s * (double)streaming.frame_bytes / 1e9);
    for (int tag = 0; tag < DISTINCT_FRAMES; tag++)
        free(streaming.frames[tag]);
    free(streaming.streams);
}

void measure_pipelines(const struct settings *settings)
{
    const size_t size_bytes = strlen(settings->address) + 1;
    char *endpoints = memcpy(allocate(size_bytes), settings->address, size_bytes);

    measure_streams(settings, &(char *){endpoints});
    free(endpoints);
}

void measure_raw_push(const struct settings *settings)
{
    measure_streams(settings, NULL);
}
