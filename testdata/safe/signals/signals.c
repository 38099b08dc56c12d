// Usage: signals TRIES
// Checks what a program with signal handlers may rely on, in $TMPDIR. It prints each failure and exits with 1 if there
// was one. It can be linked statically.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int failures, ends[2];
static volatile sig_atomic_t handled;

#define CHECK(ok) ((ok) ? 0 : (failures++, printf("line %d: %s (errno %d)\n", __LINE__, #ok, errno)))
#define INTERRUPTED(call) CHECK((call) < 0 && errno == EINTR)

static void count(int sig) { handled++; }

// feed ends a blocked read at the fifth signal.
static void feed(int sig) {
	if (++handled == 5) CHECK(write(ends[1], "x", 1) == 1);
}

static void install(int sig, void (*handler)(int), int flags) {
	struct sigaction a = {.sa_handler = handler, .sa_flags = flags};
	CHECK(sigaction(sig, &a, NULL) == 0);
}

static timer_t every(int sig, long microseconds) {
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = sig};
	struct itimerspec period = {{0, 1000 * microseconds}, {0, 1000 * microseconds}};
	timer_t timer;
	CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 && timer_settime(timer, 0, &period, NULL) == 0);
	return timer;
}

static void quick_calls_never_fail(int tries) {
	int signals[] = {SIGCHLD, SIGALRM, SIGUSR1, SIGRTMIN + 1}, wrong = 0, try = 0;
	timer_t timers[4];
	struct stat st;
	for (int i = 0; i < 4; i++) {
		install(signals[i], count, i % 2 * SA_SIGINFO);
		timers[i] = every(signals[i], 3000 + 170 * i);
	}
	for (handled = 0; try < tries || handled < 100; try++) {
		int fd = open("file", O_CREAT | O_WRONLY, 0600);
		wrong += fd < 0 || write(fd, "x", 1) != 1 || stat("file", &st) != 0 || kill(getpid(), 0) != 0;
		close(fd);
	}
	for (int i = 0; i < 4; i++) timer_delete(timers[i]);
	printf("%d wrong answers in %d\n", wrong, try);
	failures += wrong;
}

static void blocked_calls_are_interrupted(int sig) {
	struct sockaddr_un address = {AF_UNIX, "socket"};
	int server = socket(AF_UNIX, SOCK_DGRAM, 0), client = socket(AF_UNIX, SOCK_DGRAM, 0);
	int holder = open("file", O_RDONLY), waiter = open("file", O_RDONLY);
	char byte = 0;
	sem_t semaphore;
	pid_t child = fork();
	if (child == 0) _exit(pause());
	unlink("socket");
	CHECK(bind(server, (void *)&address, sizeof address) == 0);
	CHECK(flock(holder, LOCK_EX) == 0 && sem_init(&semaphore, 0, 0) == 0);

	timer_t timer = every(sig, 5000);
	INTERRUPTED(read(ends[0], &byte, 1));
	INTERRUPTED(recv(server, &byte, 1, 0));
	INTERRUPTED(waitpid(child, NULL, 0));
	INTERRUPTED(flock(waiter, LOCK_EX));
	INTERRUPTED(open("fifo", O_RDONLY));
	while (sendto(client, &byte, 1, MSG_DONTWAIT, (void *)&address, sizeof address) == 1) {}
	CHECK(errno == EAGAIN);
	INTERRUPTED(sendto(client, &byte, 1, 0, (void *)&address, sizeof address));
#ifdef __GLIBC__ // musl tries again by itself
	INTERRUPTED(sem_wait(&semaphore));
#endif
	timer_delete(timer);
	kill(child, SIGKILL);
	while (waitpid(child, NULL, 0) < 0 && errno == EINTR) {}
	close(holder);
	close(waiter);
}

static void a_wanted_restart_stays(void) {
	char byte;
	install(SIGALRM, feed, SA_RESTART);
	handled = 0;
	timer_t timer = every(SIGALRM, 5000);
	CHECK(read(ends[0], &byte, 1) == 1);
	timer_delete(timer);
}

static int reads_back(int sig, void (*handler)(int), int flags) {
	const int restorer = 0x04000000;
	struct sigaction a;
	return sigaction(sig, NULL, &a) == 0 && a.sa_handler == handler && (a.sa_flags & ~restorer) == flags;
}

static void handlers_read_back_as_installed(void) {
	struct sigaction saved, other = {.sa_handler = feed, .sa_flags = SA_RESTART};
	int status;
	install(SIGUSR2, count, SA_NODEFER);
	CHECK(reads_back(SIGUSR2, count, SA_NODEFER));
	pid_t child = fork();
	if (child == 0) _exit(!reads_back(SIGUSR2, count, SA_NODEFER));
	while (waitpid(child, &status, 0) < 0 && errno == EINTR) {}
	CHECK(status == 0);

	CHECK(sigaction(SIGUSR2, &other, &saved) == 0 && saved.sa_handler == count);
	CHECK(reads_back(SIGUSR2, feed, SA_RESTART));
	CHECK(sigaction(SIGUSR2, &saved, NULL) == 0);
	blocked_calls_are_interrupted(SIGUSR2);

	install(SIGUSR2, count, SA_RESETHAND);
	raise(SIGUSR2);
	CHECK(sigaction(SIGUSR2, NULL, &saved) == 0 && saved.sa_handler == SIG_DFL);
}

// ends_well sends a signal to a child until it exits. A child that hangs is killed after some 20 seconds.
static int ends_well(pid_t child, int sig) {
	int status;
	for (int try = 0; waitpid(child, &status, WNOHANG) != child; try++) {
		kill(child, try < 4000 ? sig : SIGKILL);
		usleep(5000);
	}
	return status == 0;
}

static void a_fork_keeps_the_handler_that_its_parent_replaces(void) {
	char byte;
	install(SIGTERM, count, 0);
	pid_t child = fork();
	if (child == 0) _exit(!(read(ends[0], &byte, 1) < 0 && errno == EINTR));
	install(SIGTERM, feed, SA_RESTART);
	CHECK(ends_well(child, SIGTERM));
}

static void signals_of_a_sibling_do_not_hide_a_blocked_call(void) {
	install(SIGALRM, count, 0);
	pid_t sibling = fork();
	if (sibling == 0)
		for (every(SIGALRM, 500);;) close(open("file", O_RDONLY));
	pid_t child = fork();
	if (child == 0) {
		every(SIGALRM, 50000);
		// One signal must end the call. On a busy machine it may come too early, so there are more tries.
		for (int try = 0; try < 20; try++) {
			handled = 0;
			if (open("fifo", O_RDONLY) < 0 && errno == EINTR && handled == 1) _exit(0);
		}
		_exit(1);
	}
	CHECK(ends_well(child, 0));
	kill(sibling, SIGKILL);
	while (waitpid(sibling, NULL, 0) < 0 && errno == EINTR) {}
}

int main(int argc, char **argv) {
	char dir[] = "signals-XXXXXX";
	if (argc != 2 || !getenv("TMPDIR") || chdir(getenv("TMPDIR")) || !mkdtemp(dir) || chdir(dir)) return 2;
	CHECK(pipe(ends) == 0 && mkfifo("fifo", 0600) == 0);
	quick_calls_never_fail(atoi(argv[1]));
	blocked_calls_are_interrupted(SIGALRM);
	blocked_calls_are_interrupted(SIGCHLD);
	a_wanted_restart_stays();
	handlers_read_back_as_installed();
	a_fork_keeps_the_handler_that_its_parent_replaces();
	signals_of_a_sibling_do_not_hide_a_blocked_call();
	return failures > 0;
}
