#include "job/values.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/text.h"

typedef struct {
    const char *name;
    double worth;
} unit;

bool hr_parse_flag(const char *text, bool *flag)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < HR_COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *flag = i % 2;
            return true;
        }
    }
    return false;
}

/* Moves `text` past the number. strtod alone would also take nan, inf and hexadecimals. */
static bool take_number(const char **text, double *number)
{
    char *end = NULL;
    *number = strtod(*text, &end) + 0.0; /* the sum turns -0 into 0 */
    size_t length = (size_t)(end - *text);
    bool is_decimal = length > 0 && strspn(*text, "0123456789+-.eE") >= length;
    *text = end;
    return is_decimal && isfinite(*number);
}

bool hr_parse_number(const char *text, double *number)
{
    return take_number(&text, number) && !*text;
}

/* A number and one of `units`, which end with a NULL name. */
static bool take_quantity(const char **text, const unit *units, double *value)
{
    if (!take_number(text, value))
        return false;
    *text += strspn(*text, " ");
    size_t length = 0;
    while (isalpha((unsigned char)(*text)[length]))
        length++;
    for (; units->name; units++) {
        if (strlen(units->name) == length && strncasecmp(*text, units->name, length) == 0) {
            *text += length + strspn(*text + length, " ");
            *value *= units->worth;
            return isfinite(*value);
        }
    }
    return false;
}

bool hr_parse_size(const char *text, double *bytes)
{
    static const unit units[] = {
        {"", 1},         {"B", 1},       {"K", 0x1p10},   {"KB", 0x1p10},  {"KiB", 0x1p10},
        {"M", 0x1p20},   {"MB", 0x1p20}, {"MiB", 0x1p20}, {"G", 0x1p30},   {"GB", 0x1p30},
        {"GiB", 0x1p30}, {"T", 0x1p40},  {"TB", 0x1p40},  {"TiB", 0x1p40}, {NULL, 0},
    };
    return take_quantity(&text, units, bytes) && !*text;
}

static bool take_digits(const char **text, double *number)
{
    size_t length = strspn(*text, "0123456789");
    *number = 0;
    for (size_t i = 0; i < length; i++)
        *number = *number * 10 + ((*text)[i] - '0');
    *text += length;
    return length > 0 && length < 10;
}

static bool parse_clock(const char *text, double *seconds)
{
    double days = 0;
    bool has_days = strchr(text, '-');
    if (has_days && (!take_digits(&text, &days) || *text++ != '-'))
        return false;
    int parts = 0;
    *seconds = 0;
    do {
        double part = 0;
        if (!take_digits(&text, &part) || (parts > 0 && part >= 60))
            return false;
        *seconds = *seconds * 60 + part;
        parts++;
    } while (*text == ':' && *++text);
    if (*text || text[-1] == ':' || parts > 3)
        return false;
    for (; has_days && parts < 3; parts++) /* after days, the first part is hours */
        *seconds *= 60;
    *seconds += days * 86400;
    return true;
}

bool hr_parse_seconds(const char *text, double *seconds)
{
    static const unit units[] = {
        {"ms", 1e-3}, {"s", 1},        {"sec", 1},      {"seconds", 1}, {"m", 60},
        {"min", 60},  {"minutes", 60}, {"h", 3600},     {"hour", 3600}, {"hours", 3600},
        {"d", 86400}, {"day", 86400},  {"days", 86400}, {NULL, 0},
    };
    if (hr_parse_number(text, seconds) || parse_clock(text, seconds))
        return true;
    *seconds = 0;
    do {
        double part = 0;
        if (!take_quantity(&text, units, &part) || (part < 0 && *text))
            return false;
        *seconds += part;
    } while (isdigit((unsigned char)*text));
    return !*text && isfinite(*seconds);
}

char *hr_user_path(const char *folder, const char *path)
{
    const char *home = getenv("HOME");
    if (home && path[0] == '~' && (path[1] == '/' || !path[1])) {
        folder = home;
        path += 1 + strspn(path + 1, "/");
    }
    char *joined = folder && path[0] != '/' ? hr_format("%s/%s", folder, path) : hr_copy(path);
    char *absolute = hr_path_absolute(NULL, joined);
    free(joined);
    return absolute;
}
