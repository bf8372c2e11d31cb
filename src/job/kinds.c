#include "job/kinds.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/walk.h"
#include "job/registry.h"

/* Where several take it, as with images, one that `own` can be swapped for comes first. */
static const hr_source *source_of(const char *path, const hr_source *own)
{
    const hr_source *found = NULL;
    for (const hr_source *const *source = hr_built_in.sources; *source; source++)
        if (hr_has_extension(path, (*source)->extensions) &&
            (!found || (hr_is_of_cameras(own) && hr_is_of_cameras(*source))))
            found = *source;
    return found;
}

bool hr_is_sensor_file(const char *path)
{
    return source_of(path, NULL) != NULL;
}

hr_advice hr_advise_on_file(const hr_source *own, const char *path)
{
    hr_advice advice = {""};
    const hr_source *other = source_of(path, own);
    if (!other || hr_has_extension(path, own->extensions))
        return advice;
    char *remedy = hr_is_of_cameras(own) && hr_is_of_cameras(other)
                       ? hr_format("give --set %s=PATTERN in place of --input", other->name)
                       : hr_copy("`harrow jobs` lists the jobs for each kind of data");
    snprintf(advice.text, sizeof advice.text,
             "%.255s is for the source '%s', and this pipeline reads '%s'; %s", hr_base_name(path),
             other->name, own->name, remedy);
    free(remedy);
    return advice;
}

hr_advice hr_advise_on_folder(const hr_source *own, const char *folder, const char *excluded)
{
    hr_names extensions = {0};
    for (const hr_source *const *source = hr_built_in.sources; *source; source++)
        for (const char *const *extension = (*source)->extensions; *extension; extension++)
            hr_names_add(&extensions, *extension);
    HR_PUSH(extensions, NULL);
    hr_glob everything;
    hr_glob_compile("**/*", &everything);
    hr_search search = {folder, &everything, extensions.items, true, .excluded = excluded};
    hr_strings paths = {0};
    hr_error ignored; /* what was found until then will do for advice */
    hr_walk(&search, &paths, &ignored);

    const char *example = "";
    size_t most = 0;
    for (const hr_source *const *source = hr_built_in.sources; *source; source++) {
        const char *first = NULL;
        size_t count = 0;
        for (size_t i = 0; i < paths.count; i++) {
            if (!hr_has_extension(paths.items[i], (*source)->extensions))
                continue;
            count++;
            first = !first || strcmp(paths.items[i], first) < 0 ? paths.items[i] : first;
        }
        example = count > most ? first : example;
        most = HR_MAX(most, count);
    }
    hr_advice advice = hr_advise_on_file(own, example);
    hr_strings_free(&paths);
    free(everything.text);
    free(extensions.items);
    return advice;
}
