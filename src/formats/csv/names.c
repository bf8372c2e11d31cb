#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "formats/csv/header.h"

static const char *const suffixes[] = {
    [HR_CSV_X] = "x", [HR_CSV_Y] = "y", [HR_CSV_Z] = "z", [HR_CSV_LIKELIHOOD] = "likelihood"};

static bool is_separator(char letter)
{
    return letter == '_' || letter == '.' || letter == '-' || letter == ' ';
}

static int folded(char letter)
{
    return is_separator(letter) ? '_' : tolower((unsigned char)letter);
}

bool hr_csv_names_match(const char *a, const char *b)
{
    for (; *a && folded(*a) == folded(*b); a++)
        b++;
    return !*a && !*b;
}

hr_csv_role hr_csv_role_of(hr_csv_cell word)
{
    static const char *const likelihoods[] = {"confidence", "conf", "score"};
    for (hr_csv_role role = HR_CSV_X; role <= HR_CSV_LIKELIHOOD; role++)
        if (hr_csv_cell_is(word, suffixes[role]))
            return role;
    for (size_t i = 0; i < HR_COUNT_OF(likelihoods); i++)
        if (hr_csv_cell_is(word, likelihoods[i]))
            return HR_CSV_LIKELIHOOD;
    return HR_CSV_SIGNAL;
}

char *hr_csv_name_from(hr_csv_cell cell)
{
    enum { LONGEST = 255 };
    char text[LONGEST + 1];
    size_t length = 0;
    for (const char *at = cell.begin; at < cell.end && length < LONGEST; at++) {
        at += at + 1 < cell.end && at[0] == '"' && at[1] == '"';
        text[length++] = (char)(*at == '/' ? '_' : (unsigned char)*at < ' ' ? ' ' : *at);
    }
    text[length] = '\0';
    hr_bytes name = {0};
    hr_put_as_utf8(&name, text);
    return (char *)name.items;
}

/* A name taken apart. The role is HR_CSV_SIGNAL if it is not of that form. */
typedef struct {
    char *part;
    hr_csv_role role;
} coordinate;

static coordinate split_name(const char *name, bool role_first)
{
    const char *end = name + strlen(name), *gap = NULL;
    for (const char *at = name; at < end && !(role_first && gap); at++)
        gap = is_separator(*at) ? at : gap;
    if (!gap || gap == name || gap + 1 == end)
        return (coordinate){0};
    hr_csv_cell before = {name, gap}, after = {gap + 1, end}, part = role_first ? after : before;
    hr_csv_role role = hr_csv_role_of(role_first ? before : after);
    return (coordinate){role ? hr_must(strndup(part.begin, (size_t)(part.end - part.begin))) : NULL,
                        role};
}

static int column_with(const coordinate *all, size_t count, const char *part, hr_csv_role role)
{
    for (size_t i = 0; i < count; i++)
        if (all[i].role == role && hr_csv_names_match(all[i].part, part))
            return (int)i;
    return HR_CSV_NONE;
}

/* Renames the columns that belong to a point, which takes both an x and a y. Frees `all`. */
static void find_points(coordinate *all, hr_csv_columns *columns)
{
    size_t count = columns->count;
    for (size_t i = 0; i < count; i++) {
        hr_csv_column *column = &columns->items[i];
        if (!all[i].role || column->role)
            continue;
        int y = column_with(all, count, all[i].part, HR_CSV_Y);
        if (y == HR_CSV_NONE || column_with(all, count, all[i].part, HR_CSV_X) == HR_CSV_NONE)
            continue;
        free(column->name);
        column->name = hr_format("%s_%s", all[i].part, suffixes[all[i].role]);
        column->role = all[i].role;
        column->y = y;
        column->likelihood = column_with(all, count, all[i].part, HR_CSV_LIKELIHOOD);
    }
    for (size_t i = 0; i < count; i++)
        free(all[i].part);
    free(all);
}

static void add_column(hr_csv_columns *columns, char *name, char *other_name)
{
    hr_csv_column column = {.role = HR_CSV_SIGNAL, .likelihood = HR_CSV_NONE, .y = HR_CSV_NONE};
    column.name = name;
    column.other_name = other_name;
    HR_PUSH(*columns, column);
}

void hr_csv_name_flat(const hr_csv_row *header, hr_csv_columns *columns)
{
    static const char unnamed[] = "Unnamed: ";
    for (size_t i = 0, count = hr_csv_filled_cells(header); i < count; i++) {
        hr_csv_cell cell = hr_csv_cell_of(header, i);
        /* NumPy writes a header as a comment. */
        if (i == 0 && cell.end - cell.begin > 2 && memcmp(cell.begin, "# ", 2) == 0)
            cell.begin += 2;
        char *name = hr_csv_name_from(cell);
        if (strncmp(name, unnamed, sizeof unnamed - 1) == 0)
            *name = '\0';
        add_column(columns, name, hr_copy(name));
    }
    for (int role_first = 0; role_first < 2; role_first++) {
        coordinate *all = HR_NEW(coordinate, columns->count);
        for (size_t i = 0; i < columns->count; i++)
            all[i] = split_name(columns->items[i].other_name, role_first);
        find_points(all, columns);
    }
}

void hr_csv_name_stacked(const hr_strings *individuals, const hr_strings *parts,
                         const hr_csv_row *coordinates, hr_csv_columns *columns)
{
    coordinate *all = HR_NEW(coordinate, parts->count);
    for (size_t i = 0; i < parts->count; i++) {
        hr_csv_cell cell = hr_csv_cell_of(coordinates, i);
        all[i].role = hr_csv_role_of(cell);
        if (cell.begin == cell.end || (i == 0 && !all[i].role)) {
            add_column(columns, hr_copy(i == 0 ? "frame" : ""), hr_copy(""));
            continue;
        }
        char *word = all[i].role ? hr_copy(suffixes[all[i].role]) : hr_csv_name_from(cell);
        all[i].part = individuals->count > 0
                          ? hr_format("%s_%s", individuals->items[i], parts->items[i])
                          : hr_copy(parts->items[i]);
        add_column(columns, hr_format("%s_%s", all[i].part, word),
                   hr_format("%s_%s", parts->items[i], word));
        free(word);
    }
    find_points(all, columns);
}

void hr_csv_columns_free(hr_csv_columns *columns)
{
    for (size_t i = 0; i < columns->count; i++) {
        free(columns->items[i].name);
        free(columns->items[i].other_name);
    }
    free(columns->items);
    *columns = (hr_csv_columns){0};
}

static hr_status refuse_both(const hr_csv_columns *columns, const char *name, int first, int second,
                             hr_error *error)
{
    const char *a = columns->items[first].name, *b = columns->items[second].name;
    return HR_FAIL(error, HR_BAD_INPUT, "'%s' could be column %d, '%s', or column %d, '%s'; %s",
                   name, first + 1, a, second + 1, b,
                   hr_equal(a, b) ? "rename one in the header" : "give the name as it is there");
}

hr_status hr_csv_find(const hr_csv_columns *columns, const char *name, int *column, hr_error *error)
{
    enum { EXACT, FOLDED, OTHER_NAME };
    *column = HR_CSV_NONE;
    for (int way = EXACT; way <= OTHER_NAME && *column == HR_CSV_NONE; way++) {
        for (int i = 0; i < (int)columns->count; i++) {
            const hr_csv_column *one = &columns->items[i];
            if (way == EXACT
                    ? !hr_equal(one->name, name)
                    : !hr_csv_names_match(way == FOLDED ? one->name : one->other_name, name))
                continue;
            if (*column != HR_CSV_NONE)
                return refuse_both(columns, name, *column, i, error);
            *column = i;
        }
    }
    return HR_OK;
}
