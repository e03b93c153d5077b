/*
 * Threads that each wait for a known object. Usage: objects SCENE [ARGUMENT]
 * In most scenes, named threads block and the main thread, after a pause, ends their waits.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(call) check((long)(call), #call)

static const char *argument;

static int check(long result, const char *call)
{
	if (result < 0) {
		perror(call);
		exit(1);
	}
	return (int)result;
}

struct actor {
	const char *name;
	void (*act)(long);
	long value;
	pthread_t thread;
	atomic_int tid;
};

static struct actor actors[32];
static int actor_count;

static void *perform(void *context)
{
	struct actor *actor = context;

	prctl(PR_SET_NAME, actor->name);
	actor->tid = gettid();
	actor->act(actor->value);
	return NULL;
}

static int is_asleep(const char *folder)
{
	char path[64], text[256] = "";

	snprintf(path, sizeof(path), "%s/stat", folder);

	int fd = open(path, O_RDONLY);

	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		strcpy(text, ") S"); /* it has ended */
	close(fd);
	return strrchr(text, ')')[2] == 'S';
}

/* Returns once every actor is asleep, however busy the machine is. */
static void settle(void)
{
	char folder[48];

	for (int i = 0; i < actor_count; i++) {
		do {
			usleep(1000);
			snprintf(folder, sizeof(folder), "/proc/self/task/%d", actors[i].tid);
		} while (!actors[i].tid || !is_asleep(folder));
	}
	usleep(5000);
}

static struct actor *start(const char *name, void (*act)(long), long value)
{
	struct actor *actor = &actors[actor_count++];

	*actor = (struct actor){ name, act, value };
	pthread_create(&actor->thread, NULL, perform, actor);
	return actor;
}

static pthread_mutex_t first_mu = PTHREAD_MUTEX_INITIALIZER, second_mu = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t turn_mu = PTHREAD_MUTEX_INITIALIZER, inheriting_mu;
static pthread_cond_t turn_changed = PTHREAD_COND_INITIALIZER;
static sem_t semaphore;
static atomic_int words[8];

static void lock(long mutex)
{
	pthread_mutex_lock((pthread_mutex_t *)mutex);
	pthread_mutex_unlock((pthread_mutex_t *)mutex);
}

static void await_turns(long count)
{
	pthread_mutex_lock(&turn_mu);
	while (count--)
		pthread_cond_wait(&turn_changed, &turn_mu);
	pthread_mutex_unlock(&turn_mu);
}

static void await_semaphore(long unused)
{
	sem_wait(&semaphore);
}

static void join(long actor)
{
	pthread_join(((struct actor *)actor)->thread, NULL);
}

static void await_word(int index, int operation, int value)
{
	words[index] = value;
	syscall(SYS_futex, &words[index], operation, value, NULL, NULL, FUTEX_BITSET_MATCH_ANY);
}

static void await_neighbours(long count)
{
	for (int i = 0; i < count; i++)
		await_word(i % 2, FUTEX_WAIT_PRIVATE, 0);
}

static void await_counter(long count)
{
	for (int i = 0; i < count; i++)
		await_word(2, FUTEX_WAIT_PRIVATE, i + 1);
}

/* As Rust's mutex does, and glibc's internal locks. */
static void await_bare_lock(long count)
{
	while (count--)
		await_word(3, FUTEX_WAIT_BITSET_PRIVATE, 2);
}

static void await_musl_lock(long unused)
{
	await_word(4, FUTEX_WAIT_PRIVATE, (int)0x80000010);
}

static void await_musl_condition(long unused)
{
	int barrier = 2;

	syscall(SYS_futex, &barrier, FUTEX_WAIT_PRIVATE, 2, NULL);
}

static void futexes(void)
{
	enum { ROUNDS = 4 };
	pthread_mutex_t *heap = calloc(1, sizeof(pthread_mutex_t));
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&inheriting_mu, &attributes);
	sem_init(&semaphore, 0, 0);
	pthread_mutex_lock(&first_mu);
	pthread_mutex_lock(&inheriting_mu);
	pthread_mutex_lock(heap);
	start("mutex", lock, (long)&first_mu);
	start("inheriting", lock, (long)&inheriting_mu);
	start("heap", lock, (long)heap);
	start("condition", await_turns, ROUNDS);
	start("join", join, (long)start("semaphore", await_semaphore, 0));
	start("neighbours", await_neighbours, ROUNDS);
	start("counter", await_counter, ROUNDS);
	start("bare", await_bare_lock, ROUNDS);
	start("musl-lock", await_musl_lock, 0);
	start("musl-condition", await_musl_condition, 0);
	for (int round = 0; round < ROUNDS; round++) {
		settle();
		pthread_cond_signal(&turn_changed);
		for (int i = 0; i < 4; i++)
			if (i >= 2 || i == round % 2)
				syscall(SYS_futex, &words[i], FUTEX_WAKE_PRIVATE, 1);
	}
	pthread_mutex_unlock(&first_mu);
	pthread_mutex_unlock(&inheriting_mu);
	pthread_mutex_unlock(heap);
	sem_post(&semaphore);
	settle();
}

static void lock_both(long reversed)
{
	static atomic_int holding;

	pthread_mutex_lock(reversed ? &second_mu : &first_mu);
	for (holding++; holding < 2;)
		sched_yield();
	pthread_mutex_lock(reversed ? &first_mu : &second_mu);
}

static void read_one(long fd)
{
	char bytes[128];

	CHECK(read((int)fd, bytes, sizeof(bytes)));
}

/* Says when its threads are stuck, and ends with its input. */
static void deadlock(void)
{
	start("join", join, (long)start("forward", lock_both, 0));
	start("backward", lock_both, 1);
	settle();
	CHECK(write(1, "\n", 1));
	read_one(0);
}

static void shared(void)
{
	sem_t *both = mmap(NULL, sizeof(*both), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			   -1, 0);
	char folder[32];

	sem_init(both, 1, 0);
	sem_init(&semaphore, 0, 0);
	for (int i = 0; i < 2; i++) {
		int pid = CHECK(fork());

		if (!pid) {
			start("private", await_semaphore, 0);
			prctl(PR_SET_NAME, "sharer");
			sem_wait(both);
			settle();
			exit(0);
		}
		snprintf(folder, sizeof(folder), "/proc/%d", pid);
		do
			usleep(20000);
		while (!is_asleep(folder));
	}
	sem_post(both);
	sem_post(both);
	while (wait(NULL) > 0)
		;
}

static void write_one(long fd)
{
	CHECK(write((int)fd, &(unsigned long){ 1 }, sizeof(unsigned long)));
}

static void write_forever(long fd)
{
	static char bytes[1 << 16];

	for (;;)
		CHECK(write((int)fd, bytes, sizeof(bytes)));
}

static int new_pipe(int *writer)
{
	int ends[2];

	CHECK(pipe(ends));
	*writer = ends[1];
	return ends[0];
}

static void poll_one(long fd)
{
	poll(&(struct pollfd){ (int)fd, POLLIN }, 1, -1);
}

static void poll_two(long fd)
{
	poll((struct pollfd[]){ { CHECK(eventfd(0, 0)), POLLIN }, { (int)fd, POLLIN } }, 2, -1);
}

static void select_one(long fd)
{
	fd_set set;

	FD_ZERO(&set);
	FD_SET(fd, &set);
	select((int)fd + 1, &set, NULL, NULL, NULL);
}

static void epoll_two(long fd)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = CHECK(epoll_create1(0));

	CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, (int)fd, &event));
	CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, CHECK(eventfd(0, 0)), &event));
	epoll_wait(epoll, &event, 1, -1);
}

static void await_system_v(long id)
{
	semop((int)id, &(struct sembuf){ 0, -1, 0 }, 1);
}

static void descriptors(void)
{
	int writers[6], full, event = CHECK(eventfd(0, 0));
	int set = CHECK(semget(IPC_PRIVATE, 1, 0600));
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGURG);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	start("read", read_one, new_pipe(&writers[0]));
	start("poll-one", poll_one, new_pipe(&writers[1]));
	start("poll-two", poll_two, new_pipe(&writers[2]));
	start("select", select_one, new_pipe(&writers[3]));
	start("epoll", epoll_two, new_pipe(&writers[4]));
	start("eventfd", read_one, writers[5] = event);
	start("latch", epoll_two, CHECK(signalfd(-1, &signals, 0)));
	start("system-v", await_system_v, set);
	new_pipe(&full);
	start("write", write_forever, full);
	settle();
	for (int i = 0; i < 6; i++)
		write_one(writers[i]);
	semctl(set, 0, IPC_RMID);
	settle();
	kill(getpid(), SIGURG);
	settle();
}

union address {
	struct sockaddr any;
	struct sockaddr_in inet;
	struct sockaddr_un local;
};

static union address server_address;
static socklen_t server_size = sizeof(server_address);

/* On a free loopback port, or at the path in `argument`. */
static int bind_server(int family, int type)
{
	int fd = CHECK(socket(family, type, 0));

	server_address.any.sa_family = family;
	if (family == AF_INET)
		server_address.inet.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	else
		snprintf(server_address.local.sun_path, sizeof(server_address.local.sun_path), "%s",
			 argument);
	CHECK(bind(fd, &server_address.any, sizeof(server_address.local)));
	CHECK(getsockname(fd, &server_address.any, &server_size));
	if (type == SOCK_STREAM)
		CHECK(listen(fd, 16));
	return fd;
}

static int connect_client(int type)
{
	int fd = CHECK(socket(server_address.any.sa_family, type, 0));

	CHECK(connect(fd, &server_address.any, server_size));
	return fd;
}

static void accept_one(long fd)
{
	CHECK(accept((int)fd, NULL, NULL));
}

static void streams(int family)
{
	static const struct actor roles[] = { { "client", read_one },
					      { "client-epoll", epoll_two },
					      { "client-poll", poll_two },
					      { "server", read_one },
					      { "server-epoll", epoll_two } };
	int listener = bind_server(family, SOCK_STREAM), others[5];

	for (int i = 0; i < 5; i++) {
		int client = connect_client(SOCK_STREAM);
		int server = CHECK(accept(listener, NULL, NULL));

		start(roles[i].name, roles[i].act, i < 3 ? client : server);
		others[i] = i < 3 ? server : client;
	}
	start("accept", accept_one, listener);
	settle();
	for (int i = 0; i < 5; i++)
		write_one(others[i]);
	start("flood", write_forever, connect_client(SOCK_STREAM));
	settle();
}

static void tcp(void)
{
	streams(AF_INET);
}

static void local(void)
{
	int pair[2];

	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	start("pair", read_one, pair[0]);
	streams(AF_UNIX);
}

static void udp(void)
{
	start("server", read_one, bind_server(AF_INET, SOCK_DGRAM));

	int client = connect_client(SOCK_DGRAM);

	start("client", read_one, client);
	settle();
	write_one(client);
	settle();
}

static void answer_all(long listener)
{
	for (;;) {
		int fd = CHECK(accept((int)listener, NULL, NULL));

		read_one(fd);
		write_one(fd);
		close(fd);
	}
}

/* `argument` is the number of connections. Each ends in a reset, which leaves its port free. */
static void churn(void)
{
	start("server", answer_all, bind_server(AF_INET, SOCK_STREAM));
	for (long left = strtol(argument, NULL, 10); left; left--) {
		int fd = connect_client(SOCK_STREAM);

		setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			   sizeof(struct linger));
		write_one(fd);
		read_one(fd);
		close(fd);
	}
}

static void sync_file(void)
{
	int fd = CHECK(open(argument, O_WRONLY | O_CREAT, 0600));

	for (int i = 0; i < 3; i++) {
		write_one(fd);
		CHECK(fdatasync(fd));
	}
}

static void map_often(long unused)
{
	for (int i = 0; i < 4; i++)
		munmap(mmap(NULL, 32 << 20, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
		       32 << 20);
}

static void mappers(void)
{
	struct actor *other = start("mapper", map_often, 0);

	map_often(0);
	join((long)other);
}

/* Reads the file at `argument`, which is not in the page cache, through a mapping. */
static void touch(void)
{
	int fd = CHECK(open(argument, O_RDONLY));
	long size = lseek(fd, 0, SEEK_END);

	CHECK(fdatasync(fd));
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);

	const volatile char *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	for (long at = 0; at < size; at += 4096)
		(void)bytes[at];
}

/* Waits through io_uring for a pipe that stays empty. */
static void await_ring(long pipe)
{
	struct io_uring_params ring = { 0 };
	int fd = CHECK(syscall(SYS_io_uring_setup, 1, &ring)), access = PROT_READ | PROT_WRITE;
	char *queue = mmap(NULL, ring.sq_off.array + sizeof(int), access, MAP_SHARED, fd, 0);
	struct io_uring_sqe *entry =
		mmap(NULL, sizeof(*entry), access, MAP_SHARED, fd, IORING_OFF_SQES);

	*entry = (struct io_uring_sqe){ .opcode = IORING_OP_POLL_ADD,
					.fd = (int)pipe,
					.poll_events = POLLIN };
	*(unsigned *)(queue + ring.sq_off.tail) = 1;
	CHECK(syscall(SYS_io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0));
}

static void io_uring(void)
{
	int writer;

	start("ring", await_ring, new_pipe(&writer));
	settle();
	usleep(100000);
}

static void spin_for(double seconds)
{
	struct timespec start, now;

	clock_gettime(CLOCK_MONOTONIC, &start);
	do
		clock_gettime(CLOCK_MONOTONIC, &now);
	while ((double)(now.tv_sec - start.tv_sec) + (double)(now.tv_nsec - start.tv_nsec) / 1e9 <
	       seconds);
}

/* `argument` is the number of seconds. */
static void spin(void)
{
	spin_for(strtod(argument, NULL));
}

int main(int count, char **arguments)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = { { "futexes", futexes }, { "deadlock", deadlock },
		       { "shared", shared },   { "descriptors", descriptors },
		       { "tcp", tcp },	       { "unix", local },
		       { "udp", udp },	       { "churn", churn },
		       { "sync", sync_file },  { "mappers", mappers },
		       { "touch", touch },     { "io_uring", io_uring },
		       { "spin", spin } };

	argument = count > 2 ? arguments[2] : "";
	for (size_t i = 0; count > 1 && i < sizeof(scenes) / sizeof(scenes[0]); i++) {
		if (strcmp(arguments[1], scenes[i].name) == 0) {
			scenes[i].play();
			return 0;
		}
	}
	return 2;
}
