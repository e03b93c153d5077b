#include "capture/probes/files.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/text.h"
#include "sym/locate.h"

/* Only map_files leads to a file that has been replaced since, but it needs more privilege. */
static int open_mapped(struct code_file *file, const char *range, u64 inode)
{
	char *end;
	u64 start = strtoull(range, &end, 16);
	struct label link = text_label("/proc/%u/map_files/%llx-%llx", file->pid, start,
				       strtoull(end + 1, NULL, 16));
	int fd = locate_open(0, link.s, true, &file->status);

	if (fd >= 0)
		return fd;
	fd = locate_open(file->pid, file->path, true, &file->status);
	if (fd < 0 || file->status.st_ino == inode)
		return fd;
	close(fd);
	return -1;
}

/* A line is "START-END PERMISSIONS OFFSET DEVICE INODE PATH". */
static struct error *visit_mapping(char *line, struct code_file file, u64 *last_inode,
				   code_file_visitor *visit, void *context)
{
	const char *range = strsep(&line, " "), *permissions = strsep(&line, " ");

	strsep(&line, " ");
	strsep(&line, " ");

	u64 inode = line ? strtoull(line, &line, 10) : 0;

	if (!inode || inode == *last_inode || !strchr(permissions, 'x'))
		return NULL;
	*last_inode = inode;
	line[strcspn(line, "\n")] = '\0';
	file.path = line + strspn(line, " ");

	AUTO_CLOSE int fd = file.fd = open_mapped(&file, range, inode);

	return fd < 0 ? NULL : visit(context, &file);
}

static struct error *visit_executable(u32 pid, u64 *inode, code_file_visitor *visit, void *context)
{
	struct label link = text_label("/proc/%u/exe", pid);
	char path[PATH_MAX] = "";
	struct code_file file = { .path = path, .pid = pid };
	AUTO_CLOSE int fd = file.fd = locate_open(0, link.s, true, &file.status);

	if (fd < 0 || readlink(link.s, path, sizeof(path) - 1) < 0)
		return NULL;
	*inode = file.status.st_ino;
	return visit(context, &file);
}

struct error *code_files_of_process(u32 pid, code_file_visitor *visit, void *context)
{
	AUTO_FCLOSE FILE *maps = fopen(text_label("/proc/%u/maps", pid).s, "re");
	AUTO_FREE char *line = NULL;
	u64 last_inode = 0;
	size_t size = 0;

	if (!maps)
		return error_errno(errno, "cannot list the files of process %u", pid);
	TRY(visit_executable(pid, &last_inode, visit, context));
	while (getline(&line, &size, maps) > 0)
		TRY(visit_mapping(line, (struct code_file){ .pid = pid }, &last_inode, visit,
				  context));
	return NULL;
}

struct error *code_file_at(const char *path, u32 pid, code_file_visitor *visit, void *context)
{
	/* Not realpath: it would lose the way into a container through /proc/PID/root. */
	AUTO_FREE char *absolute = xasprintf("%s%s", *path == '/' ? "" : "/proc/self/cwd/", path);
	struct code_file file = { .path = path, .pid = pid };

	if (access(path, R_OK))
		return error_errno(errno, "cannot read %s", path);

	AUTO_CLOSE int fd = file.fd = locate_open(0, absolute, true, &file.status);

	return fd < 0 ? error_new("%s is not a program or a library; give the path of one", path)
		      : visit(context, &file);
}

static bool is_program(const char *path)
{
	struct stat status;

	return !access(path, R_OK | X_OK) && !stat(path, &status) && S_ISREG(status.st_mode) &&
	       status.st_size;
}

struct error *code_file_of_command(const char *command, u32 pid, code_file_visitor *visit,
				   void *context)
{
	AUTO_FREE char *folders = xstrdup(getenv("PATH") ?: "/bin:/usr/bin");
	char *rest = folders;

	if (strchr(command, '/'))
		return is_program(command) ? code_file_at(command, pid, visit, context) : NULL;
	for (const char *folder; (folder = strsep(&rest, ":"));) {
		AUTO_FREE char *path = xasprintf("%s/%s", *folder ? folder : ".", command);

		if (is_program(path))
			return code_file_at(path, pid, visit, context);
	}
	return NULL;
}
