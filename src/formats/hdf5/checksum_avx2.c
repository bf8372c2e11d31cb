/* Built with -mavx2 on x86-64, where the packaged library uses only SSE2 and takes twice as long.
 */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "formats/hdf5/checksum.h"

void hr_checksum_add_avx2(hr_checksum *checksum, const void *data, size_t size)
{
    XXH3_64bits_update((XXH3_state_t *)checksum, data, size);
}
