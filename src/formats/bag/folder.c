#include "formats/bag/folder.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/walk.h"
#include "formats/bag/window.h"
#include "formats/yaml_reader.h"

#define ROOT_KEY "rosbag2_bagfile_information"

const char *const hr_bag_extensions[] = {"bag", "mcap", "db3", "mcap.zstd", "db3.zstd", NULL};
static const char *const *const storage_extensions = hr_bag_extensions + 1;

static bool exists(const char *path, const char *suffix)
{
    char *whole = hr_format("%s%s", path, suffix);
    bool found = access(whole, F_OK) == 0;
    free(whole);
    return found;
}

static bool is_packed(const char *name)
{
    return hr_has_extension(name, (const char *const[]){"zstd", NULL});
}

/* Playing a bag that is compressed by file leaves the unpacked file beside the other. */
static bool has_unpacked_twin(const char *path)
{
    char *twin = hr_format("%.*s", (int)(strrchr(path, '.') - path), path);
    bool found = is_packed(path) && exists(twin, "");
    free(twin);
    return found;
}

static int compare_versions(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static bool list_storage(const char *folder, hr_strings *paths)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return false;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (entry->d_name[0] == '.' || entry->d_type == DT_DIR ||
            !hr_has_extension(entry->d_name, storage_extensions))
            continue;
        char *path = hr_format("%s/%s", folder, entry->d_name);
        if (has_unpacked_twin(path))
            free(path);
        else
            HR_PUSH(*paths, path);
    }
    closedir(listing);
    if (paths->count > 0)
        qsort(paths->items, paths->count, sizeof(char *), compare_versions);
    return true;
}

/* For <stem>_<number>.<extension>, the number; else -1. */
static long split_number(const char *name, size_t *stem_length)
{
    const char *mark = strrchr(name, '_');
    char *end = NULL;
    long number = mark && isdigit((unsigned char)mark[1]) ? strtol(mark + 1, &end, 10) : -1;
    *stem_length = mark ? (size_t)(mark - name) : 0;
    return number >= 0 && *end == '.' ? number : -1;
}

/* The recorder numbers its files from 0, and names them after the folder. */
static bool are_splits(const char *folder, const hr_strings *paths)
{
    const char *first = hr_base_name(paths->items[0]), *folder_name = hr_base_name(folder);
    size_t length, other_length;
    long number = split_number(first, &length);
    bool alike = number == 0 || (number > 0 && length == strlen(folder_name) &&
                                 memcmp(first, folder_name, length) == 0);
    for (size_t i = 1; alike && i < paths->count; i++) {
        const char *name = hr_base_name(paths->items[i]);
        alike = split_number(name, &other_length) > 0 && other_length == length &&
                memcmp(name, first, length) == 0;
    }
    return alike;
}

static bool has_bag_metadata(const char *folder)
{
    char *path = hr_format("%s/" HR_BAG_METADATA, folder), start[1024];
    int descriptor = hr_open_regular(path);
    free(path);
    if (descriptor < 0)
        return false;
    ssize_t size = read(descriptor, start, sizeof start);
    close(descriptor);
    return size > 0 && memmem(start, (size_t)size, ROOT_KEY, strlen(ROOT_KEY));
}

/* Such a folder is a collection, even if just one of its bags is a bare file. */
static bool may_hold_other_bags(const char *folder)
{
    DIR *listing = opendir(folder);
    bool found = false;
    for (const struct dirent *entry; listing && !found && (entry = readdir(listing));) {
        char *path = hr_format("%s/%s", folder, entry->d_name);
        found = hr_has_extension(path, (const char *const[]){"bag", NULL}) ||
                (entry->d_name[0] != '.' && entry->d_type != DT_REG && hr_is_folder(path));
        free(path);
    }
    if (listing)
        closedir(listing);
    return found;
}

bool hr_is_bag_folder(const char *folder, bool lone_file_counts)
{
    if (has_bag_metadata(folder))
        return true;
    hr_strings paths = {0};
    bool is_bag = list_storage(folder, &paths) && paths.count > 0 &&
                  (are_splits(folder, &paths) ||
                   (lone_file_counts && paths.count == 1 && !may_hold_other_bags(folder)));
    hr_strings_free(&paths);
    return is_bag;
}

bool hr_list_bag_members(const char *path, hr_strings *paths)
{
    if (!hr_is_folder(path))
        HR_PUSH(*paths, hr_copy(path));
    else if (!list_storage(path, paths))
        return false;
    for (size_t i = paths->count; i-- > 0;)
        if (exists(paths->items[i], "-wal"))
            HR_PUSH(*paths, hr_format("%s-wal", paths->items[i]));
    if (exists(path, "/" HR_BAG_METADATA))
        HR_PUSH(*paths, hr_format("%s/" HR_BAG_METADATA, path));
    return true;
}

static const hr_node *find(const hr_node *map, const char *key)
{
    return map ? hr_node_find(map, key) : NULL;
}

/* Without metadata, only the files themselves can show that some of the recording is lost. */
static char *find_loss(const char *folder, const hr_strings *files)
{
    bool are_numbered = are_splits(folder, files);
    for (size_t i = 0, length; i < files->count; i++) {
        const char *name = hr_base_name(files->items[i]);
        if (are_numbered && split_number(name, &length) != (long)i)
            return hr_format("its file number %zu is missing", i);
        if (exists(files->items[i], "-wal"))
            return hr_format("the recorder never closed %s", name);
    }
    return NULL;
}

static void read_metadata(const char *folder, hr_bag_listing *listing)
{
    char *path = hr_format("%s/" HR_BAG_METADATA, folder);
    hr_error cause;
    if (!exists(path, ""))
        listing->doubt = "it has no " HR_BAG_METADATA;
    else if (!has_bag_metadata(folder) ||
             hr_yaml_read_file(path, &listing->document, &cause) != HR_OK)
        listing->doubt = "its " HR_BAG_METADATA " is damaged";
    if (listing->doubt)
        listing->damage = find_loss(folder, &listing->files);
    free(path);
}

/* Old recorders list a file with its folder, and it may have been unpacked since. */
static const char *find_listed(const hr_strings *present, const char *listed, size_t hint)
{
    listed = hr_base_name(listed);
    size_t length = strlen(listed) - (is_packed(listed) ? strlen(".zstd") : 0);
    for (size_t i = 0; i < present->count; i++) {
        const char *path = present->items[(hint + i) % present->count], *name = hr_base_name(path);
        if (strncmp(name, listed, length) == 0 &&
            (!name[length] || hr_equal(name + length, ".zstd")))
            return path;
    }
    return NULL;
}

/* If all the files that the metadata lists are there, any others are not the bag's. */
static void keep_listed_files(hr_bag_listing *listing)
{
    const hr_node *names = find(find(listing->document, ROOT_KEY), "relative_file_paths");
    hr_strings listed = {0};
    const char *missing = NULL;
    size_t count = names ? names->children.count : 0;
    for (size_t i = 0; i < count; i++) {
        const char *name = names->children.items[i]->text;
        const char *path = find_listed(&listing->files, name, i);
        if (path && (listed.count == 0 || !hr_equal(path, listed.items[listed.count - 1])))
            HR_PUSH(listed, hr_copy(path));
        missing = missing || path ? missing : name;
    }
    bool are_renamed = listed.count == 0 && listing->files.count == count;
    if (missing && !are_renamed)
        listing->damage = hr_format("its file %s is missing", missing);
    if (missing || count == 0) {
        hr_strings_free(&listed);
        return;
    }
    hr_strings_free(&listing->files);
    listing->files = listed;
}

hr_status hr_list_bag(const char *path, hr_bag_listing *listing, hr_error *error)
{
    *listing = (hr_bag_listing){0};
    if (!hr_is_folder(path)) {
        HR_PUSH(listing->files, hr_copy(path));
        return HR_OK;
    }
    if (!list_storage(path, &listing->files))
        return HR_FAIL(error, HR_BAD_INPUT, "cannot list it: %s", strerror(errno));
    if (listing->files.count == 0)
        return HR_FAIL(error, HR_BAD_INPUT, "the folder has no .mcap or .db3 file");
    read_metadata(path, listing);
    keep_listed_files(listing);
    return HR_OK;
}

void hr_bag_listing_free(hr_bag_listing *listing)
{
    hr_strings_free(&listing->files);
    hr_node_destroy(listing->document);
    free(listing->damage);
}

uint64_t hr_listed_messages(const hr_bag_listing *listing, const char *topic)
{
    const hr_node *topics = find(find(listing->document, ROOT_KEY), "topics_with_message_count");
    for (size_t i = 0; topics && i < topics->children.count; i++) {
        const hr_node *name = find(find(topics->children.items[i], "topic_metadata"), "name");
        const hr_node *count = find(topics->children.items[i], "message_count");
        if (name && count && hr_equal(name->text, topic))
            return strtoull(count->text, NULL, 10);
    }
    return 0;
}
