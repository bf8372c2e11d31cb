/* Small generated files, held in memory until `harrow sample` writes them. */
#pragma once

#include "base/bytes.h"

typedef struct {
    const char *name; /* below the sample's folder */
    hr_bytes content; /* owned */
} hr_sample_file;
typedef HR_LIST(hr_sample_file) hr_sample_files;
