#include "formats/shared_library.h"

#include <dlfcn.h>
#include <string.h>

hr_status hr_load_library(const char *file, const char *const *names, void *pointers,
                          hr_error *error)
{
    void *library = dlopen(file, RTLD_LAZY);
    if (!library)
        return HR_FAIL(error, HR_BAD_USAGE, "%s", dlerror());
    for (size_t i = 0; names[i]; i++) {
        void *function = dlsym(library, names[i]);
        if (!function)
            return HR_FAIL(error, HR_BAD_USAGE, "%s", dlerror());
        memcpy((char *)pointers + i * sizeof function, &function, sizeof function);
    }
    return HR_OK;
}
