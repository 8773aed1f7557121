#include "engine/pipelines/flow.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <zmq.h>

#include "engine/run/placement.h"

/* Few, because libzmq counts frames and not their bytes. */
enum { QUEUED_SOURCE_FRAMES = 8 };
enum { RETRY_US = 100000, STAGE_COUNT = 3 };

struct flow {
    void *context; /* its own, so that a busy or stuck one delays no other socket */
    struct conveyor filled, computed;
    pthread_t threads[STAGE_COUNT];
    int thread_count;
};

struct block {
    int64_t number;
    struct buffer *input;
    size_t filled_bytes;
    bool has_failed;
    struct error err;
    struct arena arena; /* holds the call's reply */
    const struct value_array *result;
};

static void block_destroy(void *object)
{
    struct block *block = object;

    if (!block)
        return;
    buffer_release(block->input);
    arena_clear(&block->arena);
    free(block);
}

/* A lack of memory loses no data: the stage shows the error, and tries until it can go on. */
static bool must_retry(struct pipeline *pipeline, enum port_side side, bool has_succeeded,
                       int64_t number, const struct error *err)
{
    const bool retries = !has_succeeded && !pipeline->is_closing;

    if (retries)
        pipeline_note_error(pipeline, number, err);
    pipeline->lacks_memory[side] = retries;
    if (retries)
        usleep(RETRY_US);
    return retries;
}

static struct block *create_block(struct pipeline *pipeline, int64_t number, struct error *err)
{
    struct block *block = calloc(1, sizeof *block);

    if (!block) {
        error_no_memory(err);
        return NULL;
    }
    block->number = number;
    block->input =
        engine_create_buffer_at(pipeline->runner.engine, &pipeline->request, pipeline->home,
                                shape_bytes(&pipeline->block.shape, pipeline->block.dtype), err);
    if (block->input)
        return block;
    free(block);
    return NULL;
}

struct intake {
    struct pipeline *pipeline;
    struct block *block; /* that is being filled, or NULL between two */
    int64_t block_count;
};

/* NULL once the pipeline is closing. */
static struct block *begin_block(struct intake *intake)
{
    struct error err;

    do
        intake->block = create_block(intake->pipeline, intake->block_count, &err);
    while (must_retry(intake->pipeline, PORT_SOURCE, intake->block, intake->block_count, &err));
    return intake->block;
}

/* Returns false once the pipeline is closing. A block that has failed still takes its share of the
 * stream, so that the next starts in the right place. */
static bool cut_frame(struct intake *intake, const char *bytes, size_t length)
{
    for (size_t taken; length > 0; bytes += taken, length -= taken) {
        struct block *block = intake->block ? intake->block : begin_block(intake);

        if (!block)
            return false;
        taken = MIN(length, block->input->size_bytes - block->filled_bytes);
        block->has_failed = block->has_failed || !buffer_write(block->input, block->filled_bytes,
                                                               bytes, taken, &block->err);
        block->filled_bytes += taken;
        if (block->filled_bytes < block->input->size_bytes)
            continue;
        if (!conveyor_put(&intake->pipeline->flow->filled, block))
            return false;
        intake->block = NULL;
        intake->block_count++;
    }
    return true;
}

static void *take_in(void *context)
{
    struct intake intake = {context};
    struct port *source = &intake.pipeline->ports[PORT_SOURCE];
    zmq_msg_t frame;

    zmq_msg_init(&frame);
    for (bool goes_on = true; goes_on;) {
        if (zmq_msg_recv(&frame, source->socket, 0) < 0) {
            goes_on = errno == EINTR;
            continue;
        }
        pipeline_count(intake.pipeline, PIPELINE_RECEIVED_BYTES, (int64_t)zmq_msg_size(&frame));
        goes_on = cut_frame(&intake, zmq_msg_data(&frame), zmq_msg_size(&frame));
    }
    zmq_msg_close(&frame);
    block_destroy(intake.block);
    port_hang_up(source);
    return NULL;
}

/* What `out` keeps is an info there. */
static const struct value_array *first_array(const struct value *result)
{
    if (result->kind == VALUE_ARRAY)
        return result->array;
    VALUE_FOR_EACH (item, result)
        if (item->kind == VALUE_ARRAY)
            return item->array;
    return NULL;
}

static bool run_block(struct pipeline *pipeline, struct block *block)
{
    const struct job_runner *runner = &pipeline->runner;
    struct value_array input = pipeline->block;

    input.buffer = block->input;
    const struct request request =
        pipeline_request(pipeline, &block->arena, value_array(&block->arena, &input));
    if (block->has_failed || !engine_is_alive(runner->engine, &block->err) ||
        !buffer_finish_writes(block->input, &block->err))
        return false;
    if (block->arena.exhausted)
        return error_no_memory(&block->err);
    const struct value *reply = runner->dispatch(runner->engine, &request, &block->err);
    /* Of failures in a row only the first is reported, or they could flood the log. */
    if (reply || (!pipeline->last_block_failed && !pipeline->is_closing))
        runner->observe(runner->engine, &request, reply, &block->err);
    block->result = reply ? first_array(value_find(reply, "result")) : NULL;
    return reply != NULL;
}

static void *compute(void *context)
{
    struct pipeline *pipeline = context;
    const bool has_sink = port_exists(&pipeline->ports[PORT_SINK]);

    for (struct block *block; (block = conveyor_take(&pipeline->flow->filled));) {
        if (run_block(pipeline, block)) {
            pipeline->last_block_failed = false;
            pipeline_count(pipeline, PIPELINE_BLOCKS, 1);
        } else if (!pipeline->is_closing) {
            pipeline_note_error(pipeline, block->number, &block->err);
            pipeline->last_block_failed = true;
            pipeline_count(pipeline, PIPELINE_FAILED_BLOCKS, 1);
        }
        buffer_release(block->input);
        block->input = NULL;
        if (!has_sink || !block->result || !conveyor_put(&pipeline->flow->computed, block))
            block_destroy(block);
    }
    return NULL;
}

/* libzmq calls this on its own thread. A buffer on the heap involves no device. */
static void return_loan(void *data, void *buffer)
{
    (void)data;
    buffer_release(buffer);
}

/* The frame counts against the host budget until it has left. */
static bool download(struct pipeline *pipeline, const struct value_array *result, zmq_msg_t *frame,
                     struct error *err)
{
    const size_t size_bytes = shape_bytes(&result->shape, result->dtype);
    struct buffer *copy =
        buffer_create_host(pipeline->runner.engine->pool, size_bytes, PLACE_HEAP, err);

    if (copy && value_array_read(result, 0, copy->data, size_bytes, err) &&
        (zmq_msg_init_data(frame, copy->data, size_bytes, return_loan, copy) == 0 ||
         error_no_memory(err)))
        return true;
    buffer_release(copy);
    return false;
}

static void send_frame(struct pipeline *pipeline, zmq_msg_t *frame)
{
    const int64_t size_bytes = (int64_t)zmq_msg_size(frame);
    int sent;

    while ((sent = zmq_msg_send(frame, pipeline->ports[PORT_SINK].socket, 0)) < 0 &&
           (errno == EAGAIN || errno == EINTR))
        if (errno == EAGAIN && !atomic_exchange(&pipeline->is_stalled, true))
            pipeline_count(pipeline, PIPELINE_STALLS, 1);
    if (sent >= 0) {
        pipeline->is_stalled = false;
        pipeline_count(pipeline, PIPELINE_SENT_BYTES, size_bytes);
    }
    zmq_msg_close(frame);
}

static void *give_out(void *context)
{
    struct pipeline *pipeline = context;

    for (struct block *block; (block = conveyor_take(&pipeline->flow->computed));) {
        zmq_msg_t frame;
        bool has_frame;

        do
            has_frame = download(pipeline, block->result, &frame, &block->err);
        while (must_retry(pipeline, PORT_SINK, has_frame, block->number, &block->err));
        block_destroy(block);
        if (has_frame)
            send_frame(pipeline, &frame);
    }
    port_hang_up(&pipeline->ports[PORT_SINK]);
    return NULL;
}

bool flow_start(struct pipeline *pipeline, struct error *err)
{
    /* The intake is last, so that a flow that fails to start has taken no frame. */
    static void *(*const stages[STAGE_COUNT])(void *) = {give_out, compute, take_in};
    const int64_t frame_bytes = pipeline->runner.engine->limits.frame_bytes;
    struct flow *flow = pipeline->flow = calloc(1, sizeof *flow);

    if (!flow)
        return error_no_memory(err);
    conveyor_init(&flow->filled);
    conveyor_init(&flow->computed);
    flow->context = zmq_ctx_new();
    if (!port_open(&pipeline->ports[PORT_SINK], flow->context, pipeline->queued_results,
                   frame_bytes, err) ||
        !port_open(&pipeline->ports[PORT_SOURCE], flow->context, QUEUED_SOURCE_FRAMES, frame_bytes,
                   err))
        return false;
    for (int *count = &flow->thread_count; *count < STAGE_COUNT; ++*count)
        if (pthread_create(&flow->threads[*count], NULL, stages[*count], pipeline) != 0)
            return error_set(err, ERROR_OVERLOADED, NULL, "cannot start a thread; retry later");
    return true;
}

void flow_stop(struct pipeline *pipeline)
{
    struct flow *flow = pipeline->flow;

    if (!flow || atomic_exchange(&pipeline->is_closing, true))
        return;
    zmq_ctx_shutdown(flow->context);
    conveyor_stop(&flow->filled);
    conveyor_stop(&flow->computed);
}

void flow_destroy(struct pipeline *pipeline)
{
    struct flow *flow = pipeline->flow;

    if (!flow)
        return;
    flow_stop(pipeline);
    for (int i = 0; i < flow->thread_count; i++)
        pthread_join(flow->threads[i], NULL);
    for (int side = 0; side < PORT_SIDES; side++)
        port_close(&pipeline->ports[side]);
    zmq_ctx_term(flow->context);
    conveyor_destroy(&flow->filled, block_destroy);
    conveyor_destroy(&flow->computed, block_destroy);
    free(flow);
    pipeline->flow = NULL;
}
