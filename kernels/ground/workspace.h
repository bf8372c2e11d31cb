/* Arrays where a kernel runs, which are freed together. After a failure every call does nothing, so
 * a sequence of them needs one check at its end. */
#pragma once

#include "base/memory.h"
#include "kernels/exec.h"

typedef struct {
    const hr_exec *exec;
    hr_error *error;
    hr_status status;
    HR_LIST(void *) arrays;
} hr_workspace;

/* Uninitialised; NULL after a failure. */
void *hr_workspace_take(hr_workspace *space, size_t count, size_t size);
void hr_workspace_fill(hr_workspace *space, void *array, unsigned char byte, size_t bytes);

/* Host memory as the kernel can read it: itself, or a copy. NULL stays NULL. */
const void *hr_workspace_share(hr_workspace *space, const void *host, size_t bytes);
void hr_workspace_fetch(hr_workspace *space, void *host, const void *array, size_t bytes);

/* Returns the first failure. */
hr_status hr_workspace_close(hr_workspace *space);
