#include "formats/hdf5/checksum.h"

/* The state is shared with checksum_avx2.c, so both take its layout from the header. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/memory.h"

hr_checksum *hr_checksum_create(void)
{
    XXH3_state_t *state = hr_must(XXH3_createState());
    XXH3_64bits_reset(state);
    return (hr_checksum *)state;
}

void hr_checksum_free(hr_checksum *checksum)
{
    XXH3_freeState((XXH3_state_t *)checksum);
}

void hr_checksum_add(hr_checksum *checksum, const void *data, size_t size)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        hr_checksum_add_avx2(checksum, data, size);
        return;
    }
#endif
    XXH3_64bits_update((XXH3_state_t *)checksum, data, size);
}

uint64_t hr_checksum_value(const hr_checksum *checksum)
{
    return XXH3_64bits_digest((const XXH3_state_t *)checksum);
}

uint64_t hr_checksum_of(const void *data, size_t size)
{
    hr_checksum *checksum = hr_checksum_create();
    hr_checksum_add(checksum, data, size);
    uint64_t value = hr_checksum_value(checksum);
    hr_checksum_free(checksum);
    return value;
}
