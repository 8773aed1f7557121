/* Numbers with units, as an operator writes them: 8GiB, 250ms, 90%. Any thread may call. */
#pragma once

#include <stdbool.h>

struct unit {
    const char *suffix; /* NULL ends a list */
    double factor;
};

/* Times come out in milliseconds, and sizes in bytes. */
extern const struct unit count_units[], share_units[], time_units[], size_units[];

/* A quantity that is accepted fits an int64_t. */
bool quantity_read(const char *text, const struct unit *units, double *quantity);
