#include "tests/kernels/check.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/device/device.h"

enum { GUARD = 256, MOST_REPORTS = 20 };

void check_case(checker *check, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(check->case_name, sizeof check->case_name, format, arguments);
    va_end(arguments);
    check->cases++;
}

bool check_that(checker *check, const check_path *path, bool holds, const char *format, ...)
{
    if (holds || check->failures++ >= MOST_REPORTS)
        return holds;
    printf("FAILED on %s, %s: ", path->name, check->case_name);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    return false;
}

bool check_is_near(double got, double expected, double tolerance)
{
    return isnan(expected) ? isnan(got) : got == expected || fabs(got - expected) <= tolerance;
}

static void must_succeed(hr_status status, const hr_error *error)
{
    if (status != HR_OK) {
        printf("FAILED: %s\n", error->text);
        exit(EXIT_FAILURE);
    }
}

check_array check_array_make(const check_path *path, const void *contents, size_t bytes)
{
    hr_error error;
    const size_t whole = GUARD + bytes + GUARD;
    char *host = hr_must(hr_alloc_data(whole, 1, &error));
    memset(host, CHECK_POISON, whole);
    if (contents)
        memcpy(host + GUARD, contents, bytes);
    void *data = host;
    if (path->exec.stream) {
        must_succeed(hr_device_alloc(path->exec.stream, whole, &data, &error), &error);
        must_succeed(hr_upload(path->exec.stream, data, host, whole, &error), &error);
    }
    return (check_array){(char *)data + GUARD, host + GUARD, bytes, path};
}

void check_array_fetch(checker *check, check_array *array)
{
    unsigned char *before = (unsigned char *)array->host - GUARD;
    const unsigned char *after = before + GUARD + array->bytes;
    hr_error error;
    if (array->path->exec.stream)
        must_succeed(hr_download(array->path->exec.stream, before, (char *)array->data - GUARD,
                                 GUARD + array->bytes + GUARD, &error),
                     &error);
    bool intact = true;
    for (size_t i = 0; i < GUARD; i++)
        intact = intact && before[i] == CHECK_POISON && after[i] == CHECK_POISON;
    check_that(check, array->path, intact, "wrote outside an array of %zu bytes", array->bytes);
}

void check_array_free(check_array *array)
{
    if (!array->host)
        return;
    if (array->path->exec.stream)
        hr_device_free(array->path->exec.stream, (char *)array->data - GUARD);
    free((char *)array->host - GUARD);
    *array = (check_array){0};
}
