#include "common/detection_rows.h"

#include <string.h>

const hr_stored_field *hr_require_field(const hr_result_reader *result, const char *table,
                                        const char *name, uint32_t width, hr_error *error)
{
    const hr_stored_field *field = hr_result_find(result, table, name);
    if (field && hr_spec_width(&field->spec) == width)
        return field;
    hr_error_set(error, "it has no field /%s/%s of width %u", table, name, width);
    return NULL;
}

hr_status hr_read_detection_rows(hr_result_reader *result, const char *owner, uint64_t first,
                                 size_t count, hr_detection_rows *rows, hr_error *error)
{
    const struct {
        const char *name;
        void *values;
        hr_type type;
        uint32_t width;
    } columns[] = {{owner, rows->owner, HR_I64, 1},
                   {"box", rows->box, HR_F32, 4},
                   {"score", rows->score, HR_F32, 1},
                   {"label", rows->label, HR_I32, 1},
                   {"track", rows->track, HR_I32, 1}};
    for (size_t i = 0; i < HR_COUNT_OF(columns); i++) {
        bool is_optional = columns[i].type == HR_I32;
        if (is_optional && !hr_result_find(result, "detections", columns[i].name)) {
            memset(columns[i].values, 0, count * sizeof(int32_t));
            continue;
        }
        const hr_stored_field *field =
            hr_require_field(result, "detections", columns[i].name, columns[i].width, error);
        if (!field)
            return HR_BAD_INPUT;
        HR_TRY(
            hr_result_read(result, field, first, count, columns[i].type, columns[i].values, error));
    }
    for (size_t i = 0; i < count; i++) {
        rows->box[i][2] -= rows->box[i][0];
        rows->box[i][3] -= rows->box[i][1];
    }
    return HR_OK;
}
