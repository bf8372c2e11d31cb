/* The link of a build without NCCL: none can be opened. */
#include "kernels/device/link.h"

#ifndef HARROW_HAVE_NCCL

static hr_status absent(hr_error *error)
{
    return HR_FAIL(error, HR_BAD_USAGE, "this build has no NCCL");
}

bool hr_link_is_available(hr_error *why_not)
{
    return absent(why_not) == HR_OK;
}

hr_status hr_link_new_id(hr_link_id *id, hr_error *error)
{
    (void)id;
    return absent(error);
}

hr_status hr_link_open(hr_stream *stream, const hr_link_settings *settings, hr_link **link,
                       hr_error *error)
{
    (void)stream, (void)settings, (void)link;
    return absent(error);
}

void hr_link_close(hr_link *link)
{
    (void)link;
}

void hr_link_start(hr_link *link, hr_link_end send, hr_link_end receive)
{
    (void)link, (void)send, (void)receive;
}

hr_link_state hr_link_poll(hr_link *link, hr_error *error)
{
    (void)link;
    absent(error);
    return HR_LINK_FAILED;
}

#endif
