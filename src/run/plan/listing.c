/* From a list of paths to named records. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "base/walk.h"
#include "formats/hash.h"
#include "job/inputs.h"
#include "job/kinds.h"
#include "run/folder/ownership.h"
#include "run/plan/inventory.h"

static const char *first_outside(const char *root, const hr_strings *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        if (!hr_path_below(root, paths->items[i]))
            return paths->items[i];
    return NULL;
}

static bool exists_below(const char *root, const hr_record *record)
{
    char *path = hr_format("%s/%s", root, record->name);
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

/* Of the folders that hold all that is listed, the first that has most of the remembered inputs. */
static const char *likeliest_root(const hr_section *section, const hr_strings *folders,
                                  const hr_strings *paths)
{
    const char *best = NULL;
    size_t most = 0;
    for (size_t i = 0; i < folders->count && (!best || most < section->records.count); i++) {
        if (first_outside(folders->items[i], paths))
            continue;
        size_t found = 0;
        for (size_t j = 0; j < section->records.count; j++)
            found += exists_below(folders->items[i], &section->records.items[j]);
        if (!best || found > most) {
            best = folders->items[i];
            most = found;
        }
    }
    return best;
}

/* Following a copy of only some inputs would redo them without their neighbours. */
static hr_status refuse_to_leave_inputs(const hr_section *section, const char *root,
                                        const hr_strings *paths, hr_error *error)
{
    const char *outside = first_outside(section->root, paths);
    for (size_t i = 0; outside && i < section->records.count; i++) {
        const hr_record *record = &section->records.items[i];
        if (!exists_below(root, record) && exists_below(section->root, record))
            return HR_FAIL(error, HR_BAD_USAGE,
                           "the output folder already has results for the inputs in %s, such as "
                           "%s, and %s lies elsewhere; use another output folder, or set `root` "
                           "to a folder above both",
                           section->root, record->name, outside);
    }
    return HR_OK;
}

static hr_status choose_root(const hr_pipeline *pipeline, const char *output,
                             const hr_section *section, const hr_input_list *list, char **root,
                             hr_error *error)
{
    if (pipeline->root) {
        *root = hr_copy(pipeline->root);
        const char *outside = first_outside(*root, &list->paths);
        return outside ? HR_FAIL(error, HR_BAD_USAGE, "%s is not below the root %s", outside, *root)
                       : HR_OK;
    }
    hr_strings folders = {0};
    if (section->root) {
        *root = hr_path_absolute(output, section->relative_root);
        if (hr_equal(*root, section->root) && !first_outside(*root, &list->paths))
            return HR_OK;
        HR_PUSH(folders, *root);
        HR_PUSH(folders, hr_copy(section->root));
    }
    HR_PUSH(folders, hr_copy(list->root));
    for (const char *last; !hr_equal(last = folders.items[folders.count - 1], "/");)
        HR_PUSH(folders, hr_path_folder(last));
    const char *best = likeliest_root(section, &folders, &list->paths);
    bool moved_alone = section->root && best != folders.items[0];
    *root = hr_copy(best);
    hr_strings_free(&folders);
    return moved_alone ? refuse_to_leave_inputs(section, *root, &list->paths, error) : HR_OK;
}

void hr_recover_records(const char *output, hr_section *section)
{
    char *folder = hr_path_absolute(output, section->name);
    hr_glob glob;
    hr_search search = {
        .folder = folder, .glob = &glob, .known = (const char *const[]){"h5", NULL}};
    hr_strings paths = {0};
    hr_error no_results;
    if (hr_glob_compile("**/*.h5", &glob))
        (void)hr_walk(&search, &paths, &no_results);
    hr_strings names = {0};
    for (size_t i = 0; i < paths.count; i++) {
        const char *below = hr_path_below(folder, paths.items[i]);
        char *name = hr_format("%.*s", (int)(strlen(below) - strlen(".h5")), below);
        if (!hr_section_find(section, name) && hr_is_own_file(paths.items[i]))
            HR_PUSH(names, name);
        else
            free(name);
    }
    hr_section_add(section, &names);
    hr_strings_free(&names);
    hr_strings_free(&paths);
    free(glob.text);
    free(folder);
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

static void warn_of_other_kinds(const hr_pipeline *pipeline, const hr_strings *paths)
{
    for (size_t i = 0; i < paths->count; i++) {
        if (hr_has_extension(paths->items[i], pipeline->source->extensions))
            continue;
        hr_advice advice = hr_advise_on_file(pipeline->source, paths->items[i]);
        if (*advice.text) {
            hr_log_warning("%s: %s", pipeline->name, advice.text);
            return;
        }
    }
}

hr_status hr_list_records(const hr_pipeline *pipeline, const char *output, hr_section *section,
                          hr_error *error)
{
    hr_input_list list = {0};
    HR_TRY(hr_list_inputs(pipeline, output, &list, error));
    warn_of_other_kinds(pipeline, &list.paths);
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
