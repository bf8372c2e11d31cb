/* A program that calls a kernel on its own arrays, and then runs a job. */
#include <math.h>
#include <stdio.h>

#include <harrow/harrow.h>

static harrow_status find_nearest_mast(void)
{
    const double masts[] = {0, 0, 30, 400, 0, 25, 0, 900, 40}, house[] = {397, 4, 25};
    harrow_context *context = NULL;
    harrow_status status =
        harrow_gpu_count() > 0 ? harrow_open_gpu(0, &context) : harrow_open_cpu(0, &context);
    int32_t row = -1;
    float distance = NAN;
    if (status == HARROW_OK)
        status = harrow_nearest(context, masts, 3, house, 1, 1, INFINITY, &row, &distance);
    if (status == HARROW_OK)
        printf("mast %d is %g m away\n", row, distance);
    harrow_close(context);
    return status;
}

static harrow_status run_job(const char *name, const char *input, const char *output)
{
    harrow_job *job = harrow_job_create(name);
    harrow_job_add_input(job, input);
    harrow_job_set(job, "output", output);
    harrow_status status = harrow_job_run(job, 0);
    harrow_job_destroy(job);
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: survey JOB INPUT OUTPUT\n", stderr);
        return 2;
    }
    harrow_status status = find_nearest_mast();
    if (status == HARROW_OK)
        status = run_job(argv[1], argv[2], argv[3]);
    if (status != HARROW_OK)
        fprintf(stderr, "survey: %s\n", harrow_error());
    return (int)status;
}
