#include "api/plugins.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/plain_numbers.h"
#include "api/step.h"
#include "base/code_file.h"
#include "base/log.h"
#include "formats/elf_file.h"
#include "formats/hash.h"
#include "formats/yaml_reader.h"
#include "job/plugin_paths.h"
#include "job/shipped.h"

#define REBUILD "rebuild it against this Harrow (" HARROW_VERSION ")"

struct hr_plugins {
    harrow_plugin all;
    HR_LIST(const hr_step *) steps; /* ends with NULL */
    HR_LIST(void *) libraries;
};

hr_plugins *hr_plugins_create(void)
{
    hr_plugins *plugins = HR_NEW(hr_plugins, 1);
    for (const hr_step *const *step = hr_built_in.steps; *step; step++)
        HR_PUSH(plugins->steps, *step);
    HR_PUSH(plugins->steps, NULL);
    return plugins;
}

void hr_plugins_destroy(hr_plugins *plugins)
{
    for (size_t i = 0; i < plugins->all.definitions.count; i++)
        hr_definition_destroy(plugins->all.definitions.items[i]);
    for (size_t i = 0; i < plugins->libraries.count; i++)
        dlclose(plugins->libraries.items[i]);
    free(plugins->all.definitions.items);
    free(plugins->libraries.items);
    free(plugins->steps.items);
    free(plugins);
}

hr_registry hr_plugins_registry(const hr_plugins *plugins)
{
    hr_registry registry = hr_built_in;
    registry.steps = plugins->steps.items;
    return registry;
}

/* A plug-in's step takes the place of a built-in one of its name, so that a job keeps its meaning
 * when a later Harrow has more steps. */
static hr_status list_step(hr_plugins *plugins, size_t index, hr_error *error)
{
    hr_definition *const *definitions = plugins->all.definitions.items;
    const hr_step *step = &definitions[index]->descriptor;
    for (size_t i = 0; i < index; i++)
        if (hr_equal(definitions[i]->descriptor.name, step->name))
            return HR_FAIL(error, HR_BAD_USAGE, "a plug-in has defined one of that name already");
    hr_registry registry = hr_plugins_registry(plugins);
    const hr_step *hidden = hr_find_step(&registry, step->name);
    size_t place = 0;
    while (plugins->steps.items[place] != hidden)
        place++;
    plugins->steps.items[place] = step;
    if (hidden)
        hr_log_warning("the step '%s' is a plug-in's here, not the built-in one", step->name);
    else
        HR_PUSH(plugins->steps, NULL);
    return HR_OK;
}

/* Those that were defined from `first` on. */
static hr_status add_steps(hr_plugins *plugins, size_t first, uint64_t fingerprint, hr_error *error)
{
    if (plugins->all.definitions.count == first)
        return HR_FAIL(error, HR_BAD_USAGE, "it defines no step");
    for (size_t i = first; i < plugins->all.definitions.count; i++) {
        hr_definition *definition = plugins->all.definitions.items[i];
        definition->fingerprint = fingerprint;
        if (hr_complete_definition(definition, error) != HR_OK ||
            list_step(plugins, i, error) != HR_OK) {
            hr_error_prefix(error, "the step '%.100s'", definition->descriptor.name);
            return HR_BAD_USAGE;
        }
    }
    return HR_OK;
}

hr_status hr_plugins_define(hr_plugins *plugins, hr_definer definer, hr_error *error)
{
    /* Code that was made at run time has no file. */
    char *path = hr_code_file((void (*)(void))definer.define);
    uint64_t content = 0;
    hr_status status = path ? hr_hash_file(path, &content, error) : HR_OK;
    free(path);
    size_t first = plugins->all.definitions.count;
    definer.define(&plugins->all, definer.data);
    if (status == HR_OK && add_steps(plugins, first, content, error) == HR_OK)
        return HR_OK;
    hr_error_prefix(error, "harrow_job_add_steps");
    return HR_BAD_USAGE;
}

/* Another version's plug-in may ask for a library or a function that this one is not or has not. */
static hr_status refuse_unloadable(const char *cause, hr_error *error)
{
    if (strstr(cause, "libharrow.so") || strstr(cause, "symbol: harrow_"))
        return HR_FAIL(error, HR_BAD_USAGE,
                       "it was built for another binary interface (%s); " REBUILD, cause);
    return HR_FAIL(error, HR_BAD_USAGE, "it cannot be loaded: %s", cause);
}

/* A plug-in is unloaded with its job, so that the next may find it rebuilt. What it brought along
 * stays, because a runtime such as OpenMP's may still have threads. */
static void pin_dependencies(void *library)
{
    struct link_map *object = NULL;
    if (dlinfo(library, RTLD_DI_LINKMAP, &object) != 0)
        return;
    while ((object = object->l_next))
        dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

static hr_status load(hr_plugins *plugins, const char *path, hr_error *error)
{
    uint64_t content = 0;
    if (access(path, R_OK) != 0)
        return HR_FAIL(error, HR_BAD_USAGE, "%s", strerror(errno));
    HR_TRY(hr_hash_file(path, &content, error));
    HR_TRY(hr_check_library_is_whole(path, error));
    /* One that was linked with -ffast-math would turn off subnormals for every step. */
    hr_callers_numbers former = hr_enter_plain_numbers();
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    hr_leave_plain_numbers(&former);
    if (!library)
        return refuse_unloadable(dlerror(), error);
    HR_PUSH(plugins->libraries, library);
    for (size_t i = 0; i + 1 < plugins->libraries.count; i++)
        if (plugins->libraries.items[i] == library)
            return HR_OK;
    pin_dependencies(library);
    harrow_entry *entry = dlsym(library, "harrow_plugin_entry");
    if (!entry)
        return HR_FAIL(error, HR_BAD_USAGE, "it is no plug-in, as it has no HARROW_PLUGIN");
    if (entry->abi != HARROW_ABI_VERSION)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "it was built for binary interface %d, not %d; " REBUILD, entry->abi,
                       HARROW_ABI_VERSION);
    /* Some libraries, C++ ones above all, cannot be unloaded. */
    if (entry->loaded && entry->loaded != content)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "it has changed since this process loaded it; start the program again");
    entry->loaded = content;
    size_t first = plugins->all.definitions.count;
    entry->define(&plugins->all);
    return add_steps(plugins, first, content, error);
}

hr_status hr_plugins_load(hr_plugins *plugins, const char *path, hr_error *error)
{
    if (load(plugins, path, error) == HR_OK)
        return HR_OK;
    hr_error_prefix(error, "the plug-in %s", path);
    return HR_BAD_USAGE;
}

static hr_status load_named(hr_plugins *plugins, const hr_node *document, const char *path,
                            const hr_overrides *overrides, hr_error *error)
{
    hr_node *list = NULL;
    hr_status status = hr_plugin_paths(document, path, overrides, &list, error);
    for (size_t i = 0; status == HR_OK && i < list->children.count; i++) {
        const hr_node *item = list->children.items[i];
        hr_error cause;
        if (hr_plugins_load(plugins, item->text, &cause) != HR_OK)
            status = HR_REFUSE(error, item->place, "%s", cause.text);
    }
    hr_node_destroy(list);
    return status;
}

hr_status hr_job_load_with_plugins(const char *name, const hr_overrides *overrides,
                                   hr_plugins *plugins, hr_job **job, hr_error *error)
{
    *job = NULL;
    plugins = plugins ? plugins : hr_plugins_create();
    char *path = NULL;
    hr_node *document = NULL;
    hr_status status = hr_locate_job(name, &path, error);
    if (status == HR_OK)
        status = hr_yaml_read_file(path, &document, error);
    if (status == HR_OK)
        status = load_named(plugins, document, path, overrides, error);
    hr_registry registry = hr_plugins_registry(plugins);
    if (status == HR_OK)
        status = hr_job_from_tree(document, path, &registry, overrides, job, error);
    hr_node_destroy(document);
    free(path);
    if (status != HR_OK) {
        hr_plugins_destroy(plugins);
        return status;
    }
    (*job)->plugins = plugins;
    (*job)->unload_plugins = hr_plugins_destroy;
    return HR_OK;
}
