#include "formats/mot_reader.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FRAME, ID, LEFT, TOP, WIDTH, HEIGHT, SCORE, USED_COLUMNS, MOT_COLUMNS = 10 };

/* Room for a long appearance vector after the box. */
enum { LONGEST_LINE = 1 << 17 };

static const char *const column_names[USED_COLUMNS] = {"frame", "id",     "left", "top",
                                                       "width", "height", "score"};

typedef struct {
    FILE *file;
    char *line;
    size_t line_number, capacity;
    bool is_wide;   /* UTF-16 */
    bool has_title; /* the latest line of words was no header */
    int columns;    /* of the first line of data, up to USED_COLUMNS */
    hr_mot_boxes *boxes;
} reader;

typedef struct {
    char *cells[USED_COLUMNS];
    int count; /* up to the last that is not empty */
} row;

static void skip_byte_order_mark(reader *r)
{
    int first = getc_unlocked(r->file);
    r->is_wide = first == 0xff || first == 0xfe;
    if (first == 0xef)
        getc_unlocked(r->file);
    if (first == 0xef || r->is_wide)
        getc_unlocked(r->file);
    else
        ungetc(first, r->file);
}

/* All that matters in the file is ASCII, so UTF-16 only needs its zeros left out. */
static int next_character(const reader *r)
{
    int c = getc_unlocked(r->file);
    while (c == 0 && r->is_wide)
        c = getc_unlocked(r->file);
    return c;
}

/* Lines end with LF, CRLF or CR. Quotes are dropped. */
static hr_status read_line(reader *r, bool *is_last, hr_error *error)
{
    size_t length = 0;
    int c = 0;
    r->line_number++;
    while ((c = next_character(r)) != EOF && c != '\n' && c != '\r') {
        if (c == 0 || length == LONGEST_LINE)
            return HR_FAIL(error, HR_BAD_INPUT, "this is not MOT text: %s",
                           c ? "the line is too long" : "it has a zero byte");
        if (c != '"')
            r->line[length++] = (char)c;
    }
    if (c == '\r' && (c = next_character(r)) != '\n')
        ungetc(c, r->file);
    r->line[length] = '\0';
    *is_last = c == EOF;
    return ferror(r->file) ? HR_FAIL(error, HR_BAD_INPUT, "%s", strerror(errno)) : HR_OK;
}

static char *trimmed(char *text)
{
    text += strspn(text, " \t");
    for (size_t end = strlen(text); end > 0 && isblank((unsigned char)text[end - 1]); end--)
        text[end - 1] = '\0';
    return text;
}

/* Commas part the cells unless the first cell ends otherwise, and are then decimal commas. */
static row split(char *line)
{
    const char *after_first = line + strcspn(line, ",; \t");
    bool has_commas = after_first[strspn(after_first, " \t")] == ',';
    const char *separators = strchr(line, ';')    ? ";"
                             : has_commas         ? ","
                             : strchr(line, '\t') ? "\t"
                                                  : " ";
    if (*separators != ',')
        for (char *comma = line; (comma = strchr(comma, ','));)
            *comma = '.';
    row cut = {0};
    for (int column = 0; line; column++) {
        line += *separators == ' ' ? strspn(line, " ") : 0;
        char *cell = trimmed(strsep(&line, separators));
        if (column < USED_COLUMNS)
            cut.cells[column] = cell;
        if (*cell)
            cut.count = column + 1;
    }
    return cut;
}

/* A title or a header starts with a word, and has too few numbers to be a box. */
static bool is_heading(const char *line)
{
    int numbers = 0;
    for (const char *c = line; *c; c++)
        numbers += strchr(",; \t", *c) && isdigit((unsigned char)c[1]);
    unsigned char first = (unsigned char)line[strspn(line, ",;<[( \t")];
    return (isalpha(first) || first >= 0x80) && numbers < 4;
}

/* A header must not announce other columns. */
static hr_status check_heading(const char *line, hr_error *error)
{
    static const char *const corners[] = {"x2", "xmax", "x_max", "right"};
    const char *frame = strcasestr(line, "frame"), *width = strcasestr(line, "width");
    const char *height = strcasestr(line, "height");
    int separators = 0;
    for (const char *c = line; *c; c++)
        separators += strchr(",; \t", *c) != NULL;
    if (separators < HEIGHT)
        return HR_OK; /* a title */
    bool differs = width && height && height < width;
    differs |= frame && strpbrk(frame, ",;\t") && strpbrk(line, ",;\t") < frame;
    for (size_t i = 0; i < HR_COUNT_OF(corners); i++) {
        const char *corner = strcasestr(line, corners[i]);
        differs |= corner && corner > line && !isalnum((unsigned char)corner[-1]);
    }
    return differs ? HR_FAIL(error, HR_BAD_INPUT,
                             "the header names other columns than MOT's frame, id, left, top, "
                             "width, height and score")
                   : HR_OK;
}

static hr_status parse_cells(const row *cut, double *values, hr_error *error)
{
    for (int i = 0; i < HR_MIN(cut->count, USED_COLUMNS); i++) {
        char *end = NULL;
        values[i] = strtod(cut->cells[i], &end);
        if (i != ID && (end == cut->cells[i] || *end || !(fabs(values[i]) < 1e15)))
            return HR_FAIL(error, HR_BAD_INPUT, "the %s is '%.40s', which is not a usable number",
                           column_names[i], cut->cells[i]);
    }
    if (values[FRAME] < 1 || values[FRAME] != floor(values[FRAME]))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "the frame is %g, but MOT's frames are 1, 2, 3 and so on", values[FRAME]);
    if (values[WIDTH] < 0 || values[HEIGHT] < 0)
        return HR_FAIL(error, HR_BAD_INPUT, "the box is %g wide and %g high", values[WIDTH],
                       values[HEIGHT]);
    return HR_OK;
}

static hr_status append(reader *r, const double *values, hr_error *error)
{
    hr_mot_boxes *boxes = r->boxes;
    if (boxes->count == r->capacity) {
        r->capacity = 2 * r->capacity + 1024;
        hr_mot_box *more = reallocarray(boxes->items, r->capacity, sizeof *more);
        if (!more)
            return HR_FAIL(error, HR_NO_MEMORY, "out of memory for %zu boxes", r->capacity);
        boxes->items = more;
    }
    boxes->items[boxes->count++] =
        (hr_mot_box){(int64_t)values[FRAME],
                     {(float)values[LEFT], (float)values[TOP],
                      (float)(values[LEFT] + values[WIDTH]), (float)(values[TOP] + values[HEIGHT])},
                     (float)values[SCORE]};
    return HR_OK;
}

static hr_status take_line(reader *r, hr_error *error)
{
    char *line = trimmed(r->line);
    if (*line == '#' || !line[strspn(line, ",; \t")])
        return HR_OK;
    if (r->boxes->count == 0 && is_heading(line)) {
        r->has_title = !strcasestr(line, "frame");
        return check_heading(line, error);
    }
    bool has_fractions = strchr(line, '.') || strpbrk(line, ";\t");
    row cut = split(line);
    if (!has_fractions && cut.count > MOT_COLUMNS && cut.count <= 2 * MOT_COLUMNS)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "%d columns of whole numbers suggest that commas are both separators and "
                       "decimal marks; save the file with decimal points",
                       cut.count);
    int expected = r->columns ? r->columns : SCORE;
    if (cut.count < expected)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "the %s is missing; a line is frame, id, left, top, width, height and score",
                       column_names[cut.count]);
    r->columns = r->columns ? r->columns : HR_MIN(cut.count, USED_COLUMNS);
    double values[USED_COLUMNS] = {[SCORE] = 1};
    HR_TRY(parse_cells(&cut, values, error));
    return append(r, values, error);
}

/* MOT writes -1 in a column that is not used. */
static void fill_unused_scores(const hr_mot_boxes *boxes)
{
    for (size_t i = 0; i < boxes->count; i++)
        if (boxes->items[i].score != -1)
            return;
    for (size_t i = 0; i < boxes->count; i++)
        boxes->items[i].score = 1;
}

hr_status hr_mot_read(const char *path, hr_mot_boxes *boxes, hr_error *error)
{
    *boxes = (hr_mot_boxes){0};
    reader r = {.file = fopen(path, "rbe"), .boxes = boxes};
    if (!r.file)
        return HR_FAIL(error, HR_BAD_INPUT, "cannot open %s: %s", path, strerror(errno));
    r.line = hr_alloc(LONGEST_LINE + 1, 1);
    skip_byte_order_mark(&r);
    hr_status status = HR_OK;
    for (bool is_last = false; status == HR_OK && !is_last;)
        if ((status = read_line(&r, &is_last, error)) == HR_OK)
            status = take_line(&r, error);
    if (status != HR_OK)
        hr_error_prefix(error, "%s, line %zu", path, r.line_number);
    else if (boxes->count == 0 && r.has_title)
        status =
            HR_FAIL(error, HR_BAD_INPUT, "%s is not MOT text: it has words but no boxes", path);
    fill_unused_scores(boxes);
    free(r.line);
    fclose(r.file);
    return status;
}
