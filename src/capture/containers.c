#include "capture/containers.h"

#include <fcntl.h>
#include <glob.h>
#include <json-c/json.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum { ID_LENGTH = 64, SHORT_ID_LENGTH = 12, MAX_FILE_BYTES = 16 << 20, MAX_NAME_BYTES = 512 };

static void json_cleanup(struct json_object **object)
{
	json_object_put(*object);
}

#define AUTO_JSON CLEANUP(json_cleanup)

/* A rootless runtime's files are its user's, who could put anything there. NULL on any failure. */
static struct json_object *read_json(const char *path)
{
	struct stat status;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return NULL;

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode) ||
	    status.st_size > MAX_FILE_BYTES)
		return NULL;

	AUTO_FREE char *text = xcalloc(1, (size_t)status.st_size + 1);

	return read(fd, text, (size_t)status.st_size) > 0 ? json_tokener_parse(text) : NULL;
}

static struct json_object *member(const struct json_object *object, const char *key)
{
	return json_object_is_type(object, json_type_object) ? json_object_object_get(object, key)
							     : NULL;
}

static size_t length_of(const struct json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

static const char *string_of(struct json_object *value)
{
	return json_object_is_type(value, json_type_string) && json_object_get_string_len(value) &&
			       json_object_get_string_len(value) <= MAX_NAME_BYTES
		       ? json_object_get_string(value)
		       : NULL;
}

/* CRI-O and cri-dockerd name a container k8s_NAME_POD_NAMESPACE_UID_ATTEMPT. */
static char *from_runtime_name(const char *name)
{
	char container[256], pod[256], namespace[256], last;

	if (!name)
		return NULL;
	if (sscanf(name, "k8s_%255[^_]_%255[^_]_%255[^_]_%*[^_]_%c", container, pod, namespace,
		   &last) == 4)
		return xasprintf("%s/%s/%s", namespace, pod, container);
	return xstrdup(name);
}

static char *from_docker(const char *id)
{
	AUTO_JSON struct json_object *daemon = read_json("/etc/docker/daemon.json");
	AUTO_FREE char *path =
		xasprintf("%s/containers/%s/config.v2.json",
			  string_of(member(daemon, "data-root")) ?: "/var/lib/docker", id);
	AUTO_JSON struct json_object *config = read_json(path);
	const char *name = string_of(member(config, "Name"));

	return from_runtime_name(name ? name + (*name == '/') : NULL);
}

/* Asks `parse` for a name in each file that matches `pattern`, until it gives one. */
static char *search(const char *pattern, const char *id,
		    char *(*parse)(const struct json_object *file, const char *id))
{
	CLEANUP(globfree) glob_t files = { 0 };
	char *name = NULL;

	glob(pattern, GLOB_BRACE, NULL, &files);
	for (size_t i = 0; !name && i < files.gl_pathc; i++) {
		AUTO_JSON struct json_object *file = read_json(files.gl_pathv[i]);

		name = parse(file, id);
	}
	return name;
}

static char *parse_oci_config(const struct json_object *config, const char *id)
{
	const struct json_object *notes = member(config, "annotations");
	const char *namespace = string_of(member(notes, "io.kubernetes.cri.sandbox-namespace"));
	const char *pod = string_of(member(notes, "io.kubernetes.cri.sandbox-name"));

	if (!namespace || !pod)
		return from_runtime_name(string_of(member(notes, "nerdctl/name")));
	/* The pod's own container has no name. The other runtimes call it POD. */
	return xasprintf("%s/%s/%s", namespace, pod,
			 string_of(member(notes, "io.kubernetes.cri.container-name")) ?: "POD");
}

static char *from_containerd(const char *id)
{
	AUTO_FREE char *pattern = xasprintf(
		"/run/{,k3s/}containerd/io.containerd.runtime.v2.task/*/%s/config.json", id);

	return search(pattern, id, parse_oci_config);
}

static char *parse_storage_list(const struct json_object *list, const char *id)
{
	for (size_t i = 0; i < length_of(list); i++) {
		const struct json_object *entry = json_object_array_get_idx(list, i);
		const struct json_object *names = member(entry, "names");

		if (length_of(names) && !strcmp(string_of(member(entry, "id")) ?: "", id))
			return from_runtime_name(string_of(json_object_array_get_idx(names, 0)));
	}
	return NULL;
}

/* Where podman and CRI-O keep their containers. A rootless one's cgroup names its user. */
static char *storage_root(const char *cgroup)
{
	const char *slice = strstr(cgroup, "/user@");
	const struct passwd *user = slice ? getpwuid((uid_t)strtoul(slice + 6, NULL, 10)) : NULL;
	char text[32768], root[4096];

	if (user && user->pw_uid)
		return xasprintf("%s/.local/share/containers/storage", user->pw_dir);
	file_read(text, sizeof(text), "%s",
		  secure_getenv("CONTAINERS_STORAGE_CONF") ?: "/etc/containers/storage.conf");
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		if (sscanf(line, " graphroot = \"%4095[^\"]", root) == 1)
			return xstrdup(root);
	return xstrdup("/var/lib/containers/storage");
}

static char *from_storage(const char *id, const char *cgroup)
{
	AUTO_FREE char *root = storage_root(cgroup);
	AUTO_FREE char *pattern = xasprintf("%s/*-containers/{,volatile-}containers.json", root);

	return search(pattern, id, parse_storage_list);
}

/* The id in "ID", "docker-ID.scope", "libpod-ID" and the like, but not in its monitor's cgroup. */
static char *id_in(const char *component)
{
	const char *dash = strrchr(component, '-'), *id = dash ? dash + 1 : component;

	if (strspn(id, "0123456789abcdef") != ID_LENGTH || strstr(component, "conmon-") ||
	    (id[ID_LENGTH] && strcmp(id + ID_LENGTH, ".scope") != 0))
		return NULL;
	return xstrndup(id, ID_LENGTH);
}

/* The runtime of a container inside another keeps its files there, so the outer name is used. */
char *container_of_cgroup(const char *path, bool *found)
{
	AUTO_FREE char *components = xstrdup(path);
	AUTO_FREE char *short_id = NULL;
	char *name = NULL;

	for (char *slash; !name && (slash = strrchr(components, '/')); *slash = 0) {
		AUTO_FREE char *id = id_in(slash + 1);

		if (!id)
			continue;
		name = from_containerd(id) ?: from_docker(id) ?: from_storage(id, path);
		short_id = short_id ?: xstrndup(id, SHORT_ID_LENGTH);
	}
	*found = name;
	return name ?: TAKE(short_id);
}
