#include <math.h>

#include "formats/float16.h"
#include "tests/support/testing.h"

/* Both in a vector and left over. */
static uint16_t narrow(float value)
{
    enum { COUNT = 9 };
    uint16_t halves[COUNT];
    hr_to_float16((const float[COUNT]){value, [COUNT - 1] = value}, COUNT, halves);
    assert_int_equal(halves[0], halves[COUNT - 1]);
    return halves[0];
}

static void known_values(void **state)
{
    (void)state;
    assert_int_equal(narrow(1), 0x3c00);
    assert_int_equal(narrow(-2), 0xc000);
    assert_int_equal(narrow(-0.0F), 0x8000);
    assert_int_equal(narrow(0x1p-24F), 1);
    assert_int_equal(narrow(0x1p-149F), 0);
    assert_int_equal(narrow(65504), 0x7bff);
    assert_int_equal(narrow(nextafterf(65520, 0)), 0x7bff);
    assert_int_equal(narrow(65520), 0x7c00);
    assert_int_equal(narrow(-1e30F), 0xfc00);
    assert_int_equal(narrow(INFINITY), 0x7c00);
    assert_int_equal(narrow(NAN), 0x7e00);
    assert_int_equal(narrow(-NAN), 0x7e00);
    assert_int_equal(narrow(nanf("0x3fffff")), 0x7e00);
    assert_true(isnan(hr_from_float16(0x7e00)));
    assert_true(hr_from_float16(0xfc00) == -INFINITY);
}

/* Long enough to run as vectors, with some left over. */
static void every_boundary_rounds_to_nearest_even(void **state)
{
    (void)state;
    enum { COUNT = 43 };
    for (uint16_t below = 0; below < 0x7bff; below++) {
        float exact = (float)hr_from_float16(below);
        float middle = (exact + (float)hr_from_float16(below + 1)) / 2;
        const float cases[] = {exact, nextafterf(middle, 0), middle, nextafterf(middle, INFINITY)};
        const int expected[] = {below, below, below + below % 2, below + 1};
        float values[COUNT];
        uint16_t halves[COUNT];
        for (int i = 0; i < COUNT; i++)
            values[i] = i % 8 < 4 ? cases[i % 4] : -cases[i % 4];
        hr_to_float16(values, COUNT, halves);
        for (int i = 0; i < COUNT; i++)
            assert_int_equal(halves[i], expected[i % 4] | (i % 8 < 4 ? 0 : 0x8000));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_values),
        cmocka_unit_test(every_boundary_rounds_to_nearest_even),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
