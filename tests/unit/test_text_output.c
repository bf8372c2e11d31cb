#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "formats/text_output.h"
#include "tests/support/testing.h"

static hr_bytes text;

static const char *taken(void)
{
    HR_PUSH(text, 0);
    text.count = 0;
    return (const char *)text.items;
}

#define assert_puts(put, value, expected)                                                          \
    do {                                                                                           \
        put(&text, value);                                                                         \
        assert_string_equal(taken(), expected);                                                    \
    } while (0)

static void numbers_are_short(void **state)
{
    (void)state;
    assert_puts(hr_put_signed, INT64_MIN, "-9223372036854775808");
    assert_puts(hr_put_signed, 0, "0");
    assert_puts(hr_put_unsigned, 100, "100");
    assert_puts(hr_put_unsigned, UINT64_MAX, "18446744073709551615");
    assert_puts(hr_put_float, 0.1F, "0.1");
    assert_puts(hr_put_float, -0.0F, "-0.0");
    assert_puts(hr_put_float, 640, "640.0");
    assert_puts(hr_put_float, 1.25e-7F, "0.000000125");
    assert_puts(hr_put_float, FLT_MAX, "3.40282347e+38");
    assert_puts(hr_put_double, 6632991.37, "6632991.37");
    assert_puts(hr_put_double, 0.1 + 0.2, "0.30000000000000004");
    assert_puts(hr_put_double, -INFINITY, "-inf");
    assert_puts(hr_put_double, -NAN, "nan");
}

static void numbers_read_back_exactly(void **state)
{
    (void)state;
    hr_random random = {7};
    for (int i = 0; i < 300000; i++) {
        int range = i % 8 == 0 ? 1070 : 60;
        double number = i % 5 == 0 ? 1 : hr_random_between(&random, -1, 1);
        number = ldexp(number, (int)hr_random_below(&random, 2 * (uint64_t)range) - range);
        hr_put_double(&text, number);
        assert_true(strtod(taken(), NULL) == number);
        hr_put_float(&text, (float)number);
        const char *written = taken();
        assert_true(strtof(written, NULL) == (float)number);
        assert_true((float)strtod(written, NULL) == (float)number);
    }
}

static void text_stays_text(void **state)
{
    (void)state;
    assert_puts(hr_put_csv_text, "plain - text", "plain - text");
    assert_puts(hr_put_csv_text, "", "");
    assert_puts(hr_put_csv_text, "=1+1", "'=1+1");
    assert_puts(hr_put_csv_text, " @A1", "' @A1");
    assert_puts(hr_put_csv_text, "\t-2", "\"'\t-2\"");
    assert_puts(hr_put_csv_text, "+f(\"a\",1)", "\"'+f(\"\"a\"\",1)\"");
    assert_puts(hr_put_csv_text, "a;=1", "\"a;=1\"");
    assert_puts(hr_put_json_text, "é\"\n\xff", "\"é\\u0022\\u000a\\u005cxff\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_short),
        cmocka_unit_test(numbers_read_back_exactly),
        cmocka_unit_test(text_stays_text),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    free(text.items);
    return failures;
}
