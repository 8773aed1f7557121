#include "server/base/quantity.h"

#include <stdlib.h>
#include <strings.h>

const struct unit count_units[] = {{"", 1}, {0}};
const struct unit share_units[] = {{"%", 0.01}, {0}};
const struct unit time_units[] = {
    {"", 1e3}, {"ms", 1}, {"s", 1e3}, {"m", 6e4}, {"min", 6e4}, {"h", 36e5}, {0},
};
const struct unit size_units[] = {
    {"", 1},
    {"B", 1},
    {"K", 0x1p10},
    {"M", 0x1p20},
    {"G", 0x1p30},
    {"T", 0x1p40},
    {"Ki", 0x1p10},
    {"Mi", 0x1p20},
    {"Gi", 0x1p30},
    {"Ti", 0x1p40},
    {"KiB", 0x1p10},
    {"MiB", 0x1p20},
    {"GiB", 0x1p30},
    {"TiB", 0x1p40},
    {"KB", 1e3},
    {"MB", 1e6},
    {"GB", 1e9},
    {"TB", 1e12},
    {0},
};

bool quantity_read(const char *text, const struct unit *units, double *quantity)
{
    char *suffix;
    const double number = strtod(text, &suffix);

    for (const struct unit *unit = units; suffix != text && unit->suffix; unit++)
        if (strcasecmp(suffix + (*suffix == ' '), unit->suffix) == 0) {
            *quantity = number * unit->factor;
            return *quantity > -0x1p60 && *quantity < 0x1p60;
        }
    return false;
}
