#include "formats/hdf5/file.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/hash.h"

static pthread_mutex_t library_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static hr_h5_constants constants;

static hid_t make_float16(void)
{
    hid_t type = H5Tcopy(H5T_NATIVE_FLOAT);
    H5Tset_fields(type, 15, 10, 5, 0, 10);
    H5Tset_precision(type, 16);
    H5Tset_size(type, 2);
    H5Tset_ebias(type, 15);
    return type;
}

/* A conversion that leaves the stored bytes as they are. */
static herr_t keep_reference(hid_t from, hid_t to, H5T_cdata_t *state, size_t count, size_t stride,
                             size_t background_stride, void *values, void *background,
                             hid_t transfer)
{
    (void)from, (void)count, (void)stride, (void)background_stride;
    (void)values, (void)background, (void)transfer;
    if (state->command == H5T_CONV_INIT && H5Tequal(to, constants.text_reference) <= 0)
        return -1;
    return 0;
}

static hid_t make_group_settings(hid_t kind)
{
    hid_t settings = H5Pcreate(kind);
    H5Pset_obj_track_times(settings, false);
    H5Pset_link_phase_change(settings, HR_H5_MOST_IN_HEADER, HR_H5_MOST_IN_HEADER);
    H5Pset_attr_phase_change(settings, HR_H5_MOST_IN_HEADER, HR_H5_MOST_IN_HEADER);
    return settings;
}

static void make_constants(void)
{
    constants.driver = hr_disk_register();
    constants.float16 = make_float16();
    constants.text = H5Tcopy(H5T_C_S1);
    H5Tset_size(constants.text, H5T_VARIABLE);
    H5Tset_cset(constants.text, H5T_CSET_UTF8);
    constants.text_reference = H5Tcreate(H5T_OPAQUE, sizeof(hr_h5_text_reference));
    H5Tset_tag(constants.text_reference, "harrow text reference");
    H5Tregister(H5T_PERS_SOFT, "harrow text reference", constants.text, constants.text_reference,
                keep_reference);
    constants.scalar = H5Screate(H5S_SCALAR);
    constants.link_settings = H5Pcreate(H5P_LINK_CREATE);
    H5Pset_char_encoding(constants.link_settings, H5T_CSET_UTF8);
    constants.group_settings = make_group_settings(H5P_GROUP_CREATE);
}

void hr_h5_enter(void)
{
    /* Thread-safe builds of HDF5 keep the choice of printing errors for each thread. */
    static _Thread_local bool silenced;
    pthread_mutex_lock(&library_lock);
    if (silenced)
        return;
    silenced = true;
    bool first = constants.driver == 0;
    if (first)
        H5dont_atexit(); /* its handler would enter without the lock */
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    if (first)
        make_constants();
}

void hr_h5_leave(void)
{
    pthread_mutex_unlock(&library_lock);
}

const hr_h5_constants *hr_h5(void)
{
    return &constants;
}

hid_t hr_h5_type(hr_type type)
{
    const hid_t types[] = {
        [HR_U8] = H5T_NATIVE_UINT8,   [HR_I8] = H5T_NATIVE_INT8,    [HR_U16] = H5T_NATIVE_UINT16,
        [HR_I16] = H5T_NATIVE_INT16,  [HR_U32] = H5T_NATIVE_UINT32, [HR_I32] = H5T_NATIVE_INT32,
        [HR_U64] = H5T_NATIVE_UINT64, [HR_I64] = H5T_NATIVE_INT64,  [HR_F32] = H5T_NATIVE_FLOAT,
        [HR_F64] = H5T_NATIVE_DOUBLE, [HR_F16] = constants.float16, [HR_TEXT] = constants.text,
    };
    return types[type];
}

bool hr_h5_fail(hr_h5_file *file, const char *cause)
{
    if (!file->failure[0])
        snprintf(file->failure, sizeof file->failure, "%s", cause);
    return false;
}

bool hr_h5_failed(const hr_h5_file *file)
{
    return file->failure[0] || file->disk.failure;
}

static herr_t note_cause(unsigned depth, const H5E_error2_t *entry, void *file)
{
    if (depth == 0 && entry->desc)
        hr_h5_fail(file, entry->desc);
    return 0;
}

int64_t hr_h5_check(hr_h5_file *file, int64_t returned)
{
    if (returned < 0) {
        H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note_cause, file);
        H5Eclear2(H5E_DEFAULT);
        hr_h5_fail(file, "HDF5 gives no cause");
    }
    return returned;
}

hr_status hr_h5_status(const hr_h5_file *file, hr_error *error)
{
    if (!hr_h5_failed(file))
        return HR_OK;
    const char *cause = file->disk.failure ? strerror(file->disk.failure) : file->failure;
    if (file->writing)
        return HR_FAIL(error, HR_OUTPUT_FAILED, "cannot write %s: %s", file->path, cause);
    if (file->disk.failure)
        return HR_FAIL(error, HR_BAD_INPUT, "cannot read it: %s", cause);
    return HR_FAIL(error, HR_BAD_INPUT, "it is damaged: %s", cause);
}

void hr_h5_release(hr_h5_file *file, hid_t id)
{
    if (id > 0 && !file->draft)
        hr_h5_check(file, H5Idec_ref(id));
}

static hid_t create_in_library(hr_h5_file *file, hid_t access)
{
    if (file->disk.adopted_bytes == 0)
        hr_h5_check(file, H5Pset_alignment(access, HR_LEAST_ALIGNED_BYTES, HR_DISK_PAGE));
    hid_t settings = make_group_settings(H5P_FILE_CREATE);
    hid_t id = hr_h5_check(file, H5Fcreate(file->path, H5F_ACC_TRUNC, settings, access));
    hr_h5_release(file, settings);
    return id;
}

/* Needs the lock. */
static void open_in_library(hr_h5_file *file, unsigned mode)
{
    hr_disk *disk = &file->disk;
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    /* The 1.10 format is the first with checksums on all metadata, chunk indexes included. */
    if (file->writing)
        hr_h5_check(file, H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110));
    if (hr_h5_check(file, H5Pset_driver(access, constants.driver, (const void *)&disk)) >= 0)
        file->id = mode == H5F_ACC_TRUNC ? create_in_library(file, access)
                                         : hr_h5_check(file, H5Fopen(file->path, mode, access));
    hr_h5_release(file, access);
}

static hr_status start(hr_h5_file *file, const char *path, bool writing, hr_h5_draft *draft,
                       uint64_t adopted_bytes, hr_error *error)
{
    *file = (hr_h5_file){draft ? HR_H5_DRAFT_ROOT : H5I_INVALID_HID, draft, .path = hr_copy(path),
                         .writing = writing};
    if (hr_disk_open(&file->disk, path, writing, adopted_bytes) && !draft) {
        hr_h5_enter();
        open_in_library(file, writing ? H5F_ACC_TRUNC : H5F_ACC_RDONLY);
        hr_h5_leave();
    }
    return hr_h5_failed(file) ? hr_h5_close(file, false, error) : HR_OK;
}

hr_status hr_h5_create(hr_h5_file *file, const char *path, hr_error *error)
{
    return start(file, path, true, NULL, 0, error);
}

hr_status hr_h5_create_from(hr_h5_file *file, const char *path, hr_h5_draft *draft, hr_error *error)
{
    return start(file, path, true, draft, 0, error);
}

hr_status hr_h5_create_around(hr_h5_file *file, const char *path, uint64_t adopted_bytes,
                              hr_error *error)
{
    return start(file, path, true, NULL, adopted_bytes, error);
}

hr_status hr_h5_open(hr_h5_file *file, const char *path, hr_error *error)
{
    return start(file, path, false, NULL, 0, error);
}

static void end_draft(hr_h5_file *file, bool keep)
{
    if (keep && !hr_h5_failed(file))
        hr_h5_draft_write(file->draft, &file->disk);
    hr_h5_draft_free(file->draft);
    file->draft = NULL;
    file->id = H5I_INVALID_HID;
}

void hr_h5_leave_draft(hr_h5_file *file)
{
    end_draft(file, true);
    if (!hr_h5_failed(file))
        open_in_library(file, H5F_ACC_RDWR);
}

hr_status hr_h5_close(hr_h5_file *file, bool keep, hr_error *error)
{
    if (file->draft)
        end_draft(file, keep);
    hr_disk_settle(&file->disk); /* before the lock, which others need meanwhile */
    hr_h5_enter();
    if (file->id > 0)
        hr_h5_check(file, H5Fclose(file->id));
    hr_h5_leave();
    bool created = file->writing && file->disk.descriptor >= 0 && file->disk.adopted_bytes == 0;
    hr_disk_close(&file->disk);
    hr_status status = hr_h5_status(file, error);
    if (created && (status != HR_OK || !keep))
        unlink(file->path);
    free(file->path);
    return status;
}

uint64_t hr_h5_text_checksum(const hr_attributes *attributes)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < attributes->count; i++) {
        const hr_attribute *attribute = &attributes->items[i];
        sum += hr_hash(attribute->value, strlen(attribute->value), hr_hash_text(attribute->name));
    }
    return sum;
}
