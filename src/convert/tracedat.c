/* Reads trace.dat, versions 6 and 7, through libtracecmd. */
#include <fcntl.h>
#include <sys/stat.h>
#include <trace-cmd.h>
#include <unistd.h>

#include "convert/convert.h"
#include "convert/dat_file.h"
#include "import/formats.h"

#define RECORDS_PER_READ 2048
#define MAX_EVENT_ID 0xffff

/* The library exports these, but its public header leaves them out. */
const char *tracecmd_get_trace_clock(struct tracecmd_input *handle) __attribute__((weak));
const char *tracecmd_get_uname(struct tracecmd_input *handle) __attribute__((weak));

struct tracedat_reader {
	struct trace_reader reader;
	struct tracecmd_input *handle;
	struct tep_handle *tep;
	VEC(struct event_format) formats; /* by event id */
	VEC(struct tep_record *) next;	  /* by CPU */
	bool started;
};

static void load_formats(struct tracedat_reader *dat)
{
	for (int i = 0; i < tep_get_events_count(dat->tep); i++) {
		struct tep_event *event = tep_get_event(dat->tep, i);
		struct event_format format = format_of(event, tep_is_file_bigendian(dat->tep));

		if (format.kind != TP_NONE && (u32)event->id <= MAX_EVENT_ID)
			*vec_slot(&dat->formats, event->id) = format;
	}
}

/* "Linux HOST RELEASE MACHINE" */
static void read_uname(struct source_info *info, const char *uname)
{
	char host[128], release[128], machine[128];

	if (!uname || sscanf(uname, "%*s %127s %127s %127s", host, release, machine) != 3)
		return;
	info->hostname = xstrdup(host);
	info->kernel = xstrdup(release);
	info->machine = xstrdup(machine);
}

static struct error *read_clock(struct source_info *info, const char *clock)
{
	static const char *const ticking[] = { "counter", "uptime", "x86-tsc", "ppc-tb" };

	if (!clock)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(ticking); i++) {
		if (!strcmp(clock, ticking[i]))
			return error_new(
				"the trace's clock, %s, does not count nanoseconds; record "
				"again with `trace-cmd record -C mono`",
				clock);
	}
	info->clock = xstrdup(!strcmp(clock, "mono") ? "monotonic" : clock);
	return NULL;
}

static struct error *start(struct tracedat_reader *dat)
{
	int cpus = tep_get_cpus(dat->tep);

	dat->started = true;
	if (cpus < 0 || cpus > MAX_CPUS)
		return error_new("the file is damaged: it claims %d CPUs", cpus);
	TRY(read_clock(&dat->reader.info,
		       tracecmd_get_trace_clock ? tracecmd_get_trace_clock(dat->handle) : NULL));
	read_uname(&dat->reader.info, tracecmd_get_uname ? tracecmd_get_uname(dat->handle) : NULL);
	load_formats(dat);
	for (int cpu = 0; cpu < cpus; cpu++)
		vec_push(&dat->next, tracecmd_read_data(dat->handle, cpu));
	return NULL;
}

/* The file has the kernel's symbols, unless they were hidden from the recorder. */
static u32 read_caller(struct tracedat_reader *dat, struct trace *trace, struct tep_record *record)
{
	struct tep_event *event = tep_find_event_by_record(dat->tep, record);
	struct tep_format_field *field = event ? tep_find_field(event, "caller") : NULL;
	unsigned long long address;

	if (!field || field->offset < 0 || field->size > record->size - field->offset ||
	    tep_read_number_field(field, record->data, &address))
		return 0;

	const char *function = tep_find_function(dat->tep, address);

	return function ? trace_caller(trace, function, strlen(function)) : 0;
}

static void add_record(struct tracedat_reader *dat, struct trace *trace, struct tep_record *record,
		       u16 cpu)
{
	size_t id = record->size >= 4 ? (u32)tep_data_type(dat->tep, record) : NEVER;

	/* -1 stands for an unknown number. */
	if (record->missed_events)
		trace_add_loss(trace, cpu, record->ts,
			       record->missed_events > 0 ? record->missed_events : 0);
	if (id >= dat->formats.len || dat->formats.at[id].kind == TP_NONE) {
		trace_add_other(trace, record->ts, cpu,
				record->size >= 8 ? (u32)tep_data_pid(dat->tep, record) : TID_NONE);
		return;
	}

	struct tracepoint tp = tracepoint_blank(dat->formats.at[id].kind);

	tp.time_ns = record->ts;
	tp.cpu = cpu;
	if (!format_decode(&dat->formats.at[id], record->data, record->size, &tp, trace)) {
		trace_add_damaged(trace);
		return;
	}
	if (tp.kind == TP_BLOCKED_REASON)
		tp.stack = read_caller(dat, trace, record);
	if (((tp.kind >= TP_WAKING && tp.kind <= TP_MIGRATE) || tp.kind > TP_OTHER) &&
	    tep_is_pid_registered(dat->tep, tp.current))
		tracepoint_set_name(&tp, ROLE_OTHER_COMM,
				    tep_data_comm_from_pid(dat->tep, tp.current), COMM_SIZE);
	trace_add(trace, &tp);
}

static struct error *tracedat_read(struct trace_reader *reader, struct trace *trace)
{
	struct tracedat_reader *dat = container_of(reader, struct tracedat_reader, reader);

	if (!dat->started)
		TRY(start(dat));
	confine_progress();
	for (int i = 0; i < RECORDS_PER_READ; i++) {
		struct tep_record **oldest = NULL;

		vec_each(record, &dat->next) {
			if (*record && (!oldest || (*record)->ts < (*oldest)->ts))
				oldest = record;
		}
		if ((reader->done = !oldest))
			break;
		add_record(dat, trace, *oldest, oldest - dat->next.at);
		tracecmd_free_record(*oldest);
		*oldest = tracecmd_read_data(dat->handle, oldest - dat->next.at);
	}
	return NULL;
}

static void tracedat_close(struct trace_reader *reader)
{
	struct tracedat_reader *dat = container_of(reader, struct tracedat_reader, reader);

	vec_each(record, &dat->next)
		tracecmd_free_record(*record);
	vec_free(&dat->next);
	vec_free(&dat->formats);
	free(dat);
}

static struct error *open_buffer(struct tracecmd_input *handle, u64 next_offset,
				 struct source **out)
{
	struct tracedat_reader *dat = NEW(struct tracedat_reader);

	dat->handle = handle;
	dat->tep = tracecmd_get_tep(handle);
	dat->reader = (struct trace_reader){ .read = tracedat_read,
					     .close = tracedat_close,
					     .next_file_offset = next_offset,
					     .disorder = 32768,
					     .info.kind = xstrdup("trace.dat") };
	return trace_open(&dat->reader, false, out);
}

/* libtracecmd never frees all that it takes, so the handles last until the process ends. */
struct error *convert_open(struct source **out)
{
	struct stat status = {};

	fstat(STDIN_FILENO, &status);
	TRY(confine(&(string_vec){}, 0));

	u64 next_offset;
	int fd = dat_file_prepare(STDIN_FILENO, status.st_size, &next_offset);
	struct tracecmd_input *handle = tracecmd_open_fd(fd, TRACECMD_FL_LOAD_NO_PLUGINS);

	if (!handle)
		return error_new(
			"this trace.dat is cut short, damaged or of a later version than 7 "
			"(reading stopped near byte %lld of %lld)",
			(long long)min_u64(lseek(fd, 0, SEEK_CUR), status.st_size),
			(long long)status.st_size);

	struct error *error = open_buffer(handle, next_offset, out);

	/* `trace-cmd record -B` keeps events in buffers of their own. */
	for (int i = 0; error && i < tracecmd_buffer_instances(handle); i++) {
		struct tracecmd_input *instance = tracecmd_buffer_instance_handle(handle, i);
		struct error *failure = instance ? open_buffer(instance, next_offset, out) : NULL;

		if (instance && !failure)
			error_free(TAKE(error));
		error_free(failure);
	}
	return error;
}
