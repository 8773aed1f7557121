#include "engine/program/statement.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Beyond this, further places would push the cause out of the message. */
enum { MOST_MESSAGE_BYTES = 400 };

static void note_position(int position, struct error *err)
{
    if (err->path_length == 0)
        error_add_detail(err, "step", position);
    int64_t *step = error_detail(err, "step");
    if (step)
        *step = position;
    if (err->path_length < ERROR_MAX_PATH)
        err->path[err->path_length++] = position;
}

void statement_blame(const struct statement *statement, int64_t pass, struct error *err)
{
    const bool is_innermost = err->path_length == 0;
    char step[32] = "", column[32] = "", name[80] = "", iteration[48] = "";

    if (is_innermost && statement->column > 0 && !error_detail(err, "column"))
        error_add_detail(err, "column", statement->column);
    const int64_t *noted = is_innermost ? error_detail(err, "column") : NULL;
    const int64_t at = noted ? *noted : statement->column;
    if (statement->position >= 0) {
        note_position(statement->position, err);
        snprintf(step, sizeof step, "step %d", statement->position);
    }
    if (at > 0)
        snprintf(column, sizeof column, "%scolumn %" PRId64, *step ? ", " : "", at);
    if (statement->op && statement->kind != STATEMENT_ALIAS)
        snprintf(name, sizeof name, *step || *column ? " (%.64s)" : "%.64s", statement->op->name);
    if (pass >= 0 && !error_detail(err, "iteration"))
        error_add_detail(err, "iteration", pass);
    if (pass >= 0)
        snprintf(iteration, sizeof iteration, ", iteration %" PRId64, pass);
    if ((*step || *column || *name) && (is_innermost || strlen(err->message) < MOST_MESSAGE_BYTES))
        error_prefix(err, "%s%s%s%s: ", step, column, name, iteration);
}
