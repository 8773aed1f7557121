#include "ops/linalg/subscripts.h"

#include <inttypes.h>
#include <string.h>

#include "ops/base/arguments.h"

/* In the order in which an output that is left out has them. */
static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

int labels_find(const struct labels *labels, int label)
{
    for (int i = 0; i < labels->count; i++)
        if (labels->items[i] == label)
            return i;
    return -1;
}

/* The subscripts of one array, as they are written. */
struct written {
    struct labels letters;
    int ellipsis; /* how many letters come before it, or -1 */
};

/* Stops at a comma, an arrow or the end. */
static bool read_written(struct call *call, const char **text, struct written *written)
{
    *written = (struct written){.ellipsis = -1};
    for (; **text && **text != ',' && strncmp(*text, "->", 2) != 0; ++*text) {
        const char *letter = strchr(letters, **text);

        if (letter && written->letters.count == MAX_DIMS)
            return call_refuse(call, "subscripts", "an array has at most %d subscripts", MAX_DIMS);
        if (letter) {
            written->letters.items[written->letters.count++] = (int)(letter - letters);
        } else if (strncmp(*text, "...", 3) == 0 && written->ellipsis < 0) {
            written->ellipsis = written->letters.count;
            *text += 2;
        } else if (**text != ' ') {
            return call_refuse(
                call, "subscripts",
                "the subscripts of an array are letters from A to z, and at most one "
                "\"...\", as in \"ij,...jk->...ik\"");
        }
    }
    return true;
}

/* The axes of every "..." have their labels counted from the last, as broadcasting counts. */
static struct labels spell_out(const struct written *written, int unnamed_count)
{
    struct labels labels = {0};

    for (int i = 0; i <= written->letters.count; i++) {
        for (int j = unnamed_count; i == written->ellipsis && j > 0; j--)
            labels.items[labels.count++] = LABEL_COUNT - j;
        if (i < written->letters.count)
            labels.items[labels.count++] = written->letters.items[i];
    }
    return labels;
}

static bool take_lengths(struct call *call, struct subscripts *subscripts, int operand,
                         const struct shape *shape)
{
    const struct labels *labels = &subscripts->inputs[operand];

    for (int i = 0; i < labels->count; i++) {
        const int label = labels->items[i];
        const int64_t own = shape->dims[i], first = shape->dims[labels_find(labels, label)];
        int64_t *length = &subscripts->lengths[label];

        if (own != first || (own != 1 && *length != 1 && own != *length))
            return call_refuse(call, "operands",
                               "\"%.*s\" has length %" PRId64
                               " on axis %d of operand %d, and %" PRId64 " before that",
                               label < LETTER_COUNT ? 1 : 3,
                               label < LETTER_COUNT ? &letters[label] : "...", own, i, operand,
                               own != first ? first : *length);
        if (own != 1)
            *length = own;
    }
    return true;
}

/* What the inputs hold, all together. */
struct tally {
    int uses[LETTER_COUNT];
    int unnamed_count; /* the most axes that a "..." stands for */
};

static bool read_input(struct call *call, const char **text, const struct shape *shape, int operand,
                       struct labels *labels, struct tally *tally)
{
    struct written written;

    if (!read_written(call, text, &written))
        return false;
    const int unnamed_count = shape->ndim - written.letters.count;
    if (unnamed_count < 0 || (unnamed_count > 0 && written.ellipsis < 0))
        return call_refuse(call, "subscripts", "operand %d has shape %s, and %d subscripts",
                           operand, shape_format(shape).text, written.letters.count);
    for (int i = 0; i < written.letters.count; i++)
        tally->uses[written.letters.items[i]]++;
    tally->unnamed_count = MAX(tally->unnamed_count, unnamed_count);
    *labels = spell_out(&written, unnamed_count);
    return true;
}

static bool read_output(struct call *call, const char *text, const struct tally *tally,
                        struct written *written)
{
    if (!read_written(call, &text, written))
        return false;
    if (*text)
        return call_refuse(call, "subscripts", "only one array can follow \"->\"");
    if (tally->unnamed_count > 0 && written->ellipsis < 0)
        return call_refuse(call, "subscripts", "the output needs \"...\", as the inputs have it");
    for (int i = 0; i < written->letters.count; i++) {
        const int label = written->letters.items[i];

        if (tally->uses[label] == 0 || labels_find(&written->letters, label) < i)
            return call_refuse(call, "subscripts", "the output has \"%c\"%s", letters[label],
                               tally->uses[label] ? " twice" : ", which no input has");
    }
    return true;
}

/* The letters that are used once. */
static bool imply_output(struct call *call, const struct tally *tally, struct written *written)
{
    *written = (struct written){0};
    for (int label = 0; label < LETTER_COUNT; label++) {
        if (tally->uses[label] != 1)
            continue;
        if (!call_rank_fits(call, written->letters.count + 1, "subscripts"))
            return false;
        written->letters.items[written->letters.count++] = label;
    }
    return true;
}

bool call_subscripts(struct call *call, const char *text, const struct tensor_list *operands,
                     struct subscripts *subscripts)
{
    struct tally tally = {0};
    struct written output;

    if (operands->count < 1 || operands->count > EINSUM_MAX_OPERANDS)
        return call_refuse(call, "operands", "einsum takes 1 to %d operands, not %d",
                           EINSUM_MAX_OPERANDS, operands->count);
    for (int label = 0; label < LABEL_COUNT; label++)
        subscripts->lengths[label] = 1;
    for (int i = 0; i < operands->count; i++) {
        const struct shape *shape = &operands->items[i]->shape;

        if (!read_input(call, &text, shape, i, &subscripts->inputs[i], &tally) ||
            !take_lengths(call, subscripts, i, shape))
            return false;
        if ((*text == ',') != (i + 1 < operands->count))
            return call_refuse(call, "operands",
                               "the subscripts are for %s operands than the %d given",
                               *text == ',' ? "more" : "fewer", operands->count);
        text += *text == ',';
    }
    if (!(*text ? read_output(call, text + 2, &tally, &output)
                : imply_output(call, &tally, &output)) ||
        !call_rank_fits(call, output.letters.count + tally.unnamed_count, "subscripts"))
        return false;
    subscripts->output = spell_out(&output, tally.unnamed_count);
    return true;
}
