/* usage: bench_tensors FOLDER
 * Writes rows of 3 × 640 × 640 float32 with and without knowing their number, and leaves the files.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include "base/text.h"
#include "formats/result_file.h"

enum { ROWS = 100 };

static const hr_field_spec tensor = {.name = "tensor", .type = HR_F32, .shape = {3, 640, 640}};

static hr_status write_rows(const char *path, uint64_t rows, const float *values, hr_error *error)
{
    hr_field_specs fields = {(const hr_field_spec *[]){&tensor}, 1, 1};
    hr_result_layout layout = {.table = "images", .fields = &fields, .rows = rows};
    hr_result_writer *writer;
    HR_TRY(hr_result_create(path, &layout, &writer, error));
    hr_status status = HR_OK;
    for (int row = 0; row < ROWS && status == HR_OK; row++)
        status = hr_result_append_field(writer, &tensor, values, 1, NULL, error);
    if (status == HR_OK)
        return hr_result_finish(writer, NULL, NULL, 0, error);
    hr_result_abandon(writer);
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: bench_tensors FOLDER\n", stderr);
        return 2;
    }
    float *values = HR_NEW(float, hr_spec_width(&tensor));
    for (uint32_t i = 0; i < hr_spec_width(&tensor); i++)
        values[i] = (float)i;
    hr_status status = HR_OK;
    for (int known = 1; known >= 0 && status == HR_OK; known--) {
        char *path = hr_format("%s/%s.h5", argv[1], known ? "known" : "unknown");
        hr_error error;
        clock_t start = clock();
        status = write_rows(path, known ? ROWS : HR_ROWS_UNKNOWN, values, &error);
        struct rusage used;
        getrusage(RUSAGE_SELF, &used);
        if (status == HR_OK)
            printf("%s: %.2f CPU seconds, peak %ld MiB\n", path,
                   (double)(clock() - start) / CLOCKS_PER_SEC, used.ru_maxrss >> 10);
        else
            fprintf(stderr, "%s\n", error.text);
        free(path);
    }
    free(values);
    return status != HR_OK;
}
