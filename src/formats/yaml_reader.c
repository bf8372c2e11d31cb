#include "formats/yaml_reader.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

/* Text copied from a web page often has these, and they cannot be seen. */
#define NO_BREAK_SPACE "\xc2\xa0"
#define NO_BREAK_ADVICE "; replace the no-break spaces (U+00A0) with plain ones"

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event; /* the current one */
    const char *source;
    size_t size;
    hr_location start;
    hr_node *anchors; /* a map of copies */
    size_t nodes, text_bytes;
    hr_error *error;
} yaml_reader;

static hr_location place_of_line(const yaml_reader *reader, size_t line)
{
    return (hr_location){reader->start.origin, reader->start.line ? (int)line + 1 : 0};
}

static hr_location here(const yaml_reader *reader)
{
    return place_of_line(reader, reader->event.start_mark.line);
}

/* What the commonest mistakes look like to libyaml. */
static const char *syntax_advice(const yaml_reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    const char *context = parser->context ? parser->context : "";
    if (strstr(parser->problem, "tab character") || *parser->buffer.pointer == '\t')
        return "; indent with spaces, not tabs";
    if (*parser->buffer.pointer == '`')
        return "; leave out Markdown's backticks";
    if (memmem(reader->source, reader->size, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
        return NO_BREAK_ADVICE;
    if (strstr(context, "an alias") || strstr(parser->problem, "cannot start any token"))
        return "; put text that starts with *, @ or % in quotes";
    if (strstr(parser->problem, "mapping values are not allowed"))
        return "; check the indentation, and that the line above has its colon";
    if (strstr(parser->problem, "expected key") || strstr(parser->problem, "expected '-'"))
        return "; check the indentation, and put text that starts with [ or { in quotes";
    if (strstr(parser->problem, "escape") || strstr(parser->problem, "hexdecimal"))
        return "; put text with backslashes in single quotes";
    return "";
}

static hr_status refuse_syntax(const yaml_reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    hr_must((void *)parser->problem); /* libyaml names none when it is out of memory */
    if (parser->error == YAML_READER_ERROR) {
        size_t line = 0;
        for (size_t i = 0; i < parser->problem_offset; i++)
            line += reader->source[i] == '\n';
        return HR_REFUSE(reader->error, place_of_line(reader, line),
                         "%s; a job is YAML text, saved as UTF-8", parser->problem);
    }
    hr_location place = place_of_line(reader, parser->problem_mark.line);
    if (!parser->context || parser->context_mark.line == parser->problem_mark.line)
        return HR_REFUSE(reader->error, place, "not valid YAML: %s%s", parser->problem,
                         syntax_advice(reader));
    return HR_REFUSE(reader->error, place, "not valid YAML: %s %s from line %zu%s", parser->problem,
                     parser->context, parser->context_mark.line + 1, syntax_advice(reader));
}

static hr_status advance(yaml_reader *reader)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) ? HR_OK : refuse_syntax(reader);
}

/* Counts a node and all below it against the limits. */
static hr_status charge(yaml_reader *reader, const hr_node *node, int depth)
{
    reader->text_bytes += strlen(node->text) + (node->key ? strlen(node->key) : 0);
    if (depth > HR_YAML_MAX_DEPTH)
        return HR_REFUSE(reader->error, here(reader), "nested more than %d levels deep",
                         HR_YAML_MAX_DEPTH);
    if (++reader->nodes > HR_YAML_MAX_NODES || reader->text_bytes > HR_YAML_MAX_BYTES)
        return HR_REFUSE(reader->error, here(reader),
                         "more than %d values or %s of text, with aliases expanded; name many "
                         "inputs in an @list",
                         HR_YAML_MAX_NODES, hr_size_text(HR_YAML_MAX_BYTES).text);
    for (size_t i = 0; i < node->children.count; i++)
        HR_TRY(charge(reader, node->children.items[i], depth + 1));
    return HR_OK;
}

static hr_status check_room(const yaml_reader *reader, const hr_node *map, const char *what)
{
    if (map->children.count < HR_YAML_MAX_KEYS)
        return HR_OK;
    return HR_REFUSE(reader->error, here(reader), "more than %d %s", HR_YAML_MAX_KEYS, what);
}

static hr_status read_node(yaml_reader *reader, int depth, hr_node **node);

static hr_status read_alias(yaml_reader *reader, int depth, hr_node **node)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    const hr_node *anchored = hr_node_find(reader->anchors, name);
    if (!anchored)
        return HR_REFUSE(reader->error, here(reader),
                         "no anchor &%.60s is complete here; put a pattern that starts with * in "
                         "quotes",
                         name);
    HR_TRY(charge(reader, anchored, depth));
    *node = hr_node_copy(anchored);
    free((*node)->key);
    (*node)->key = NULL;
    return HR_OK;
}

static hr_status read_items(yaml_reader *reader, int depth, hr_node *list)
{
    for (;;) {
        HR_TRY(advance(reader));
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return HR_OK;
        hr_node *item = NULL;
        HR_TRY(read_node(reader, depth + 1, &item));
        hr_node_append(list, item);
    }
}

static hr_status check_key(const yaml_reader *reader, const hr_node *map, const hr_node *key)
{
    if (key->kind == HR_NODE_LIST || key->kind == HR_NODE_MAP)
        return HR_REFUSE(reader->error, key->place,
                         "a key must be a word; put text that starts with [ or { in quotes");
    if (strstr(key->text, NO_BREAK_SPACE))
        return HR_REFUSE(reader->error, key->place, "'%.60s' is no key" NO_BREAK_ADVICE, key->text);
    const hr_node *earlier = hr_node_find(map, key->text);
    if (earlier)
        return HR_REFUSE(reader->error, key->place, "'%.60s' is given twice, first on line %d",
                         key->text, HR_MAX(earlier->place.line, 1));
    return check_room(reader, map, "keys in one place");
}

static hr_status read_entry(yaml_reader *reader, int depth, hr_node *map)
{
    hr_node *key = NULL;
    hr_node *value = NULL;
    HR_TRY(read_node(reader, depth + 1, &key));
    hr_status status = check_key(reader, map, key);
    if (status == HR_OK)
        status = advance(reader);
    if (status == HR_OK)
        status = read_node(reader, depth + 1, &value);
    if (status == HR_OK) {
        value->place = key->place;
        hr_node_put(map, key->text, value);
    }
    hr_node_destroy(key);
    return status;
}

/* Adds the keys that `map` lacks, from a map or a list of them. */
static hr_status merge(const yaml_reader *reader, hr_node *map, const hr_node *from)
{
    if (from->kind != HR_NODE_MAP && from->kind != HR_NODE_LIST)
        return HR_REFUSE(reader->error, from->place, "<< takes keys and values, not %s",
                         hr_node_describe(from).text);
    for (size_t i = 0; i < from->children.count; i++) {
        const hr_node *child = from->children.items[i];
        if (from->kind == HR_NODE_LIST) {
            HR_TRY(merge(reader, map, child));
        } else if (!hr_node_find(map, child->key)) {
            HR_TRY(check_room(reader, map, "keys in one place"));
            hr_node_append(map, hr_node_copy(child));
        }
    }
    return HR_OK;
}

static hr_status expand_merge_key(const yaml_reader *reader, hr_node *map)
{
    hr_node *from = hr_node_find(map, "<<");
    if (!from)
        return HR_OK;
    size_t kept = 0;
    for (size_t i = 0; i < map->children.count; i++)
        if (map->children.items[i] != from)
            map->children.items[kept++] = map->children.items[i];
    map->children.count = kept;
    hr_status status = merge(reader, map, from);
    hr_node_destroy(from);
    return status;
}

static hr_status read_entries(yaml_reader *reader, int depth, hr_node *map)
{
    for (;;) {
        HR_TRY(advance(reader));
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return expand_merge_key(reader, map);
        HR_TRY(read_entry(reader, depth, map));
    }
}

/* What the events that begin a node have in common. */
typedef struct {
    hr_node_kind kind;
    const char *text;
    const yaml_char_t *anchor, *tag;
} node_start;

static node_start start_of(const yaml_event_t *event)
{
    if (event->type == YAML_SEQUENCE_START_EVENT)
        return (node_start){HR_NODE_LIST, "", event->data.sequence_start.anchor,
                            event->data.sequence_start.tag};
    if (event->type == YAML_MAPPING_START_EVENT)
        return (node_start){HR_NODE_MAP, "", event->data.mapping_start.anchor,
                            event->data.mapping_start.tag};
    const char *text = (const char *)event->data.scalar.value;
    bool is_null = event->data.scalar.plain_implicit &&
                   (!*text || hr_equal(text, "~") || strcasecmp(text, "null") == 0);
    return (node_start){is_null ? HR_NODE_NULL : HR_NODE_TEXT, text, event->data.scalar.anchor,
                        event->data.scalar.tag};
}

static hr_status check_start(const yaml_reader *reader, const node_start *start)
{
    static const char standard[] = "tag:yaml.org,2002:";
    const char *tag = (const char *)start->tag;
    if (tag && strncmp(tag, standard, sizeof standard - 1) != 0)
        return HR_REFUSE(reader->error, here(reader),
                         "the tag %.60s is not supported; put text that starts with ! in quotes",
                         tag);
    if (reader->event.type == YAML_SCALAR_EVENT &&
        strlen(start->text) != reader->event.data.scalar.length)
        return HR_REFUSE(reader->error, here(reader), "text cannot hold a NUL character");
    return start->anchor ? check_room(reader, reader->anchors, "anchors") : HR_OK;
}

/* From the current event to the node's last. */
static hr_status read_node(yaml_reader *reader, int depth, hr_node **node)
{
    if (reader->event.type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth, node);
    node_start start = start_of(&reader->event);
    HR_TRY(check_start(reader, &start));
    char *anchor = start.anchor ? hr_copy((const char *)start.anchor) : NULL;
    hr_node *read = hr_node_create(start.kind, here(reader), start.text);
    hr_status status = charge(reader, read, depth);
    if (status == HR_OK && start.kind == HR_NODE_LIST)
        status = read_items(reader, depth, read);
    if (status == HR_OK && start.kind == HR_NODE_MAP)
        status = read_entries(reader, depth, read);
    if (status == HR_OK && anchor)
        status = charge(reader, read, depth);
    if (status == HR_OK && anchor)
        hr_node_put(reader->anchors, anchor, hr_node_copy(read));
    free(anchor);
    if (status == HR_OK)
        *node = read;
    else
        hr_node_destroy(read);
    return status;
}

/* Empty documents, such as the one after a closing ---, do not count. */
static hr_status read_documents(yaml_reader *reader, hr_node **root)
{
    for (;;) {
        HR_TRY(advance(reader));
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return HR_OK;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        hr_location start = here(reader);
        hr_node *document = NULL;
        HR_TRY(advance(reader));
        HR_TRY(read_node(reader, 0, &document));
        if ((*root)->kind == HR_NODE_NULL) {
            hr_node_destroy(*root);
            *root = document;
            continue;
        }
        bool is_empty = document->kind == HR_NODE_NULL;
        hr_node_destroy(document);
        if (!is_empty)
            return HR_REFUSE(reader->error, start,
                             "a second document starts here; a file holds one job");
    }
}

hr_status hr_yaml_parse(const char *text, size_t size, hr_location start, hr_node **root,
                        hr_error *error)
{
    *root = NULL;
    if (size > HR_YAML_MAX_BYTES)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "%.500s: larger than the %s that a job may have; name many inputs in an "
                       "@list",
                       start.origin, hr_size_text(HR_YAML_MAX_BYTES).text);
    yaml_reader reader = {.source = text, .size = size, .start = start, .error = error};
    hr_must(yaml_parser_initialize(&reader.parser) ? &reader : NULL);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, size);
    reader.anchors = hr_node_create(HR_NODE_MAP, start, "");
    hr_node *read = hr_node_create(HR_NODE_NULL, start, "");
    hr_status status = read_documents(&reader, &read);
    if (status == HR_OK)
        *root = read;
    else
        hr_node_destroy(read);
    hr_node_destroy(reader.anchors);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return status;
}

hr_status hr_yaml_read_file(const char *path, hr_node **root, hr_error *error)
{
    *root = NULL;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return HR_FAIL(error, HR_BAD_USAGE, "cannot read %s: %s", path, strerror(errno));
    char *text = HR_NEW(char, HR_YAML_MAX_BYTES + 1);
    size_t size = fread(text, 1, HR_YAML_MAX_BYTES + 1, file);
    hr_status status =
        ferror(file) ? HR_FAIL(error, HR_BAD_USAGE, "cannot read %s: %s", path, strerror(errno))
                     : hr_yaml_parse(text, size, (hr_location){path, 1}, root, error);
    free(text);
    fclose(file);
    return status;
}
