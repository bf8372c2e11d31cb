#include "formats/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/memory.h"

uint64_t hr_hash(const void *data, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(data, size, seed);
}

uint64_t hr_hash_text(const char *text)
{
    return hr_hash(text, strlen(text), 0);
}

hr_status hr_hash_file(const char *path, uint64_t *hash, hr_error *error)
{
    enum { BUFFER_BYTES = 256 << 10 };
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return HR_FAIL(error, HR_BAD_INPUT, "cannot open it: %s", strerror(errno));
    char *buffer = hr_must(malloc(BUFFER_BYTES));
    XXH3_state_t *state = hr_must(XXH3_createState());
    XXH3_64bits_reset(state);
    ssize_t got;
    while ((got = read(file, buffer, BUFFER_BYTES)) > 0)
        XXH3_64bits_update(state, buffer, (size_t)got);
    hr_status status =
        got < 0 ? HR_FAIL(error, HR_BAD_INPUT, "cannot read it: %s", strerror(errno)) : HR_OK;
    *hash = HR_MAX(XXH3_64bits_digest(state), 1);
    XXH3_freeState(state);
    free(buffer);
    close(file);
    return status;
}
