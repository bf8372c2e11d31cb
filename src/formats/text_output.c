#include "formats/text_output.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"

enum { MOST_NUMBER_BYTES = 48, MOST_PLACES = 22 };

/* All that a double holds exactly. */
static const double powers_of_ten[MOST_PLACES + 1] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

void hr_put_words(hr_bytes *out, const char *words)
{
    hr_put(out, words, strlen(words));
}

/* Writes backwards from `end`, and returns the first digit's place. */
static char *digits_before(char *end, uint64_t number)
{
    for (; number >= 100; number /= 100) {
        unsigned pair = (unsigned)(number % 100);
        *--end = (char)('0' + pair % 10);
        *--end = (char)('0' + pair / 10);
    }
    if (number >= 10)
        *--end = (char)('0' + number % 10);
    *--end = (char)('0' + (number >= 10 ? number / 10 : number));
    return end;
}

static void put_whole(hr_bytes *out, bool negative, uint64_t magnitude)
{
    char text[MOST_NUMBER_BYTES], *end = text + sizeof text;
    char *start = digits_before(end, magnitude);
    if (negative)
        *--start = '-';
    hr_put(out, start, (size_t)(end - start));
}

void hr_put_signed(hr_bytes *out, int64_t number)
{
    put_whole(out, number < 0, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void hr_put_unsigned(hr_bytes *out, uint64_t number)
{
    put_whole(out, false, number);
}

/* digits / 10^places, where places is at least 1. */
static void put_decimal(hr_bytes *out, bool negative, uint64_t digits, int places)
{
    char text[MOST_NUMBER_BYTES], *end = text + sizeof text;
    memset(text, '0', sizeof text);
    char *start = digits_before(end, digits), *point = end - places - 1;
    start = HR_MIN(start, point);
    for (char *moved = start; moved <= point; moved++)
        moved[-1] = *moved;
    *point = '.';
    start--;
    if (negative)
        *--start = '-';
    while (end > point + 2 && end[-1] == '0')
        end--;
    hr_put(out, start, (size_t)(end - start));
}

static void put_by_printf(hr_bytes *out, double number, int digits)
{
    char text[MOST_NUMBER_BYTES];
    snprintf(text, sizeof text, "%.*g", digits, number);
    hr_put_words(out, isnan(number) ? "nan" : text);
}

/* The power of ten of the first digit, or one less. */
static int leading_power(double magnitude)
{
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    int twos = (int)(bits >> 52) - 1023;
    return (twos * 78913 + (400 << 18)) / (1 << 18) - 400; /* 78913 / 2^18 is log10(2) */
}

/* Such a double would round to either of two floats, depending on the digits it came from. */
static bool is_between_floats(double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return (bits & ((1U << 29) - 1)) == 1U << 28;
}

/* The quotient of two exact doubles is rounded as a parser rounds that decimal, so one division
 * tells whether some digits read back. */
void hr_put_float(hr_bytes *out, float number)
{
    double magnitude = fabs((double)number);
    int power = magnitude == 0 ? 0 : leading_power(magnitude);
    for (int places = HR_MAX(5 - power, 1); power < 14 && places <= MOST_PLACES; places++) {
        int64_t digits = (int64_t)(magnitude * powers_of_ten[places] + 0.5);
        double read_back = (double)digits / powers_of_ten[places];
        if ((float)read_back == (float)magnitude && !is_between_floats(read_back)) {
            put_decimal(out, signbit(number), (uint64_t)digits, places);
            return;
        }
    }
    put_by_printf(out, (double)number, 9);
}

void hr_put_double(hr_bytes *out, double number)
{
    const double exact_below = 9007199254740992.0, seventeen_digits = 1e16;
    double magnitude = fabs(number);
    int power = magnitude == 0 ? 0 : leading_power(magnitude);
    for (int places = HR_MAX(13 - power, 1); power < 14 && places <= MOST_PLACES; places++) {
        double scale = powers_of_ten[places], scaled = magnitude * scale;
        int64_t digits = (int64_t)scaled;
        digits += llrint((scaled - (double)digits) + fma(magnitude, scale, -scaled));
        if (scaled > seventeen_digits ||
            (scaled < exact_below && (double)digits / scale == magnitude)) {
            put_decimal(out, signbit(number), (uint64_t)digits, places);
            return;
        }
    }
    put_by_printf(out, number, 17);
}

void hr_put_json_text(hr_bytes *out, const char *text)
{
    hr_bytes valid = {0};
    hr_put_as_utf8(&valid, text);
    HR_PUSH(*out, '"');
    for (const unsigned char *next = valid.items; *next; next++) {
        char escaped[sizeof "\\u0000"];
        if (*next < ' ' || *next == '"' || *next == '\\')
            hr_put(out, escaped, (size_t)snprintf(escaped, sizeof escaped, "\\u%04x", *next));
        else
            HR_PUSH(*out, *next);
    }
    HR_PUSH(*out, '"');
    free(valid.items);
}

void hr_put_csv_text(hr_bytes *out, const char *text)
{
    char first = text[strspn(text, " \n")];
    /* Some spreadsheets split lines at semicolons or tabs. */
    bool quoted = strpbrk(text, ",;\t\"\r\n") != NULL;
    if (quoted)
        HR_PUSH(*out, '"');
    if (first && strchr("=+-@\t\r", first))
        HR_PUSH(*out, '\'');
    for (; *text; text++) {
        if (*text == '"')
            HR_PUSH(*out, '"');
        HR_PUSH(*out, (unsigned char)*text);
    }
    if (quoted)
        HR_PUSH(*out, '"');
}

hr_status hr_text_file_open(hr_text_file *file, const char *path, hr_error *error)
{
    *file = (hr_text_file){path, fopen(path, "we")};
    return file->file ? HR_OK : hr_output_failed(error, "write", path);
}

hr_status hr_text_file_write(hr_text_file *file, hr_bytes *text, hr_error *error)
{
    size_t size = text->count;
    text->count = 0;
    if (size > 0 && fwrite(text->items, 1, size, file->file) != size)
        return hr_output_failed(error, "write", file->path);
    return HR_OK;
}

hr_status hr_text_file_close(hr_text_file *file, hr_status status, hr_error *error)
{
    if (file->file && fclose(file->file) != 0 && status == HR_OK)
        status = hr_output_failed(error, "write", file->path);
    file->file = NULL;
    return status;
}
