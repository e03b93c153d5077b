#include "analysis/findings.h"

#include "base/text.h"

/* Below this, a share of the window is noise. */
#define NOTABLE_NS (20 * NS_PER_MS)

typedef u64 measure(const struct summary_row *row);

struct shortage {
	u64 sum;
	const struct summary_row *most;
};

static struct shortage shortage_of(const struct summary *summary, measure *amount)
{
	struct shortage shortage = { 0 };

	vec_each(row, &summary->rows) {
		shortage.sum += amount(row);
		if (!shortage.most || amount(row) > amount(shortage.most))
			shortage.most = row;
	}
	return shortage;
}

static u64 running_ns(const struct summary_row *row)
{
	return row->totals.state_ns[STATE_RUNNING];
}

static u64 throttled_ns(const struct summary_row *row)
{
	return row->totals.state_ns[STATE_THROTTLED];
}

static u64 queued_ns(const struct summary_row *row)
{
	return totals_runnable_ns(&row->totals) - throttled_ns(row);
}

static u64 iowait_ns(const struct summary_row *row)
{
	return row->totals.state_ns[STATE_IOWAIT];
}

static u64 migrations(const struct summary_row *row)
{
	return row->totals.migrations;
}

static u64 uncharged_ns(const struct summary_row *row)
{
	return sub_or_zero(running_ns(row), row->kernel_cpu_ns);
}

static struct label who(const struct summary_row *row)
{
	return text_label("%s %u", row->name, row->thread->tid);
}

static void add_quota(strbuf *text, const struct model *model, const struct thread *thread)
{
	const struct cgroup *cgroup = model_cgroup(model, thread->attrs.cgroup);
	bool limited = cgroup && cgroup->quota_us;
	const char *holder = limited ? model_text(model, TEXT_CGROUP, cgroup->holder) : NULL;
	AUTO_FREE char *name =
		holder ? text_clean(holder) : group_name_of(model, thread, BY_CGROUP);

	strbuf_printf(text, "cgroup %s", name);
	if (limited)
		strbuf_printf(text, " (%s of CPU every %s)",
			      text_time(cgroup->quota_us * NS_PER_US).s,
			      text_time(cgroup->period_us * NS_PER_US).s);
}

static void add_affinity(strbuf *text, const struct summary_row *row)
{
	const struct attrs *attrs = &row->thread->attrs;

	if (attrs->cpus_allowed == 1 && attrs->cpu_mask)
		strbuf_printf(text, " and is pinned to CPU %u", hist_log2(attrs->cpu_mask));
	else
		strbuf_printf(text, " and may use only %s",
			      text_count(attrs->cpus_allowed, "CPU").s);
}

static u64 find_shortage(const struct summary *summary, strbuf *text)
{
	struct shortage queued = shortage_of(summary, queued_ns);
	struct cpu_load load = summary_machine_load(summary);
	u64 used_ns = load.busy_ns + load.steal_ns, all_ns = used_ns + load.idle_ns;
	double waiting = (double)queued.sum / (double)summary->window_ns;

	if (queued.sum < NOTABLE_NS || waiting < 0.2 ||
	    queued.sum < shortage_of(summary, running_ns).sum / 4)
		return 0;

	const struct thread *thread = queued.most->thread;
	const struct cgroup *cgroup = model_cgroup(summary->model, thread->attrs.cgroup);
	bool confined =
		thread->attrs.cpus_allowed && thread->attrs.cpus_allowed < summary->model->cpus.len;
	bool maybe_quota =
		cgroup && cgroup->quota_us && !(queued.most->known & BIT(STATE_THROTTLED));
	bool full = all_ns && used_ns >= all_ns / 100 * 85;

	strbuf_printf(text, "%s: on average %.1f threads were waiting for one",
		      full && !maybe_quota ? "Short of CPUs" : "Waiting for a CPU", waiting);
	if (all_ns)
		strbuf_printf(text, ", %s the machine was %s busy", full ? "and" : "although",
			      text_share(used_ns, all_ns).s);
	strbuf_printf(text, ". %s waited longest, %s", who(queued.most).s,
		      text_time(queued_ns(queued.most)).s);
	if (confined) {
		strbuf_printf(text, ",");
		add_affinity(text, queued.most);
	}
	if (maybe_quota) {
		strbuf_printf(text, "; the cause may be the quota of ");
		add_quota(text, summary->model, thread);
	}
	strbuf_printf(text, ".");
	return queued.sum;
}

static u64 find_throttling(const struct summary *summary, strbuf *text)
{
	AUTO_SUMMARY struct summary *cgroups = summary_group(summary, BY_CGROUP, 0);
	const struct summary_row *row = shortage_of(cgroups, throttled_ns).most;

	if (!row)
		return 0;

	u64 wanted_ns = running_ns(row) + totals_runnable_ns(&row->totals);

	if (throttled_ns(row) < NOTABLE_NS || throttled_ns(row) < wanted_ns / 50)
		return 0;
	strbuf_printf(text, "Throttled by ");
	add_quota(text, summary->model, row->thread);
	strbuf_printf(text,
		      ": its threads were held back for %s, %s of the time that they wanted a CPU.",
		      text_time(throttled_ns(row)).s, text_share(throttled_ns(row), wanted_ns).s);
	return throttled_ns(row);
}

static u64 find_iowait(const struct summary *summary, strbuf *text)
{
	struct shortage io = shortage_of(summary, iowait_ns);

	if (io.sum < NOTABLE_NS || io.sum < summary->window_ns / 10)
		return 0;
	strbuf_printf(text, "Waiting on I/O: %s in all. %s spent %s of its time in it.",
		      text_time(io.sum).s, who(io.most).s,
		      text_share(iowait_ns(io.most), io.most->wall_ns).s);
	return io.sum;
}

static u64 find_migrations(const struct summary *summary, strbuf *text)
{
	const struct summary_row *row = shortage_of(summary, migrations).most;
	double per_second = (double)migrations(row) * 1e9 / (double)max_u64(row->wall_ns, 1);

	if (migrations(row) < 100 || per_second < 100 || migrations(row) < row->totals.slices / 5)
		return 0;
	strbuf_printf(text,
		      "Migrating heavily: %s changed CPU %llu times in %s, %.0f times a second. "
		      "`schedwhy migrations` says why.",
		      who(row).s, migrations(row), text_count(row->totals.slices, "slice").s,
		      per_second);
	/* What a move costs is not known, so this ranks below whatever has a time. */
	return 1;
}

static u64 find_steal(const struct summary *summary, strbuf *text)
{
	struct cpu_load load = summary_machine_load(summary);
	u64 wanted_ns = load.busy_ns + load.steal_ns;
	u64 own_ns = shortage_of(summary, uncharged_ns).sum;

	if (load.steal_ns < 3 * NOTABLE_NS || load.steal_ns < wanted_ns / 20)
		return 0;
	strbuf_printf(text,
		      "Time stolen by the host: %s, %s of what this machine's CPUs wanted to run.",
		      text_time(load.steal_ns).s, text_share(load.steal_ns, wanted_ns).s);
	if (own_ns >= NOTABLE_NS)
		strbuf_printf(text,
			      " These threads held a CPU for %s more than the kernel charged them.",
			      text_time(own_ns).s);
	return max_u64(min_u64(own_ns, load.steal_ns), 1);
}

static int largest_first(const void *a, const void *b)
{
	return COMPARE(((const struct finding *)b)->time_ns, ((const struct finding *)a)->time_ns);
}

struct findings findings_of(const struct summary *threads)
{
	/* Each writes its sentence and returns the time that it accounts for, or 0 without
	 * evidence. */
	static const struct {
		const char *kind;
		u64 (*find)(const struct summary *summary, strbuf *text);
	} finders[] = {
		{ "cpu_shortage", find_shortage }, { "throttled", find_throttling },
		{ "iowait", find_iowait },	   { "migrations", find_migrations },
		{ "steal", find_steal },
	};
	struct finding all[ARRAY_SIZE(finders)];
	struct findings findings = { 0 };

	if (!threads->rows.len || !threads->window_ns)
		return findings;
	for (size_t i = 0; i < ARRAY_SIZE(finders); i++) {
		strbuf text = { 0 };
		u64 time_ns = finders[i].find(threads, &text);

		all[i] = (struct finding){ finders[i].kind, text.at, time_ns };
	}
	qsort(all, ARRAY_SIZE(all), sizeof(*all), largest_first);
	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		if (all[i].time_ns && findings.len < MAX_FINDINGS)
			findings.at[findings.len++] = all[i];
		else
			free(all[i].text);
	}
	return findings;
}

void findings_free(struct findings *findings)
{
	while (findings->len)
		free(findings->at[--findings->len].text);
}
