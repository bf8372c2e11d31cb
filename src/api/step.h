/* A step that a plug-in defines. step.c records what the plug-in says, descriptor.c makes an
 * hr_step of that, and call.c runs it. */
#pragma once

#include "base/names.h"
#include "harrow/step.h"
#include "job/step.h"

enum { HR_MOST_PLUGIN_OPTIONS = 64 };

/* The first side of a field that is read whatever its shape. */
#define HR_ANY_SHAPE UINT32_MAX

typedef HR_LIST(hr_field_spec) hr_spec_list;

/* What is said as a step is defined, and added to as one use of it is prepared. */
typedef struct {
    hr_spec_list reads, writes;
    double reach;
    const char *reach_option; /* may be NULL */
    hr_strings strings;       /* owns all that was said */
    hr_error mistake;         /* the first; "" if none */
} hr_declarations;

typedef struct hr_definition hr_definition;

/* Also the options struct of the descriptor, so each use of a step has its own. */
struct harrow_step {
    hr_definition *definition;
    hr_declarations said;
    void *state;
    void (*release)(void *state);
    union {
        bool flag;
        int integer;
        double number;
        char *text;
    } values[HR_MOST_PLUGIN_OPTIONS];
};

struct hr_definition {
    harrow_step defined; /* what harrow_define_step returns */
    harrow_rows rows;
    harrow_run *run, *run_on_gpu;
    harrow_status (*prepare)(harrow_step *step);
    uint64_t fingerprint; /* of its code */
    size_t option_count;
    hr_option options[HR_MOST_PLUGIN_OPTIONS + 1];
    harrow_step blank;
    _Atomic(char *) unknown_option; /* the first that it has asked for, on any thread */
    hr_names read_names;
    hr_step descriptor;
};

struct harrow_plugin {
    HR_LIST(hr_definition *) definitions;
};

/* The second also checks, and then fills in the descriptor. Both fail with HR_BAD_USAGE. */
hr_status hr_check_definition(const hr_definition *definition, hr_error *error);
hr_status hr_complete_definition(hr_definition *definition, hr_error *error);
void hr_definition_destroy(hr_definition *definition);
void hr_step_release(void *options);

/* Fails if the step's code has asked for an option that it has not declared. */
hr_status hr_check_asked_options(const harrow_step *step, hr_error *error);

/* As the step has declared it: metres or rows, and perhaps INFINITY. */
double hr_declared_reach(const harrow_step *step);

hr_status hr_run_plugin_step(const hr_step_call *call, hr_error *error);
