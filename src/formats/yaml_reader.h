/* YAML, and so JSON, in UTF-8 or UTF-16. */
#pragma once

#include "formats/tree.h"

enum {
    HR_YAML_MAX_BYTES = 4 << 20, /* of the document, and of its text once aliases are expanded */
    HR_YAML_MAX_NODES = 200000,
    HR_YAML_MAX_DEPTH = 32,
    HR_YAML_MAX_KEYS = 1000, /* in one map; also the most anchors */
};

/* Reads one document, with aliases and merge keys expanded; an empty one gives a null node. Lines
 * are counted unless `start.line` is 0. Fails with HR_BAD_USAGE. */
hr_status hr_yaml_parse(const char *text, size_t size, hr_location start, hr_node **root,
                        hr_error *error);

/* The nodes borrow `path` as their origin. */
hr_status hr_yaml_read_file(const char *path, hr_node **root, hr_error *error);
