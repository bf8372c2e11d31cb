/* Noticing that data was given to a job for another kind, and saying what to do about it. */
#pragma once

#include "base/names.h"
#include "job/source.h"

/* Whether a built-in source takes files with this one's extension. */
bool hr_is_sensor_file(const char *path);

/* Empty, unless the extension is another source's and not `own`'s. */
hr_advice hr_advise_on_file(const hr_source *own, const char *path);

/* The same for the commonest kind of file below an absolute folder. `excluded` may be NULL. */
hr_advice hr_advise_on_folder(const hr_source *own, const char *folder, const char *excluded);

/* --set can swap one such source for another. */
static inline bool hr_is_of_cameras(const hr_source *source)
{
    return source && source->sequence && source->has_pictures;
}
