/* Which files make a bag, and what its metadata says. */
#pragma once

#include "formats/bag/bag.h"
#include "formats/tree.h"

typedef struct {
    hr_strings files;  /* their paths, in the order of recording */
    hr_node *document; /* NULL without usable metadata */
    const char *doubt; /* why that is, for a folder */
    char *damage;      /* may be NULL */
} hr_bag_listing;

/* The listing is the caller's to free, even on failure. */
hr_status hr_list_bag(const char *path, hr_bag_listing *listing, hr_error *error);
void hr_bag_listing_free(hr_bag_listing *listing);

uint64_t hr_listed_messages(const hr_bag_listing *listing, const char *topic);
