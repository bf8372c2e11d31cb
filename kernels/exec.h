/* Where a kernel runs. Every choice gives the same bits. */
#pragma once

#include "base/pool.h"

typedef enum {
    HR_ISA_PLAIN, /* scalar C */
    HR_ISA_AVX2,
    HR_ISA_AVX512,
} hr_isa;

typedef struct hr_stream hr_stream;

/* With a stream, a kernel's arrays are device memory and its work may still be queued when it
 * returns. Without one they are host memory, and it runs on `pool` with `isa`. */
typedef struct {
    hr_stream *stream;
    hr_pool *pool;
    hr_isa isa;
} hr_exec;
