#include "kernels/device/library.cuh"

#include <dlfcn.h>
#include <string.h>
#include <string>

hr_status hr_load_library(const char *file, std::initializer_list<hr_symbol> symbols,
                          hr_error *error)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        hr_error_set(error, "cannot load %s (%s); add its folder to LD_LIBRARY_PATH", file,
                     dlerror());
        std::string in_toolkit = std::string(HARROW_CUDA_LIBRARY_DIR "/") + file;
        library = dlopen(in_toolkit.c_str(), RTLD_NOW | RTLD_LOCAL);
    }
    if (!library)
        return HR_BAD_USAGE;
    for (const hr_symbol &symbol : symbols) {
        void *function = dlsym(library, symbol.name);
        if (!function)
            return HR_FAIL(error, HR_BAD_USAGE, "%s is too old: it has no %s", file, symbol.name);
        memcpy(symbol.pointer, (const void *)&function, sizeof function);
    }
    return HR_OK;
}
