#include <getopt.h>
#include <stdlib.h>

#include "api/plugins.h"
#include "base/log.h"
#include "base/names.h"
#include "cli/commands.h"
#include "job/reference.h"
#include "job/values.h"

static void describe_export(hr_page page, const hr_exporter *exporter)
{
    fprintf(page.stream,
            "%s: %s\n\nAn export for the source %s. Ask for it with --set export=%s, or afterwards "
            "with\n`harrow export DIR --to %s --output DIR`.\n",
            exporter->name, exporter->summary, hr_join_words(exporter->sources, "or").text,
            exporter->name, exporter->name);
}

static int describe(hr_page page, const hr_registry *registry, const char *name)
{
    const hr_source *source = hr_find_source(registry, name);
    const hr_step *step = hr_find_step(registry, name);
    const hr_exporter *exporter = hr_find_exporter(registry, name);
    if (source)
        hr_write_source(page, source);
    if (step)
        hr_write_step(page, step);
    if (exporter && !source)
        describe_export(page, exporter);
    if (source || step || exporter)
        return HR_EXIT_OK;
    hr_names names = {0};
    for (const hr_source *const *known = registry->sources; *known; known++)
        hr_names_add(&names, (*known)->name);
    for (const hr_step *const *known = registry->steps; *known; known++)
        hr_names_add(&names, (*known)->name);
    hr_log_error("there is no source or step '%s'; %s", name,
                 hr_advise(name, &names, "names").text);
    return HR_EXIT_USAGE;
}

static int show(hr_page page, const hr_registry *registry, const char *name, bool keys)
{
    if (name)
        return describe(page, registry, name);
    if (keys) {
        hr_write_keys(page);
    } else if (page.markdown) {
        hr_write_reference(stdout, registry);
    } else {
        hr_write_overview(stdout, registry);
        puts(
            "\n`harrow steps NAME` describes one; `harrow steps --keys` lists a job's other keys.");
    }
    return HR_EXIT_OK;
}

static bool add_plugin(hr_plugins *plugins, const char *file)
{
    hr_error error;
    char *path = hr_user_path(NULL, file);
    hr_status status = hr_plugins_load(plugins, path, &error);
    if (status != HR_OK)
        hr_log_error("%s", error.text);
    free(path);
    return status == HR_OK;
}

static int run_with(hr_plugins *plugins, int argc, char **argv)
{
    static const struct option options[] = {{"markdown", no_argument, NULL, 'm'},
                                            {"keys", no_argument, NULL, 'k'},
                                            {"plugin", required_argument, NULL, 'p'},
                                            {"plugins", required_argument, NULL, 'p'},
                                            {0}};
    hr_page page = {stdout, false};
    bool keys = false;
    opterr = 0;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == '?')
            return hr_usage_error("steps",
                                  "the only options are --markdown, --keys and --plugin FILE");
        if (option == 'p' && !add_plugin(plugins, optarg))
            return HR_EXIT_USAGE;
        page.markdown |= option == 'm';
        keys |= option == 'k';
    }
    if (argc - optind > (keys ? 0 : 1))
        return hr_usage_error("steps", "unexpected argument '%s'", argv[argc - 1]);
    hr_registry registry = hr_plugins_registry(plugins);
    return show(page, &registry, argv[optind], keys);
}

static int run(int argc, char **argv)
{
    hr_plugins *plugins = hr_plugins_create();
    int status = run_with(plugins, argc, argv);
    hr_plugins_destroy(plugins);
    return status;
}

const hr_command hr_command_steps = {
    .name = "steps",
    .summary = "describe the sources and steps that a job can use",
    .usage = "usage: harrow steps [NAME | --keys] [--plugin FILE]... [--markdown]\n\n"
             "Lists the sources, steps and exports. With a name, gives that one's options with\n"
             "their defaults and ranges, its fields with their units, and its reach.\n\n"
             "  --keys         describe the settings and a pipeline's own keys\n"
             "  --plugin FILE  also know that plug-in's steps; may be repeated\n"
             "  --markdown     write Markdown; alone, the whole reference\n",
    .run = run,
};
