#include "job/options.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "job/step.h"
#include "job/values.h"

const hr_option *hr_option_find(const hr_option *table, const char *name)
{
    for (; table && table->name; table++)
        if (hr_equal(table->name, name))
            return table;
    return NULL;
}

void hr_option_names(const hr_option *table, hr_names *names)
{
    for (; table && table->name; table++)
        hr_names_add(names, table->name);
}

static bool has_range(const hr_option *option)
{
    return option->least != 0 || option->most != 0;
}

static hr_short_text limit_text(const hr_option *option, double limit)
{
    if (option->kind == HR_OPTION_SIZE)
        return hr_size_text(limit);
    hr_short_text out;
    if (option->kind != HR_OPTION_SECONDS)
        snprintf(out.text, sizeof out.text, "%.10g", limit);
    else if (limit < 86400)
        snprintf(out.text, sizeof out.text, "%g s", limit);
    else
        snprintf(out.text, sizeof out.text, "%g days", limit / 86400);
    return out;
}

static bool is_list(const hr_option *option)
{
    return option->kind == HR_OPTION_WORDS || option->kind == HR_OPTION_NUMBERS;
}

static hr_short_text list_text(const hr_option *option)
{
    const char *item = option->kind == HR_OPTION_WORDS ? "name" : "number";
    int fewest = HR_MAX(option->fewest_items, 1), most = option->most_items;
    hr_short_text out;
    if (most == 0)
        snprintf(out.text, sizeof out.text, "%d or more %ss", fewest, item);
    else if (most == fewest)
        snprintf(out.text, sizeof out.text, "%d %s%s", most, item, hr_plural((size_t)most));
    else
        snprintf(out.text, sizeof out.text, "%d to %d %ss", fewest, most, item);
    return out;
}

hr_advice hr_option_accepts(const hr_option *option)
{
    static const char *const kinds[] = {
        [HR_OPTION_FLAG] = "true or false",
        [HR_OPTION_INTEGER] = "a whole number",
        [HR_OPTION_NUMBER] = "a number",
        [HR_OPTION_POINT] = "[x, y, z], three numbers",
        [HR_OPTION_SIZE] = "a size (512M, 4G)",
        [HR_OPTION_SECONDS] = "a time (90, 15m, 3:59:00)",
        [HR_OPTION_PATH] = "a path",
        [HR_OPTION_NODE] = "a list",
        [HR_OPTION_TEXT] = "a name",
        [HR_OPTION_COMPANION] = "a path, which may use {dir}, {name} and {stem}",
    };
    if (option->kind == HR_OPTION_CHOICE)
        return hr_join_words(option->choices, "or");
    hr_advice words;
    char range[96] = "";
    if (has_range(option) && isinf(option->most))
        snprintf(range, sizeof range, " of at least %s", limit_text(option, option->least).text);
    else if (has_range(option))
        snprintf(range, sizeof range, " from %s to %s", limit_text(option, option->least).text,
                 limit_text(option, option->most).text);
    snprintf(words.text, sizeof words.text, "%s%s%s%s",
             is_list(option) ? list_text(option).text : kinds[option->kind], range,
             option->word_for_zero ? ", or " : "",
             option->word_for_zero ? option->word_for_zero : "");
    return words;
}

static bool parse_in_range(const hr_option *option, const char *text, double *value)
{
    *value = 0;
    if (option->word_for_zero && strcasecmp(text, option->word_for_zero) == 0)
        return true;
    bool parsed = false;
    if (option->kind == HR_OPTION_SIZE)
        parsed = hr_parse_size(text, value) && *value >= 0 && *value < 0x1p63;
    else if (option->kind == HR_OPTION_SECONDS)
        parsed = hr_parse_seconds(text, value) && *value >= 0;
    else
        parsed = hr_parse_number(text, value);
    if (option->kind == HR_OPTION_INTEGER)
        parsed = parsed && *value == floor(*value) && fabs(*value) <= INT_MAX;
    return parsed && (!has_range(option) || (*value >= option->least && *value <= option->most));
}

static bool store_quantity(const hr_option *option, const char *text, void *value)
{
    double number = 0;
    if (!parse_in_range(option, text, &number))
        return false;
    if (option->kind == HR_OPTION_INTEGER)
        *(int *)value = (int)number;
    else if (option->kind == HR_OPTION_SIZE)
        *(uint64_t *)value = (uint64_t)number;
    else
        *(double *)value = number;
    return true;
}

static const char *meaning_of(const hr_option *option, const char *text)
{
    for (const char *const *pair = option->synonyms; pair && *pair; pair += 2)
        if (strcasecmp(text, pair[0]) == 0)
            return pair[1];
    return text;
}

static bool store_choice(const hr_option *option, const char *text, int *value)
{
    for (int i = 0; option->choices[i]; i++) {
        if (strcasecmp(text, option->choices[i]) == 0) {
            *value = i;
            return true;
        }
    }
    return false;
}

static bool store_point(const hr_option *option, const hr_node *node, hr_point_option *point)
{
    hr_node *list = hr_node_copy(node);
    hr_node_split(list);
    point->given = list->kind == HR_NODE_LIST && list->children.count == 3;
    for (size_t axis = 0; point->given && axis < 3; axis++)
        point->given = parse_in_range(option, list->children.items[axis]->text, &point->at[axis]);
    hr_node_destroy(list);
    return point->given;
}

static bool store_item(const hr_option *option, const hr_node *item, void *value)
{
    if (item->kind != HR_NODE_TEXT || !*item->text)
        return false;
    if (option->kind == HR_OPTION_WORDS) {
        HR_PUSH(*(hr_strings *)value, hr_copy(item->text));
        return true;
    }
    hr_numbers_option *numbers = value;
    return numbers->count < HR_MOST_NUMBERS &&
           parse_in_range(option, item->text, &numbers->at[numbers->count++]);
}

static bool store_list(const hr_option *option, const hr_node *node, void *value)
{
    if (option->kind == HR_OPTION_WORDS)
        hr_strings_free(value);
    else
        *(hr_numbers_option *)value = (hr_numbers_option){0};
    hr_node *list = hr_node_copy(node);
    hr_node_split(list);
    size_t count = list->children.count;
    bool stored = list->kind == HR_NODE_LIST &&
                  count >= (size_t)HR_MAX(option->fewest_items, option->required) &&
                  (option->most_items == 0 || count <= (size_t)option->most_items);
    for (size_t i = 0; stored && i < count; i++)
        stored = store_item(option, list->children.items[i], value);
    hr_node_destroy(list);
    return stored;
}

static bool is_string(const hr_option *option)
{
    return hr_option_is_path(option) || option->kind == HR_OPTION_TEXT;
}

static char *string_of(const hr_option *option, const hr_node *node, const char *folder)
{
    bool is_anchored =
        option->kind == HR_OPTION_COMPANION && strstr(node->text, "{dir}") == node->text;
    return option->kind == HR_OPTION_TEXT || is_anchored
               ? hr_copy(node->text)
               : hr_user_path(hr_node_folder(node, folder), node->text);
}

static bool store(const hr_option *option, const hr_node *node, const char *folder, void *value)
{
    if (option->kind == HR_OPTION_POINT)
        return store_point(option, node, value);
    if (is_list(option))
        return store_list(option, node, value);
    if (node->kind != HR_NODE_TEXT || !*node->text)
        return false;
    switch (option->kind) {
    case HR_OPTION_FLAG:
        return hr_parse_flag(node->text, value);
    case HR_OPTION_CHOICE:
        return store_choice(option, meaning_of(option, node->text), value);
    case HR_OPTION_PATH:
    case HR_OPTION_COMPANION:
    case HR_OPTION_TEXT:
        free(*(char **)value);
        *(char **)value = string_of(option, node, folder);
        return true;
    default:
        return store_quantity(option, meaning_of(option, node->text), value);
    }
}

static hr_status read_option(const hr_option *option, hr_node *node, const char *folder,
                             void *values, hr_error *error)
{
    void *value = hr_option_value(option, values);
    if (option->kind == HR_OPTION_NODE) {
        *(hr_node **)value = node->kind == HR_NODE_NULL ? NULL : node;
        return HR_OK;
    }
    /* `null` asks for the default, whereas a blank is more likely a value forgotten. */
    if ((node->kind == HR_NODE_NULL && *node->text) || store(option, node, folder, value))
        return HR_OK;
    if (option->kind == HR_OPTION_COMPANION && node->kind == HR_NODE_MAP)
        return HR_REFUSE(error, node->place, "put quotes around the path of '%s'", option->name);
    return HR_REFUSE(error, node->place, "'%s' must be %s, not %s", option->name,
                     hr_option_accepts(option).text, hr_node_describe(node).text);
}

hr_status hr_option_set(const hr_option *option, const char *text, void *values, hr_error *error)
{
    hr_node *node = hr_node_create(HR_NODE_TEXT, (hr_location){"a default", 0}, text);
    hr_status status = read_option(option, node, NULL, values, error);
    hr_node_destroy(node);
    return status;
}

void *hr_blank_options(const hr_step *step)
{
    void *options = hr_alloc(1, step->options_size);
    return step->blank_options ? memcpy(options, step->blank_options, step->options_size) : options;
}

hr_status hr_options_start(const hr_option *table, void *values, hr_error *error)
{
    for (; table && table->name; table++) {
        if (table->initial)
            HR_TRY(hr_option_set(table, table->initial, values, error));
        else if (table->nan_unless_given)
            *(double *)hr_option_value(table, values) = NAN;
    }
    return HR_OK;
}

hr_status hr_options_check_given(const hr_option *table, const hr_node *map, const char *owner,
                                 hr_error *error)
{
    for (; table && table->name; table++) {
        const hr_node *given = hr_node_find(map, table->name);
        if (table->required && (!given || given->kind == HR_NODE_NULL))
            return HR_REFUSE(error, map->place,
                             "'%s' needs '%s' (%s); give it in the job, or with --set %s.%s=...",
                             owner, table->name, table->help, owner, table->name);
    }
    return HR_OK;
}

hr_status hr_options_read(const hr_option *table, const hr_node *map, const char *folder,
                          void *values, hr_error *error)
{
    for (size_t i = 0; i < map->children.count; i++) {
        hr_node *node = map->children.items[i];
        const hr_option *option = hr_option_find(table, node->key);
        /* hr_options_check_given says how to fill in a blank that a shipped job leaves. */
        if (option && !(option->required && node->kind == HR_NODE_NULL))
            HR_TRY(read_option(option, node, folder, values, error));
    }
    return HR_OK;
}

void hr_options_release(const hr_option *table, void *values)
{
    for (; values && table && table->name; table++)
        if (is_string(table))
            free(*(char **)hr_option_value(table, values));
        else if (table->kind == HR_OPTION_WORDS)
            hr_strings_free(hr_option_value(table, values));
}
