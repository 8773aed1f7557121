#include <getopt.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "bench/load/load.h"

static const char usage[] =
    "Usage: arrayd-load MODE [ADDRESS] [FLAG]...\n"
    "Loads a server, checks every reply, and prints the figures as JSON.\n\n"
    "  http HOST:PORT      complex64 FFT calls, with the data both ways: rate, p50 and p99\n"
    "  zmq ENDPOINT        the same over ZeroMQ\n"
    "  echo                the same messages, sent back by a bare ROUTER, without a server\n"
    "  transfer HOST:PORT  uploads and downloads the array \"load\", a share on each connection\n"
    "  tcp                 the same bytes over bare loopback TCP, without a server\n"
    "  pipeline ENDPOINTS  frames of int16 IQ samples through pipelines that give power spectra\n"
    "                      under a Hann window; a source and a sink for each client, with commas\n"
    "  push                the same frames from a bare PUSH to a PULL, without a server\n\n"
    "  --clients N         connections [1]\n"
    "  --points N          the length of a transform [1024]\n"
    "  --rows N            transforms in a call or a frame [1]\n"
    "  --window N          calls in flight on each ZeroMQ connection [1]\n"
    "  --warm-ms N         calls before the measurement [200]\n"
    "  --measure-ms N      [1000]\n"
    "  --bytes N           of a transfer [1073741824]\n"
    "  --rounds N          transfers after the first, of which the median counts [3]";

struct thread {
    pthread_t handle;
    void (*work)(void *context, long index);
    void *context;
    long index;
};

void fail(const char *format, ...)
{
    va_list args;

    flockfile(stderr);
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    _Exit(EXIT_FAILURE);
}

void *allocate(size_t size_bytes)
{
    void *memory = calloc(1, size_bytes);

    if (!memory)
        fail("no memory for %zu bytes", size_bytes);
    return memory;
}

static void *begin_thread(void *context)
{
    const struct thread *thread = context;

    thread->work(thread->context, thread->index);
    return NULL;
}

void run_threads(long count, void (*work)(void *context, long index), void *context)
{
    struct thread *threads = allocate((size_t)count * sizeof *threads);

    for (long i = 0; i < count; i++) {
        threads[i] = (struct thread){.work = work, .context = context, .index = i};
        if (pthread_create(&threads[i].handle, NULL, begin_thread, &threads[i]) != 0)
            fail("cannot start %ld threads", count);
    }
    for (long i = 0; i < count; i++)
        pthread_join(threads[i].handle, NULL);
    free(threads);
}

static int compare_samples(const void *a, const void *b)
{
    const double first = *(const double *)a, second = *(const double *)b;

    return (first > second) - (first < second);
}

double quantile(double *samples, size_t count, double fraction)
{
    qsort(samples, count, sizeof *samples, compare_samples);
    return samples[(size_t)(fraction * (double)count)];
}

double now_s(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void read_flags(int argc, char **argv, struct settings *settings)
{
    static const struct option flags[] = {
        {"clients", required_argument},
        {"points", required_argument},
        {"rows", required_argument},
        {"window", required_argument},
        {"bytes", required_argument},
        {"rounds", required_argument},
        {"warm-ms", required_argument},
        {"measure-ms", required_argument},
        {0},
    };
    long *const members[] = {&settings->clients, &settings->points,     &settings->rows,
                             &settings->window,  &settings->size_bytes, &settings->rounds,
                             &settings->warm_ms, &settings->measure_ms};

    for (int index = 0, found; (found = getopt_long(argc, argv, "", flags, &index)) != -1;) {
        char *end;

        if (found != 0)
            fail("%s", usage);
        *members[index] = strtol(optarg, &end, 10);
        if (*end || *members[index] < 1)
            fail("--%s takes a positive whole number, not \"%s\"", flags[index].name, optarg);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int address_count;
        void (*measure)(const struct settings *settings);
    } modes[] = {
        {"http", 1, measure_http_calls}, {"zmq", 1, measure_zmq_calls},
        {"echo", 0, measure_zmq_echo},   {"transfer", 1, measure_transfers},
        {"tcp", 0, measure_raw_tcp},     {"pipeline", 1, measure_pipelines},
        {"push", 0, measure_raw_push},
    };
    struct settings settings = {.clients = 1,
                                .points = 1024,
                                .rows = 1,
                                .window = 1,
                                .size_bytes = GIB,
                                .rounds = 3,
                                .warm_ms = 200,
                                .measure_ms = 1000};
    struct rlimit descriptors;

    read_flags(argc, argv, &settings);
    signal(SIGPIPE, SIG_IGN);
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        if (argc - optind == 1 + modes[i].address_count &&
            strcmp(argv[optind], modes[i].name) == 0) {
            settings.address = argv[optind + 1];
            modes[i].measure(&settings);
            return EXIT_SUCCESS;
        }
    fail("%s", usage);
}
