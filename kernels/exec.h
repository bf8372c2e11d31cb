/* Where a kernel runs. Every choice gives the same bits. */
#pragma once

#include <stdbool.h>

#include "base/pool.h"

typedef enum {
    HR_ISA_PLAIN, /* portable C */
    HR_ISA_AVX2,
    HR_ISA_AVX512,
} hr_isa;

enum { HR_ISA_COUNT = HR_ISA_AVX512 + 1 };

/* Whether this processor can run the set, and the widest that it can. */
bool hr_isa_is_supported(hr_isa isa);
hr_isa hr_best_isa(void);

/* "plain", "avx2" or "avx512". */
const char *hr_isa_name(hr_isa isa);

typedef struct hr_stream hr_stream;

/* With a stream, a kernel's arrays are device memory and its work may still be queued when it
 * returns. Without one they are host memory, and it runs on `pool` with `isa`. */
typedef struct {
    hr_stream *stream;
    hr_pool *pool;
    hr_isa isa;
} hr_exec;
