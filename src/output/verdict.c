#include "output/verdict.h"

#include <string.h>

#include "base/text.h"

/* Longer than a fair turn on a busy CPU. */
#define OUTLIER_NS (15 * NS_PER_MS)

static void begin_sentence(strbuf *text, const char *words)
{
	strbuf_printf(text, "%s%s", text->len ? " " : "", words);
}

struct breakdown wakers_for(const struct subject *subject, u8 reason)
{
	AUTO_BREAKDOWN struct breakdown chosen = { 0 };

	vec_each(waker, &subject->wakers)
		if (waker->owner.tag == reason)
			breakdown_add(&chosen, &waker->owner, waker->time_ns, waker->count);
	return breakdown_by_stem(&chosen);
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
	AUTO_BREAKDOWN struct breakdown stems = breakdown_by_stem(&subject->behind);
	const struct breakdown_item *first = stems.at;
	u64 kin_ns = 0;

	vec_each(item, &subject->behind)
		if (owner_is_kin(model, &item->owner, &subject->who))
			kin_ns += item->time_ns;
	if (first->owner.kind == OWNER_QUOTA) {
		begin_sentence(text, "Throttled by ");
		say_owner(text, model, &first->owner);
		strbuf_printf(text, ".");
		return;
	}
	if (kin_ns > stems.total_ns / 3 * 2) {
		/* Threads that wake each other always wait a little for each other. */
		if (text->len && stems.total_ns < totals_wall_ns(&subject->totals) / 4)
			return;
		begin_sentence(text, "Short of CPU: ");
		strbuf_printf(text, "the %s has more threads ready to run than it gets CPUs.",
			      model->info->command_pid ? "command" : "process");
	} else if (first->owner.kind == OWNER_UNKNOWN) {
		begin_sentence(text, "Short of CPU.");
	} else {
		begin_sentence(text, first->owner.kind == OWNER_IDLE ? "Delayed by "
								     : "Kept off the CPU by ");
		say_cpu_owner(text, model, first, &subject->who);
		strbuf_printf(text, first->time_ns < stems.total_ns / 3 * 2 ? " and others." : ".");
	}
	if (first->owner.kind != OWNER_IDLE)
		say_unused_cpu(text, explanation, &subject->who.attrs);
}

static bool is_member(const struct subject *subject, const struct owner *owner)
{
	return owner->kind == OWNER_NAME && subject->members.len > 1 &&
	       owner->pid == subject->who.pid && names_are_alike(subject->who.comm, owner->comm);
}

/* Who ends most of the subject's main kind of block, and where that time goes. */
struct hindrance {
	struct owner waker; /* OWNER_UNKNOWN if nobody stands out */
	struct breakdown_item
		holder; /* the largest item of the path; its time is 0 if there is none */
	u64 held_ns;
	bool turns; /* its threads hand a futex to each other */
};

static struct hindrance hindrance_of(const struct subject *subject)
{
	struct hindrance hindrance = { .held_ns = subject->path.others.total_ns };
	const struct blocked_on *block = subject->reasons.at;

	if (!subject->reasons.len || block->time_ns < totals_wall_ns(&subject->totals) / 5 ||
	    block->reason == REASON_TIMED_SLEEP)
		return hindrance;

	AUTO_BREAKDOWN struct breakdown wakers = wakers_for(subject, block->reason);
	AUTO_BREAKDOWN struct breakdown holders = breakdown_by_stem(&subject->path.others);

	if (!wakers.len || wakers.at[0].time_ns < block->time_ns / 3)
		return hindrance;
	hindrance.waker = wakers.at[0].owner;
	/* The path does not keep reasons apart, so it speaks for this one only if that dominates.
	 */
	if (holders.total_ns <= wakers.total_ns / 2 ||
	    wakers.total_ns < totals_blocked_ns(&subject->totals) / 3 * 2)
		return hindrance;
	hindrance.holder = holders.at[0];
	hindrance.turns = block->reason == REASON_FUTEX && is_member(subject, &hindrance.waker);
	return hindrance;
}

static double running_at_once(const struct subject *subject)
{
	return (double)subject->totals.state_ns[STATE_RUNNING] /
	       (double)max_u64(subject->life.to_ns - subject->life.from_ns, 1);
}

static void say_if_gil(strbuf *text, const struct model *model, const struct subject *subject,
		       const struct hindrance *hindrance)
{
	const struct owner *who = &subject->who;
	const struct thread *leader = who->pid ? model_find(model, who->pid) : NULL;
	bool python =
		starts_with(who->comm, "python") || (leader && starts_with(leader->comm, "python"));

	/* A thread gives up the GIL before it blocks. */
	if (python && !state_is_blocked(activity_of_tag(hindrance->holder.owner.tag).state) &&
	    running_at_once(subject) < 1.2)
		strbuf_printf(text, " In Python, that lock is usually the GIL.");
}

static void say_turns(strbuf *text, const struct model *model, const struct subject *subject,
		      const struct hindrance *hindrance)
{
	const struct breakdown_item *holder = &hindrance->holder;

	begin_sentence(text, "They take turns on a lock or condition");
	if (holder->owner.tag == STATE_RUNNING) {
		strbuf_printf(text, ": on average %.1f of the %zu ran at a time.",
			      running_at_once(subject), subject->members.len);
	} else {
		strbuf_printf(text, ", and ");
		if (is_member(subject, &holder->owner))
			strbuf_printf(text, "the thread that has its turn");
		else
			say_owner(text, model, &holder->owner);
		strbuf_printf(text, " is %s for %s of the time that the others wait.",
			      activity_phrase(holder->owner.tag),
			      text_share(holder->time_ns, hindrance->held_ns).s);
	}
	say_if_gil(text, model, subject, hindrance);
}

static void say_meanwhile(strbuf *text, const struct model *model,
			  const struct hindrance *hindrance)
{
	const struct breakdown_item *holder = &hindrance->holder;

	if (holder->owner.id == hindrance->waker.id) {
		strbuf_printf(text, ", which is");
	} else {
		strbuf_printf(text, "; behind that, ");
		say_owner(text, model, &holder->owner);
		strbuf_printf(text, " is");
	}
	strbuf_printf(text, " %s for %s of that time", activity_phrase(holder->owner.tag),
		      text_share(holder->time_ns, hindrance->held_ns).s);
}

static void say_block(strbuf *text, const struct model *model, const struct subject *subject,
		      const struct hindrance *hindrance)
{
	const struct blocked_on *block = subject->reasons.at;

	if (block->reason == REASON_UNKNOWN && !hindrance->waker.kind)
		return;
	begin_sentence(text, block->time_ns > totals_wall_ns(&subject->totals) / 2 ? "Mostly "
										   : "Often ");
	strbuf_printf(text, "%s", reason_phrase(block->reason));
	if (hindrance->waker.kind) {
		strbuf_printf(text, ", until woken by ");
		say_owner(text, model, &hindrance->waker);
	}
	if (hindrance->holder.time_ns)
		say_meanwhile(text, model, hindrance);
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

/* A thread that seldom waits may still have missed a deadline. */
static void say_if_outlier(strbuf *text, const struct model *model, const struct subject *subject)
{
	const struct stall *worst = subject->waits.at[0];
	AUTO_BREAKDOWN struct breakdown stems = breakdown_by_stem(&worst->behind);

	if (stall_length_ns(worst) < max_u64(OUTLIER_NS, subject->behind.total_ns / 3))
		return;
	begin_sentence(text, "One wait for a CPU stands out: ");
	strbuf_printf(text, "%s", text_time(stall_length_ns(worst)).s);
	if (stems.at[0].owner.kind != OWNER_UNKNOWN && stems.at[0].time_ns > stems.total_ns / 2) {
		strbuf_printf(text, ", behind ");
		say_owner(text, model, &stems.at[0].owner);
	}
	strbuf_printf(text, ".");
}

void say_verdict(strbuf *text, const struct explanation *explanation, const struct subject *subject)
{
	u64 wall_ns = totals_wall_ns(&subject->totals);
	u64 running_ns = subject->totals.state_ns[STATE_RUNNING];
	u64 runnable_ns = subject->behind.total_ns;
	u64 blocked_ns = subject->reasons.len ? subject->reasons.at[0].time_ns : 0;
	struct hindrance hindrance = hindrance_of(subject);

	if (hindrance.turns)
		say_turns(text, explanation->model, subject, &hindrance);
	else if (running_ns > wall_ns / 2)
		say_running(text, explanation->model, subject);
	else if (blocked_ns > wall_ns / 3 && blocked_ns >= runnable_ns)
		say_block(text, explanation->model, subject, &hindrance);
	if (runnable_ns > wall_ns / 10)
		say_cpu_wait(text, explanation, subject);
	else if (subject->waits.len)
		say_if_outlier(text, explanation->model, subject);
}

static void say_cpu_remedy(strbuf *text, const struct explanation *explanation)
{
	AUTO_BREAKDOWN struct breakdown outsiders = { 0 };
	u64 kin_ns = 0;

	vec_each(subject, &explanation->subjects)
		vec_each(item, &subject->behind) {
			if (item->owner.selected)
				kin_ns += item->time_ns;
			else if (item->owner.kind != OWNER_QUOTA)
				breakdown_add(&outsiders, &item->owner, item->time_ns, item->count);
		}

	AUTO_BREAKDOWN struct breakdown stems = breakdown_by_stem(&outsiders);

	if (kin_ns > outsiders.total_ns) {
		strbuf_printf(text, " More CPUs would help; more jobs or threads would not.");
	} else if (stems.len && stems.at[0].owner.comm[0]) {
		strbuf_printf(text, " Other processes had the CPU, above all ");
		say_owner(text, explanation->model, &stems.at[0].owner);
		strbuf_printf(text, ".");
	}
}

static void say_if_turns(strbuf *text, const struct explanation *explanation,
			 const struct owner *owner)
{

	vec_each(subject, &explanation->subjects) {
		struct hindrance hindrance = { 0 };

		if (is_member(subject, owner))
			hindrance = hindrance_of(subject);
		if (!hindrance.turns)
			continue;
		strbuf_printf(text, " They take turns on a lock or condition.");
		say_if_gil(text, explanation->model, subject, &hindrance);
		break;
	}
}

/* What lies behind one of the bottleneck's activities. */
static void say_remedy(strbuf *text, const struct explanation *explanation,
		       const struct owner *owner)
{
	struct owner quota = owner_of_kind(OWNER_QUOTA, 0);

	if (owner->tag == STATE_RUNNABLE)
		say_cpu_remedy(text, explanation);
	if (owner->tag != STATE_THROTTLED)
		return;
	quota.attrs = owner->attrs;
	strbuf_printf(text, " The limit is ");
	say_owner(text, explanation->model, &quota);
	strbuf_printf(text, ".");
}

void say_bottleneck(strbuf *text, const struct explanation *explanation,
		    const struct bottleneck *bottleneck)
{
	const struct breakdown_item *doing = bottleneck->doing;

	say_stem(text, explanation->model, &bottleneck->who);
	strbuf_printf(text, ", %s for %s", activity_phrase(doing[0].owner.tag),
		      text_time(doing[0].time_ns).s);
	if (doing[1].time_ns > doing[0].time_ns / 5)
		strbuf_printf(text, " and %s for %s", activity_phrase(doing[1].owner.tag),
			      text_time(doing[1].time_ns).s);
	if (bottleneck->followed)
		strbuf_printf(text, " of the %s on the critical path.",
			      text_time(bottleneck->whole_ns).s);
	else
		strbuf_printf(text, ". This is judged from totals, without wakeups to follow.");
	say_if_turns(text, explanation, &doing[0].owner);
	say_remedy(text, explanation, &doing[0].owner);
	if (doing[1].time_ns > doing[0].time_ns / 2)
		say_remedy(text, explanation, &doing[1].owner);
}
