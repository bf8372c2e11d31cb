#include "formats/bag/unpack.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/files.h"

enum { KEPT_FILES = 4, PIECE = 1 << 20, PART_BYTES = 32 << 20 };

/* Compared as bytes. */
typedef struct {
    int64_t device, inode, size, seconds, nanoseconds;
} identity;

typedef struct {
    identity promised; /* under the list's lock, as is `last_use` */
    uint64_t last_use;
    pthread_mutex_t lock;
    identity held;
    int descriptor;
    bool is_whole;
} kept_file;

struct hr_unpacked_files {
    pthread_mutex_t lock;
    uint64_t uses;
    kept_file kept[KEPT_FILES];
};

hr_unpacked_files *hr_unpacked_files_create(void)
{
    hr_unpacked_files *files = HR_NEW(hr_unpacked_files, 1);
    pthread_mutex_init(&files->lock, NULL);
    for (int i = 0; i < KEPT_FILES; i++) {
        pthread_mutex_init(&files->kept[i].lock, NULL);
        files->kept[i].descriptor = -1;
    }
    return files;
}

void hr_unpacked_files_destroy(hr_unpacked_files *files)
{
    if (!files)
        return;
    for (int i = 0; i < KEPT_FILES; i++) {
        pthread_mutex_destroy(&files->kept[i].lock);
        if (files->kept[i].descriptor >= 0)
            close(files->kept[i].descriptor);
    }
    pthread_mutex_destroy(&files->lock);
    free(files);
}

bool hr_starts_as_zstd(const uint8_t *data, size_t size)
{
    return size >= 4 && memcmp(data, "\x28\xb5\x2f\xfd", 4) == 0;
}

static bool write_all(int descriptor, const uint8_t *data, size_t size)
{
    while (size > 0) {
        ssize_t written = write(descriptor, data, size);
        if (written < 0 && errno != EINTR)
            return false;
        data += HR_MAX(written, 0);
        size -= (size_t)HR_MAX(written, 0);
    }
    return true;
}

/* Returns false, with errno set, only if writing fails. */
static bool unpack_into(int descriptor, hr_window *packed, uint64_t most, bool *is_whole)
{
    ZSTD_DCtx *context = hr_must(ZSTD_createDCtx());
    /* One block at a time, so that damage costs none of those before it. */
    ZSTD_outBuffer out = {hr_alloc(ZSTD_BLOCKSIZE_MAX, 1), ZSTD_BLOCKSIZE_MAX, 0};
    ZSTD_inBuffer in = {0};
    uint64_t taken = 0, given = 0;
    size_t outcome = 1;
    bool can_write = true;
    while (can_write && given < most && !ZSTD_isError(outcome)) {
        if (in.pos == in.size && (out.pos < out.size || outcome == 0)) {
            size_t size = HR_MIN((uint64_t)PIECE, packed->size - taken);
            in = (ZSTD_inBuffer){hr_window_view(packed, taken, size), size, 0};
            taken += size;
            if (!in.src || size == 0)
                break;
        }
        out.pos = 0;
        outcome = ZSTD_decompressStream(context, &out, &in);
        can_write = write_all(descriptor, out.dst, out.pos);
        given += out.pos;
    }
    *is_whole = outcome == 0;
    int cause = errno;
    free(out.dst);
    ZSTD_freeDCtx(context);
    errno = cause;
    return can_write;
}

static hr_status unpack(const char *scratch, hr_window *packed, uint64_t most, int *descriptor,
                        bool *is_whole, hr_error *error)
{
    const char *folder = scratch ? scratch : getenv("TMPDIR");
    folder = folder && *folder ? folder : "/tmp";
    *descriptor = -1;
    if (scratch)
        HR_TRY(hr_make_folders(scratch, error));
    char *path = hr_format("%s/.harrow-bag-XXXXXX", folder);
    *descriptor = mkostemp(path, O_CLOEXEC);
    hr_status status = HR_OK;
    if (*descriptor < 0 || unlink(path) != 0 || !unpack_into(*descriptor, packed, most, is_whole))
        status = HR_FAIL(error, HR_BAD_INPUT,
                         "cannot unpack it in %s: %s; set `scratch` to a folder with room", folder,
                         strerror(errno));
    else if (packed->fault->status != HR_OK)
        status = HR_FAIL(error, packed->fault->status, "%s", packed->fault->error.text);
    if (status != HR_OK && *descriptor >= 0)
        close(*descriptor);
    *descriptor = status == HR_OK ? *descriptor : -1;
    free(path);
    return status;
}

/* The slot that has or will have the file, or else the one longest unused. */
static kept_file *claim_slot(hr_unpacked_files *files, const identity *wanted)
{
    pthread_mutex_lock(&files->lock);
    kept_file *slot = files->kept;
    for (kept_file *next = files->kept; next < files->kept + KEPT_FILES; next++) {
        bool matches = memcmp(&next->promised, wanted, sizeof *wanted) == 0;
        if (matches || next->last_use < slot->last_use)
            slot = next;
        if (matches)
            break;
    }
    slot->promised = *wanted;
    slot->last_use = ++files->uses;
    pthread_mutex_unlock(&files->lock);
    return slot;
}

hr_status hr_unpack_file(hr_bag_settings settings, hr_window *packed, int *descriptor,
                         bool *is_whole, hr_error *error)
{
    if (!settings.unpacked)
        return unpack(settings.scratch, packed, PART_BYTES, descriptor, is_whole, error);
    struct stat info;
    if (fstat(packed->descriptor, &info) != 0)
        return HR_FAIL(error, HR_BAD_INPUT, "cannot read it: %s", strerror(errno));
    identity wanted = {(int64_t)info.st_dev, (int64_t)info.st_ino, info.st_size,
                       info.st_ctim.tv_sec, info.st_ctim.tv_nsec};
    kept_file *slot = claim_slot(settings.unpacked, &wanted);
    hr_status status = HR_OK;
    pthread_mutex_lock(&slot->lock);
    if (slot->descriptor < 0 || memcmp(&slot->held, &wanted, sizeof wanted) != 0) {
        if (slot->descriptor >= 0)
            close(slot->descriptor);
        slot->held = wanted;
        status =
            unpack(settings.scratch, packed, UINT64_MAX, &slot->descriptor, &slot->is_whole, error);
    }
    *is_whole = slot->is_whole;
    if (status == HR_OK && (*descriptor = fcntl(slot->descriptor, F_DUPFD_CLOEXEC, 0)) < 0)
        status = HR_FAIL(error, HR_BAD_INPUT, "cannot open it: %s", strerror(errno));
    pthread_mutex_unlock(&slot->lock);
    return status;
}

hr_span hr_unpack_message(hr_unpacker *unpacker, hr_span packed, size_t most, hr_fault *fault)
{
    if (!unpacker->context)
        unpacker->context = hr_must(ZSTD_createDCtx());
    ZSTD_DCtx_reset(unpacker->context, ZSTD_reset_session_only);
    ZSTD_inBuffer in = {packed.data, packed.size, 0};
    ZSTD_outBuffer out = {0};
    for (size_t room = HR_MAX(unpacker->buffer.capacity, (size_t)PIECE);; room *= 2) {
        out.size = HR_MIN(room, most);
        if (!hr_buffer_fit(&unpacker->buffer, out.size, fault))
            return (hr_span){0};
        out.dst = unpacker->buffer.data;
        size_t outcome = ZSTD_decompressStream(unpacker->context, &out, &in);
        if (outcome == 0 || out.pos == most)
            return (hr_span){out.dst, out.pos};
        if (ZSTD_isError(outcome) || out.pos < out.size)
            return (hr_span){0};
    }
}

void hr_unpacker_free(hr_unpacker *unpacker)
{
    ZSTD_freeDCtx(unpacker->context);
    free(unpacker->buffer.data);
}
