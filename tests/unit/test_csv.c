/* The CSV reader: exact numbers, files as people save them, and what it refuses. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "formats/csv/csv.h"
#include "tests/support/testing.h"

enum { MOST_ROWS = 16 };

static hr_error error;

/* In each place of a vector and after it, among cells that must not be affected. */
static bool parses_padded(const char *text, double *value)
{
    enum { CELLS = 5 };
    static const char neighbour[] = "7777777777777777,-1.25,";
    static size_t place;
    place = (place + 1) % CELLS;
    char padded[160], *begin = stpcpy(padded, neighbour);
    hr_csv_cell cells[CELLS];
    for (size_t i = 0; i < CELLS; i++)
        cells[i] = i == place ? (hr_csv_cell){begin, stpcpy(begin, text)}
                              : (hr_csv_cell){begin - 6, begin - 1};
    double values[CELLS];
    uint64_t left = hr_csv_padded_numbers(cells, CELLS, '.', values);
    for (size_t i = 0; i < CELLS; i++)
        assert_true(i == place || (values[i] == -1.25 && !(left >> i & 1)));
    *value = values[place];
    return left == 0;
}

static void assert_as_strtod(const char *text)
{
    double value = 0, expected = strtod(text, NULL);
    assert_true(hr_csv_plain_number((hr_csv_cell){text, text + strlen(text)}, '.', &value));
    double fast = 0;
    assert_true(parses_padded(text, &fast));
    assert_memory_equal(&fast, &value, sizeof value);
    if (value != expected || signbit(value) != signbit(expected))
        fail_msg("%s gave %a, not %a", text, value, expected);
}

static void numbers_have_the_bits_of_strtod(void **state)
{
    (void)state;
    static const char *const hard[] = {"0",
                                       "-0.0",
                                       "+.5",
                                       "5.",
                                       "9007199254740993",
                                       "9007199254740992.5",
                                       "4503599627370497.5",
                                       "4503599627370496.501",
                                       "18446744073709551616",
                                       "9999999999999999999",
                                       "1e23",
                                       "1E-27",
                                       "4.9e-324",
                                       "1e400",
                                       "1e-99999999999999999999",
                                       "0.00000000000000000000",
                                       "0.000123456789012345678",
                                       "1.00000000000000011102230246251565404236316680908203126"};
    for (size_t i = 0; i < HR_COUNT_OF(hard); i++)
        assert_as_strtod(hard[i]);
    hr_random random = {1};
    for (int i = 0; i < 200000; i++) {
        char text[80];
        int digits = (int)hr_random_below(&random, 21);
        double value =
            ldexp(hr_random_between(&random, -1, 1), (int)hr_random_below(&random, 90) - 40);
        snprintf(text, sizeof text,
                 i % 3 == 0   ? "%.*f"
                 : i % 3 == 1 ? "%.*g"
                              : "%.*e",
                 digits, value);
        assert_as_strtod(text);
    }
    static const char *const wrong[] = {"",    "-",   ".",   "e5", "1e", "1e+",  "1.2.3",     "-.",
                                        "1-2", "--1", "1..", "1:", "/1", "0x10", "1.2345678x"};
    for (size_t i = 0; i < HR_COUNT_OF(wrong); i++) {
        double value;
        assert_false(
            hr_csv_plain_number((hr_csv_cell){wrong[i], strchr(wrong[i], 0)}, '.', &value));
        assert_int_equal(parses_padded(wrong[i], &value), !*wrong[i]);
    }
}

/* Reads a.csv, and leaves the named column's values in `values` as text. */
static hr_status read_column(char decimal, const char *name, char *values, hr_csv_flaws *flaws)
{
    hr_csv_reader *reader = NULL;
    double numbers[MOST_ROWS];
    hr_csv_target target = {HR_CSV_NONE, numbers};
    size_t rows = 0;
    hr_status status = hr_csv_open("a.csv", decimal, &reader, &error);
    if (status == HR_OK)
        status = hr_csv_find(hr_csv_columns_of(reader), name, &target.column, &error);
    if (status == HR_OK && target.column == HR_CSV_NONE)
        status = HR_FAIL(&error, HR_BAD_INPUT, "no such column");
    if (status == HR_OK)
        status = hr_csv_read(reader, &target, 1, MOST_ROWS, &rows, &error);
    for (size_t i = 0; i < rows; i++)
        values += sprintf(values, "%s%.10g", i ? " " : "", numbers[i]);
    *flaws = hr_csv_flaws_of(reader);
    hr_csv_close(reader);
    return status;
}

static hr_csv_flaws assert_gives(const char *text, const char *name, const char *expected)
{
    char values[512] = "";
    hr_csv_flaws flaws;
    if (text)
        write_text_file("a.csv", text);
    if (read_column(0, name, values, &flaws) != HR_OK)
        fail_msg("%s\n%s", text ? text : "a.csv", error.text);
    if (strcmp(values, expected) != 0)
        fail_msg("%s\ngave %s, not %s", text ? text : "a.csv", values, expected);
    return flaws;
}

static void assert_refused(const char *text, const char *words)
{
    char values[512];
    hr_csv_flaws flaws;
    write_text_file("a.csv", text);
    assert_fails(read_column(0, "eye_x", values, &flaws), HR_BAD_INPUT, words);
}

static void saved_forms_give_the_clean_result(void **state)
{
    (void)state;
    static const char *const forms[] = {
        "eye_x,eye_y\n1.5,2\n,3\n-1200.25,4\n",
        "x_eye,y_eye\n1.5,2\nNaN,3\n-1200.25,4",
        "eye.x,eye.y,eye.score\n1.5,2,1\nNA,3,1\n-1.20025E+03,4,1\n",
        "\ufeffEYE_X;Eye_Y\r\n1,5;2\r\n#N/A;3\r\n-1.200,25;4\r\n",
        "eye_x\teye_y\r1,5\t2\r\t3\r\u22121\u00a0200,25\t4\r",
        "\"eye_x\",\"eye_y\"\r\r\n\"1,5\",\"2\"\r\r\n\"\",\"3\"\r\r\n\"-1200,25\",\"4\"\r\r\n",
        " eye x , eye y \n 1.5 , 2\n  , 3\n \"-1,200.25\", 4\n",
        "Mouse 3, day 2, 5\" arena\nfps,30\n\neye_x,eye_y\n\n1.5,2\n\n,3\n-1200.25,4\n\n\n",
        "sep=;\nTrial 1;;\n;;\neye_x;eye_y;\n1.5;2;\n;3;\n-1200.25;4;\n",
        "Mouse 3, day 2, left\nframe;eye_x;eye_y\n0;1,5;2,5\n1;;3,5\n2;-1200,25;4,5\n",
        ",note,eye_x,eye_y\n0,\"a, \"\"b\"\"\nc\",1.5,2\n1,,,3\n# paused\n2,d,-1200.25,4\n,,,\n",
        "a;b;c;eye_x;eye_y\n1,5;1,5;1,5;1,5;2,5\n1,5;1,5;1,5;;2,5\n1,5;1,5;1,5;-1200,25;2,5\n",
        "a\tb\teye_x\teye_y\nu\t1,5\t1,5\t2,5\nv\t1,5\t\t2,5\nw\t1,5\t-1200,25\t2,5\n",
        "note,eye_x,eye_y\na;1;b,1.5,2\nc;2;d,,3\ne;3;f,-1200.25,4\n",
        "Saved;2024-01-02\nfps;30\neye_x;eye_y\n1,5;2\n;3\n-1200,25;4\n",
        "Mouse 3, day 2\n\"\";\"eye_x\"\n\"0\";\"1,5\"\n\"1\";\"\"\n\"2\";\"-1200,25\"\n",
        "# eye_x,eye_y\n1.5,2\nnan,3\n-1200.25,4\n",
        "eye_x\n1,5\n\n-1200,25\n\n",
        ("scorer,a,a.1,a.2\nbodyparts,Eye,Eye,Eye\ncoords,x,y,likelihood\n0,1.5,2,1\n,,,\n"
         "2,-1200.25,4,1\n"),
        ("Title\nSCORER;a;;\nINDIVIDUALS;1;;\nBODYPARTS;EYE;;\nCOORDS;X;Y;LIKELIHOOD\nframe;;;\n"
         "0;1,5;2;1\n1;;;\n2;-1200,25;4;1\n"),
    };
    for (size_t i = 0; i < HR_COUNT_OF(forms); i++)
        assert_gives(forms[i], "eye_x", "1.5 nan -1200.25");
    static const uint16_t wide[] = u"\ufeffb\t\u00e4\U0001f42d\r\n1\t2.5\r\n";
    write_file("a.csv", wide, sizeof wide - sizeof *wide);
    assert_gives(NULL, "\u00e4\U0001f42d", "2.5");
}

static void an_empty_row_keeps_its_place(void **state)
{
    (void)state;
    assert_gives("a,b\n,\n1,2\n,\n\n3,4\n,\n", "a", "nan 1 nan 3 nan");
    assert_gives("a\n1\n\"\"\n2\n\"\"\n", "a", "1 nan 2 nan");
    assert_gives("frame,a\n0,1\n,\n2,3\n\n4,5\n5,\n", "a", "1 nan 3 nan 5 nan");
    assert_gives("frame,a\n,\n0,1\n,\n\n1,2\n,\n,\n", "a", "1 2");
}

static void short_lines_are_reported(void **state)
{
    (void)state;
    hr_csv_flaws flaws = assert_gives("a,b,c\n1,2,3\n4\n5,6,7\n8,9", "b", "2 nan 6");
    assert_int_equal(flaws.first_short_line, 3);
    assert_int_equal(flaws.cut_line, 5);
}

static void individuals_are_told_apart(void **state)
{
    (void)state;
    static const char file[] = "scorer,s,s,s,s,s,s\nindividuals,a,a,b,b,single,single\n"
                               "bodyparts,eye,eye,eye,eye,dish,dish\ncoords,x,y,x,y,x,y\n"
                               "0,1,2,3,4,5,6\n";
    assert_gives(file, "b_eye_x", "3");
    assert_gives(file, "A.Eye_y", "2");
    assert_gives(file, "dish_y", "6");
    assert_refused(file, "'a_eye_x', or column 4, 'b_eye_x'");
}

static void doubtful_marks_need_the_option(void **state)
{
    (void)state;
    assert_gives("a;b\n188,547;1\n200;1\n", "a", "188.547 200");
    assert_gives("a\tb\n188,547\t1\n200\t0,5\n", "a", "188.547 200");
    assert_refused("eye_x;b\n1.234;1\n987;1\n", "line 2: '1.234' in column 1, 'eye_x', could have");
    assert_refused("eye_x,b\n987,1\n\"1,234\",1\n", "set `decimal`");
    char values[64];
    hr_csv_flaws flaws;
    assert_ok(read_column('.', "eye_x", values, &flaws));
    assert_string_equal(values, "987 1234");
    assert_ok(read_column(',', "eye_x", values, &flaws));
    assert_string_equal(values, "987 1.234");
    assert_refused("eye_x;b\n1,5;1\n2.5;1\n",
                   "line 3: '2.5' in column 1, 'eye_x', does not go with");
    assert_refused("eye_x;b\n0,5;1\n280.450.836;1\n", "line 3");
}

static void faults_name_their_line(void **state)
{
    (void)state;
    assert_refused("", "it is empty");
    assert_refused("eye_x,eye_y\n\n", "no rows");
    assert_refused("1,2\n3,4\n", "line 1 has values, but no header");
    assert_refused("eye_x,eye_y\n1,2\n\nlost,4\n", "line 4: 'lost' in column 1, 'eye_x', is not a");
    assert_refused("eye_x,eye_y\n1,2\n1,5,2,5\n", "line 3 has more cells than the header's 2");
    assert_refused("eye_x,eye_y\n1,5,2,5\n3,5,4,5\n", "line 2 has more cells");
    assert_refused("eye_x,eye_y\n1,2\n\"3,4\n5,6\n", "line 3 has a quote");
    assert_refused("frame,eye_x\n0,1\n1,2\nTotal,3\n", "line 4: 'Total'");
    assert_refused("eye_x,eye_y\npx,px\n1,2\n", "line 2: 'px'");
    assert_refused("eye_x,eye_x\n1,2\n", "rename one");
}

static void long_files_are_read_across_refills(void **state)
{
    (void)state;
    enum { ROWS = 150000 };
    FILE *file = fopen("a.csv", "w");
    fputs("note,a\r\n", file);
    for (int i = 0; i < ROWS; i++)
        fprintf(file, "\"x,\n%d\",%d.5\r\n", i, i);
    for (int i = 0; i < HR_CSV_LONGEST_LINE; i++)
        fputc('1', file);
    fclose(file);
    hr_csv_reader *reader = NULL;
    double *values = HR_NEW(double, ROWS);
    size_t rows = 0;
    assert_ok(hr_csv_open("a.csv", 0, &reader, &error));
    assert_true(hr_csv_is_text(reader, 0));
    assert_ok(hr_csv_read(reader, &(hr_csv_target){1, values}, 1, ROWS, &rows, &error));
    for (int i = 0; i < ROWS; i++)
        assert_true(values[i] == i + 0.5);
    assert_fails(hr_csv_read(reader, NULL, 0, 1, &rows, &error), HR_BAD_INPUT,
                 "line 300002 is longer");
    hr_csv_close(reader);
    free(values);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_have_the_bits_of_strtod),
        scratch_test(saved_forms_give_the_clean_result),
        scratch_test(an_empty_row_keeps_its_place),
        scratch_test(short_lines_are_reported),
        scratch_test(individuals_are_told_apart),
        scratch_test(doubtful_marks_need_the_option),
        scratch_test(faults_name_their_line),
        scratch_test(long_files_are_read_across_refills),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
