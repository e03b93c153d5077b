/* Keeps the programs of a BPF object attached until a signal ends it. usage: floor OBJECT */
#include <bpf/libbpf.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct bpf_object *object = argc == 2 ? bpf_object__open_file(argv[1], NULL) : NULL;
	struct bpf_program *program = NULL;

	if (libbpf_get_error(object) || bpf_object__load(object))
		return 1;
	while ((program = bpf_object__next_program(object, program)))
		if (libbpf_get_error(bpf_program__attach(program)))
			return 1;
	return pause();
}
