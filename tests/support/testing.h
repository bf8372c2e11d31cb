/* cmocka, and what most tests need beside it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

/* Both expect an hr_error named `error` in scope. */
#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if ((call) != HR_OK)                                                                       \
            fail_msg("%s: %s", #call, error.text);                                                 \
    } while (0)

#define assert_fails(call, status, words)                                                          \
    do {                                                                                           \
        assert_int_equal(call, status);                                                            \
        assert_contains(error.text, words);                                                        \
    } while (0)

void assert_contains(const char *text, const char *words);

/* cmocka 1 and 2 have no name for this in common. */
#define assert_between(value, least, most)                                                         \
    do {                                                                                           \
        long found_value = (long)(value);                                                          \
        if (found_value < (least) || found_value > (most))                                         \
            fail_msg("%s is %ld", #value, found_value);                                            \
    } while (0)

/* Set-up and tear-down that run a test inside a new, empty current folder. */
int enter_scratch_folder(void **state);
int leave_scratch_folder(void **state);
#define scratch_test(test)                                                                         \
    cmocka_unit_test_setup_teardown(test, enter_scratch_folder, leave_scratch_folder)

/* Makes the file's folders too. */
void write_file(const char *path, const void *data, size_t size);
void write_text_file(const char *path, const char *text);

/* NUL-terminated, for the caller to free; `size` may be NULL. */
char *read_file(const char *path, size_t *size);

/* A path below the real data (HARROW_DATA, or shared/data beside the checkout), for the caller to
 * free. Skips the test if it is not there. */
char *real_data_or_skip(const char *relative);
