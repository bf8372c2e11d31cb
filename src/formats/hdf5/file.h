/* An open HDF5 file, and the lock around the library. The first failure sticks to the file, and
 * HDF5 refuses the identifiers of things that failed, so a run of calls needs one check at its end.
 */
#pragma once

#include "base/table.h"
#include "formats/hdf5/draft.h"

#define HR_H5_FORMAT_VERSION "format_version"
#define HR_H5_CHECKSUM "checksum"
#define HR_H5_TEXT_CHECKSUM "text_checksum"
#define HR_H5_ARRAY_CHECKSUM_FORMAT "%s_checksum"
#define HR_H5_NAMES "names"
#define HR_H5_POSITION "position"
#define HR_H5_ROWS_OF "rows_of"
#define HR_H5_SUMMARY_FORMAT "%s_summary"

/* Links and attributes stay in their object's header: far cheaper than a heap and a tree. */
enum { HR_H5_MOST_IN_HEADER = 128 };

/* Every call to HDF5 lies between these. A thread may enter again while inside. */
void hr_h5_enter(void);
void hr_h5_leave(void);

/* A text value as the file holds it: a reference to an object in a global heap. */
typedef struct {
    unsigned char length[4], heap[8], object[4];
} hr_h5_text_reference;

/* Made on first entry and never closed. */
typedef struct {
    hid_t driver;
    hid_t float16, text;
    hid_t text_reference; /* reading text as this type gives hr_h5_text_reference */
    hid_t scalar;
    hid_t link_settings, group_settings;
} hr_h5_constants;

/* Both need the lock. */
const hr_h5_constants *hr_h5(void);
hid_t hr_h5_type(hr_type type);

/* Must not move while it is open. */
typedef struct {
    hid_t id;
    hr_h5_draft *draft; /* if set, identifiers are its objects' and the library knows nothing */
    hr_disk disk;
    char *path;
    bool writing;
    char failure[256]; /* empty if there was none */
} hr_h5_file;

/* Either needs hr_h5_close only if it succeeds. */
hr_status hr_h5_create(hr_h5_file *file, const char *path, hr_error *error);
hr_status hr_h5_open(hr_h5_file *file, const char *path, hr_error *error);

/* As hr_h5_create, for a file that starts as `draft`, which it takes, unless that is NULL. */
hr_status hr_h5_create_from(hr_h5_file *file, const char *path, hr_h5_draft *draft,
                            hr_error *error);

/* As hr_h5_create, in an existing file whose first bytes stay; see hr_disk. */
hr_status hr_h5_create_around(hr_h5_file *file, const char *path, uint64_t adopted_bytes,
                              hr_error *error);

/* Writes a draft out and goes on in the library. Only the file's `id` is valid afterwards. Needs
 * the lock. */
void hr_h5_leave_draft(hr_h5_file *file);

/* Also closes whatever is open in the file. One being written is deleted unless it is whole and
 * `keep` is set, or it was adopted. */
hr_status hr_h5_close(hr_h5_file *file, bool keep, hr_error *error);

/* Passes on what a call to HDF5 returned, and notes the cause if that is negative. */
int64_t hr_h5_check(hr_h5_file *file, int64_t returned);

/* Notes a failure that HDF5 did not see. Returns false. */
bool hr_h5_fail(hr_h5_file *file, const char *cause);
bool hr_h5_failed(const hr_h5_file *file);

/* HR_OUTPUT_FAILED or HR_BAD_INPUT if anything has failed in writing or in reading. */
hr_status hr_h5_status(const hr_h5_file *file, hr_error *error);

/* Closes an identifier of any kind, if it is valid. */
void hr_h5_release(hr_h5_file *file, hid_t id);

/* HDF5 keeps text outside its checksummed metadata, so each object with text attributes stores this
 * sum of them. Their order does not matter. */
uint64_t hr_h5_text_checksum(const hr_attributes *attributes);
