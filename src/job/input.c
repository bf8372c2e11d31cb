#include "job/input.h"

#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "base/files.h"

char *hr_companion_path(const char *option, const hr_input *input)
{
    const char *name = strrchr(input->path, '/') + 1, *dot = strrchr(name, '.');
    const struct {
        const char *mark, *text;
        size_t length;
    } parts[] = {{"{dir}", input->path, (size_t)(name - 1 - input->path)},
                 {"{name}", name, strlen(name)},
                 {"{stem}", name, dot && dot > name ? (size_t)(dot - name) : strlen(name)}};
    hr_bytes path = {0};
    while (*option) {
        size_t i = 0;
        while (i < HR_COUNT_OF(parts) && strncmp(option, parts[i].mark, strlen(parts[i].mark)) != 0)
            i++;
        bool is_mark = i < HR_COUNT_OF(parts);
        hr_put(&path, is_mark ? parts[i].text : option, is_mark ? parts[i].length : 1);
        option += is_mark ? strlen(parts[i].mark) : 1;
    }
    hr_put_text(&path, "");
    char *absolute = hr_path_absolute(NULL, (char *)path.items);
    free(path.items);
    return absolute;
}

bool hr_companion_is_fixed(const char *option)
{
    return !strstr(option, "{dir}") && !strstr(option, "{name}") && !strstr(option, "{stem}");
}
