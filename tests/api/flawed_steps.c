/* A plug-in that makes the mistake that the variable FLAW names. */
#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include "harrow/harrow.h"

static int has(const char *flaw)
{
    const char *asked = getenv("FLAW");
    return asked && strcmp(asked, flaw) == 0;
}

/* As -ffast-math's start-up code does. */
__attribute__((constructor)) static void change_arithmetic(void)
{
    if (has("rounding"))
        fesetround(FE_UPWARD);
}

static int descend(size_t depth)
{
    volatile char frame[512] = {1};
    return depth == 0 ? 0 : descend(depth - 1) + frame[depth % sizeof frame];
}

static harrow_status run(const harrow_step *step, harrow_call *call)
{
    if (has("exit"))
        exit(0);
    if (has("stack"))
        return (harrow_status)descend(harrow_call_rows(call) << 32);
    if (has("misspelt"))
        (void)harrow_step_number(step, "kk");
    if (fegetround() != FE_TONEAREST)
        return harrow_fail(HARROW_BAD_INPUT, "the rounding has changed");
    return has("silent") ? HARROW_BAD_INPUT : HARROW_OK;
}

static harrow_status prepare(harrow_step *step)
{
    if (has("kind"))
        (void)harrow_step_text(step, "k");
    if (has("late"))
        harrow_step_option(step, "late", HARROW_FLAG, "false", 0, 0, NULL);
    return HARROW_OK;
}

HARROW_PLUGIN(plugin)
{
    if (has("empty"))
        return;
    const char *name = has("name") ? "My \"step\"" : has("hiding") ? "features" : "flawed";
    harrow_step *step =
        harrow_define_step(plugin, name, has("rows") ? (harrow_rows)9 : HARROW_POINTS, NULL,
                           has("function") ? NULL : run);
    harrow_step_on_prepare(step, prepare);
    harrow_step_option(step, "k", HARROW_INTEGER, has("default") ? "0" : "1", 1, 9, NULL);
    harrow_step_reach(step, has("reach") ? -1 : 0, has("option") ? "radius" : NULL);
    if (!has("mute"))
        harrow_step_writes(step, has("field") ? "a/b" : "zero", HARROW_UINT8, !has("width"), NULL,
                           NULL);
    if (has("type") || has("absent"))
        harrow_step_reads(step, has("type") ? "intensity" : "height", HARROW_FLOAT32, 1);
    if (has("twice"))
        harrow_define_step(plugin, name, HARROW_FRAMES, NULL, run);
}
