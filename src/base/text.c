#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *hr_copy(const char *text)
{
    return hr_must(strdup(text));
}

char *hr_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return hr_must(length < 0 ? NULL : text);
}

bool hr_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

void hr_strings_free(hr_strings *strings)
{
    for (size_t i = 0; i < strings->count; i++)
        free(strings->items[i]);
    free(strings->items);
    *strings = (hr_strings){0};
}

static hr_short_text scaled_text(double value, double step, const char *const units[5])
{
    size_t unit = 0;
    for (; value >= 999.5 && unit < 4; unit++)
        value /= step;
    hr_short_text out;
    snprintf(out.text, sizeof out.text, "%.3g%s", value, units[unit]);
    return out;
}

hr_short_text hr_size_text(double bytes)
{
    return scaled_text(bytes, 1024, (const char *const[]){" B", " KiB", " MiB", " GiB", " TiB"});
}

hr_short_text hr_count_text(double count)
{
    return scaled_text(count, 1000, (const char *const[]){"", " k", " M", " G", " T"});
}

hr_short_text hr_duration_text(double seconds)
{
    hr_short_text out;
    int whole = (int)HR_MIN(seconds, 1e9);
    if (whole < 60)
        snprintf(out.text, sizeof out.text, "%.1f s", seconds);
    else if (whole < 3600)
        snprintf(out.text, sizeof out.text, "%d min %02d s", whole / 60, whole % 60);
    else
        snprintf(out.text, sizeof out.text, "%d h %02d min", whole / 3600, whole / 60 % 60);
    return out;
}

const char *hr_plural(size_t count)
{
    return count == 1 ? "" : "s";
}
