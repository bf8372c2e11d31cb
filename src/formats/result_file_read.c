/* The reading half of result_file.h. */
#include <stdlib.h>

#include "formats/hdf5/read.h"
#include "formats/result_file.h"

hr_status hr_result_read_attributes(const char *path, hr_attributes *attributes, hr_error *error)
{
    hr_h5_reader reader;
    HR_TRY(hr_h5_reader_open(&reader, path, error));
    hr_attributes found = {0};
    hr_status status = hr_h5_get_texts(&reader, "/", true, &found, error);
    for (size_t i = 0; i < found.count && status == HR_OK; i++)
        hr_attributes_add(attributes, found.items[i].name, found.items[i].value);
    hr_attributes_free(&found);
    hr_h5_reader_close(&reader);
    return status;
}

hr_status hr_result_read_summary(const char *path, const char *step, hr_bytes *summary,
                                 hr_error *error)
{
    hr_h5_reader reader;
    HR_TRY(hr_h5_reader_open(&reader, path, error));
    char *name = hr_format(HR_H5_SUMMARY_FORMAT, step);
    bool found = false;
    hr_status status = hr_h5_get_array(&reader, "/", name, HR_U8, summary, &found, error);
    if (status == HR_OK && !found)
        status = HR_FAIL(error, HR_BAD_INPUT, "it has no summary from the step '%s'", step);
    free(name);
    hr_h5_reader_close(&reader);
    return status;
}

hr_status hr_result_verify(const char *path, hr_error *error)
{
    hr_h5_reader reader;
    HR_TRY(hr_h5_reader_open(&reader, path, error));
    hr_status status = hr_h5_verify(&reader, "", error);
    hr_h5_reader_close(&reader);
    return status;
}
