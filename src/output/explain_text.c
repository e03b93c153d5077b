#include "output/explain.h"

#include "model/names.h"
#include "output/document.h"
#include "output/verdict.h"

enum { MAX_LINES = 3, MAX_PATH_LINES = 6, MAX_NAMES_LEFT = 6, MAX_OF_MANY = 4 };

/* Shorter stalls are the scheduler's ordinary work, and are told only on request. */
#define NOTABLE_STALL_NS NS_PER_MS

/* Lines of "title  time  share  words", of which only the first has the title. */
struct list {
	const struct output *out;
	const struct model *model;
	const char *title;
	u64 whole_ns;
	size_t room;
	u64 shown_ns;
};

/* Whether an item of a list that comes largest first still deserves a line. */
static bool list_takes(const struct list *list, u64 time_ns)
{
	return list->room && time_ns && (!list->shown_ns || time_ns >= list->whole_ns / 25);
}

static void list_line(struct list *list, u64 time_ns, strbuf *words)
{
	AUTO_FREE char *prefix =
		xasprintf("%-18s %8s %6s  ", list->shown_ns ? "" : list->title,
			  text_time(time_ns).s, text_share(time_ns, list->whole_ns).s);

	output_paragraph(list->out, prefix, strbuf_string(words));
	vec_free(words);
	list->shown_ns += time_ns;
	list->room -= !!list->room;
}

static void list_end(struct list *list)
{
	u64 rest_ns = list->whole_ns - list->shown_ns;
	strbuf words = { 0 };

	if (!list->shown_ns || rest_ns < list->whole_ns / 10 || !rest_ns)
		return;
	strbuf_printf(&words, "the rest");
	list_line(list, rest_ns, &words);
}

/* `waiter` is NULL for a critical path, whose items are tagged with activities. */
static void print_breakdown(struct list list, const struct breakdown *breakdown,
			    const struct owner *waiter)
{
	AUTO_BREAKDOWN struct breakdown stems = breakdown_by_stem(breakdown);

	list.whole_ns = stems.total_ns;
	vec_each(stem, &stems) {
		strbuf words = { 0 };

		if (!list_takes(&list, stem->time_ns))
			break;
		if (waiter) {
			say_cpu_owner(&words, list.model, stem, waiter);
		} else {
			say_stem(&words, list.model, stem);
			strbuf_printf(&words, ", %s", activity_phrase(stem->owner.tag));
		}
		list_line(&list, stem->time_ns, &words);
	}
	list_end(&list);
}

static struct list list_of(const struct output *out, const struct model *model, const char *title)
{
	return (struct list){ .out = out, .model = model, .title = title, .room = MAX_LINES };
}

static void say_wakers(strbuf *words, const struct model *model, const struct subject *subject,
		       const struct blocked_on *block)
{
	AUTO_BREAKDOWN struct breakdown wakers = wakers_for(subject, block->reason);

	for (size_t i = 0; i < wakers.len && i < 2; i++) {
		const struct breakdown_item *waker = &wakers.at[i];

		if (waker->time_ns < block->time_ns / 10 ||
		    (block->reason == REASON_TIMED_SLEEP && waker->owner.kind == OWNER_TIMER))
			return;
		strbuf_printf(words, i ? " and " : ", woken by ");
		say_owner(words, model, &waker->owner);
		if (waker->time_ns < block->time_ns / 10 * 9)
			strbuf_printf(words, " (%s)", text_share(waker->time_ns, block->time_ns).s);
	}
}

static void print_reasons(struct list list, const struct subject *subject)
{
	list.whole_ns = totals_blocked_ns(&subject->totals);
	vec_each(block, &subject->reasons) {
		strbuf words = { 0 };

		if (!list_takes(&list, block->time_ns))
			break;
		strbuf_printf(&words, "%s",
			      block->reason ? reason_name(block->reason) : "an unknown cause");
		if (subject->estimated)
			strbuf_printf(&words, " (estimated)");
		else if (block->count)
			strbuf_printf(&words, ", %s", text_count(block->count, "time").s);
		if (block->timeouts && block->reason && block->reason != REASON_TIMED_SLEEP)
			strbuf_printf(&words, " (%llu timed out)", block->timeouts);
		say_wakers(&words, list.model, subject, block);
		list_line(&list, block->time_ns, &words);
	}
	list_end(&list);
}

/* What began a wait, or what a block was for and what ended it. */
static void say_circumstances(strbuf *text, const struct model *model, const struct stall *stall)
{
	bool blocked = state_is_blocked(stall->state), woken = stall->waker.kind != OWNER_UNKNOWN;

	if (blocked)
		strbuf_printf(text, ", %s",
			      stall->reason ? reason_phrase(stall->reason)
					    : activity_phrase(stall->state));
	if (woken) {
		strbuf_printf(text, blocked ? ", until " : ", after ");
		say_owner(text, model, &stall->waker);
		strbuf_printf(text, " woke it");
	} else if (stall->state == STATE_PREEMPTED && stall->behind.len &&
		   stall->behind.at[0].owner.kind != OWNER_QUOTA) {
		strbuf_printf(text, ", after it was preempted");
	}
}

static void print_idle_cpu(const struct output *out, const struct stall *stall)
{
	static const char *const remarks[] = {
		[AFFINITY_UNKNOWN] = "",
		[AFFINITY_ALLOWS] = ", and the thread was allowed to run there",
		[AFFINITY_EXCLUDES] = ", but the thread's affinity excludes it",
	};
	AUTO_FREE char *text = xasprintf(
		"CPU %u was idle for %s of this%s.", stall->idle_cpu, text_time(stall->idle_ns).s,
		remarks[affinity_for(&stall->thread.attrs, stall->idle_cpu)]);

	output_paragraph(out, "    ", text);
}

static void print_stall_causes(const struct output *out, const struct model *model,
			       const struct stall *stall)
{
	bool one_cpu = !stall->moved && stall->cpu < MAX_CPUS;

	vec_each(item, &stall->behind)
		one_cpu &= item->owner.kind == OWNER_THREAD || item->owner.kind == OWNER_NAME ||
			   item->time_ns < stall->behind.total_ns / 25;

	struct label title =
		one_cpu ? text_label("    CPU %u ran", stall->cpu) : text_label("    Behind");

	print_breakdown(list_of(out, model, title.s), &stall->behind, &stall->thread);
	if (stall->idle_cpu != CPU_NONE)
		print_idle_cpu(out, stall);
	if (stall->path.others.len) {
		AUTO_BREAKDOWN struct breakdown whole = path_whole(&stall->path);

		print_breakdown(list_of(out, model, "    Held up by"), &whole, NULL);
	}
}

static void print_bold(const struct output *out, const char *text)
{
	fputs(output_style(out, STYLE_BOLD), out->file);
	output_paragraph(out, "", text);
	fputs(output_style(out, STYLE_PLAIN), out->file);
}

void stall_print(const struct output *out, const struct model *model, const struct stall *stall,
		 const char *moment)
{
	AUTO_VEC strbuf text = { 0 };
	struct label length = text_time(stall_length_ns(stall));

	strbuf_printf(&text, "%s  ", moment);
	say_subject(&text, model, text_comm(stall->thread.comm).s, &stall->thread, 1);
	print_bold(out, text.at);
	text.len = 0;
	if (state_is_blocked(stall->state))
		strbuf_printf(&text,
			      stall->open ? "is still blocked after %s" : "was blocked for %s",
			      length.s);
	else
		strbuf_printf(&text,
			      stall->open ? "is still waiting for a CPU after %s"
					  : "waited %s for a CPU",
			      length.s);
	say_circumstances(&text, model, stall);
	output_paragraph(out, "  ", text.at);
	print_stall_causes(out, model, stall);
}

static void say_moment(strbuf *text, const struct model *model, const struct stall *stall)
{
	strbuf_printf(text, "%s%s at %s", stall->open ? "at least " : "",
		      text_time(stall_length_ns(stall)).s,
		      text_offset(stall->start_ns - model->origin_ns).s);
}

static void print_stall(const struct output *out, const struct model *model,
			const struct stall *stall, const char *title, bool name_thread)
{
	AUTO_VEC strbuf text = { 0 };

	strbuf_printf(&text, "%s: ", title);
	say_moment(&text, model, stall);
	if (name_thread)
		strbuf_printf(&text, " (thread %u)", stall->thread.tid);
	say_circumstances(&text, model, stall);
	output_paragraph(out, "  ", text.at);
	print_stall_causes(out, model, stall);
}

static void print_stalls(const struct output *out, const struct explanation *explanation,
			 const struct subject *subject, const stall_vec *stalls, size_t told)
{
	const struct model *model = explanation->model;
	const char *title = stalls == &subject->waits ? "Worst wait for a CPU" : "Longest block";
	AUTO_VEC strbuf rest = { 0 };

	for (size_t i = 0; i < stalls->len; i++) {
		if (i < told) {
			print_stall(out, model, stalls->at[i], i ? "Next" : title,
				    subject->members.len > 1);
		} else if (subject == explanation->subjects.at &&
			   stall_length_ns(stalls->at[i]) >= NOTABLE_STALL_NS) {
			strbuf_printf(&rest, rest.len ? ", " : "Next: ");
			say_moment(&rest, model, stalls->at[i]);
		}
	}
	if (rest.len)
		output_paragraph(out, "    ", rest.at);
}

static void print_headline(const struct output *out, const struct model *model,
			   const struct subject *subject)
{
	const struct totals *totals = &subject->totals;
	u64 wall_ns = totals_wall_ns(totals), unknown_ns = totals->state_ns[STATE_UNKNOWN];
	AUTO_VEC strbuf text = { 0 };

	say_subject(&text, model, subject->name, &subject->who, subject->members.len);
	strbuf_printf(&text, ": running %s, CPU wait %s, blocked %s",
		      text_share(totals->state_ns[STATE_RUNNING], wall_ns).s,
		      text_share(totals_runnable_ns(totals), wall_ns).s,
		      text_share(totals_blocked_ns(totals), wall_ns).s);
	if (unknown_ns > wall_ns / 1000)
		strbuf_printf(&text, ", unknown %s", text_share(unknown_ns, wall_ns).s);
	print_bold(out, text.at);
}

static bool is_all_unknown(const struct breakdown *breakdown)
{
	return breakdown->len == 1 && breakdown->at[0].owner.kind == OWNER_UNKNOWN;
}

static bool has_notable_wait(const struct explanation *explanation, const struct subject *subject)
{
	u64 worst_ns = subject->waits.len ? stall_length_ns(subject->waits.at[0]) : 0;
	s16 prio = subject->who.attrs.prio;
	bool waiting_matters = explanation->subjects.len == 1 ||
			       (prio != PRIO_NONE && prio < 100) ||
			       subject->behind.total_ns > totals_wall_ns(&subject->totals) / 10;

	return worst_ns >= (waiting_matters ? 1 : 15) * NOTABLE_STALL_NS;
}

static bool has_notable_block(const struct subject *subject)
{
	const struct stall *longest = subject->blocks.len ? subject->blocks.at[0] : NULL;

	return longest && stall_length_ns(longest) >= 10 * NOTABLE_STALL_NS &&
	       (longest->state == STATE_IOWAIT || longest->state == STATE_UNINTERRUPTIBLE);
}

static void print_subject(const struct output *out, const struct explanation *explanation,
			  const struct subject *subject, size_t told_stalls)
{
	const struct model *model = explanation->model;
	u64 least_ns = totals_wall_ns(&subject->totals) / 20;
	AUTO_VEC strbuf verdict = { 0 };

	print_headline(out, model, subject);
	say_verdict(&verdict, explanation, subject);
	if (verdict.len)
		output_paragraph(out, "  ", verdict.at);
	if (subject->behind.total_ns > least_ns && !is_all_unknown(&subject->behind))
		print_breakdown(list_of(out, model, "  Waited behind"), &subject->behind,
				&subject->who);
	if (subject->interrupts.total_ns > least_ns / 10)
		print_breakdown(list_of(out, model, "  Interrupted by"), &subject->interrupts,
				&subject->who);
	if (totals_blocked_ns(&subject->totals) > least_ns &&
	    (subject->wakers.len || subject->reasons.len > 1 || subject->reasons.at[0].reason))
		print_reasons(list_of(out, model, "  Blocked on"), subject);
	if (subject->path.others.total_ns > least_ns)
		print_breakdown(list_of(out, model, "  Held up by"), &subject->path.others, NULL);
	if (told_stalls || has_notable_wait(explanation, subject))
		print_stalls(out, explanation, subject, &subject->waits, max_u64(told_stalls, 1));
	if (told_stalls || has_notable_block(subject))
		print_stalls(out, explanation, subject, &subject->blocks, max_u64(told_stalls, 1));
}

static void print_left_out(const struct output *out, const struct explanation *explanation,
			   size_t first)
{
	AUTO_VEC strbuf names = { 0 };
	size_t threads = 0;

	for (size_t i = first; i < explanation->subjects.len; i++) {
		threads += explanation->subjects.at[i].members.len;
		if (i - first <= MAX_NAMES_LEFT)
			strbuf_printf(&names, "%s%s", i > first ? ", " : "",
				      i - first < MAX_NAMES_LEFT ? explanation->subjects.at[i].name
								 : "...");
	}

	AUTO_FREE char *text = xasprintf("%s that ran or waited less (%s): --top 0 shows all.",
					 text_count(threads, "more thread").s, names.at);

	fputc('\n', out->file);
	output_paragraph(out, "", text);
}

static void print_path(const struct output *out, const struct explanation *explanation)
{
	const struct model *model = explanation->model;
	AUTO_BREAKDOWN struct breakdown whole = path_whole(&explanation->path);
	struct owner root = owner_of_thread(explanation->root);
	struct list list = list_of(out, model, "  Spent in");
	AUTO_VEC strbuf name = { 0 };

	say_owner(&name, model, &root);
	fprintf(out->file, "\n%sCritical path of %s%s (%s, following its wakeups back)\n",
		output_style(out, STYLE_BOLD), name.at, output_style(out, STYLE_PLAIN),
		text_time(whole.total_ns).s);
	list.room = MAX_PATH_LINES;
	print_breakdown(list, &whole, NULL);
	if (explanation->root_chosen && explanation->longest)
		print_stall(out, model, explanation->longest, "Longest block", false);
}

static void print_bottleneck(const struct output *out, const struct explanation *explanation)
{
	struct bottleneck bottleneck = explanation_bottleneck(explanation);
	AUTO_VEC strbuf text = { 0 };
	const struct thread *root = explanation->root;

	/* The path of a thread picked out of a command, if it only sleeps, says nothing about the
	 * command. */
	if (!bottleneck.who.time_ns ||
	    (root && root->tid != explanation->model->info->command_pid &&
	     bottleneck.who.owner.tid == root->tid &&
	     state_is_blocked(activity_of_tag(bottleneck.doing[0].owner.tag).state)))
		return;
	strbuf_printf(&text, bottleneck.followed ? "Bottleneck: " : "Likely bottleneck: ");
	say_bottleneck(&text, explanation, &bottleneck);
	fputc('\n', out->file);
	print_bold(out, text.at);
}

/* Where all fit, only a parent that just waits for its children is left out. */
static bool matters_little(const struct explanation *explanation, const struct subject *subject,
			   size_t room)
{
	bool parent = subject->reasons.len && subject->reasons.at[0].reason == REASON_CHILD;
	bool last = subject == &explanation->subjects.at[explanation->subjects.len - 1];
	bool light = subject->weight_ns < explanation->subjects.at[0].weight_ns / 25;

	if (explanation->subjects.len > room)
		return light || subject >= explanation->subjects.at + MAX_OF_MANY;
	return light && parent && last;
}

void explain_print_text(const struct output *out, const struct explanation *explanation,
			const struct explain_layout *layout)
{
	const struct subject *subjects = explanation->subjects.at;
	bool command = explanation->model->info->command_pid;
	size_t shown = 0;

	document_print_heading(out, explanation->threads);
	for (; shown < explanation->subjects.len && (!layout->top || shown < layout->top);
	     shown++) {
		if (layout->only_weighty &&
		    matters_little(explanation, &subjects[shown], layout->top))
			break;
		if (shown)
			fputc('\n', out->file);
		print_subject(out, explanation, &subjects[shown], layout->told_stalls);
	}
	if (shown < explanation->subjects.len)
		print_left_out(out, explanation, shown);
	if (explanation->root_chosen || (command && explanation->path.others.len))
		print_path(out, explanation);
	document_print_notes(out, explanation->model);
	if (command)
		print_bottleneck(out, explanation);
}
