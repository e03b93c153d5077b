/* usage: reclaim FILE     reads a mapped file at random until killed */
#include <fcntl.h>
#include <sys/mman.h>

#include "work.h"

int main(int argc, char **argv)
{
	must(argc == 2, "usage");

	int file = open(argv[1], O_RDONLY);
	off_t size = lseek(file, 0, SEEK_END);
	volatile char *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);

	must(bytes != MAP_FAILED, argv[1]);
	say_ready();
	for (;;)
		(void)bytes[random() % size];
}
