#include "lidar/stored_points.h"

hr_status hr_open_exported_input(const hr_export_call *call, hr_las_file *file, hr_error *error)
{
    HR_TRY(hr_las_open(call->input.path, file, error));
    HR_TRY(hr_las_check_body(file, error));
    size_t count;
    const hr_stored_field *fields = hr_result_fields(call->result, &count);
    for (size_t i = 0; i < count; i++)
        if (hr_equal(fields[i].spec.table, call->table) && fields[i].rows != file->header.count)
            return HR_FAIL(error, HR_BAD_INPUT,
                           "the input and its result differ in their number of points; run the "
                           "job again");
    return HR_OK;
}

const hr_stored_field *hr_stored_numbers(const hr_export_call *call, const char *name,
                                         uint32_t width)
{
    const hr_stored_field *field = hr_result_find(call->result, call->table, name);
    bool fits = field && field->spec.type != HR_TEXT && hr_spec_width(&field->spec) == width;
    return fits ? field : NULL;
}
