#include "report/verdict.h"

#include <string.h>

static void begin_sentence(strbuf *text, const char *words)
{
	strbuf_printf(text, "%s%s", text->len ? " " : "", words);
}

struct tally wakers_for(const struct subject *subject, u8 reason)
{
	AUTO_TALLY struct tally chosen = { 0 };

	vec_each(waker, &subject->wakers)
		if (waker->party.tag == reason)
			tally_add(&chosen, &waker->party, waker->time_ns, waker->count);
	return tally_by_stem(&chosen);
}

/* /proc/stat tells this for the window as a whole, from any live source. */
static void say_unused_cpu(strbuf *text, const struct explanation *explanation,
			   const struct attrs *attrs)
{
	const struct model *model = explanation->model;
	u64 window_ns = explanation->threads->window_ns, most_ns = window_ns / 2;
	size_t idlest = CPU_NONE;

	for (size_t number = 0; number < model->cpus.len; number++) {
		const struct cpu *cpu = &model->cpus.at[number];

		if (cpu->has_times && cpu->idle_ns > most_ns &&
		    affinity_for(attrs, (u16)number) == AFFINITY_EXCLUDES) {
			most_ns = cpu->idle_ns;
			idlest = number;
		}
	}
	if (idlest != CPU_NONE)
		strbuf_printf(text,
			      " Its affinity excludes CPU %zu, which was idle %s of the time.",
			      idlest, text_share(min_u64(most_ns, window_ns), window_ns).s);
}

static void say_cpu_wait(strbuf *text, const struct explanation *explanation,
			 const struct subject *subject)
{
	const struct model *model = explanation->model;
	AUTO_TALLY struct tally stems = tally_by_stem(&subject->behind);
	const struct tally_item *first = stems.at;
	u64 kin_ns = 0;

	vec_each(item, &subject->behind)
		if (party_is_kin(model, &item->party, &subject->who))
			kin_ns += item->time_ns;
	if (first->party.kind == PARTY_QUOTA) {
		begin_sentence(text, "Throttled by ");
		say_party(text, model, &first->party);
		strbuf_printf(text, ".");
		return;
	}
	if (kin_ns > stems.total_ns / 3 * 2) {
		begin_sentence(text, "Short of CPU: ");
		strbuf_printf(text, "the %s has more threads ready to run than it gets CPUs.",
			      model->info->command_pid ? "command" : "process");
	} else if (first->party.kind == PARTY_UNKNOWN) {
		begin_sentence(text, "Short of CPU.");
	} else {
		begin_sentence(text, first->party.kind == PARTY_IDLE ? "Delayed by "
								     : "Kept off the CPU by ");
		say_rival(text, model, first, &subject->who);
		strbuf_printf(text, first->time_ns < stems.total_ns / 3 * 2 ? " and others." : ".");
	}
	if (first->party.kind != PARTY_IDLE)
		say_unused_cpu(text, explanation, &subject->who.attrs);
}

static bool is_member(const struct subject *subject, const struct party *party)
{
	char ours[COMM_SIZE], theirs[COMM_SIZE];

	name_stem(ours, subject->who.comm);
	name_stem(theirs, party->comm);
	return party->kind == PARTY_NAME && subject->members.len > 1 &&
	       party->pid == subject->who.pid && !strcmp(ours, theirs);
}

static bool is_python(const struct model *model, const struct party *who)
{
	const struct thread *leader = who->pid ? model_find(model, who->pid) : NULL;

	return !strncmp(who->comm, "python", 6) || (leader && !strncmp(leader->comm, "python", 6));
}

static void say_turns(strbuf *text, const struct model *model, const struct subject *subject,
		      const struct tally *holders)
{
	const struct tally_item *holder = holders->at;
	u8 state = activity_of_tag(holder->party.tag).state;
	double running = (double)subject->totals.state_ns[STATE_RUNNING] /
			 (double)max_u64(subject->life.to_ns - subject->life.from_ns, 1);

	begin_sentence(text, "They take turns on a lock or condition");
	if (state == STATE_RUNNING)
		strbuf_printf(text, ", so on average only %.1f of the %zu ran at once", running,
			      subject->members.len);
	if (is_member(subject, &holder->party)) {
		strbuf_printf(text, ". While they wait, the one whose turn it is is");
	} else {
		strbuf_printf(text, ". While they wait, ");
		say_party(text, model, &holder->party);
		strbuf_printf(text, " is");
	}
	strbuf_printf(text, " %s %s of the time.", activity_phrase(holder->party.tag),
		      text_share(holder->time_ns, holders->total_ns).s);
	if (!state_is_blocked(state) && running < 1.2 && is_python(model, &subject->who))
		strbuf_printf(text, " In Python, that lock is usually the GIL.");
}

static void say_meanwhile(strbuf *text, const struct model *model, const struct party *waker,
			  const struct tally *holders)
{
	const struct party *holder = &holders->at[0].party;

	if (holder->id == waker->id) {
		strbuf_printf(text, ", which is");
	} else {
		strbuf_printf(text, "; behind that, ");
		say_party(text, model, holder);
		strbuf_printf(text, " is");
	}
	strbuf_printf(text, " %s for %s of that time", activity_phrase(holder->tag),
		      text_share(holders->at[0].time_ns, holders->total_ns).s);
}

static void say_block(strbuf *text, const struct model *model, const struct subject *subject)
{
	const struct blocked_on *block = subject->reasons.at;
	AUTO_TALLY struct tally wakers = wakers_for(subject, block->reason);
	AUTO_TALLY struct tally holders = tally_by_stem(&subject->path.others);
	bool woken = wakers.len && wakers.at[0].time_ns > block->time_ns / 3;
	const struct party *waker = woken ? &wakers.at[0].party : NULL;
	/* The path does not keep reasons apart, so it speaks for this one only if that dominates.
	 */
	bool followed = woken && holders.len && holders.total_ns > wakers.total_ns / 2 &&
			holders.total_ns < wakers.total_ns / 2 * 3;

	if (block->reason == REASON_UNKNOWN && !woken)
		return;
	if (followed && block->reason == REASON_FUTEX && is_member(subject, waker)) {
		say_turns(text, model, subject, &holders);
		return;
	}
	begin_sentence(text, "Mostly ");
	strbuf_printf(text, "%s", reason_phrase(block->reason));
	if (woken && block->reason != REASON_TIMED_SLEEP) {
		strbuf_printf(text, ", until woken by ");
		say_party(text, model, waker);
	}
	if (followed && block->reason != REASON_TIMED_SLEEP)
		say_meanwhile(text, model, waker, &holders);
	strbuf_printf(text, ".");
}

static void say_running(strbuf *text, const struct model *model, const struct subject *subject)
{
	begin_sentence(text, "Mostly running");
	if (subject->interrupts.total_ns > subject->totals.state_ns[STATE_RUNNING] / 10)
		strbuf_printf(text, ", but interrupts take %s of that time.",
			      text_share(subject->interrupts.total_ns,
					 subject->totals.state_ns[STATE_RUNNING])
				      .s);
	else
		strbuf_printf(text, ": its own work takes the time.");
}

void say_verdict(strbuf *text, const struct explanation *explanation, const struct subject *subject)
{
	u64 wall_ns = totals_wall_ns(&subject->totals);
	u64 running_ns = subject->totals.state_ns[STATE_RUNNING];
	u64 runnable_ns = subject->behind.total_ns;
	u64 blocked_ns = subject->reasons.len ? subject->reasons.at[0].time_ns : 0;

	if (running_ns > wall_ns / 2)
		say_running(text, explanation->model, subject);
	else if (blocked_ns > wall_ns / 3 && blocked_ns >= runnable_ns)
		say_block(text, explanation->model, subject);
	if (runnable_ns > wall_ns / 10)
		say_cpu_wait(text, explanation, subject);
}

static void say_remedy(strbuf *text, const struct explanation *explanation,
		       const struct party *party)
{
	struct party quota = party_of_kind(PARTY_QUOTA, 0);
	u64 waited_ns = 0, kin_ns = 0;

	vec_each(subject, &explanation->subjects)
		vec_each(item, &subject->behind) {
			waited_ns += item->time_ns;
			kin_ns += item->party.selected ? item->time_ns : 0;
		}
	if (party->tag == STATE_THROTTLED) {
		quota.attrs = party->attrs;
		strbuf_printf(text, " The limit is ");
		say_party(text, explanation->model, &quota);
		strbuf_printf(text, ".");
	} else if (party->tag == STATE_RUNNABLE && kin_ns > waited_ns / 2) {
		strbuf_printf(text, " More CPUs would help; more jobs or threads would not.");
	}
}

void say_bottleneck(strbuf *text, const struct explanation *explanation,
		    const struct bottleneck *bottleneck)
{
	const struct tally_item *item = &bottleneck->item;

	say_stem(text, explanation->model, item);
	strbuf_printf(text, ", %s for %s", activity_phrase(item->party.tag),
		      text_time(item->time_ns).s);
	if (bottleneck->followed)
		strbuf_printf(text, ": %s of the critical path.",
			      text_share(item->time_ns, bottleneck->whole_ns).s);
	else
		strbuf_printf(text, ". This is judged from totals, without wakeups to follow.");
	say_remedy(text, explanation, &item->party);
}
