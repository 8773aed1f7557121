#include "engine/bind/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "core/base/util.h"

enum { MAX_COMPARED = 40 };

/* The costs of edits. A wrong consonant or first letter tends to make another word, as `sort` is
 * not `sqrt` and `pinv` is not `inv`. So does a last letter too many, as in `logm` and `sinc`. */
enum { LIKELY = 1, POSSIBLE = 2, UNLIKELY = 3, ANOTHER_WORD = 4 };

static int fold(char letter)
{
    return letter == '-' || letter == '.' ? '_' : tolower((unsigned char)letter);
}

static int cost_of_replacing(int a, int b, bool is_first)
{
    if (a == b)
        return 0;
    if (is_first)
        return ANOTHER_WORD;
    return strchr("aeiouy", a) && strchr("aeiouy", b) ? POSSIBLE : UNLIKELY;
}

static int cost_of_dropping(const char *name, int at)
{
    if (at == 0)
        return ANOTHER_WORD;
    return name[at] == name[at - 1] || fold(name[at]) == '_' ? LIKELY : POSSIBLE;
}

static int cost_of_extra(const char *given, int at)
{
    const int cost = cost_of_dropping(given, at);

    return cost == POSSIBLE && !given[at + 1] ? UNLIKELY : cost;
}

/* Damerau and Levenshtein's distance, with those costs. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length)
{
    int costs[MAX_COMPARED + 1][MAX_COMPARED + 1] = {{0}};

    for (int j = 1; j <= b_length; j++)
        costs[0][j] = costs[0][j - 1] + cost_of_dropping(b, j - 1);
    for (int i = 1; i <= a_length; i++) {
        costs[i][0] = costs[i - 1][0] + cost_of_dropping(a, i - 1);
        for (int j = 1; j <= b_length; j++) {
            const int from = fold(a[i - 1]), to = fold(b[j - 1]);
            int cost = costs[i - 1][j - 1] + cost_of_replacing(from, to, i == 1 && j == 1);

            cost = MIN(cost, costs[i - 1][j] + cost_of_extra(a, i - 1));
            cost = MIN(cost, costs[i][j - 1] + cost_of_dropping(b, j - 1));
            if (i > 1 && j > 1 && from == fold(b[j - 2]) && to == fold(a[i - 2]))
                cost = MIN(cost, costs[i - 2][j - 2] + LIKELY);
            costs[i][j] = cost;
        }
    }
    return costs[a_length][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *known)
{
    const int given_length = (int)strnlen(suggestion->given, MAX_COMPARED);
    const int known_length = (int)strnlen(known, MAX_COMPARED);
    const int longer = MAX(given_length, known_length);
    const int most = longer <= 3 ? LIKELY : longer <= 5 ? POSSIBLE : UNLIKELY;
    const int distance = edit_distance(suggestion->given, given_length, known, known_length);

    if (distance <= most && (!suggestion->nearest || distance < suggestion->distance)) {
        suggestion->nearest = known;
        suggestion->distance = distance;
    }
}
