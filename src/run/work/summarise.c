/* Merging the summaries that a batch of results have stored. */
#include <stdlib.h>

#include "formats/result_file.h"
#include "run/work/task.h"

static hr_status merge_stored(hr_task *task, hr_bytes *total, hr_error *error)
{
    const hr_stage *stage = &task->pipeline->stages.items[task->order.summarise.stage];
    hr_status status = HR_OK;
    while (task->rest.left > 0 && status == HR_OK) {
        const char *path = hr_take_text(&task->rest);
        hr_bytes summary = {0};
        status = hr_result_read_summary(path, stage->label, &summary, error);
        if (status == HR_OK)
            status = stage->step->merge(total, &summary, error);
        if (status != HR_OK)
            hr_error_prefix(error, "%s", path);
        free(summary.items);
    }
    return status;
}

void hr_summarise(hr_task *task)
{
    hr_summary_report report = {.order = task->order.summarise};
    hr_bytes total = {0};
    hr_error error;
    report.status = merge_stored(task, &total, &error);
    if (report.order.rank == 0) {
        HR_REPORT(task, HR_REPORT_SUMMARY, report, error);
        hr_put(&task->report, total.items, total.count);
    } else if (report.status == HR_OK) {
        task->outgoing = HR_NEW(hr_table, 1);
        task->outgoing->rows = total.count;
        hr_table_declare(task->outgoing, "summary", HR_U8, 1)->host = total.items;
        return;
    }
    free(total.items);
}
