/* From a list of paths to named records. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "formats/hash.h"
#include "job/inputs.h"
#include "run/plan/inventory.h"

static const char *first_outside(const char *root, const hr_strings *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        if (!hr_path_below(root, paths->items[i]))
            return paths->items[i];
    return NULL;
}

/* The same names in a new place, or nothing left in the old one. */
static bool inputs_have_moved(const hr_section *section, const hr_input_list *list)
{
    for (size_t i = 0; i < list->paths.count; i++)
        if (hr_section_find(section, hr_path_below(list->root, list->paths.items[i])))
            return true;
    for (size_t i = 0; i < section->records.count; i++) {
        char *path = hr_input_path(section, &section->records.items[i]);
        bool exists = access(path, F_OK) == 0;
        free(path);
        if (exists)
            return false;
    }
    return true;
}

static hr_status choose_root(const hr_pipeline *pipeline, const char *output,
                             const hr_section *section, const hr_input_list *list, char **root,
                             hr_error *error)
{
    if (pipeline->root || !section->root) {
        *root = hr_copy(pipeline->root ? pipeline->root : list->root);
        const char *outside = first_outside(*root, &list->paths);
        return outside ? HR_FAIL(error, HR_BAD_USAGE, "%s is not below the root %s", outside, *root)
                       : HR_OK;
    }
    const char *outside = first_outside(section->root, &list->paths);
    *root = outside ? hr_path_absolute(output, section->relative_root) : hr_copy(section->root);
    if (!outside || !first_outside(*root, &list->paths))
        return HR_OK;
    free(*root);
    *root = hr_copy(list->root);
    if (inputs_have_moved(section, list))
        return HR_OK;
    return HR_FAIL(error, HR_BAD_USAGE,
                   "%s is not below %s, from which this folder's results are named; use another "
                   "output folder, or set `root` to name them anew",
                   outside, section->root);
}

/* Both are sorted. Merging from the back needs no second array of records. */
static void merge_paths(hr_section *section, hr_strings *paths)
{
    size_t old_count = section->records.count, count = old_count;
    for (size_t i = 0; i < paths->count; i++)
        count += !hr_section_find(section, hr_path_below(section->root, paths->items[i]));
    hr_record *records =
        hr_must(reallocarray(section->records.items, HR_MAX(count, 1), sizeof *records));
    section->records.items = records;
    section->records.count = section->records.capacity = count;
    for (; paths->count > 0; free(paths->items[--paths->count])) {
        const char *name = hr_path_below(section->root, paths->items[paths->count - 1]);
        while (old_count > 0 && strcmp(records[old_count - 1].name, name) > 0)
            records[--count] = records[--old_count];
        if (old_count > 0 && hr_equal(records[old_count - 1].name, name))
            records[--count] = records[--old_count];
        else
            records[--count] = (hr_record){.name = hr_section_keep_name(section, name),
                                           .facts.probe.box = hr_box_empty()};
        records[count].listed = true;
    }
}

static void forget_probes_of_other_options(const hr_pipeline *pipeline, hr_section *section)
{
    uint64_t source_recipe = hr_hash_text(pipeline->source_recipe);
    for (size_t i = 0; source_recipe != section->source_recipe && i < section->records.count; i++) {
        section->records.items[i].facts.probed = false;
        section->records.items[i].facts.content = 0;
    }
    section->source_recipe = source_recipe;
}

hr_status hr_list_records(const hr_pipeline *pipeline, const char *output, hr_section *section,
                          hr_error *error)
{
    hr_input_list list = {0};
    HR_TRY(hr_list_inputs(pipeline, output, &list, error));
    char *root = NULL;
    hr_status status = choose_root(pipeline, output, section, &list, &root, error);
    if (status == HR_OK) {
        free(section->root);
        free(section->relative_root);
        section->root = hr_copy(root);
        section->relative_root = hr_path_relative(output, root);
        forget_probes_of_other_options(pipeline, section);
        merge_paths(section, &list.paths);
    }
    free(root);
    hr_input_list_free(&list);
    /* Millions of freed paths would otherwise stay resident. */
    malloc_trim(0);
    return status;
}
