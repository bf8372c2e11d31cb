#include "base/walk.h"

#include <dirent.h>
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"

typedef struct {
    char *path;
    hr_glob_state state;
} folder_visit;
typedef HR_LIST(folder_visit) folder_visits;

/* Compared as bytes. */
typedef struct {
    uint64_t device, inode;
    hr_glob_state state;
} visit_key;

typedef struct {
    const hr_search *search;
    bool has_excluded;
    struct stat excluded;
    folder_visits folders, links; /* still to be read */
    void *visited;                /* a tsearch tree of visit_key */
    hr_strings *paths;
    hr_error *error;
} folder_walk;

bool hr_has_extension(const char *name, const char *const *extensions)
{
    size_t length = strlen(name);
    for (; extensions && *extensions; extensions++) {
        const char *extension = *extensions + (**extensions == '.');
        size_t tail = strlen(extension);
        if (length > tail && name[length - tail - 1] == '.' &&
            strcasecmp(name + length - tail, extension) == 0)
            return true;
    }
    return false;
}

static hr_status cannot_read(const folder_walk *walk, const char *path)
{
    return HR_FAIL(walk->error, HR_BAD_USAGE, "cannot read the folder %s: %s", path,
                   strerror(errno));
}

/* Sized exactly, as millions of these are kept. */
static char *child_path(const char *folder, const char *name)
{
    char *path = hr_must(malloc(strlen(folder) + strlen(name) + 2));
    char *end = hr_equal(folder, "/") ? path : stpcpy(path, folder);
    *end = '/';
    stpcpy(end + 1, name);
    return path;
}

/* Replaces DT_UNKNOWN and DT_LNK by what is there, and leaves DT_UNKNOWN if nothing is. A link to
 * nothing counts as a file, so that it fails by name. */
static hr_status resolve_type(const folder_walk *walk, const char *path, int *type, bool *is_link)
{
    struct stat info;
    if (*type == DT_UNKNOWN) {
        if (lstat(path, &info) != 0)
            return errno == ENOENT ? HR_OK : cannot_read(walk, path);
        *type = IFTODT(info.st_mode);
    }
    *is_link = *type == DT_LNK;
    if (*is_link) {
        bool leads_somewhere = stat(path, &info) == 0;
        if (!leads_somewhere && errno == EACCES && !hr_has_extension(path, walk->search->known))
            return cannot_read(walk, path);
        *type = leads_somewhere ? IFTODT(info.st_mode) : DT_REG;
    }
    return HR_OK;
}

/* Any other extension is believed: a.jpg.part and a.nef start as images do. */
static bool says_nothing(const char *name)
{
    return !strchr(name, '.') ||
           hr_has_extension(name, (const char *const[]){"dat", "data", "bin", "img", NULL});
}

static hr_status consider(folder_walk *walk, const folder_visit *parent, const char *name, int type)
{
    const hr_search *search = walk->search;
    hr_glob_state state = hr_glob_step(search->glob, parent->state, name);
    hr_glob_state below = state & ~hr_glob_end(search->glob);
    bool matches =
        state != below && (!search->only_known || hr_has_extension(name, search->known) ||
                           (search->marker && hr_equal(name, search->marker)));
    bool may_match = state != below && !matches && search->recognises && says_nothing(name);
    if (!matches && !may_match && (!below || type == DT_REG))
        return HR_OK;
    char *path = child_path(parent->path, name);
    bool is_link = false;
    hr_status status = resolve_type(walk, path, &type, &is_link);
    folder_visits *queue = is_link ? &walk->links : &walk->folders;
    if (status == HR_OK && type == DT_REG && (matches || (may_match && search->recognises(path))))
        HR_PUSH(*walk->paths, path);
    else if (status == HR_OK && type == DT_DIR && below)
        HR_PUSH(*queue, (folder_visit){path, below});
    else
        free(path);
    return status;
}

static bool is_never_input(const char *name)
{
    return hr_equal(name, ".") || hr_equal(name, "..") || strncmp(name, "._", 2) == 0;
}

static hr_status read_entries(folder_walk *walk, const folder_visit *visit)
{
    DIR *folder = opendir(visit->path);
    if (!folder)
        return cannot_read(walk, visit->path);
    hr_status status = HR_OK;
    while (status == HR_OK) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            status = errno ? cannot_read(walk, visit->path) : HR_OK;
            break;
        }
        if (!is_never_input(entry->d_name))
            status = consider(walk, visit, entry->d_name, entry->d_type);
    }
    closedir(folder);
    return status;
}

static int compare_keys(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(visit_key));
}

static bool is_first_visit(folder_walk *walk, const struct stat *info, hr_glob_state state)
{
    visit_key *key = HR_NEW(visit_key, 1);
    *key = (visit_key){info->st_dev, info->st_ino, state};
    if (*(visit_key **)hr_must(tsearch(key, &walk->visited, compare_keys)) == key)
        return true;
    free(key);
    return false;
}

/* A link to a folder above the search is a loop too, and must not bring in what lies beside it. */
static void close_folders_above(folder_walk *walk, hr_glob_state state)
{
    char *real = realpath(walk->search->folder, NULL);
    while (real && !hr_equal(real, "/")) {
        char *parent = hr_path_folder(real);
        struct stat info;
        if (stat(parent, &info) == 0)
            is_first_visit(walk, &info, state);
        free(real);
        real = parent;
    }
    free(real);
}

static hr_status read_folder(folder_walk *walk, const folder_visit *visit)
{
    struct stat info;
    if (stat(visit->path, &info) != 0)
        return cannot_read(walk, visit->path);
    bool is_excluded = walk->has_excluded && info.st_dev == walk->excluded.st_dev &&
                       info.st_ino == walk->excluded.st_ino;
    if (is_excluded || !is_first_visit(walk, &info, visit->state))
        return HR_OK;
    const char *name = hr_glob_next_name(walk->search->glob, visit->state);
    return name ? consider(walk, visit, name, DT_UNKNOWN) : read_entries(walk, visit);
}

static int compare_visits_backwards(const void *a, const void *b)
{
    return strcmp(((const folder_visit *)b)->path, ((const folder_visit *)a)->path);
}

/* Links wait until no real folder is left, and are then taken by name, so that the path under which
 * a folder is listed does not depend on the order of entries. */
static bool next_visit(folder_walk *walk, folder_visit *visit)
{
    if (walk->folders.count == 0 && walk->links.count > 0) {
        free(walk->folders.items);
        walk->folders = walk->links;
        walk->links = (folder_visits){0};
        qsort(walk->folders.items, walk->folders.count, sizeof *visit, compare_visits_backwards);
    }
    if (walk->folders.count == 0)
        return false;
    *visit = walk->folders.items[--walk->folders.count];
    return true;
}

hr_status hr_walk(const hr_search *search, hr_strings *paths, hr_error *error)
{
    folder_walk walk = {.search = search, .paths = paths, .error = error};
    walk.has_excluded = search->excluded && stat(search->excluded, &walk.excluded) == 0;
    HR_PUSH(walk.folders, (folder_visit){hr_copy(search->folder), hr_glob_start(search->glob)});
    close_folders_above(&walk, hr_glob_start(search->glob));
    hr_status status = HR_OK;
    for (folder_visit visit; next_visit(&walk, &visit); free(visit.path))
        if (status == HR_OK)
            status = read_folder(&walk, &visit);
    tdestroy(walk.visited, free);
    free(walk.folders.items);
    free(walk.links.items);
    return status;
}
