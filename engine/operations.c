/* Every operation in one list: those of ops/, programs, the collectives and the commands. */
#include "engine/operations.h"
#include "engine/collectives/collectives.h"
#include "engine/commands/command.h"
#include "engine/program/program_ops.h"
#include "engine/program/step.h"
#include "ops/registry.h"

static struct catalog catalog;

static void add_family(const struct op *family)
{
    for (; family->name; family++)
        catalog_add(&catalog, family);
}

static void build_catalog(void)
{
    static const struct command *const commands[] = {
        array_commands, upload_commands,  file_commands,     job_commands,      device_commands,
        group_commands, catalog_commands, function_commands, pipeline_commands, neighbour_commands};

    for (const struct op *const *family = op_families; *family; family++)
        add_family(*family);
    catalog_add(&catalog, &op_run);
    catalog_add(&catalog, &op_eval);
    add_family(collective_ops);
    add_family(pair_ops);
    catalog_add(&catalog, &op_shard_join);
    catalog_add(&catalog, &command_shard_split.op);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        for (const struct command *command = commands[i]; command->op.name; command++)
            catalog_add(&catalog, &command->op);
    catalog_add(&catalog, &op_function_call);
    catalog_add(&catalog, &op_function_plan);
}

const struct catalog *engine_catalog(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, build_catalog);
    return &catalog;
}

const struct param *engine_common_params(const struct op *op)
{
    static const struct param none[] = {{0}};

    if (op == &op_run)
        return program_params;
    return op->infer || op_takes_program(op) ? call_params : none;
}
