/* How fields flow from a pipeline's source through its steps. chain.c follows them, preparation.c
 * lets sources and steps declare them, keeping.c chooses those to store, and reach.c finds how far
 * out each is needed. */
#pragma once

#include "base/names.h"
#include "job/job.h"
#include "job/keys.h"

/* Given the source and each stage's step and options, prepares them and works out the pipeline's
 * fields, margins and halo. `node` is the pipeline's; `values->steps` has a child for each stage.
 */
hr_status hr_resolve_chain(hr_pipeline *pipeline, const hr_node *node,
                           const hr_pipeline_values *values, const hr_registry *registry,
                           hr_error *error);

void hr_stage_release(hr_stage *stage);
void hr_free_made_specs(hr_field_specs *specs);

enum { HR_FROM_SOURCE = -1 };

typedef struct {
    const hr_field_spec *spec;
    char *name; /* with its side table's before it */
    int writer; /* the first stage to write it, or HR_FROM_SOURCE */
    bool *flag; /* the writer's option that asks for it, if there is one */
    bool kept;
    bool read; /* by a stage that runs */
} hr_chain_field;

/* What a source or a stage has declared. */
typedef struct {
    hr_strings reads;
    hr_field_specs writes;
} hr_declaration;

typedef struct hr_chain {
    hr_pipeline *pipeline;
    const hr_node *node, *steps;
    const hr_registry *registry;
    HR_LIST(hr_chain_field) fields; /* in the order in which they come to exist */
    hr_declaration *declared;       /* for each stage, and at HR_FROM_SOURCE for the source */
    int preparing;
    hr_error *error;
} hr_chain;

/* NULL if there is none. */
hr_chain_field *hr_chain_find(const hr_chain *chain, const char *name);

/* Where the files name their own columns, takes it for one of those if it could be; else NULL. */
hr_chain_field *hr_chain_assume_column(hr_chain *chain, const char *name);

/* Whether a step or a source outside the pipeline gives the field; if so, `advice` names it. */
bool hr_chain_find_provider(const hr_chain *chain, const char *name, hr_advice *advice);

const char *hr_chain_writer_name(const hr_chain *chain, int writer);

/* With its side table's name before it, for the caller to free. */
char *hr_full_name(const hr_field_spec *spec);

/* preparation.c: prepares the source and each stage, and adds their fields. */
hr_status hr_prepare_chain(hr_chain *chain);

/* keeping.c: reads `keep` and `export`, which may be NULL, and marks the fields to store. */
hr_status hr_choose_kept(hr_chain *chain, hr_node *keep, hr_node *export);

/* reach.c: sets the stages' margins, and the pipeline's reach, halo and lent fields. */
void hr_resolve_reach(hr_pipeline *pipeline);
