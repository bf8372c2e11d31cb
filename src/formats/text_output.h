/* Writing large text files. What is put in bytes has no NUL after it. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/bytes.h"

void hr_put_words(hr_bytes *out, const char *words);
void hr_put_signed(hr_bytes *out, int64_t number);
void hr_put_unsigned(hr_bytes *out, uint64_t number);

/* Short decimals that read back as the same bits, in any locale. Otherwise nan, inf or -inf. */
void hr_put_float(hr_bytes *out, float number);
void hr_put_double(hr_bytes *out, double number);

/* In quotes. A byte that is not UTF-8 becomes the characters \xNN. */
void hr_put_json_text(hr_bytes *out, const char *text);

/* One cell. Text that a spreadsheet would take for a formula gains a leading apostrophe. */
void hr_put_csv_text(hr_bytes *out, const char *text);

/* Failures are HR_OUTPUT_FAILED. */
typedef struct {
    const char *path; /* borrowed */
    FILE *file;
} hr_text_file;

hr_status hr_text_file_open(hr_text_file *file, const char *path, hr_error *error);

/* Writes `text` and empties it. */
hr_status hr_text_file_write(hr_text_file *file, hr_bytes *text, hr_error *error);

/* Returns `status` if that is a failure already. Accepts a zeroed file. */
hr_status hr_text_file_close(hr_text_file *file, hr_status status, hr_error *error);
