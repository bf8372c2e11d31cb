#include "job/inputs.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/names.h"
#include "base/walk.h"
#include "job/kinds.h"
#include "job/values.h"

typedef struct {
    const hr_source *source;
    const char *output; /* may be NULL */
    hr_input_list *list;
    hr_error *error;
} input_listing;

static bool exists(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0;
}

static bool is_within(const char *folder, const char *path)
{
    return hr_equal(folder, path) || hr_path_below(folder, path);
}

static bool ends_with(const char *text, const char *end)
{
    size_t length = strlen(text);
    return length >= strlen(end) && hr_equal(text + length - strlen(end), end);
}

static void widen_root(hr_input_list *list, const char *folder)
{
    if (!list->root)
        list->root = hr_copy(folder);
    while (!is_within(list->root, folder)) {
        char *parent = hr_path_folder(list->root);
        free(list->root);
        list->root = parent;
    }
}

static void add_file(hr_input_list *list, const char *path)
{
    if (!list->root || !hr_path_below(list->root, path)) {
        char *folder = hr_path_folder(path);
        widen_root(list, folder);
        free(folder);
    }
    HR_PUSH(list->paths, hr_copy(path));
}

/* Follows `entry` from `folder` for as long as its parts are plain or exist as they are spelled.
 * Returns that path, and leaves in `entry` the pattern that remains. */
static char *take_fixed_part(const char *folder, const char **entry)
{
    char *fixed = NULL;
    const char *start = *entry;
    for (const char *part = start;;) {
        size_t plain = strcspn(part, HR_GLOB_CHARACTERS);
        if (!part[plain]) {
            *entry = part + plain;
            return hr_user_path(folder, start);
        }
        const char *slash = memrchr(start, '/', (size_t)(part + plain - start));
        const char *end = strchrnul(part + plain, '/');
        char *spelled = hr_format("%.*s", (int)(end - start), start);
        char *path = hr_user_path(folder, spelled);
        if (!exists(path)) {
            *entry = slash ? slash + 1 : start;
            spelled[*entry - start] = '\0';
            fixed = hr_user_path(folder, spelled);
        }
        free(path);
        free(spelled);
        if (fixed)
            return fixed;
        part = end;
    }
}

/* A pattern that names folders stands for all that is in them. */
static char *pattern_for_files(const char *pattern)
{
    if (!*pattern || ends_with(pattern, "/"))
        return hr_format("%s**/*", pattern);
    return hr_equal(hr_base_name(pattern), "**") ? hr_format("%s/*", pattern) : hr_copy(pattern);
}

static bool leaves_folder(const hr_glob *glob)
{
    for (int i = 0; i < glob->count; i++)
        if (hr_equal(glob->parts[i], ".."))
            return true;
    return false;
}

static hr_status search_without_braces(const input_listing *listing, const char *folder,
                                       const char *excluded, const char *pattern)
{
    char *for_files = pattern_for_files(pattern);
    hr_glob glob;
    hr_search search = {folder,
                        &glob,
                        listing->source->extensions,
                        ends_with(for_files, "*"),
                        excluded,
                        listing->source->recognises,
                        listing->source->sets ? listing->source->sets->marker : NULL};
    hr_status status = HR_BAD_USAGE;
    if (!hr_glob_compile(for_files, &glob))
        hr_error_set(listing->error, "the pattern %.300s has more than %d parts", pattern,
                     HR_GLOB_MAX_PARTS);
    else if (pattern[0] == '/' || leaves_folder(&glob))
        hr_error_set(listing->error,
                     "%.300s: after a wildcard or a brace, a pattern can only go down; give "
                     "several inputs instead",
                     pattern);
    else
        status = hr_walk(&search, &listing->list->paths, listing->error);
    free(glob.text);
    free(for_files);
    return status;
}

static hr_status refuse_empty(const input_listing *listing, const char *folder, const char *pattern)
{
    hr_advice kinds = hr_join_words(listing->source->extensions, "or");
    if (!*pattern) {
        hr_advice other = hr_advise_on_folder(listing->source, folder, listing->output);
        return HR_FAIL(listing->error, HR_BAD_USAGE, "there is no %s file in the folder %s%s%s",
                       kinds.text, folder, *other.text ? "; " : "", other.text);
    }
    if (ends_with(pattern, "*") || ends_with(pattern, "/"))
        return HR_FAIL(listing->error, HR_BAD_USAGE, "no %s file matches %s in %s%s", kinds.text,
                       pattern, folder,
                       ends_with(pattern, "/") ? "" : "; a pattern of folders ends with /");
    return HR_FAIL(listing->error, HR_BAD_USAGE, "no file matches %s in %s", pattern, folder);
}

/* Replaces the files from `first` on by the inputs that they stand for. A folder's files are found
 * together, so it is asked about once. */
static void gather_sets(const input_listing *listing, size_t first, bool lone_file_counts)
{
    const hr_file_sets *sets = listing->source->sets;
    hr_strings *paths = &listing->list->paths;
    char *folder = NULL;
    bool is_one_input = false;
    size_t kept = first;
    for (size_t i = first; i < paths->count; i++) {
        char *path = paths->items[i], *parent = hr_path_folder(path);
        bool is_new = !folder || !hr_equal(parent, folder);
        free(folder);
        folder = parent;
        if (is_new)
            is_one_input = sets->is_one_input(folder, lone_file_counts);
        if (is_one_input && is_new) {
            paths->items[kept++] = hr_copy(folder);
            parent = hr_path_folder(folder);
            widen_root(listing->list, parent);
            free(parent);
        }
        if (is_one_input || hr_equal(hr_base_name(path), sets->marker))
            free(path);
        else
            paths->items[kept++] = path;
    }
    paths->count = kept;
    free(folder);
}

/* An empty pattern takes the whole folder. */
static hr_status add_matches(const input_listing *listing, const char *folder, const char *pattern)
{
    size_t before = listing->list->paths.count;
    const char *output = listing->output;
    char *excluded =
        output ? hr_path_absolute(output, is_within(output, folder) ? "exports" : ".") : NULL;
    hr_strings alternatives = {0};
    hr_status status = HR_OK;
    if (!hr_expand_braces(pattern, &alternatives))
        status = HR_FAIL(listing->error, HR_BAD_USAGE,
                         "the pattern %.300s has " HR_TOO_MANY_ALTERNATIVES, pattern);
    for (size_t i = 0; status == HR_OK && i < alternatives.count; i++)
        status = search_without_braces(listing, folder, excluded, alternatives.items[i]);
    hr_strings_free(&alternatives);
    free(excluded);
    widen_root(listing->list, folder);
    if (listing->source->sets)
        gather_sets(listing, before, !hr_has_extension(pattern, listing->source->extensions));
    if (status == HR_OK && listing->list->paths.count == before)
        return refuse_empty(listing, folder, pattern);
    return status;
}

/* Where inputs may be folders, a pattern may match those. Where they may be files too, it may match
 * both kinds. */
static bool add_matching_folders(const input_listing *listing, const char *folder,
                                 const char *pattern)
{
    const hr_source *source = listing->source;
    char *folders = hr_format("%s/", pattern);
    bool found =
        (source->is_folder || source->sets) && add_matches(listing, folder, folders) == HR_OK;
    free(folders);
    if (found && source->sets)
        add_matches(listing, folder, pattern);
    return found;
}

static void add_named(const input_listing *listing, const char *path)
{
    const hr_file_sets *sets = listing->source->sets;
    char *folder = sets && hr_equal(hr_base_name(path), sets->marker) ? hr_path_folder(path) : NULL;
    add_file(listing->list, folder ? folder : path);
    free(folder);
}

/* A list's lines may be millions, so those that look like inputs are taken at their word. */
static hr_status add_entry(const input_listing *listing, const char *folder, const char *entry,
                           bool is_listed)
{
    const char *pattern = entry;
    char *path = take_fixed_part(folder, &pattern);
    bool looks_like_input = hr_has_extension(entry, listing->source->extensions);
    hr_status status = HR_OK;
    if (*pattern && !looks_like_input && !ends_with(pattern, "/") &&
        add_matching_folders(listing, path, pattern))
        status = HR_OK;
    else if (*pattern || ends_with(entry, "/") ||
             (!(is_listed && looks_like_input) && hr_is_folder(path)))
        status = add_matches(listing, path, pattern);
    else if (is_listed || strchr(hr_base_name(path), '.') || exists(path))
        add_named(listing, path);
    else
        status = HR_FAIL(listing->error, HR_BAD_USAGE, "cannot read the folder %s: %s", path,
                         strerror(errno));
    free(path);
    return status;
}

/* Without the space and the quotes around it. */
static char *trimmed(char *line)
{
    line += strspn(line, " \t");
    size_t length = strlen(line);
    while (length > 0 && strchr(" \t", line[length - 1]))
        length--;
    bool is_quoted = length > 1 && line[0] == '"' && line[length - 1] == '"';
    line[length - is_quoted] = '\0';
    return line + is_quoted;
}

static hr_status add_line(const input_listing *listing, const char *folder, char *line, size_t size)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (strlen(line) != size)
        return HR_FAIL(listing->error, HR_BAD_USAGE,
                       "this is not UTF-8 text; a list has one path on each line");
    if (strncmp(line, byte_order_mark, strlen(byte_order_mark)) == 0)
        line += strlen(byte_order_mark);
    char *rest = NULL;
    for (char *part = strtok_r(line, "\r\n", &rest); part; part = strtok_r(NULL, "\r\n", &rest)) {
        bool is_comment = part[strspn(part, " \t")] == '#';
        const char *entry = trimmed(part);
        if (*entry && !is_comment)
            HR_TRY(add_entry(listing, folder, entry, true));
    }
    return HR_OK;
}

static hr_status add_lines(const input_listing *listing, const char *path, FILE *file)
{
    char *folder = hr_path_folder(path);
    char *line = NULL;
    size_t capacity = 0;
    ssize_t size = 0;
    hr_status status = HR_OK;
    for (size_t number = 1; status == HR_OK && (size = getline(&line, &capacity, file)) >= 0;
         number++) {
        status = add_line(listing, folder, line, (size_t)size);
        if (status != HR_OK)
            hr_error_prefix(listing->error, "%s:%zu", path, number);
    }
    if (status == HR_OK && !feof(file))
        status = HR_FAIL(listing->error, HR_BAD_USAGE, "cannot read the list %s: %s", path,
                         strerror(errno));
    free(line);
    free(folder);
    return status;
}

static hr_status add_list(const input_listing *listing, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return HR_FAIL(listing->error, HR_BAD_USAGE, "cannot read the list %s: %s", path,
                       strerror(errno));
    size_t before = listing->list->paths.count;
    hr_status status = add_lines(listing, path, file);
    fclose(file);
    if (status == HR_OK && listing->list->paths.count == before)
        return HR_FAIL(listing->error, HR_BAD_USAGE, "the list %s names no file", path);
    return status;
}

static hr_status add_input(const input_listing *listing, const char *folder, const char *input)
{
    if (input[0] != '@')
        return add_entry(listing, folder, input, false);
    char *itself = hr_path_absolute(folder, input);
    char *list = hr_user_path(folder, input + 1);
    hr_status status = !exists(list) && exists(itself) ? add_entry(listing, folder, input, false)
                                                       : add_list(listing, list);
    free(list);
    free(itself);
    return status;
}

static int compare_after_prefix(const void *a, const void *b, void *prefix)
{
    size_t skipped = *(const size_t *)prefix;
    return strcmp(*(char *const *)a + skipped, *(char *const *)b + skipped);
}

static void sort_and_drop_repeats(hr_input_list *list)
{
    hr_strings *paths = &list->paths;
    if (paths->count == 0)
        return;
    size_t prefix = strlen(list->root);
    qsort_r(paths->items, paths->count, sizeof *paths->items, compare_after_prefix, &prefix);
    size_t kept = 1;
    for (size_t i = 1; i < paths->count; i++) {
        if (hr_equal(paths->items[i], paths->items[kept - 1]))
            free(paths->items[i]);
        else
            paths->items[kept++] = paths->items[i];
    }
    paths->count = kept;
}

/* Where an input is a folder, the files that were found stand for the folders that hold them. */
static void replace_files_by_folders(hr_input_list *list)
{
    for (size_t i = 0; i < list->paths.count; i++) {
        char *folder = hr_path_folder(list->paths.items[i]);
        free(list->paths.items[i]);
        list->paths.items[i] = folder;
        if (hr_equal(folder, list->root)) {
            char *parent = hr_path_folder(folder);
            widen_root(list, parent);
            free(parent);
        }
    }
}

hr_status hr_list_inputs(const hr_pipeline *pipeline, const char *excluded, hr_input_list *list,
                         hr_error *error)
{
    *list = (hr_input_list){0};
    input_listing listing = {pipeline->source, excluded, list, error};
    for (size_t i = 0; i < pipeline->inputs.count; i++) {
        if (add_input(&listing, pipeline->inputs_folder, pipeline->inputs.items[i]) != HR_OK) {
            hr_input_list_free(list);
            return HR_BAD_USAGE;
        }
    }
    if (pipeline->source->is_folder)
        replace_files_by_folders(list);
    sort_and_drop_repeats(list);
    return HR_OK;
}

void hr_input_list_free(hr_input_list *list)
{
    hr_strings_free(&list->paths);
    free(list->root);
    list->root = NULL;
}

static bool path_matches(const char *folder, const char *pattern, const char *path)
{
    /* Only its start is resolved here, so that the folder's own name is never a pattern. */
    size_t start = pattern[0] == '/' ? 1 : 0;
    while (strncmp(pattern + start, "../", 3) == 0 || strncmp(pattern + start, "./", 2) == 0 ||
           strncmp(pattern + start, "~/", 2) == 0)
        start += strcspn(pattern + start, "/") + 1;
    char *lead = hr_format("%.*s", (int)start, pattern);
    char *base = hr_user_path(folder, lead);
    const char *below = hr_path_below(base, path);
    bool matches = below && hr_glob_matches(pattern + start, below);
    free(base);
    free(lead);
    return matches;
}

static bool pattern_selects(const hr_selection *only, const char *pattern, const char *name,
                            const char *path)
{
    if (!strchr(pattern, '/'))
        return hr_glob_matches_name(pattern, hr_base_name(name));
    return (pattern[0] != '/' && hr_glob_matches(pattern, name)) ||
           path_matches(only->folder, pattern, path);
}

bool hr_selection_matches(const hr_pipeline *pipeline, const char *name, const char *path)
{
    for (size_t i = 0; i < pipeline->only.patterns.count; i++)
        if (pattern_selects(&pipeline->only, pipeline->only.patterns.items[i], name, path))
            return true;
    return false;
}
