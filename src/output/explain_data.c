/* An explanation as JSON and CSV. Every list in it is a table of entries. */
#include "output/explain.h"

#include "model/names.h"
#include "output/document.h"
#include "output/stat.h"
#include "output/verdict.h"

enum section { WAITED_BEHIND, BLOCKED_ON, WOKEN_BY, INTERRUPTED_BY, CRITICAL_PATH, WAKER };

static const char *const section_keys[] = { "waited_behind",  "blocked_on",    "woken_by",
					    "interrupted_by", "critical_path", "waker" };

struct entry {
	struct summary_row row; /* first, for the columns of `stat`; set only in CSV */
	const struct model *model;
	enum section section;
	struct breakdown_item item;
	struct blocked_on block;
	bool estimated;
	const char *cgroup; /* clean */
};

enum field {
	FIELD_SECTION,
	FIELD_KIND,
	FIELD_TID,
	FIELD_PID,
	FIELD_COMM,
	FIELD_IRQ,
	FIELD_PRIORITY,
	FIELD_CGROUP,
	FIELD_QUOTA,
	FIELD_PERIOD,
	FIELD_STATE,
	FIELD_REASON,
	FIELD_COUNT,
	FIELD_TIMEOUTS,
	FIELD_TIME,
	FIELD_TOTAL
};

static struct cell count_if(bool known, u64 count)
{
	return known ? cell_count(count) : cell_null();
}

static const struct cgroup *limit_of(const struct entry *entry)
{
	const struct owner *owner = &entry->item.owner;
	const struct cgroup *cgroup =
		owner->kind == OWNER_QUOTA ? model_cgroup(entry->model, owner->attrs.cgroup) : NULL;

	return cgroup && cgroup->quota_us ? cgroup : NULL;
}

static struct cell get_owner(const void *row, int field)
{
	const struct entry *entry = row;
	const struct owner *owner = &entry->item.owner;
	const struct cgroup *limit = limit_of(entry);
	bool interrupt = owner->kind == OWNER_IRQ || owner->kind == OWNER_SOFTIRQ;

	switch (entry->section == BLOCKED_ON ? FIELD_TOTAL : field) {
	case FIELD_KIND:
		return cell_text(owner_kind_name(owner->kind));
	case FIELD_TID:
		return count_if(owner->kind == OWNER_THREAD, owner->tid);
	case FIELD_PID:
		return count_if(owner->pid, owner->pid);
	case FIELD_COMM:
		return cell_label(owner_label(entry->model, owner));
	case FIELD_IRQ:
		return count_if(interrupt && owner->id != IRQ_NONE, owner->id);
	case FIELD_PRIORITY:
		return owner->attrs.prio == PRIO_NONE ? cell_null()
						      : cell_signed(owner->attrs.prio);
	case FIELD_CGROUP:
		return cell_text(entry->cgroup);
	case FIELD_QUOTA:
		return limit ? cell_time(limit->quota_us * NS_PER_US) : cell_null();
	case FIELD_PERIOD:
		return limit ? cell_time(limit->period_us * NS_PER_US) : cell_null();
	default:
		return cell_null();
	}
}

static struct cell get_figure(const void *row, int field)
{
	const struct entry *entry = row;
	struct activity activity = activity_of_tag(entry->item.owner.tag);
	bool block = entry->section == BLOCKED_ON, path = entry->section == CRITICAL_PATH;

	switch (field) {
	case FIELD_SECTION:
		return cell_text(section_keys[entry->section]);
	case FIELD_STATE:
		return cell_text(path ? state_name(activity.state) : NULL);
	case FIELD_REASON:
		if (block)
			return cell_text(reason_name(entry->block.reason));
		return cell_text(path && activity.reason ? reason_name(activity.reason) : NULL);
	case FIELD_COUNT:
		return block ? count_if(!entry->estimated, entry->block.count)
			     : count_if(entry->section == WOKEN_BY, entry->item.count);
	case FIELD_TIMEOUTS:
		return count_if(block && (entry->model->info->features & FEATURE_WAKERS),
				entry->block.timeouts);
	default:
		return cell_time(block ? entry->block.time_ns : entry->item.time_ns);
	}
}

static const struct column columns[FIELD_TOTAL] = {
	{ "section", NULL, get_figure, FIELD_SECTION },
	{ "kind", NULL, get_owner, FIELD_KIND },
	{ "tid", NULL, get_owner, FIELD_TID },
	{ "pid", NULL, get_owner, FIELD_PID },
	{ "comm", NULL, get_owner, FIELD_COMM },
	{ "irq", NULL, get_owner, FIELD_IRQ },
	{ "prio", NULL, get_owner, FIELD_PRIORITY },
	{ "cgroup", NULL, get_owner, FIELD_CGROUP },
	{ "quota_ns", NULL, get_owner, FIELD_QUOTA },
	{ "period_ns", NULL, get_owner, FIELD_PERIOD },
	{ "state", NULL, get_figure, FIELD_STATE },
	{ "reason", NULL, get_figure, FIELD_REASON },
	{ "count", NULL, get_figure, FIELD_COUNT },
	{ "timeouts", NULL, get_figure, FIELD_TIMEOUTS },
	{ "time_ns", NULL, get_figure, FIELD_TIME },
};

/* In CSV the subject has the plain names. */
static const struct column csv_columns[FIELD_TOTAL] = {
	[FIELD_TID] = { "other_tid", NULL, get_owner, FIELD_TID },
	[FIELD_PID] = { "other_pid", NULL, get_owner, FIELD_PID },
	[FIELD_COMM] = { "other_comm", NULL, get_owner, FIELD_COMM },
	[FIELD_CGROUP] = { "other_cgroup", NULL, get_owner, FIELD_CGROUP },
};

#define WHO (BIT(FIELD_KIND) | BIT(FIELD_TID) | BIT(FIELD_PID) | BIT(FIELD_COMM))

static const u32 section_fields[] = {
	[WAITED_BEHIND] = WHO | BIT(FIELD_IRQ) | BIT(FIELD_PRIORITY) | BIT(FIELD_CGROUP) |
			  BIT(FIELD_QUOTA) | BIT(FIELD_PERIOD) | BIT(FIELD_TIME),
	[BLOCKED_ON] = BIT(FIELD_REASON) | BIT(FIELD_COUNT) | BIT(FIELD_TIMEOUTS) | BIT(FIELD_TIME),
	[WOKEN_BY] = WHO | BIT(FIELD_IRQ) | BIT(FIELD_COUNT) | BIT(FIELD_TIME),
	[INTERRUPTED_BY] = WHO | BIT(FIELD_IRQ) | BIT(FIELD_TIME),
	[CRITICAL_PATH] = WHO | BIT(FIELD_STATE) | BIT(FIELD_REASON) | BIT(FIELD_TIME),
	[WAKER] = WHO | BIT(FIELD_IRQ),
};

/* Takes entries, as a JSON array or as rows of CSV. */
struct writer {
	struct entry entry; /* what they have in common */
	struct table table;
	const struct output *out; /* NULL for JSON */
	struct json_object *array;
};

static struct writer json_writer(const struct model *model, enum section section)
{
	struct writer writer = { .entry = { .model = model, .section = section },
				 .array = json_object_new_array() };

	for (size_t field = 0; field < FIELD_TOTAL; field++)
		if (section_fields[section] & BIT(field))
			table_add(&writer.table, &columns[field]);
	return writer;
}

static void write_entry(struct writer *writer)
{
	struct entry *entry = &writer->entry;
	const struct cgroup *limit = limit_of(entry);
	const struct cgroup *cgroup =
		model_cgroup(entry->model, limit && limit->holder ? limit->holder
								  : entry->item.owner.attrs.cgroup);
	AUTO_FREE char *path = cgroup && cgroup->path ? text_clean(cgroup->path) : NULL;

	entry->cgroup = path;
	if (writer->out)
		table_stream_row(&writer->table, writer->out, entry);
	else
		json_object_array_add(writer->array, table_json_row(&writer->table, entry));
}

static void write_breakdown(struct writer *writer, const struct breakdown *breakdown)
{
	vec_each(item, breakdown) {
		writer->entry.item = *item;
		write_entry(writer);
	}
}

static bool can_give(const struct model *model, const struct subject *subject, enum section section)
{
	static const u32 needs[] = { [WAITED_BEHIND] = FEATURE_SWITCHES,
				     [WOKEN_BY] = FEATURE_WAKERS,
				     [INTERRUPTED_BY] = FEATURE_IRQS };

	return section == CRITICAL_PATH
		       ? subject->followed
		       : section == BLOCKED_ON || (model->info->features & needs[section]);
}

static void write_section(struct writer *writer, const struct subject *subject)
{
	AUTO_BREAKDOWN struct breakdown made = { 0 };

	switch (writer->entry.section) {
	case WAITED_BEHIND:
		write_breakdown(writer, &subject->behind);
		break;
	case INTERRUPTED_BY:
		write_breakdown(writer, &subject->interrupts);
		break;
	case BLOCKED_ON:
		writer->entry.estimated = subject->estimated;
		vec_each(block, &subject->reasons) {
			writer->entry.block = *block;
			write_entry(writer);
		}
		break;
	default:
		made = writer->entry.section == WOKEN_BY ? breakdown_untagged(&subject->wakers)
							 : path_whole(&subject->path);
		write_breakdown(writer, &made);
	}
}

static struct json_object *breakdown_json(const struct model *model, enum section section,
					  const struct breakdown *breakdown)
{
	struct writer writer = json_writer(model, section);

	write_breakdown(&writer, breakdown);
	return writer.array;
}

static struct json_object *item_json(const struct model *model, enum section section,
				     const struct breakdown_item *item)
{
	struct writer writer = json_writer(model, section);

	json_object_put(writer.array);
	writer.entry.item = *item;
	return table_json_row(&writer.table, &writer.entry);
}

static struct json_object *path_json(const struct model *model, const struct path *path)
{
	AUTO_BREAKDOWN struct breakdown whole = path_whole(path);

	return whole.len ? breakdown_json(model, CRITICAL_PATH, &whole) : NULL;
}

static void add_thread(struct json_object *object, const struct owner *thread)
{
	json_add_count(object, "pid", thread->pid ? thread->pid : UNKNOWN_NS);
	json_add_count(object, "tid", thread->tid);
	json_add_string(object, "comm", text_comm(thread->comm).s);
}

static struct json_object *idle_cpu_json(const struct stall *stall)
{
	enum affinity affinity = affinity_for(&stall->thread.attrs, stall->idle_cpu);
	struct json_object *object = json_object_new_object();

	json_add_count(object, "cpu", stall->idle_cpu);
	json_add_count(object, "idle_ns", stall->idle_ns);
	json_object_object_add(object, "allowed",
			       affinity ? json_object_new_boolean(affinity == AFFINITY_ALLOWS)
					: NULL);
	return object;
}

void stall_add_json(struct json_object *object, const struct model *model,
		    const struct stall *stall)
{
	struct breakdown_item waker = { .owner = stall->waker };

	add_thread(object, &stall->thread);
	json_add_count(object, "offset_ns", stall->start_ns - model->origin_ns);
	json_add_count(object, "duration_ns", stall_length_ns(stall));
	json_add_string(object, "state", state_name(stall->state));
	json_object_object_add(object, "ongoing", json_object_new_boolean(stall->open));
	json_object_object_add(object, "waker",
			       waker.owner.kind ? item_json(model, WAKER, &waker) : NULL);
	if (state_is_blocked(stall->state)) {
		json_add_string(object, "reason", reason_name(stall->reason));
		json_object_object_add(object, "critical_path", path_json(model, &stall->path));
		return;
	}
	json_add_count(object, "cpu", stall->cpu < MAX_CPUS ? stall->cpu : UNKNOWN_NS);
	json_object_object_add(object, "waited_behind",
			       breakdown_json(model, WAITED_BEHIND, &stall->behind));
	json_object_object_add(object, "idle_cpu",
			       stall->idle_cpu == CPU_NONE ? NULL : idle_cpu_json(stall));
}

static struct json_object *stalls_json(const struct model *model, const stall_vec *stalls)
{
	struct json_object *array =
		model->info->features & FEATURE_SWITCHES ? json_object_new_array() : NULL;

	vec_each(stall, stalls) {
		struct json_object *object = json_object_new_object();

		stall_add_json(object, model, *stall);
		json_object_array_add(array, object);
	}
	return array;
}

static struct json_object *subject_json(const struct explanation *explanation,
					const struct table *table, const struct subject *subject)
{
	const struct model *model = explanation->model;
	struct json_object *object = table_json_row(table, subject->row);
	AUTO_VEC strbuf verdict = { 0 };

	say_verdict(&verdict, explanation, subject);
	json_add_string(object, "verdict", verdict.at);
	for (enum section section = WAITED_BEHIND; section <= CRITICAL_PATH; section++) {
		struct writer writer = { 0 };

		if (can_give(model, subject, section)) {
			writer = json_writer(model, section);
			write_section(&writer, subject);
		}
		json_object_object_add(object, section_keys[section], writer.array);
	}
	json_object_object_add(object, "blocked_on_estimated",
			       json_object_new_boolean(subject->estimated));
	json_object_object_add(object, "worst_waits", stalls_json(model, &subject->waits));
	json_object_object_add(object, "longest_blocks", stalls_json(model, &subject->blocks));
	return object;
}

static struct json_object *root_json(const struct explanation *explanation)
{
	struct json_object *object = json_object_new_object();
	struct owner root = owner_of_thread(explanation->root);

	add_thread(object, &root);
	json_object_object_add(object, "parts", path_json(explanation->model, &explanation->path));
	return object;
}

static struct json_object *bottleneck_json(const struct explanation *explanation)
{
	struct bottleneck bottleneck = explanation_bottleneck(explanation);
	AUTO_VEC strbuf text = { 0 };

	if (!bottleneck.who.time_ns)
		return NULL;
	bottleneck.who.owner.tag = bottleneck.doing[0].owner.tag;

	struct json_object *object = item_json(explanation->model, CRITICAL_PATH, &bottleneck.who);

	say_bottleneck(&text, explanation, &bottleneck);
	json_add_string(object, "text", text.at);
	return object;
}

static const struct summary *rows_of(const struct explanation *explanation)
{
	return explanation->groups ? explanation->groups : explanation->threads;
}

void explain_print_json(const struct output *out, const struct explanation *explanation)
{
	struct json_document document = json_document_begin(out, explanation->threads);
	struct table table = stat_table(rows_of(explanation), FORMAT_JSON);
	struct findings findings = findings_of(explanation->threads);

	json_document_findings(&document, &findings);
	findings_free(&findings);
	json_document_member(&document, "bottleneck", bottleneck_json(explanation));
	json_document_member(&document, "critical_path",
			     explanation->root ? root_json(explanation) : NULL);
	json_document_begin_array(&document, explanation->groups ? "groups" : "threads");
	vec_each(subject, &explanation->subjects)
		json_document_item(&document, subject_json(explanation, &table, subject));
	json_document_end_array(&document);
	json_document_end(&document);
}

void explain_print_csv(const struct output *out, const struct explanation *explanation)
{
	struct writer writer = { .table = stat_identity_table(rows_of(explanation), FORMAT_CSV),
				 .out = out };

	for (size_t field = 0; field < FIELD_TOTAL; field++)
		table_add(&writer.table,
			  csv_columns[field].key ? &csv_columns[field] : &columns[field]);
	table_stream_header(&writer.table, out);
	vec_each(subject, &explanation->subjects)
		for (enum section section = WAITED_BEHIND; section <= CRITICAL_PATH; section++) {
			writer.entry = (struct entry){ *subject->row, explanation->model, section };
			if (can_give(explanation->model, subject, section))
				write_section(&writer, subject);
		}
}
