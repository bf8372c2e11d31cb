#include "base/code_file.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

char *hr_code_file(void (*function)(void))
{
    Dl_info info;
    struct link_map *object = NULL;
    if (!dladdr1((void *)function, &info, (void **)&object, RTLD_DL_LINKMAP))
        return NULL;
    return realpath(*object->l_name ? object->l_name : "/proc/self/exe", NULL);
}
