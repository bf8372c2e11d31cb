#include "run/ranks/allowance.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "run/ranks/launcher.h"

/* Other groups are numbered by process or by a cgroup's folder, in ranges of their own. */
enum { HOST_GROUP = 1, SLURM_JOB_GROUP };
#define PROCESS_GROUP(pid) ((uint64_t)(pid) << 8)
#define CGROUP_GROUP(info) ((uint64_t)(info).st_dev << 40 ^ (uint64_t)(info).st_ino ^ 1ULL << 63)

static void add_limit(hr_allowance *allowance, hr_limit limit)
{
    if ((limit.cores > 0 || limit.bytes > 0) && allowance->limit_count < HR_MAX_LIMITS)
        allowance->limits[allowance->limit_count++] = limit;
}

static hr_strings read_lines(const char *folder, const char *name)
{
    hr_strings lines = {0};
    char *path = hr_format("%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return lines;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0) {
        line[strcspn(line, "\n")] = '\0';
        HR_PUSH(lines, hr_copy(line));
    }
    free(line);
    fclose(file);
    return lines;
}

/* The number in the given word of a one-line file; 0 for "max", -1 and version 1's huge "none". */
static uint64_t read_number(const char *folder, const char *name, int word)
{
    hr_strings lines = read_lines(folder, name);
    char *text = lines.count > 0 ? lines.items[0] : NULL;
    for (; word > 0 && text; word--)
        strsep(&text, " ");
    long long number = text ? strtoll(text, NULL, 10) : 0;
    hr_strings_free(&lines);
    return number > 0 && number < 1LL << 60 ? (uint64_t)number : 0;
}

static uint64_t tighter(uint64_t a, uint64_t b)
{
    return a == 0 || (b > 0 && b < a) ? b : a;
}

static uint64_t quota_cores(uint64_t quota, uint64_t period)
{
    return period > 0 ? HR_DIVIDE_UP(quota, period) : 0;
}

/* The two versions name their files differently, so a folder of either can be asked for both. */
static void add_cgroup(hr_allowance *allowance, const char *folder)
{
    struct stat info;
    if (stat(folder, &info) != 0)
        return;
    hr_limit limit = {.group = CGROUP_GROUP(info)};
    limit.cores =
        tighter(quota_cores(read_number(folder, "cpu.max", 0), read_number(folder, "cpu.max", 1)),
                quota_cores(read_number(folder, "cpu.cfs_quota_us", 0),
                            read_number(folder, "cpu.cfs_period_us", 0)));
    static const char *const memory_files[] = {"memory.max", "memory.high",
                                               "memory.limit_in_bytes"};
    for (size_t i = 0; i < HR_COUNT_OF(memory_files); i++)
        limit.bytes = tighter(limit.bytes, read_number(folder, memory_files[i], 0));
    add_limit(allowance, limit);
}

static bool list_has(const char *list, const char *item)
{
    char *padded_list = hr_format(",%s,", list);
    char *padded_item = hr_format(",%s,", item);
    bool has = strstr(padded_list, padded_item) != NULL;
    free(padded_list);
    free(padded_item);
    return has;
}

/* From lines of "id:controllers:path". Version 2's has no controllers. */
static char *own_cgroup(const hr_strings *memberships, const char *controller)
{
    char *found = NULL;
    for (size_t i = 0; i < memberships->count && !found; i++) {
        char *line = hr_copy(memberships->items[i]);
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (rest && list_has(controllers, controller))
            found = hr_copy(rest);
        free(line);
    }
    return found;
}

typedef struct {
    const char *top; /* the cgroup that the mount shows */
    const char *point, *type, *options;
} mount;

/* Splits "id parent device top point flags... - type source options" in place. */
static bool parse_mount(char *line, mount *out)
{
    char *tail = strstr(line, " - ");
    if (!tail)
        return false;
    *tail = '\0';
    tail += 3;
    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&line, " ");
    out->top = strsep(&line, " ");
    out->point = strsep(&line, " ");
    out->type = strsep(&tail, " ");
    strsep(&tail, " ");
    out->options = tail;
    return out->point && out->options;
}

/* A limit on any ancestor binds too. A container may be shown only its own part of the tree. */
static void add_ancestry(hr_allowance *allowance, const char *root, const mount *tree,
                         const char *cgroup)
{
    const char *below = hr_path_below(tree->top, cgroup);
    size_t top_length = strlen(root) + strlen(tree->point);
    char *folder = below && *below ? hr_format("%s%s/%s", root, tree->point, below)
                                   : hr_format("%s%s", root, tree->point);
    add_cgroup(allowance, folder);
    for (char *slash; (slash = strrchr(folder + top_length, '/'));) {
        *slash = '\0';
        add_cgroup(allowance, folder);
    }
    free(folder);
}

static const char *controller_of(const mount *tree)
{
    if (hr_equal(tree->type, "cgroup2"))
        return "";
    if (!hr_equal(tree->type, "cgroup"))
        return NULL;
    if (list_has(tree->options, "memory"))
        return "memory";
    return list_has(tree->options, "cpu") ? "cpu" : NULL;
}

static void add_cgroups(hr_allowance *allowance, const char *root)
{
    hr_strings memberships = read_lines(root, "proc/self/cgroup");
    hr_strings mounts = read_lines(root, "proc/self/mountinfo");
    for (size_t i = 0; i < mounts.count; i++) {
        mount tree;
        const char *controller = parse_mount(mounts.items[i], &tree) ? controller_of(&tree) : NULL;
        char *cgroup = controller ? own_cgroup(&memberships, controller) : NULL;
        if (cgroup)
            add_ancestry(allowance, root, &tree, cgroup);
        free(cgroup);
    }
    hr_strings_free(&memberships);
    hr_strings_free(&mounts);
}

static uint64_t available_memory(const char *root)
{
    static const char key[] = "MemAvailable:";
    uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    hr_strings lines = read_lines(root, "proc/meminfo");
    for (size_t i = 0; i < lines.count; i++)
        if (strncmp(lines.items[i], key, sizeof key - 1) == 0)
            bytes = strtoull(lines.items[i] + sizeof key - 1, NULL, 10) << 10;
    hr_strings_free(&lines);
    return HR_MAX(bytes, 1);
}

static uint64_t slurm_number(const char *name)
{
    return (uint64_t)hr_environment_number(name);
}

/* Not every cluster enforces what it grants with cgroups or binding. */
static void add_slurm(hr_allowance *allowance)
{
    uint64_t cores = slurm_number("SLURM_CPUS_ON_NODE");
    if (cores == 0)
        return; /* not on one of a job's nodes */
    uint64_t mebibytes = slurm_number("SLURM_MEM_PER_NODE");
    if (mebibytes == 0)
        mebibytes = slurm_number("SLURM_MEM_PER_CPU") * cores;
    if (mebibytes == 0)
        mebibytes = slurm_number("SLURM_MEM_PER_GPU") * slurm_number("SLURM_GPUS_ON_NODE");
    add_limit(allowance, (hr_limit){SLURM_JOB_GROUP, cores, mebibytes << 20});
    if (hr_find_launcher().kind == HR_SRUN)
        add_limit(allowance,
                  (hr_limit){PROCESS_GROUP(getpid()), slurm_number("SLURM_CPUS_PER_TASK"), 0});
}

static hr_cores affinity_of(pid_t process)
{
    hr_cores cores = {0};
    cpu_set_t sets[HR_MAX_CORES / CPU_SETSIZE];
    if (sched_getaffinity(process, sizeof sets, sets) == 0)
        for (size_t core = 0; core < HR_MAX_CORES; core++)
            if (CPU_ISSET_S(core, sizeof sets, sets))
                cores.bits[core / 64] |= 1ULL << core % 64;
    return cores;
}

hr_allowance hr_read_allowance(const char *root)
{
    hr_allowance allowance = {.bound = affinity_of(0), .offered = affinity_of(getppid())};
    add_limit(&allowance, (hr_limit){.group = HOST_GROUP, .bytes = available_memory(root)});
    add_slurm(&allowance);
    add_cgroups(&allowance, root);
    return allowance;
}
