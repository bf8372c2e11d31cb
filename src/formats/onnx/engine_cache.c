#include "formats/onnx/engine_cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

#define LOCK_FILE "lock"
#define SEAL_FILE "complete"

/* Changing a lock lets go of it first, so others may have had their turn by the time it returns. */
static hr_status lock(const hr_engine_cache *cache, int kind, hr_error *error)
{
    while (flock(cache->lock, kind) != 0)
        if (errno != EINTR)
            return hr_output_failed(error, "lock", cache->folder);
    return HR_OK;
}

/* When the folder was sealed, in nanoseconds; 0 if it is not. */
static int64_t sealed_at(const hr_engine_cache *cache)
{
    char *path = hr_format("%s/" SEAL_FILE, cache->folder);
    struct stat about;
    bool exists = stat(path, &about) == 0;
    free(path);
    return exists ? about.st_ctim.tv_sec * INT64_C(1000000000) + about.st_ctim.tv_nsec : 0;
}

static bool remove_entry(int folder, const char *name)
{
    return unlinkat(folder, name, 0) == 0 || errno == ENOENT;
}

static bool sync_entry(int folder, const char *name)
{
    int file = openat(folder, name, O_RDONLY | O_CLOEXEC);
    bool synced = file >= 0 && fsync(file) == 0;
    if (file >= 0)
        close(file);
    return synced;
}

/* The seal comes first, so that it never outlasts what it vouches for. */
static hr_status for_each_file(const hr_engine_cache *cache, bool (*act)(int, const char *),
                               const char *action, hr_error *error)
{
    DIR *listing = opendir(cache->folder);
    bool went_well = listing && remove_entry(dirfd(listing), SEAL_FILE);
    for (const struct dirent *entry; went_well && (entry = readdir(listing));)
        if (entry->d_name[0] != '.' && !hr_equal(entry->d_name, LOCK_FILE))
            went_well = act(dirfd(listing), entry->d_name);
    hr_status status = went_well ? HR_OK : hr_output_failed(error, action, cache->folder);
    if (listing)
        closedir(listing);
    return status;
}

/* Becomes the builder, unless there turns out to be a seal other than `known`. */
static hr_status take_over(hr_engine_cache *cache, int64_t known, hr_error *error)
{
    for (;;) {
        HR_TRY(lock(cache, LOCK_EX, error));
        int64_t seal = sealed_at(cache);
        cache->is_built = seal != 0 && seal != known;
        if (!cache->is_built)
            return for_each_file(cache, remove_entry, "empty", error);
        HR_TRY(lock(cache, LOCK_SH, error));
        if (sealed_at(cache) != 0)
            return HR_OK;
    }
}

static char *default_root(void)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && *cache == '/')
        return hr_format("%s/harrow/engines", cache);
    return home && *home == '/' ? hr_format("%s/.cache/harrow/engines", home) : NULL;
}

hr_status hr_engine_cache_enter(const char *root, uint64_t key, hr_engine_cache *cache,
                                hr_error *error)
{
    *cache = (hr_engine_cache){.lock = -1};
    char *own_root = root ? hr_copy(root) : default_root();
    if (!own_root)
        return HR_FAIL(error, HR_OUTPUT_FAILED, "there is no home folder");
    cache->folder = hr_format("%s/%016" PRIx64, own_root, key);
    free(own_root);
    HR_TRY(hr_make_folders(cache->folder, error));
    char *path = hr_format("%s/" LOCK_FILE, cache->folder);
    cache->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    free(path);
    if (cache->lock < 0)
        return hr_output_failed(error, "write to", cache->folder);
    HR_TRY(lock(cache, LOCK_SH, error));
    cache->is_built = sealed_at(cache) != 0;
    return cache->is_built ? HR_OK : take_over(cache, 0, error);
}

hr_status hr_engine_cache_discard(hr_engine_cache *cache, hr_error *error)
{
    return take_over(cache, sealed_at(cache), error);
}

hr_status hr_engine_cache_seal(hr_engine_cache *cache, hr_error *error)
{
    HR_TRY(for_each_file(cache, sync_entry, "write to", error));
    char *path = hr_format("%s/" SEAL_FILE, cache->folder);
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    free(path);
    if (file < 0)
        return hr_output_failed(error, "write to", cache->folder);
    close(file);
    cache->is_built = true;
    return HR_OK;
}

void hr_engine_cache_leave(hr_engine_cache *cache)
{
    if (cache->lock >= 0)
        close(cache->lock);
    free(cache->folder);
}
