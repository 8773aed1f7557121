#include "engine/pipelines/pipelines.h"

#include "engine/commands/command.h"

static struct value *serve_open(const struct command_call *call, struct error *err)
{
    return pipelines_open(call->engine->pipelines, call->request, call->call.args, err);
}

static struct value *serve_list(const struct command_call *call, struct error *err)
{
    struct value *result = value_new(call->arena, VALUE_OBJECT);

    (void)err;
    value_set(result, "pipelines", pipelines_list(call->engine->pipelines, call->request));
    return result;
}

static struct value *serve_close(const struct command_call *call, struct error *err)
{
    const struct pipeline_args *args = call->call.args;

    return pipelines_close(call->engine->pipelines, call->request, args->name, err);
}

#define NAME_PARAM                                                                                 \
    PARAM(pipeline_args, name, PARAM_NAME), .access = ACCESS_WRITES, .required = true,             \
                                            .doc = "The pipeline's."
#define ENDPOINT_PARAM                                                                             \
    PARAM(port_args, endpoint, PARAM_STRING), .required = true,                                    \
                                              .doc = "One of `--pipeline-endpoints`."
#define BIND_PARAM PARAM(port_args, bind, PARAM_BOOL), .doc = "Listen there, instead of connecting."

static const struct param source_params[] = {
    {ENDPOINT_PARAM},
    {PARAM(port_args, type, PARAM_ENUM), .choices = source_types, .doc = "The server's socket."},
    {BIND_PARAM},
    {0},
};

static const struct param sink_params[] = {
    {ENDPOINT_PARAM},
    {PARAM(port_args, type, PARAM_ENUM), .choices = sink_types, .doc = "The server's socket."},
    {BIND_PARAM},
    {0},
};

static const struct param open_params[] = {
    {NAME_PARAM},
    {PARAM(pipeline_args, function, PARAM_NAME), .access = ACCESS_READS_FUNCTION, .required = true,
     .doc = "It runs on each block, and is taken as it is now."},
    {PARAM(pipeline_args, input, PARAM_STRING),
     .doc = "The input that takes the blocks. By default, the first."},
    {PARAM(pipeline_args, dtype, PARAM_DTYPE), .required = true, .doc = "That of a block."},
    {PARAM(pipeline_args, shape, PARAM_INTS), .required = true, AT_LEAST(1),
     .doc = "That of a block."},
    {PARAM(pipeline_args, args, PARAM_ANY), .access = ACCESS_READS,
     .doc = "An object with the function's other inputs, and keys such as `device` and `ttl`."},
    {PARAM(pipeline_args, out, PARAM_ANY), .access = ACCESS_WRITES,
     .doc = "Names to keep results under after each block, as in a call."},
    {PARAM(pipeline_args, source, PARAM_OBJECT), .fields = source_params, .required = true,
     .doc = "Where the frames come from."},
    {PARAM(pipeline_args, sink, PARAM_OBJECT), .fields = sink_params,
     .doc = "Where the first result that `out` does not keep goes, a frame for each block."},
    {0},
};

static const struct param close_params[] = {{NAME_PARAM}, {0}};

const struct command pipeline_commands[] = {
    {{"pipeline_open", "Run a function on a stream of bare ZeroMQ frames.",
      "{\"name\": \"dish1\", \"function\": \"spectrum\", \"dtype\": \"complex64\", "
      "\"shape\": [64, 4096], \"source\": {\"endpoint\": \"tcp://127.0.0.1:5555\"}, "
      "\"sink\": {\"endpoint\": \"tcp://127.0.0.1:5556\", \"type\": \"pub\", \"bind\": true}}",
      open_params, sizeof(struct pipeline_args)},
     serve_open,
     ROLE_ADMIN},
    {{"pipeline_list", "List the pipelines, with their states, counts and last errors.", "{}",
      (const struct param[]){{0}}, 0},
     serve_list},
    {{"pipeline_close", "End a pipeline, and drop the blocks that are under way.",
      "{\"name\": \"dish1\"}", close_params, sizeof(struct pipeline_args)},
     serve_close,
     ROLE_ADMIN},
    {{0}},
};
