/* A YAML or JSON document as plain nodes that know where they were written. */
#pragma once

#include "base/text.h"

typedef enum { HR_NODE_NULL, HR_NODE_TEXT, HR_NODE_LIST, HR_NODE_MAP } hr_node_kind;

typedef struct {
    const char *origin; /* borrowed: a file's name, or an argument */
    int line;           /* from 1; 0 on the command line */
} hr_location;

typedef struct hr_node {
    hr_node_kind kind;
    hr_location place; /* of its key, if it has one */
    char *key;         /* NULL outside a map */
    char *text;        /* as written; "" for a list, a map or a value left out */
    HR_LIST(struct hr_node *) children;
} hr_node;

/* Sets the message to "origin:line: cause". */
void hr_error_at(hr_error *error, hr_location place, const char *format, ...) HR_PRINTF(3);
#define HR_REFUSE(error, place, ...) (hr_error_at(error, place, __VA_ARGS__), HR_BAD_USAGE)

hr_node *hr_node_create(hr_node_kind kind, hr_location place, const char *text);
hr_node *hr_node_copy(const hr_node *node);

/* Accepts NULL. */
void hr_node_destroy(hr_node *node);

/* NULL if there is no such key, or `map` is not a map. */
hr_node *hr_node_find(const hr_node *map, const char *key);

/* The parent takes over the child. A map's earlier value of that key is destroyed. */
void hr_node_append(hr_node *list, hr_node *item);
void hr_node_put(hr_node *map, const char *key, hr_node *value);

/* Turns text into the list of its parts between commas, other than those in [] or {}. */
void hr_node_split(hr_node *node);

/* For messages: the text in quotes, or "a list" and the like. */
typedef struct {
    char text[80];
} hr_node_words;
hr_node_words hr_node_describe(const hr_node *node);
