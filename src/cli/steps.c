#include <getopt.h>

#include "base/log.h"
#include "base/names.h"
#include "cli/commands.h"
#include "job/reference.h"

static int describe(hr_page page, const char *name)
{
    const hr_source *source = hr_find_source(&hr_built_in, name);
    const hr_step *step = hr_find_step(&hr_built_in, name);
    if (source)
        hr_write_source(page, source);
    if (step)
        hr_write_step(page, step);
    if (source || step)
        return HR_EXIT_OK;
    hr_names names = {0};
    for (const hr_source *const *known = hr_built_in.sources; *known; known++)
        hr_names_add(&names, (*known)->name);
    for (const hr_step *const *known = hr_built_in.steps; *known; known++)
        hr_names_add(&names, (*known)->name);
    hr_log_error("there is no source or step '%s'; %s", name,
                 hr_advise(name, &names, "names").text);
    return HR_EXIT_USAGE;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"markdown", no_argument, NULL, 'm'}, {"keys", no_argument, NULL, 'k'}, {0}};
    hr_page page = {stdout, false};
    bool keys = false;
    opterr = 0;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == '?')
            return hr_usage_error("steps", "the only options are --markdown and --keys");
        page.markdown |= option == 'm';
        keys |= option == 'k';
    }
    if (argc - optind > (keys ? 0 : 1))
        return hr_usage_error("steps", "unexpected argument '%s'", argv[argc - 1]);
    if (optind < argc)
        return describe(page, argv[optind]);
    if (keys) {
        hr_write_keys(page);
    } else if (page.markdown) {
        hr_write_reference(stdout, &hr_built_in);
    } else {
        hr_write_overview(stdout, &hr_built_in);
        puts(
            "\n`harrow steps NAME` describes one; `harrow steps --keys` lists a job's other keys.");
    }
    return HR_EXIT_OK;
}

const hr_command hr_command_steps = {
    .name = "steps",
    .summary = "describe the sources and steps that a job can use",
    .usage = "usage: harrow steps [NAME | --keys] [--markdown]\n\n"
             "Lists the sources and steps. With a name, gives that one's options with their\n"
             "defaults and ranges, its fields with their units, and its reach.\n\n"
             "  --keys      describe the settings and a pipeline's own keys\n"
             "  --markdown  write Markdown; alone, the whole reference\n",
    .run = run,
};
