#include "job/plugin_paths.h"

#include <stdlib.h>

#include "job/options.h"
#include "job/overrides.h"
#include "job/shipped.h"
#include "job/values.h"

static hr_status add_path(hr_node *list, const hr_node *item, const char *folder, hr_error *error)
{
    if (item->kind != HR_NODE_TEXT || !*item->text)
        return HR_REFUSE(error, item->place,
                         "'plugins' lists shared libraries, as in [./libmine.so], not %s",
                         hr_node_describe(item).text);
    char *path = hr_user_path(hr_node_folder(item, folder), item->text);
    hr_node_append(list, hr_node_create(HR_NODE_TEXT, item->place, path));
    free(path);
    return HR_OK;
}

hr_status hr_plugin_paths(const hr_node *document, const char *path, const hr_overrides *overrides,
                          hr_node **list, hr_error *error)
{
    *list = hr_node_create(HR_NODE_LIST, document->place, "");
    hr_node *set = NULL;
    if (overrides)
        HR_TRY(hr_overridden_value(overrides, "plugins", &set, error));
    const hr_node *given = set ? set : hr_node_find(document, "plugins");
    if (!given)
        return HR_OK;
    char *folder = hr_job_folder(path);
    hr_status status = HR_OK;
    if (given->kind != HR_NODE_LIST && given->kind != HR_NODE_NULL)
        status = add_path(*list, given, folder, error);
    for (size_t i = 0; status == HR_OK && i < given->children.count; i++)
        status = add_path(*list, given->children.items[i], folder, error);
    free(folder);
    hr_node_destroy(set);
    return status;
}
