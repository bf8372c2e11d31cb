#include "formats/csv/lines.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { STRIDE = 64, CAPACITY = HR_CSV_LONGEST_LINE };

static hr_status open_regular(const char *path, FILE **file, uint64_t *size, hr_error *error)
{
    struct stat info;
    errno = 0;
    *file = stat(path, &info) == 0 && S_ISREG(info.st_mode) ? fopen(path, "rbe") : NULL;
    if (!*file)
        return HR_FAIL(error, HR_BAD_INPUT, "cannot open it: %s",
                       errno ? strerror(errno) : "it is not a file");
    *size = (uint64_t)info.st_size;
    return HR_OK;
}

hr_status hr_csv_estimate_rows(const char *path, uint64_t *rows, hr_error *error)
{
    FILE *file = NULL;
    uint64_t size = 0;
    HR_TRY(open_regular(path, &file, &size, error));
    char sample[1 << 15];
    size_t length = fread(sample, 1, sizeof sample, file);
    uint32_t feeds = 0, returns = 0;
    for (size_t i = 0; i < length; i++) {
        feeds += sample[i] == '\n';
        returns += sample[i] == '\r';
    }
    fclose(file);
    *rows = HR_MAX(size * HR_MAX(feeds, returns) / HR_MAX(length, 1), 2) - 1;
    return HR_OK;
}

/* Both of these leave `*length` at the end of the text in the buffer. */

static void read_bytes(hr_csv_file *file, size_t *length)
{
    *length += fread(file->buffer + *length, 1, CAPACITY - *length, file->file);
    file->text.ends_file = *length < CAPACITY;
}

/* Negative at the file's end. */
static int32_t take_utf16(const hr_csv_file *file)
{
    int first = getc_unlocked(file->file), second = getc_unlocked(file->file);
    return second == EOF                     ? -1
           : file->utf16 == HR_CSV_UTF16_BIG ? first << 8 | second
                                             : second << 8 | first;
}

static void read_utf16(hr_csv_file *file, size_t *length)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    while (*length + 4 <= CAPACITY) {
        int32_t code = take_utf16(file);
        if ((file->text.ends_file = code < 0))
            return;
        if (code >= 0xd800 && code < 0xdc00)
            code = 0x10000 + ((code - 0xd800) << 10 | (take_utf16(file) & 0x3ff));
        int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        file->buffer[(*length)++] = (char)(leads[more] | code >> 6 * more);
        while (more-- > 0)
            file->buffer[(*length)++] = (char)(0x80 | (code >> 6 * more & 0x3f));
    }
}

hr_status hr_csv_file_refill(hr_csv_file *file, hr_error *error)
{
    size_t kept = (size_t)(file->text.end - file->text.at), length = kept;
    memmove(file->buffer, file->text.at, kept);
    if (file->utf16)
        read_utf16(file, &length);
    else
        read_bytes(file, &length);
    if (ferror(file->file))
        return HR_FAIL(error, HR_BAD_INPUT, "cannot read it: %s", strerror(errno));
    memset(file->buffer + length, '\n', STRIDE);
    file->text.at = file->buffer;
    file->text.end = file->buffer + length;
    if (length == kept && !file->text.ends_file)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "line %llu is longer than %s, or has a quote that is never closed",
                       (unsigned long long)file->text.line, hr_size_text(CAPACITY).text);
    return HR_OK;
}

hr_status hr_csv_file_open(hr_csv_file *file, const char *path, hr_error *error)
{
    uint64_t size = 0;
    HR_TRY(open_regular(path, &file->file, &size, error));
    unsigned char mark[3] = {0};
    bool is_utf8 = fread(mark, 1, 3, file->file) == 3 && memcmp(mark, "\xef\xbb\xbf", 3) == 0;
    if (memcmp(mark, "\xff\xfe", 2) == 0 || memcmp(mark, "\xfe\xff", 2) == 0)
        file->utf16 = *mark == 0xfe ? HR_CSV_UTF16_BIG : HR_CSV_UTF16_LITTLE;
    if (fseek(file->file, is_utf8 ? 3 : file->utf16 ? 2 : 0, SEEK_SET) != 0)
        return HR_FAIL(error, HR_BAD_INPUT, "cannot read it: %s", strerror(errno));
    if (!(file->memory = hr_alloc_data(STRIDE + CAPACITY + STRIDE, 1, error)))
        return HR_NO_MEMORY;
    file->buffer = (char *)memset(file->memory, '\n', STRIDE) + STRIDE;
    file->text = (hr_csv_text){file->buffer, file->buffer, .line = 1};
    return hr_csv_file_refill(file, error);
}

void hr_csv_file_close(hr_csv_file *file)
{
    if (file->file)
        fclose(file->file);
    free(file->memory);
    *file = (hr_csv_file){0};
}

static bool ends_line(char letter)
{
    return letter == '\n' || letter == '\r';
}

/* A bit for each of STRIDE bytes. A stop is a line's end or a quote. */
typedef struct {
    uint64_t delimiters, stops;
} marks;

static inline marks marks_at(const char *at, char delimiter)
{
    marks found = {0, 0};
#ifdef __SSE2__
    for (int i = 0; i < STRIDE; i += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(at + i));
        __m128i stops = _mm_or_si128(_mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n')),
                                                  _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\r'))),
                                     _mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')));
        found.stops |= (uint64_t)_mm_movemask_epi8(stops) << i;
        found.delimiters |=
            (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(delimiter))) << i;
    }
#else
    for (int i = 0; i < STRIDE; i++) {
        found.stops |= (uint64_t)(ends_line(at[i]) || at[i] == '"') << i;
        found.delimiters |= (uint64_t)(at[i] == delimiter) << i;
    }
#endif
    return found;
}

/* Notes the delimiters up to the next stop, and returns that. Line ends follow the text. */
static inline const char *split_to_stop(const char *at, char delimiter, hr_csv_row *row)
{
    for (size_t cells = row->cells;; at += STRIDE) {
        marks found = marks_at(at, delimiter);
        for (uint64_t left = found.delimiters & (found.stops - 1) & ~found.stops; left;
             left &= left - 1)
            row->ends[cells++] = at + __builtin_ctzll(left);
        cells = HR_MIN(cells, HR_CSV_MOST_COLUMNS);
        if (found.stops) {
            row->cells = cells;
            return at + __builtin_ctzll(found.stops);
        }
    }
}

/* A quote elsewhere in a cell is just a character, as in 5" arena. */
static bool opens_cell(const hr_csv_row *row, const char *quote)
{
    const char *begin = row->cells ? row->ends[row->cells - 1] + 1 : row->begin;
    while (quote > begin && quote[-1] == ' ')
        quote--;
    return quote == begin;
}

/* Returns the closing quote, or `end`. */
static const char *skip_quoted(const char *at, const char *end, uint64_t *lines)
{
    for (at++; at < end && (*at != '"' || at[1] == '"'); at += *at == '"' ? 2 : 1)
        *lines += *at == '\n';
    return at;
}

bool hr_csv_next_row(hr_csv_text *text, char delimiter, hr_csv_row *row)
{
    if (text->at == text->end)
        return false;
    row->begin = text->at;
    row->cells = 0;
    row->line = text->line;
    row->has_open_quote = false;
    uint64_t lines = 1;
    const char *stop = split_to_stop(text->at, delimiter, row);
    while (!ends_line(*stop)) {
        if (opens_cell(row, stop))
            stop = skip_quoted(stop, text->end, &lines);
        row->has_open_quote = stop == text->end;
        stop = row->has_open_quote ? stop : split_to_stop(stop + 1, delimiter, row);
    }
    /* Python's csv module ends lines with CR CR LF on Windows, unless it is told not to. */
    ptrdiff_t left = text->end - stop;
    if (left < 3 && !text->ends_file)
        return false;
    row->ends[row->cells++] = stop;
    row->has_line_end = left > 0;
    text->at = stop + (left >= 3 && memcmp(stop, "\r\r\n", 3) == 0 ? 3
                       : left >= 2 && memcmp(stop, "\r\n", 2) == 0 ? 2
                                                                   : left > 0);
    text->line += lines;
    return true;
}

size_t hr_csv_filled_cells(const hr_csv_row *row)
{
    size_t filled = row->cells;
    for (; filled > 0; filled--) {
        hr_csv_cell cell = hr_csv_cell_of(row, filled - 1);
        if (cell.begin < cell.end)
            break;
    }
    return filled;
}
