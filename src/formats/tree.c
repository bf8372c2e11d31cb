#include "formats/tree.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void hr_error_at(hr_error *error, hr_location place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    if (place.line > 0)
        hr_error_prefix(error, "%.500s:%d", place.origin, place.line);
    else
        hr_error_prefix(error, "%.500s", place.origin);
}

hr_node *hr_node_create(hr_node_kind kind, hr_location place, const char *text)
{
    hr_node *node = HR_NEW(hr_node, 1);
    *node = (hr_node){.kind = kind, .place = place, .text = hr_copy(text)};
    return node;
}

hr_node *hr_node_copy(const hr_node *node)
{
    hr_node *copy = hr_node_create(node->kind, node->place, node->text);
    copy->key = node->key ? hr_copy(node->key) : NULL;
    for (size_t i = 0; i < node->children.count; i++)
        hr_node_append(copy, hr_node_copy(node->children.items[i]));
    return copy;
}

void hr_node_destroy(hr_node *node)
{
    if (!node)
        return;
    for (size_t i = 0; i < node->children.count; i++)
        hr_node_destroy(node->children.items[i]);
    free(node->children.items);
    free(node->key);
    free(node->text);
    free(node);
}

static hr_node **find_entry(const hr_node *map, const char *key)
{
    for (size_t i = 0; map->kind == HR_NODE_MAP && i < map->children.count; i++)
        if (hr_equal(map->children.items[i]->key, key))
            return &map->children.items[i];
    return NULL;
}

hr_node *hr_node_find(const hr_node *map, const char *key)
{
    hr_node **entry = find_entry(map, key);
    return entry ? *entry : NULL;
}

void hr_node_append(hr_node *list, hr_node *item)
{
    HR_PUSH(list->children, item);
}

void hr_node_put(hr_node *map, const char *key, hr_node *value)
{
    hr_node **entry = find_entry(map, key);
    char *own_key = hr_copy(key);
    free(value->key);
    value->key = own_key;
    if (entry) {
        hr_node_destroy(*entry);
        *entry = value;
    } else {
        hr_node_append(map, value);
    }
}

static size_t part_length(const char *text)
{
    size_t length = 0;
    for (int depth = 0; text[length] && (depth > 0 || text[length] != ','); length++)
        depth += (strchr("[{", text[length]) != NULL) - (strchr("]}", text[length]) != NULL);
    return length;
}

void hr_node_split(hr_node *node)
{
    if (node->kind != HR_NODE_TEXT)
        return;
    node->kind = HR_NODE_LIST;
    for (char *part = node->text; *part;) {
        size_t length = part_length(part);
        char *next = part + length + strspn(part + length, ", ");
        while (length > 0 && part[length - 1] == ' ')
            length--;
        part[length] = '\0';
        hr_node_append(node, hr_node_create(HR_NODE_TEXT, node->place, part));
        part = next;
    }
    node->text[0] = '\0';
}

hr_node_words hr_node_describe(const hr_node *node)
{
    static const char *const kinds[] = {
        [HR_NODE_NULL] = "nothing", [HR_NODE_LIST] = "a list", [HR_NODE_MAP] = "keys and values"};
    hr_node_words words;
    if (node->kind == HR_NODE_TEXT)
        snprintf(words.text, sizeof words.text, "'%.60s'", node->text);
    else
        snprintf(words.text, sizeof words.text, "%s", kinds[node->kind]);
    return words;
}
