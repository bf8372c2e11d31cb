#include "report/bottleneck.h"

#include <math.h>

#include "job/registry.h"
#include "report/html.h"

const hr_lever hr_levers[] = {
    {"features", "lower", "k"},
    {"denoise", "lower", "k"},
    {"curvature", "lower", "k"},
    {"radiometry", "lower", "k"},
    {"neighbors", "lower", "k"},
    {"preprocess", "lower", "size"},
    {"detect", "choose a lighter", "model"},
    {"infer", "choose a lighter", "model"},
    {"flow", "lower", "quality"},
    {"stereo", "lower", "max_disparity"},
    {"slam", "lower", "features"},
    {"mesh", "lower", "depth"},
    {"motion", "narrow", "region"},
    {0},
};

/* Beyond this many decodes for each, tiles are being dropped for lack of memory. */
static const double WASTEFUL_DECODES = 1.25;

hr_totals hr_total_activity(const hr_activity *ranks, size_t count)
{
    hr_totals totals = {0};
    for (size_t i = 0; i < count; i++) {
        const hr_activity *rank = &ranks[i];
        totals.ranks += rank->seconds > 0;
        totals.cpu_offered += rank->seconds * (double)rank->threads;
        totals.gpu_offered += rank->gpu_budget ? rank->seconds : 0;
        totals.peak_memory = HR_MAX(totals.peak_memory, rank->peak_memory);
        totals.peak_gpu_memory = HR_MAX(totals.peak_gpu_memory, rank->peak_gpu_memory);
        for (size_t slot = 0; slot < HR_ACTIVITY_SLOTS; slot++) {
            totals.cpu += rank->slots[slot].cpu;
            totals.gpu += rank->slots[slot].gpu;
            for (int kind = 0; kind < HR_WORK_KINDS; kind++)
                totals.work[kind] += rank->slots[slot].work[kind];
        }
    }
    for (int kind = 0; kind < HR_WORK_KINDS; kind++)
        totals.busy += totals.work[kind];
    return totals;
}

typedef enum { STEP, READ, WRITE, EXPORT, EXAMINE, EXCHANGE, IDLE, SUSPECTS } suspect;

typedef struct {
    hr_bytes *html;
    const hr_account *account;
    hr_totals totals;
    const char *step;                          /* the slowest */
    double shares[SUSPECTS], waiting_for_disk; /* of the run */
    bool tiles, images, videos, recordings, deflates, on_gpu;
} inquiry;

static double working_seconds(const hr_totals *totals)
{
    return totals->work[HR_READING] + totals->work[HR_COMPUTING] + totals->work[HR_EXPORTING];
}

static void learn_kinds(inquiry *self)
{
    for (size_t i = 0; i < self->account->yields.count; i++) {
        const hr_yield *yield = &self->account->yields.items[i];
        self->tiles |= hr_equal(yield->table, "points");
        self->images |= hr_equal(yield->table, "images");
        self->videos |= hr_equal(yield->source, "video");
        self->recordings |= hr_equal(yield->table, "frames") && !hr_equal(yield->source, "csv");
        self->deflates |= yield->deflates != 0;
    }
    self->on_gpu = !hr_equal(self->account->figures.device, "cpu");
}

/* Tasks overlap, so the steps' times only say how to divide the time in which ranks were at work.
 */
static void find_shares(inquiry *self)
{
    double *shares = self->shares, timed = 0;
    for (size_t i = 0; i < self->account->step_times.count; i++) {
        const hr_step_time *time = &self->account->step_times.items[i];
        suspect which = hr_equal(time->name, "read")     ? READ
                        : hr_equal(time->name, "write")  ? WRITE
                        : hr_equal(time->name, "export") ? EXPORT
                                                         : STEP;
        timed += time->seconds;
        if (which == STEP && time->seconds > shares[STEP])
            self->step = time->name;
        shares[which] = HR_MAX(shares[which], time->seconds);
    }
    const double *work = self->totals.work;
    double whole = self->account->figures.seconds * (double)self->totals.ranks;
    double working = working_seconds(&self->totals);
    for (suspect which = STEP; which <= EXPORT && timed > 0; which++)
        shares[which] *= (whole > 0 ? working / whole : 1) / timed;
    if (whole <= 0)
        return;
    self->waiting_for_disk = work[HR_WRITING] / whole;
    shares[WRITE] += self->waiting_for_disk;
    shares[EXAMINE] = work[HR_EXAMINING] / whole;
    shares[EXCHANGE] = work[HR_EXCHANGING] / whole;
    shares[IDLE] = 1 - self->totals.busy / whole;
}

/* The cores that a rank used while it had work, and the threads that it had. */
static double cores_used(const inquiry *self)
{
    return self->totals.cpu / fmax(working_seconds(&self->totals), 1e-9);
}

static double threads_offered(const inquiry *self)
{
    return self->totals.cpu_offered / (self->account->figures.seconds * (double)self->totals.ranks);
}

static bool threads_were_idle(const inquiry *self)
{
    return self->totals.ranks > 0 && cores_used(self) < 0.5 * threads_offered(self);
}

/* Not even one thread was kept running. */
static bool was_kept_waiting(const inquiry *self)
{
    return self->totals.ranks > 0 && !self->on_gpu && cores_used(self) < 0.7;
}

/* `or_gpu` says that the work could move to one. */
static void advise_on_cores(const inquiry *self, bool or_gpu)
{
    if (threads_were_idle(self) && !was_kept_waiting(self))
        hr_html(self->html,
                "use more <code>--ranks</code>, as a rank kept only %.1f of its %.0f threads busy",
                cores_used(self), threads_offered(self));
    else
        hr_html(self->html,
                "use %smore cores with <code>--threads</code> or "
                "<code>--ranks</code>",
                or_gpu ? "a GPU, or " : "");
}

/* Of a plug-in's step, nothing is known here. */
static void advise_on_step(const inquiry *self)
{
    if (was_kept_waiting(self)) {
        hr_html(self->html,
                "a rank got only %.1f of a core, so run it on free cores, with no more "
                "<code>--ranks</code> than there are",
                cores_used(self));
        return;
    }
    const hr_lever *lever = hr_levers;
    while (lever->step && !hr_equal(lever->step, self->step))
        lever++;
    if (lever->step)
        hr_html(self->html, "%s <code>%s.%s</code>, or ", lever->verb, lever->step, lever->option);
    const hr_step *step = hr_find_step(&hr_built_in, self->step);
    bool host_only = step && step->host_only;
    if (self->on_gpu && !host_only && self->totals.gpu >= 0.5 * self->totals.gpu_offered)
        hr_html(self->html, "add GPUs with <code>--gpus</code>");
    else
        advise_on_cores(self, !self->on_gpu && step && !host_only);
}

static void advise_on_reading(const inquiry *self)
{
    const hr_run_figures *run = &self->account->figures;
    bool only_tiles = self->tiles && !self->images && !self->recordings;
    double decodes = run->decodes / (double)HR_MAX(run->processed, 1);
    /* A run that skips some tiles decodes them for their borders, whatever its memory. */
    if (only_tiles && run->skipped == 0 && run->processed > 0 && decodes > WASTEFUL_DECODES)
        hr_html(self->html, "tiles were decoded %.1f times each, so raise <code>--memory</code>",
                decodes);
    else if (self->on_gpu && (self->images || self->videos))
        hr_html(self->html, "raise <code>--threads</code>, or decode on the GPU with "
                            "<code>decoder: gpu</code>");
    else if (was_kept_waiting(self))
        hr_html(self->html,
                "a rank used only %.1f of a core, so point <code>--input</code> at a faster disk, "
                "or run on free cores",
                cores_used(self));
    else
        advise_on_cores(self, false);
}

static void advise_on_writing(const inquiry *self)
{
    hr_html(self->html, "store less with <code>keep</code> or <code>dtype</code>, or ");
    if (self->deflates && self->shares[WRITE] > 2 * self->waiting_for_disk)
        hr_html(self->html, "set <code>compression: none</code>");
    else
        hr_html(self->html, "put <code>--output</code> on a faster disk");
}

static void advise_on_idleness(const inquiry *self)
{
    hr_html(self->html, "use fewer <code>--ranks</code>");
    if (self->recordings)
        hr_html(self->html, ", or share the work out in a shorter <code>segment</code>");
    else if (self->images)
        hr_html(self->html, ", or share the work out in a smaller <code>shard</code>");
}

static void advise(const inquiry *self, suspect culprit)
{
    hr_bytes *html = self->html;
    if (self->account->figures.cpu_fallbacks > 0 && culprit == STEP)
        hr_html(html, "work that did not fit on the GPU ran on the CPU, so raise "
                      "<code>memory_fraction</code> or lower <code>streams</code>");
    else if (culprit == STEP)
        advise_on_step(self);
    else if (culprit == READ)
        advise_on_reading(self);
    else if (culprit == WRITE)
        advise_on_writing(self);
    else if (culprit == EXPORT)
        hr_html(html, "list fewer formats under <code>export</code>");
    else if (culprit == EXAMINE)
        hr_html(html, "examine more files at once with more <code>--threads</code> or "
                      "<code>--ranks</code>");
    else if (culprit == EXCHANGE)
        hr_html(html, "use fewer <code>--ranks</code> with more <code>--threads</code> each");
    else if (self->totals.ranks > 1)
        advise_on_idleness(self);
    else
        hr_html(html, "these cost less for each input if one run takes more of them, so widen "
                      "<code>--input</code>");
}

void hr_name_bottleneck(hr_bytes *html, const hr_account *account)
{
    static const char *const names[SUSPECTS] = {
        [READ] = "reading and decoding",
        [WRITE] = "writing results",
        [EXPORT] = "exporting",
        [EXAMINE] = "examining the inputs",
        [EXCHANGE] = "exchanging borders between ranks",
        [IDLE] = "starting, planning and writing the index",
    };
    inquiry self = {.html = html,
                    .account = account,
                    .totals = hr_total_activity(account->ranks.items, account->ranks.count)};
    learn_kinds(&self);
    find_shares(&self);
    suspect culprit = READ;
    for (suspect which = STEP; which < SUSPECTS; which++)
        culprit = self.shares[which] > self.shares[culprit] ? which : culprit;
    /* Finding that an image is broken takes time too, but no setting mends that. */
    bool only_failed = account->complete && account->figures.processed == 0 &&
                       self.shares[STEP] == 0 && self.shares[EXPORT] == 0;
    if (!hr_account_has_work(account) || only_failed) {
        hr_html(html, "The last run processed nothing, so it had no bottleneck.");
        return;
    }
    hr_html(html, "The bottleneck was <b>");
    if (culprit == STEP)
        hr_html(html, "the %s step", self.step);
    else
        hr_html(html, "%s",
                culprit == IDLE && self.totals.ranks > 1 ? "ranks waiting for work"
                                                         : names[culprit]);
    hr_html(html, "</b>, at %.0f%% of the %s: ", 100 * self.shares[culprit],
            self.totals.ranks > 0 ? "run" : "time in steps");
    advise(&self, culprit);
    hr_html(html, ".");
}
