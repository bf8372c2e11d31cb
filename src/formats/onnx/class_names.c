/* These are read event by event, as models have more classes than a job may have keys. */
#include "formats/onnx/class_names.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#include "base/bytes.h"

enum { DEEPEST_VALUE = 64 };

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
} reader;

static hr_status advance(reader *in, hr_error *error)
{
    yaml_event_delete(&in->event);
    if (yaml_parser_parse(&in->parser, &in->event))
        return HR_OK;
    return HR_FAIL(error, HR_BAD_USAGE, "line %zu: %s", in->parser.problem_mark.line + 1,
                   in->parser.problem ? in->parser.problem : "cannot be read");
}

static hr_status start(reader *in, hr_error *error)
{
    HR_TRY(advance(in, error));
    HR_TRY(advance(in, error));
    return advance(in, error);
}

static void finish(reader *in)
{
    yaml_event_delete(&in->event);
    yaml_parser_delete(&in->parser);
}

/* "" for anything else. */
static const char *scalar(const reader *in)
{
    return in->event.type == YAML_SCALAR_EVENT ? (const char *)in->event.data.scalar.value : "";
}

static bool opens(const reader *in)
{
    return in->event.type == YAML_MAPPING_START_EVENT ||
           in->event.type == YAML_SEQUENCE_START_EVENT;
}

static bool closes(const reader *in)
{
    return in->event.type == YAML_MAPPING_END_EVENT || in->event.type == YAML_SEQUENCE_END_EVENT;
}

static hr_status name_label(hr_strings *names, size_t label, const char *name, hr_error *error)
{
    if (label >= HR_MOST_CLASSES)
        return HR_FAIL(error, HR_BAD_USAGE, "labels must be below %d", HR_MOST_CLASSES);
    while (names->count <= label)
        HR_PUSH(*names, hr_format("%zu", names->count));
    if (*name) {
        free(names->items[label]);
        names->items[label] = hr_copy(name);
    }
    return HR_OK;
}

/* From the event that opens them to the one that closes them. */
static hr_status read_names(reader *in, hr_strings *names, hr_error *error)
{
    bool has_keys = in->event.type == YAML_MAPPING_START_EVENT;
    if (!opens(in))
        return HR_FAIL(error, HR_BAD_USAGE, "the classes are neither a list nor a dictionary");
    for (size_t label = 0;; label++) {
        HR_TRY(advance(in, error));
        if (closes(in))
            return HR_OK;
        if (has_keys) {
            char *end = NULL;
            label = strtoul(scalar(in), &end, 10);
            if (*end || end == scalar(in))
                return HR_FAIL(error, HR_BAD_USAGE, "the label '%.40s' is no number", scalar(in));
            HR_TRY(advance(in, error));
        }
        if (in->event.type != YAML_SCALAR_EVENT)
            return HR_FAIL(error, HR_BAD_USAGE, "the name of class %zu is no text", label);
        HR_TRY(name_label(names, label, scalar(in), error));
    }
}

/* Python takes {0:'a'}, where YAML needs a space. */
static hr_bytes space_keys(const char *text)
{
    hr_bytes spaced = {0};
    char quote = 0;
    for (; *text; text++) {
        HR_PUSH(spaced, (unsigned char)*text);
        if (*text == quote)
            quote = 0;
        else if (!quote && (*text == '\'' || *text == '"'))
            quote = *text;
        else if (!quote && *text == ':')
            HR_PUSH(spaced, ' ');
    }
    HR_PUSH(spaced, '\n');
    return spaced;
}

hr_status hr_parse_class_names(const char *text, hr_strings *names, hr_error *error)
{
    reader in = {0};
    hr_must(yaml_parser_initialize(&in.parser) ? &in : NULL);
    hr_bytes spaced = space_keys(text);
    yaml_parser_set_input_string(&in.parser, spaced.items, spaced.count);
    hr_status status = start(&in, error);
    if (status == HR_OK)
        status = read_names(&in, names, error);
    finish(&in);
    free(spaced.items);
    return status;
}

static hr_status skip_value(reader *in, hr_error *error)
{
    for (int depth = opens(in); depth > 0; depth += opens(in) - closes(in)) {
        if (depth > DEEPEST_VALUE)
            return HR_FAIL(error, HR_BAD_USAGE, "nested more than %d levels deep", DEEPEST_VALUE);
        HR_TRY(advance(in, error));
    }
    return HR_OK;
}

static hr_status read_config(reader *in, char **model_type, hr_strings *names, hr_error *error)
{
    HR_TRY(start(in, error));
    if (in->event.type != YAML_MAPPING_START_EVENT)
        return HR_FAIL(error, HR_BAD_USAGE, "this is no JSON object");
    for (;;) {
        HR_TRY(advance(in, error));
        if (closes(in))
            return HR_OK;
        bool is_names = hr_equal(scalar(in), "id2label");
        bool is_type = hr_equal(scalar(in), "model_type");
        HR_TRY(skip_value(in, error));
        HR_TRY(advance(in, error));
        if (is_type && !*model_type)
            *model_type = hr_copy(scalar(in));
        HR_TRY(is_names && opens(in) ? read_names(in, names, error) : skip_value(in, error));
    }
}

hr_status hr_read_model_config(const char *path, char **model_type, hr_strings *names,
                               hr_error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return HR_FAIL(error, HR_BAD_USAGE, "cannot read %s: %s", path, strerror(errno));
    reader in = {0};
    hr_must(yaml_parser_initialize(&in.parser) ? &in : NULL);
    yaml_parser_set_input_file(&in.parser, file);
    hr_status status = read_config(&in, model_type, names, error);
    if (status != HR_OK)
        hr_error_prefix(error, "%s", path);
    finish(&in);
    fclose(file);
    return status;
}

static hr_status read_lines(FILE *file, hr_strings *names, hr_error *error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    char *line = NULL;
    size_t capacity = 0;
    hr_status status = HR_OK;
    ssize_t length;
    for (size_t label = 0; status == HR_OK && (length = getline(&line, &capacity, file)) > 0;
         label++) {
        if (strlen(line) != (size_t)length) {
            status = HR_FAIL(error, HR_BAD_USAGE, "this is not UTF-8 text");
            break;
        }
        while (length > 0 && strchr(" \t\r\n", line[length - 1]))
            line[--length] = '\0';
        const char *name = line + (strncmp(line, byte_order_mark, 3) == 0 ? 3 : 0);
        if (*name)
            status = name_label(names, label, name, error);
    }
    free(line);
    return status == HR_OK && names->count == 0 ? HR_FAIL(error, HR_BAD_USAGE, "it names no class")
                                                : status;
}

hr_status hr_read_class_lines(const char *path, hr_strings *names, hr_error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return HR_FAIL(error, HR_BAD_USAGE, "cannot read %s: %s", path, strerror(errno));
    hr_status status = read_lines(file, names, error);
    if (status != HR_OK)
        hr_error_prefix(error, "%s", path);
    fclose(file);
    return status;
}
