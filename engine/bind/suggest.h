/* Finds the known name that a misspelt one meant, if any is a plausible slip. */
#pragma once

/* Start with only `given` set, and offer each known name. `nearest` may stay NULL. */
struct suggestion {
    const char *given;
    const char *nearest;
    int distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *known);
