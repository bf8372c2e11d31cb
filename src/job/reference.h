/* Sources, steps and keys described from their tables, for a terminal or as Markdown. */
#pragma once

#include <stdio.h>

#include "job/registry.h"

typedef struct {
    FILE *stream;
    bool markdown;
} hr_page;

/* One line for each source and step. */
void hr_write_overview(FILE *stream, const hr_registry *registry);

void hr_write_source(hr_page page, const hr_source *source);
void hr_write_step(hr_page page, const hr_step *step);

/* All of docs/steps.md. */
void hr_write_reference(FILE *stream, const hr_registry *registry);

/* The settings and a pipeline's own keys, as docs/jobs.md has them. */
void hr_write_keys(hr_page page);
