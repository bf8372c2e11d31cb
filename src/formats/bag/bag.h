/* ROS 2 bags: a folder of MCAP or SQLite files, or one such file. Nothing is ever written beside
 * them. Failures do not name the bag. Any thread may call these, each bag from one at a time. */
#pragma once

#include <stdint.h>

#include "base/text.h"

#define HR_BAG_METADATA "metadata.yaml"

/* Of the files that hold messages, and of ROS 1's, which are refused by name. Ends with NULL. */
extern const char *const hr_bag_extensions[];

/* Whether the folder's files make one bag, and not one each. `lone_file_counts` says so of a folder
 * with a single such file and no other sign. */
bool hr_is_bag_folder(const char *folder, bool lone_file_counts);

/* Adds the path of every file that reading the bag may open. Returns false with errno set. */
bool hr_list_bag_members(const char *path, hr_strings *paths);

/* A file that is compressed as a whole is unpacked into a temporary one. This keeps the last few,
 * for any number of threads. */
typedef struct hr_unpacked_files hr_unpacked_files;
hr_unpacked_files *hr_unpacked_files_create(void);
void hr_unpacked_files_destroy(hr_unpacked_files *files); /* accepts NULL */

typedef struct {
    hr_unpacked_files *unpacked; /* if NULL, such files are read only in part */
    const char *scratch;         /* where they are unpacked; NULL for the system's choice */
} hr_bag_settings;

typedef struct hr_bag hr_bag;

/* A bag that was set is closed even if opening failed. */
hr_status hr_bag_open(const char *path, hr_bag_settings settings, hr_bag **bag, hr_error *error);
void hr_bag_close(hr_bag *bag); /* accepts NULL */

typedef enum { HR_OTHER_TOPIC, HR_RAW_IMAGES, HR_COMPRESSED_IMAGES, HR_CAMERA_INFOS } hr_topic_kind;

typedef struct {
    char *name, *type, *encoding;
    hr_topic_kind kind;
    size_t number; /* in the order of discovery */
} hr_topic;

/* Where a message lies. It stays valid for another opening of the same bag, and has no padding. */
typedef struct {
    uint32_t file, size;
    uint64_t block, offset;
} hr_message_place;

typedef struct {
    hr_message_place place;
    int64_t logged, stamp; /* nanoseconds: the recorder's time, and the header's */
    double progress;       /* about how much of the bag's bytes lie before it, from 0 to 1 */
} hr_message_entry;

typedef struct {
    bool (*wants)(void *context, const hr_topic *topic);
    /* Returns false to end the scan. */
    bool (*take)(void *context, const hr_topic *topic, const hr_message_entry *entry);
    void *context;
} hr_bag_visitor;

/* Visits the wanted topics' messages, which must start with a header, in no promised order. It
 * reads little more than those headers, and passes over damage. */
hr_status hr_bag_scan(hr_bag *bag, const hr_bag_visitor *visitor, hr_error *error);

/* Those that scanning has come across. */
size_t hr_bag_topic_count(const hr_bag *bag);
const hr_topic *hr_bag_topic(const hr_bag *bag, size_t number);

/* What the metadata says of a topic; 0 if nothing. */
uint64_t hr_bag_stated_messages(const hr_bag *bag, const char *topic);

/* Whether some file was read only in part, for want of `unpacked`. */
bool hr_bag_is_partly_unpacked(const hr_bag *bag);

/* The first sign that messages are missing, or NULL. */
const char *hr_bag_damage(const hr_bag *bag);

/* Why a folder's metadata is of no use, or NULL. */
const char *hr_bag_doubt(const hr_bag *bag);

typedef struct {
    const uint8_t *data;
    size_t size;
} hr_span;

/* The message's CDR, which lasts until the next call. For one that is damaged, the status is HR_OK,
 * `data` is NULL and `error` has the cause. */
hr_status hr_bag_fetch(hr_bag *bag, hr_message_place place, hr_span *message, hr_error *error);
