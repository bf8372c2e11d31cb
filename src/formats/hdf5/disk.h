/* The file below HDF5. The library can neither close a file that it failed to write nor exit
 * cleanly afterwards, so this driver never tells it of a failed write: it keeps the cause for us,
 * and the bytes for the library to read back. It takes no file locks. */
#pragma once

#include <hdf5.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/bytes.h"
#include "base/pool.h"

/* Anything this large starts on a page of the file. */
enum { HR_LEAST_ALIGNED_BYTES = 256 << 10, HR_DISK_PAGE = 4096 };

typedef struct {
    uint64_t offset;
    hr_bytes bytes;
} hr_unwritten;

typedef struct hr_disk hr_disk;

/* Bytes on their way past the system's cache. */
typedef struct {
    hr_disk *disk;
    char *bytes;
    size_t size;
    uint64_t offset;
    bool is_sent;
} hr_room;

struct hr_disk {
    int descriptor;
    int bypass;               /* the file opened past the cache, or -1 */
    HR_LIST(hr_room *) rooms; /* one of each size, so that a row's fields need not wait in turn */
    hr_pool *sender;          /* while any is sent */
    uint64_t size;            /* as HDF5 knows it */
    uint64_t size_limit;      /* the process's, which we keep to so that no SIGXFSZ is raised */
    atomic_int failure;       /* the first errno */
    HR_LIST(hr_unwritten) unwritten;
    /* When HDF5 writes from `withheld`, the driver only notes where, and leaves the rest to us. */
    const void *withheld;
    uint64_t withheld_at;
    /* If not 0, HDF5 gets no room between the first page and here, but where it is `offered` for
     * its next chunk. */
    uint64_t adopted_bytes, offered;
};

/* Opens a file to read, or one to write that is empty but for its adopted bytes. Failures are left
 * in `failure`. */
bool hr_disk_open(hr_disk *disk, const char *path, bool writing, uint64_t adopted_bytes);
void hr_disk_close(hr_disk *disk);

/* These go past HDF5, so any thread may call them without its lock. Reading fails at the end of
 * the file, and writing does nothing after a failure. */
bool hr_disk_read(hr_disk *disk, uint64_t offset, void *data, size_t size);
bool hr_disk_write(hr_disk *disk, uint64_t offset, const void *data, size_t size);

/* Takes the space for a range, where the file system can. Writing is then
 * faster, and a full disk shows before the work is done. */
void hr_disk_reserve(hr_disk *disk, uint64_t offset, uint64_t size);

/* Starts a range on its way to the device, so that a later fsync has less to wait for. */
void hr_disk_write_back(hr_disk *disk, uint64_t offset, uint64_t size);

/* Filling the system's cache costs more CPU time than decoding and resizing a photo does. These
 * send a large range straight to the device instead, from a thread, while the caller works on. */
void hr_disk_open_bypass(hr_disk *disk, const char *path);
/* Memory to fill with a range's bytes for hr_disk_send, or NULL if it needs hr_disk_write. */
hr_room *hr_disk_room(hr_disk *disk, uint64_t offset, size_t size);
void hr_disk_send(hr_room *room);
/* Waits for what was sent. Its failure shows only then. */
void hr_disk_settle(hr_disk *disk);

/* Registers the driver, whose driver information is an `hr_disk *`. */
hid_t hr_disk_register(void);
