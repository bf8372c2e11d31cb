#include "formats/hdf5/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fail(hr_disk *disk, int cause)
{
    int none = 0;
    atomic_compare_exchange_strong(&disk->failure, &none, cause);
    return false;
}

bool hr_disk_open(hr_disk *disk, const char *path, bool writing, uint64_t adopted_bytes)
{
    /* Without O_NONBLOCK, opening a named pipe would wait for ever. */
    int mode = writing ? O_RDWR | (adopted_bytes ? 0 : O_CREAT | O_TRUNC) : O_RDONLY | O_NONBLOCK;
    *disk = (hr_disk){.descriptor = open(path, mode | O_CLOEXEC, 0666),
                      .bypass = -1,
                      .adopted_bytes = adopted_bytes};
    struct stat about;
    struct rlimit limit;
    if (disk->descriptor < 0 || fstat(disk->descriptor, &about) || getrlimit(RLIMIT_FSIZE, &limit))
        return fail(disk, errno);
    disk->size = writing ? 0 : (uint64_t)about.st_size;
    disk->size_limit = limit.rlim_cur;
    if (adopted_bytes > disk->size_limit)
        return fail(disk, EFBIG);
    return adopted_bytes == 0 || ftruncate(disk->descriptor, (off_t)adopted_bytes) == 0 ||
           fail(disk, errno);
}

void hr_disk_close(hr_disk *disk)
{
    hr_disk_settle(disk);
    for (size_t i = 0; i < disk->rooms.count; i++) {
        free(disk->rooms.items[i]->bytes);
        free(disk->rooms.items[i]);
    }
    free((void *)disk->rooms.items);
    if (disk->bypass >= 0 && close(disk->bypass) != 0)
        fail(disk, errno);
    if (disk->descriptor >= 0 && close(disk->descriptor) != 0)
        fail(disk, errno);
    for (size_t i = 0; i < disk->unwritten.count; i++)
        free(disk->unwritten.items[i].bytes.items);
    free(disk->unwritten.items);
}

/* The bytes read, which are fewer than `size` at the end of the file, or -1. */
static ssize_t read_up_to(hr_disk *disk, uint64_t offset, char *data, size_t size)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = pread(disk->descriptor, data + done, size - done, (off_t)(offset + done));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR) {
            fail(disk, errno);
            return -1;
        }
        done += (size_t)HR_MAX(got, 0);
    }
    return (ssize_t)done;
}

bool hr_disk_read(hr_disk *disk, uint64_t offset, void *data, size_t size)
{
    return offset <= disk->size && read_up_to(disk, offset, data, size) == (ssize_t)size;
}

bool hr_disk_write(hr_disk *disk, uint64_t offset, const void *data, size_t size)
{
    if (offset + size > disk->size_limit)
        return fail(disk, EFBIG);
    for (size_t done = 0; done < size && !disk->failure;) {
        ssize_t put = pwrite(disk->descriptor, (const char *)data + done, size - done,
                             (off_t)(offset + done));
        if (put < 0 && errno != EINTR)
            return fail(disk, errno);
        done += (size_t)HR_MAX(put, 0);
    }
    return !disk->failure;
}

void hr_disk_reserve(hr_disk *disk, uint64_t offset, uint64_t size)
{
    if (offset + size > disk->size_limit)
        fail(disk, EFBIG);
    else if (fallocate(disk->descriptor, 0, (off_t)offset, (off_t)size) &&
             (errno == ENOSPC || errno == EDQUOT))
        fail(disk, errno);
}

void hr_disk_write_back(hr_disk *disk, uint64_t offset, uint64_t size)
{
    sync_file_range(disk->descriptor, (off_t)offset, (off_t)size, SYNC_FILE_RANGE_WRITE);
}

/* With larger pages, one in the cache could overlap a range that went past it. */
void hr_disk_open_bypass(hr_disk *disk, const char *path)
{
    if (getpagesize() == HR_DISK_PAGE)
        disk->bypass = open(path, O_WRONLY | O_DIRECT | O_CLOEXEC);
}

static hr_room *room_of_size(hr_disk *disk, size_t size)
{
    enum { HUGE_PAGE = 2 << 20 };
    for (size_t i = 0; i < disk->rooms.count; i++)
        if (disk->rooms.items[i]->size == size)
            return disk->rooms.items[i];
    hr_error ignored;
    /* Whole huge pages are aligned, and cheap to hand to the device. */
    char *bytes = hr_alloc_data(HR_DIVIDE_UP(size, HUGE_PAGE), HUGE_PAGE, &ignored);
    if (!bytes)
        return NULL;
    hr_room *room = HR_NEW(hr_room, 1);
    *room = (hr_room){.disk = disk, .bytes = bytes, .size = size};
    HR_PUSH(disk->rooms, room);
    return room;
}

hr_room *hr_disk_room(hr_disk *disk, uint64_t offset, size_t size)
{
    enum { MOST_ROOM_BYTES = 64 << 20 };
    if (disk->bypass < 0 || offset % HR_DISK_PAGE != 0 || size < HR_LEAST_ALIGNED_BYTES ||
        size > MOST_ROOM_BYTES || offset + size > disk->size_limit)
        return NULL;
    hr_room *room = room_of_size(disk, size);
    if (!room)
        return NULL;
    if (room->is_sent)
        hr_disk_settle(disk);
    room->offset = offset;
    return room;
}

/* The end of the last page, and whatever the file system declines, go through the cache. */
static void write_room(void *context)
{
    const hr_room *room = context;
    ssize_t put = pwrite(room->disk->bypass, room->bytes, room->size - room->size % HR_DISK_PAGE,
                         (off_t)room->offset);
    size_t done = (size_t)HR_MAX(put, 0);
    hr_disk_write(room->disk, room->offset + done, room->bytes + done, room->size - done);
}

void hr_disk_send(hr_room *room)
{
    if (!room->disk->sender)
        room->disk->sender = hr_pool_create(1);
    room->is_sent = true;
    hr_pool_submit(room->disk->sender, write_room, room);
}

void hr_disk_settle(hr_disk *disk)
{
    hr_pool_destroy(disk->sender);
    disk->sender = NULL;
    for (size_t i = 0; i < disk->rooms.count; i++)
        disk->rooms.items[i]->is_sent = false;
}

typedef struct {
    H5FD_t base;
    hr_disk *disk;
    haddr_t allocated;
} driver_file;

static H5FD_t *driver_open(const char *name, unsigned flags, hid_t access, haddr_t last_address)
{
    (void)name, (void)flags, (void)last_address;
    driver_file *file = HR_NEW(driver_file, 1);
    file->disk = *(hr_disk *const *)H5Pget_driver_info(access);
    return &file->base;
}

static herr_t driver_close(H5FD_t *file)
{
    free(file);
    return 0;
}

/* No data sieve: it would write stale bytes over those that went past HDF5. Room that is offered
 * must be asked for chunk by chunk. */
static herr_t driver_query(const H5FD_t *file, unsigned long *features)
{
    *features = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_ACCUMULATE_METADATA;
    if (!file || ((const driver_file *)file)->disk->adopted_bytes == 0)
        *features |= H5FD_FEAT_AGGREGATE_SMALLDATA;
    return 0;
}

/* The first room that HDF5 asks for, which starts with the superblock, is half a page. */
static haddr_t driver_allocate(H5FD_t *base, H5FD_mem_t kind, hid_t transfer, hsize_t size)
{
    (void)transfer;
    driver_file *file = (driver_file *)base;
    haddr_t place = kind == H5FD_MEM_DRAW ? file->disk->offered : 0;
    if (place > 0) {
        file->disk->offered = 0;
        return place;
    }
    place = file->allocated;
    file->allocated = HR_MAX(place + size, file->disk->adopted_bytes);
    return place;
}

static haddr_t driver_get_allocated(const H5FD_t *file, H5FD_mem_t kind)
{
    (void)kind;
    return ((const driver_file *)file)->allocated;
}

static herr_t driver_set_allocated(H5FD_t *file, H5FD_mem_t kind, haddr_t end)
{
    (void)kind;
    ((driver_file *)file)->allocated = end;
    return 0;
}

static haddr_t driver_get_size(const H5FD_t *file, H5FD_mem_t kind)
{
    (void)kind;
    return ((const driver_file *)file)->disk->size;
}

static herr_t driver_read(H5FD_t *file, H5FD_mem_t kind, hid_t transfer, haddr_t offset,
                          size_t size, void *data)
{
    (void)kind, (void)transfer;
    hr_disk *disk = ((driver_file *)file)->disk;
    hr_disk_settle(disk); /* or reading ahead could cache what is being replaced */
    ssize_t got = read_up_to(disk, offset, data, size);
    if (got < 0)
        return -1;
    memset((char *)data + got, 0, size - (size_t)got);
    for (size_t i = 0; i < disk->unwritten.count; i++) {
        const hr_unwritten *kept = &disk->unwritten.items[i];
        uint64_t start = HR_MAX(offset, kept->offset);
        uint64_t end = HR_MIN(offset + size, kept->offset + kept->bytes.count);
        if (start < end)
            memcpy((char *)data + (start - offset), kept->bytes.items + (start - kept->offset),
                   end - start);
    }
    return 0;
}

static herr_t driver_write(H5FD_t *file, H5FD_mem_t kind, hid_t transfer, haddr_t offset,
                           size_t size, const void *data)
{
    (void)kind, (void)transfer;
    hr_disk *disk = ((driver_file *)file)->disk;
    if (data == disk->withheld) {
        disk->withheld_at = offset;
    } else if (!hr_disk_write(disk, offset, data, size)) {
        hr_unwritten kept = {.offset = offset};
        hr_put(&kept.bytes, data, size);
        HR_PUSH(disk->unwritten, kept);
    }
    disk->size = HR_MAX(disk->size, offset + size);
    return 0;
}

static herr_t driver_truncate(H5FD_t *base, hid_t transfer, hbool_t closing)
{
    (void)transfer, (void)closing;
    driver_file *file = (driver_file *)base;
    hr_disk *disk = file->disk;
    if (file->allocated > disk->size_limit)
        fail(disk, EFBIG);
    else if (file->allocated != disk->size && ftruncate(disk->descriptor, (off_t)file->allocated))
        fail(disk, errno);
    disk->size = file->allocated;
    return 0;
}

hid_t hr_disk_register(void)
{
    static const H5FD_class_t driver = {
#ifdef H5FD_CLASS_VERSION
        .version = H5FD_CLASS_VERSION,
        .value = 400, /* from the range that HDF5 leaves for private use; never stored */
#endif
        .name = "harrow",
        .maxaddr = INT64_MAX,
        .fc_degree = H5F_CLOSE_STRONG,
        .fapl_size = sizeof(hr_disk *),
        .open = driver_open,
        .close = driver_close,
        .query = driver_query,
        .alloc = driver_allocate,
        .get_eoa = driver_get_allocated,
        .set_eoa = driver_set_allocated,
        .get_eof = driver_get_size,
        .read = driver_read,
        .write = driver_write,
        .truncate = driver_truncate,
        .fl_map = H5FD_FLMAP_DICHOTOMY,
    };
    return H5FDregister(&driver);
}
