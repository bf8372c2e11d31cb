/* Any bytes as a CSV file give rows or a cause, the same however many are read at once, and any
 * number that the fast parser takes has strtod's bits. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "formats/csv/csv.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_TARGETS = 12, MOST_ROWS = 7 };

static void require(bool promise)
{
    if (!promise)
        abort();
}

static uint64_t bits_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static void compare_numbers(const char *text, size_t size)
{
    for (const char *at = text, *end = text; at < text + size; at = ++end) {
        while (end < text + size && *end != ',' && *end != '\n')
            end++;
        double value = 0, fast[4];
        bool is_number = hr_csv_plain_number((hr_csv_cell){at, end}, '.', &value);
        if (at - text >= HR_CSV_PADDING && end < text + size) {
            hr_csv_cell raw = {at, end}, trimmed = hr_csv_trim(raw);
            double slow = NAN;
            bool is_taken = hr_csv_plain_number(trimmed, '.', &slow) || hr_csv_is_missing(trimmed);
            uint64_t left =
                hr_csv_padded_numbers((hr_csv_cell[]){raw, raw, raw, raw}, 4, '.', fast);
            require(left == (is_taken ? 0 : 15) && bits_of(fast[size % 4]) == bits_of(slow));
        }
        if (!is_number)
            continue;
        char *copy = hr_must(strndup(at, (size_t)(end - at))), *rest = NULL;
        require(bits_of(strtod(copy, &rest)) == bits_of(value) && !*rest);
        free(copy);
    }
}

/* A hash of the values; 0 for a failure. */
static uint64_t read_all(const char *path, size_t most_rows)
{
    hr_error error = {""};
    hr_csv_reader *reader = NULL;
    hr_status status = hr_csv_open(path, 0, &reader, &error);
    const hr_csv_columns *columns = hr_csv_columns_of(reader);
    double values[MOST_TARGETS][MOST_ROWS];
    hr_csv_target targets[MOST_TARGETS];
    size_t count = 0, rows = 1;
    for (size_t i = 0; status == HR_OK && i < HR_MIN(columns->count, MOST_TARGETS); i++) {
        int found = HR_CSV_NONE;
        if (hr_csv_find(columns, columns->items[i].name, &found, &error) == HR_OK)
            require(found == (int)i && columns->items[i].likelihood < (int)columns->count);
        if (!hr_csv_is_text(reader, (int)i)) {
            targets[count] = (hr_csv_target){(int)i, values[count]};
            count++;
        }
    }
    uint64_t hash = 1;
    while (status == HR_OK && rows > 0) {
        status = hr_csv_read(reader, targets, count, most_rows, &rows, &error);
        for (size_t i = 0; status == HR_OK && i < rows * count; i++)
            hash = hash * 1000003 + bits_of(values[i % count][i / count]);
    }
    hr_csv_close(reader);
    require(status == HR_OK || (status == HR_BAD_INPUT && error.text[0]));
    return status == HR_OK ? hash : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    compare_numbers((const char *)data, size);
    int file = memfd_create("csv", MFD_CLOEXEC);
    require(file >= 0 && write(file, data, size) == (ssize_t)size);
    char *path = hr_format("/proc/self/fd/%d", file);
    require(read_all(path, 1) == read_all(path, MOST_ROWS));
    free(path);
    close(file);
    return 0;
}
