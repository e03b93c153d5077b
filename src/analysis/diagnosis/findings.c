/* Runs the finders, and ranks what they find. */
#include "analysis/diagnosis/finders.h"

enum { MAX_FINDINGS = 5, MAX_FINDINGS_FROM_TOTALS = 3 };

u64 working_ns(const struct summary_row *row, const struct evidence *evidence)
{
	const u64 *ns = row->totals.state_ns;
	u64 held_ns = evidence && (row->features & FEATURE_SWITCHES)
			      ? blocks_split(evidence->blocks, row->thread).held_ns
			      : ns[STATE_IOWAIT] + ns[STATE_UNINTERRUPTIBLE];

	return ns[STATE_RUNNING] + totals_runnable_ns(&row->totals) + held_ns;
}

struct suspect suspect_of(const struct breakdown *breakdown, u64 whole_ns)
{
	AUTO_BREAKDOWN struct breakdown stems = breakdown_by_stem(breakdown);
	struct suspect suspect = { .owner = owner_of_kind(OWNER_UNKNOWN, 0), .whole_ns = whole_ns };
	u64 most_ns = 0;

	if (!stems.len || stems.at[0].time_ns < whole_ns / 5 * 2)
		return suspect;
	suspect.alike = stems.at[0];
	vec_each(item, breakdown) {
		struct owner group = owner_is_named(&item->owner)
					     ? owner_group(NULL, &item->owner, OWNER_NAME)
					     : item->owner;

		if (group.id == suspect.alike.owner.id && group.tag == suspect.alike.owner.tag &&
		    owner_is_named(&group) == owner_is_named(&suspect.alike.owner) &&
		    item->time_ns > most_ns) {
			most_ns = item->time_ns;
			suspect.owner = item->owner;
		}
	}
	/* Where one thread has nearly all of it, its namesakes are beside the point. */
	if (suspect.owner.kind == OWNER_THREAD && most_ns >= suspect.alike.time_ns / 10 * 9)
		suspect.alike = (struct breakdown_item){ suspect.owner, most_ns, 1 };
	return suspect;
}

struct finding finding_new(enum finding_kind kind)
{
	struct owner nobody = owner_of_kind(OWNER_UNKNOWN, 0);

	return (struct finding){ .kind = kind,
				 .holder.owner = nobody,
				 .root.owner = nobody,
				 .above = nobody,
				 .downstream = nobody,
				 .idle_cpu = CPU_NONE };
}

void finding_add_victim(const struct diagnosis *diagnosis, struct finding *finding,
			struct victim victim)
{
	struct victim *last =
		finding->victims.len ? &finding->victims.at[finding->victims.len - 1] : NULL;

	finding->time_ns += victim.time_ns;
	if (last && last->thread == victim.thread) {
		last->time_ns += victim.time_ns;
		last->totals |= victim.totals;
	} else if (victim.time_ns) {
		vec_push(&finding->victims, victim);
		finding->whole_ns +=
			working_ns(diagnosis->rows.at[victim.thread->index], diagnosis->evidence);
	}
}

void finding_free(struct finding *finding)
{
	vec_free(&finding->victims);
	vec_free(&finding->cycle);
	breakdown_free(&finding->what.owners);
	breakdown_free(&finding->root_what.owners);
	sample_set_free(&finding->samples);
}

static int larger_victim_first(const void *left, const void *right)
{
	const struct victim *a = left, *b = right;

	return COMPARE(b->time_ns, a->time_ns) ?: COMPARE(a->thread->index, b->thread->index);
}

void diagnosis_settle(struct diagnosis *diagnosis, struct finding *finding, bool found)
{
	if (!found) {
		finding_free(finding);
		return;
	}
	vec_sort(&finding->victims, larger_victim_first);
	/* A thread that paid next to nothing would only blur who the victims are. */
	while (finding->victims.len > 1 && finding->victims.at[finding->victims.len - 1].time_ns <
						   finding->victims.at[0].time_ns / 20) {
		const struct victim *least = &finding->victims.at[--finding->victims.len];

		finding->time_ns -= least->time_ns;
		finding->whole_ns = sub_or_zero(
			finding->whole_ns,
			working_ns(diagnosis->rows.at[least->thread->index], diagnosis->evidence));
	}
	vec_push(&diagnosis->findings, *finding);
}

const struct owner *finding_culprit(const struct finding *finding)
{
	const struct owner *candidates[] = { &finding->above, &finding->root.owner,
					     &finding->holder.owner };

	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++)
		if (candidates[i]->kind == OWNER_THREAD)
			return candidates[i];
	return NULL;
}

struct owner finding_victims(const struct finding *finding)
{
	struct owner all = finding->victims.len ? owner_of_thread(finding->victims.at[0].thread)
						: owner_of_kind(OWNER_UNKNOWN, 0);

	for (size_t i = 1; i < finding->victims.len; i++) {
		struct owner next = owner_of_thread(finding->victims.at[i].thread);

		all.kind = all.kind != OWNER_OTHERS && names_are_alike(all.comm, next.comm)
				   ? OWNER_NAME
				   : OWNER_OTHERS;
		owner_widen(&all, &next);
	}
	return all;
}

bool finding_has_victim(const struct finding *finding, const struct thread *thread)
{
	vec_each(victim, &finding->victims)
		if (victim->thread == thread)
			return true;
	return false;
}

/* A deadlock never ends, so it comes first. Running is work, unless most is a collector's. */
static int rank_of(const struct finding *finding)
{
	if (finding->kind >= FINDING_CPU_BOUND &&
	    finding->collector_samples <= finding->samples.count / 2)
		return finding->kind;
	return finding->kind == FINDING_DEADLOCK ? 0 : 1;
}

static int most_costly_first(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return COMPARE(rank_of(a), rank_of(b))
		       ?: COMPARE(b->time_ns + b->downstream_ns, a->time_ns + a->downstream_ns)
				  ?: COMPARE(a->kind, b->kind);
}

/* Whether its threads also suffer from `first`, which costs so much more that this one distracts.
 */
static bool is_dwarfed(const struct finding *finding, const struct finding *first)
{
	if (rank_of(finding) != rank_of(first) ||
	    finding->time_ns + finding->downstream_ns >= first->time_ns / 50)
		return false;
	vec_each(victim, &finding->victims)
		if (is_real_time(&victim->thread->attrs) ||
		    !finding_has_victim(first, victim->thread))
			return false;
	return true;
}

static void drop_dwarfed(struct findings *findings)
{
	size_t kept = 0;

	vec_each(finding, findings) {
		if (kept && is_dwarfed(finding, findings->at))
			finding_free(finding);
		else
			findings->at[kept++] = *finding;
	}
	findings->len = kept;
}

struct findings findings_of(const struct summary *threads, struct evidence *evidence)
{
	struct diagnosis diagnosis = { threads->model,
				       threads,
				       evidence,
				       { .model = threads->model,
					 .window_ns = threads->window_ns,
					 .from_totals = !evidence } };
	bool has_blocks = evidence && (threads->model->info->features & FEATURE_SWITCHES);
	struct findings *findings = &diagnosis.findings;

	if (!threads->rows.len || !threads->window_ns)
		return *findings;
	vec_slot(&diagnosis.rows, threads->model->threads.len);
	vec_each(row, &threads->rows)
		diagnosis.rows.at[row->thread->index] = row;
	if (evidence)
		evidence_settle(evidence);
	find_throttling(&diagnosis);
	find_cpu_waits(&diagnosis);
	if (has_blocks) {
		find_deadlocks(&diagnosis);
		find_hindrances(&diagnosis);
	} else {
		find_hindrances_in_totals(&diagnosis);
	}
	find_in_running(&diagnosis);
	vec_sort(findings, most_costly_first);
	if (evidence)
		drop_dwarfed(findings);
	while (findings->len > (evidence ? MAX_FINDINGS : MAX_FINDINGS_FROM_TOTALS))
		finding_free(&findings->at[--findings->len]);
	vec_free(&diagnosis.rows);
	return *findings;
}

void findings_free(struct findings *findings)
{
	vec_each(finding, findings)
		finding_free(finding);
	vec_free(findings);
}
