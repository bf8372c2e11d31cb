/* Ascending orders for qsort and bsearch. */
#pragma once

#include <string.h>

static inline int hr_order_doubles(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

/* Of pointers to text. */
static inline int hr_order_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}
