/* What the bag asks of each of its files, and what they tell it while they are scanned. */
#pragma once

#include "formats/bag/bag.h"
#include "formats/bag/window.h"

typedef struct {
    /* `window` outlasts the file. On failure the file is still closed. */
    hr_status (*open)(hr_window *window, const char *path, void **file, hr_error *error);
    void (*scan)(void *file, hr_bag *bag);
    /* The first `size` bytes of a message, until the next call; or NULL and the cause. Only a whole
     * message is held against checksums. It may be called from within `scan`. */
    const uint8_t *(*fetch)(void *file, hr_message_place place, size_t size, hr_error *error);
    void (*close)(void *file);
} hr_storage;

extern const hr_storage hr_storage_mcap, hr_storage_sqlite;

/* Finds the topic, or adds it. NULL if the bag has absurdly many. */
const hr_topic *hr_bag_declare(hr_bag *bag, hr_span name, hr_span type, hr_span encoding);

/* Accepts NULL. False for every topic once the scan has been ended. */
bool hr_bag_wants(const hr_bag *bag, const hr_topic *topic);
bool hr_bag_scan_has_ended(const hr_bag *bag);

/* A message of a wanted topic, about `position` bytes into the file. It ends any view. */
void hr_bag_offer(hr_bag *bag, const hr_topic *topic, hr_message_place place, int64_t logged,
                  uint64_t position);

/* The words follow the name of the file that is being scanned. */
void hr_bag_note_damage(hr_bag *bag, const char *format, ...) HR_PRINTF(2);
