/* The page, and the files that write its parts. */
#pragma once

#include "report/html.h"
#include "run/folder/account.h"

/* With the parts that have a fixed size, these keep the page under 10 MB. */
enum { HR_PICTURE_BYTES = 5500000, HR_FAILURE_BYTES = 1500000 };

typedef struct {
    const char *output;
    const hr_ledger *ledger;
    const hr_account *account;
    double seconds; /* for pictures */
    bool running, stopped;
    hr_bytes html;
} hr_page;

void hr_compose_page(hr_page *page);

/* failures.c: nothing, and false, if all went well. */
bool hr_show_failures(const hr_page *page, hr_bytes *html);

/* pictures/panel.c: one pipeline's pictures, in about so many seconds and bytes. */
void hr_show_pipeline(hr_page *page, const hr_section *section, double seconds, size_t bytes);

/* performance.c and timeline.c */
void hr_show_performance(hr_bytes *html, const hr_account *account);
void hr_show_timeline(hr_bytes *html, const hr_account *account);

/* A bar of the inputs by state, and its key. */
void hr_show_states(hr_bytes *html, const size_t counts[HR_STATE_COUNT]);
