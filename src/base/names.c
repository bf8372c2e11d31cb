#include "base/names.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_COMPARED = 96 };

void hr_names_add(hr_names *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (hr_equal(names->items[i], name))
            return;
    HR_PUSH(*names, name);
}

static bool alike(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The letters to add, drop, change or swap, whatever their case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strnlen(a, LONGEST_COMPARED);
    size_t columns = strnlen(b, LONGEST_COMPARED);
    uint8_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (uint8_t)(i + j);
                continue;
            }
            int best = HR_MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = HR_MIN(best, cost[i - 1][j - 1] + !alike(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                best = HR_MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[rows][columns];
}

static const char *nearest(const char *wrong, const hr_names *names)
{
    const char *best = NULL;
    size_t least = SIZE_MAX;
    size_t length = strnlen(wrong, LONGEST_COMPARED);
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        size_t distance = edit_distance(wrong, name);
        bool is_part = HR_MIN(length, strlen(name)) >= 3 &&
                       (strcasestr(name, wrong) || strcasestr(wrong, name));
        if (distance < least && (distance <= (length + 1) / 3 || is_part)) {
            best = name;
            least = distance;
        }
    }
    return best;
}

hr_advice hr_join_names(const hr_names *names, const char *conjunction)
{
    hr_advice joined = {""};
    for (size_t i = 0; i < names->count; i++) {
        size_t used = strlen(joined.text);
        if (i > 0 && i + 1 == names->count)
            snprintf(joined.text + used, sizeof joined.text - used, " %s %s", conjunction,
                     names->items[i]);
        else
            snprintf(joined.text + used, sizeof joined.text - used, "%s%s", i ? ", " : "",
                     names->items[i]);
    }
    return joined;
}

hr_advice hr_join_words(const char *const *words, const char *conjunction)
{
    hr_names names = {0};
    for (; words && *words; words++)
        hr_names_add(&names, *words);
    hr_advice joined = hr_join_names(&names, conjunction);
    free(names.items);
    return joined;
}

hr_advice hr_advise(const char *wrong, hr_names *names, const char *plural)
{
    hr_advice advice;
    const char *meant = nearest(wrong, names);
    if (meant)
        snprintf(advice.text, sizeof advice.text, "did you mean '%s'?", meant);
    else if (names->count == 0)
        snprintf(advice.text, sizeof advice.text, "there are no %s", plural);
    else
        snprintf(advice.text, sizeof advice.text, "the %.40s are: %.450s", plural,
                 hr_join_names(names, "and").text);
    free(names->items);
    *names = (hr_names){0};
    return advice;
}
