#include "kernels/ground/workspace.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/device/device.h"

void *hr_workspace_take(hr_workspace *space, size_t count, size_t size)
{
    if (space->status != HR_OK)
        return NULL;
    void *array = NULL;
    if (space->exec->stream) {
        space->status = hr_device_alloc(space->exec->stream, count * size, &array, space->error);
    } else {
        array = hr_alloc_data(count, size, space->error);
        space->status = array ? HR_OK : HR_NO_MEMORY;
    }
    if (space->status != HR_OK)
        return NULL;
    HR_PUSH(space->arrays, array);
    return array;
}

void hr_workspace_fill(hr_workspace *space, void *array, unsigned char byte, size_t bytes)
{
    if (space->status != HR_OK)
        return;
    if (space->exec->stream)
        space->status = hr_device_fill(space->exec->stream, array, byte, bytes, space->error);
    else
        memset(array, byte, bytes);
}

const void *hr_workspace_share(hr_workspace *space, const void *host, size_t bytes)
{
    if (!host || !space->exec->stream)
        return host;
    void *copy = hr_workspace_take(space, bytes, 1);
    if (copy)
        space->status = hr_upload(space->exec->stream, copy, host, bytes, space->error);
    return copy;
}

void hr_workspace_fetch(hr_workspace *space, void *host, const void *array, size_t bytes)
{
    if (space->status != HR_OK)
        return;
    if (space->exec->stream)
        space->status = hr_download(space->exec->stream, host, array, bytes, space->error);
    else
        memcpy(host, array, bytes);
}

hr_status hr_workspace_close(hr_workspace *space)
{
    for (size_t i = 0; i < space->arrays.count; i++)
        if (space->exec->stream)
            hr_device_free(space->exec->stream, space->arrays.items[i]);
        else
            free(space->arrays.items[i]);
    free(space->arrays.items);
    return space->status;
}
