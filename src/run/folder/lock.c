#include "run/folder/lock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "run/folder/layout.h"

static const double BEAT_SECONDS = 0.25, DYING_SECONDS = 0.4;
enum { BEATS_TO_WAIT = 8 };

struct hr_lock {
    int file;
    char *parts;
    char host[256];
    sem_t released;
    pthread_t heart;
};

/* "<host> <process> <beat>", or empty once released. */
typedef struct {
    char text[320];
} holder;

/* Opens the file anew, as NFS shows another host's writes only then. */
static holder read_holder(const char *path)
{
    holder found = {{0}};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        if (read(file, found.text, sizeof found.text - 1) < 0)
            found.text[0] = '\0';
        close(file);
    }
    return found;
}

static hr_status refuse(const char *output, const char *path, hr_error *error)
{
    holder found = read_holder(path);
    size_t host_length = strcspn(found.text, " ");
    return HR_FAIL(error, HR_BAD_USAGE,
                   "%s is in use by another run (process %ld on %.*s); wait for it to end", output,
                   strtol(found.text + host_length, NULL, 10), (int)host_length, found.text);
}

static bool beats_on_another_host(const char *path, const char *own_host)
{
    holder first = read_holder(path);
    size_t length = strlen(own_host);
    if (!first.text[0] || (strncmp(first.text, own_host, length) == 0 && first.text[length] == ' '))
        return false;
    for (int i = 0; i < BEATS_TO_WAIT * 4; i++) {
        hr_sleep(BEAT_SECONDS / 4);
        holder now = read_holder(path);
        if (!hr_equal(first.text, now.text))
            return now.text[0] != '\0';
    }
    return false;
}

/* A beat that cannot be written is let go: whatever stopped it will stop the run's own writes. */
static void write_beat(const hr_lock *lock, unsigned long beat)
{
    holder own;
    int length =
        snprintf(own.text, sizeof own.text, "%s %ld %lu\n", lock->host, (long)getpid(), beat);
    if (pwrite(lock->file, own.text, (size_t)length + 1, 0) > 0)
        sync_file_range(lock->file, 0, 0, SYNC_FILE_RANGE_WRITE);
}

static void *keep_beating(void *argument)
{
    hr_lock *lock = argument;
    for (unsigned long beat = 1;; beat++) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        struct timespec next =
            hr_timespec((double)now.tv_sec + 1e-9 * (double)now.tv_nsec + BEAT_SECONDS);
        if (sem_timedwait(&lock->released, &next) == 0)
            return NULL;
        write_beat(lock, beat);
    }
}

static void delete_parts(const char *parts)
{
    DIR *folder = opendir(parts);
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

/* Returns 0 or the cause. A run that was just killed holds on until the system has cleared it away.
 */
static int lock_file(int file)
{
    for (double last_try = hr_now() + DYING_SECONDS;; hr_sleep(0.01)) {
        if (fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
            return 0;
        int cause = errno == EACCES ? EAGAIN : errno;
        if (cause != EAGAIN || hr_now() > last_try)
            return cause;
    }
}

static hr_status claim(hr_lock *lock, const char *output, const char *path, hr_error *error)
{
    HR_TRY(hr_make_folders(lock->parts, error));
    lock->file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (lock->file < 0)
        return hr_output_failed(error, "write", path);
    /* Any other error is a file system without locks, where the beat alone must do, even here. */
    int cause = lock_file(lock->file);
    if (cause == EAGAIN || beats_on_another_host(path, cause == 0 ? lock->host : ""))
        return refuse(output, path, error);
    return HR_OK;
}

hr_status hr_lock_take(const char *output, hr_lock **taken, hr_error *error)
{
    hr_lock *lock = HR_NEW(hr_lock, 1);
    lock->file = -1;
    lock->parts = hr_private_path(output, "parts");
    gethostname(lock->host, sizeof lock->host - 1);
    char *path = hr_private_path(output, "lock");
    hr_status status = claim(lock, output, path, error);
    free(path);
    if (status != HR_OK) {
        if (lock->file >= 0)
            close(lock->file);
        free(lock->parts);
        free(lock);
        return HR_BAD_USAGE;
    }
    write_beat(lock, 0);
    delete_parts(lock->parts);
    sem_init(&lock->released, 0, 0);
    hr_must(pthread_create(&lock->heart, NULL, keep_beating, lock) == 0 ? lock : NULL);
    *taken = lock;
    return HR_OK;
}

void hr_lock_release(hr_lock *lock)
{
    if (!lock)
        return;
    delete_parts(lock->parts);
    sem_post(&lock->released);
    pthread_join(lock->heart, NULL);
    sem_destroy(&lock->released);
    /* If this fails, the next run on another host merely waits for a beat that never comes. */
    (void)!ftruncate(lock->file, 0);
    close(lock->file);
    free(lock->parts);
    free(lock);
}

bool hr_lock_is_held(const char *output)
{
    char *path = hr_private_path(output, "lock");
    int file = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (file < 0)
        return false;
    struct flock query = {.l_type = F_WRLCK};
    bool held = fcntl(file, F_OFD_GETLK, &query) == 0 && query.l_type != F_UNLCK;
    close(file);
    return held;
}
