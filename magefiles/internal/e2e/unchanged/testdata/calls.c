// Usage: calls SEED COUNT
// Makes random calls inside a new directory in $TMPDIR while timers send signals, and prints each result.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PICK(...) ({ __typeof__(FIRST(__VA_ARGS__) + 0) all[] = {__VA_ARGS__}; all[rand() % (sizeof all / sizeof *all)]; })
#define FIRST(first, ...) first
#define SHOW(call) ({ long result = (call); printf("%s: %ld\n", #call, result < 0 ? -errno : result); result; })

static char *self;

static void nothing(int sig) {}

// No name or link holds "..", so no call leaves the directory.
static const char *name(void) {
	return PICK("a", "b", "c", "d", "a/", "a/b", "b/c", "a/./b", "c//d", "a/b/c", "", ".", "/proc/self/cwd/b");
}

static int opened(int fd) { return fd < 0 ? fd : close(fd); }

static void file_call(int dir) {
	const char *a = name(), *b = name();
	int at = PICK(AT_FDCWD, dir, dir, 999), follow = PICK(0, AT_SYMLINK_NOFOLLOW);
	int flags = PICK(O_RDONLY, O_WRONLY, O_RDWR | O_CREAT, O_CREAT | O_EXCL, O_CREAT, O_TRUNC | O_RDWR, O_PATH,
	                 O_DIRECTORY, O_NOFOLLOW, O_TMPFILE | O_RDWR);
	struct stat st;
	char text[64];
	printf("[%s] [%s] %x ", a, b, flags);
	switch (rand() % 12) {
	case 0: case 1: SHOW(opened(openat(at, a, flags, 0600))); break;
	case 2: SHOW(mkdirat(at, a, 0700)); break;
	case 3: SHOW(unlinkat(at, a, PICK(0, AT_REMOVEDIR))); break;
	case 4: SHOW(renameat(at, a, dir, b)); break;
	case 5: SHOW(symlinkat(a, at, b)); break;
	case 6: SHOW(linkat(at, a, dir, b, PICK(0, AT_SYMLINK_FOLLOW))); break;
	case 7: SHOW(fstatat(at, a, &st, follow) ?: (long)st.st_mode); break;
	case 8: SHOW(readlinkat(at, a, text, sizeof text)); break;
	case 9: SHOW(truncate(a, 3)); break;
	case 10: SHOW(utimensat(at, a, NULL, follow)); break;
	case 11: SHOW(access(a, PICK(F_OK, W_OK, X_OK))); break;
	}
}

static void socket_calls(void) {
	int family = PICK(AF_INET, AF_UNIX), kind = PICK(SOCK_STREAM, SOCK_DGRAM);
	int server = socket(family, kind, 0), client = socket(family, kind, 0);
	union { struct sockaddr any; struct sockaddr_in in; struct sockaddr_un un; } to = {.un = {AF_UNIX, "socket"}};
	socklen_t size = sizeof to.un;
	if (family == AF_INET) to.in = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
	if (SHOW(bind(server, &to.any, size)) == 0 && SHOW(getsockname(server, &to.any, &size)) == 0) {
		if (kind == SOCK_STREAM) SHOW(listen(server, 4));
		if (rand() % 4 == 0 && kind == SOCK_STREAM) close(server), server = -1;
		socklen_t given = PICK(size, size, size, 1);
		int connected;
		// A signal can interrupt a TCP connect without the guard too.
		do connected = connect(client, &to.any, given);
		while (connected < 0 && errno == EINTR && family == AF_INET && kind == SOCK_STREAM);
		SHOW(connected);
		SHOW(sendto(client, "x", 1, MSG_NOSIGNAL, &to.any, PICK(size, 0)));
	}
	if (rand() % 4) unlink("socket");
	close(server);
	close(client);
}

static void process_calls(void) {
	int status, kind = rand() % 3, sig = PICK(SIGKILL, SIGTERM);
	fflush(stdout);
	pid_t child = fork();
	if (child == 0 && kind == 0) for (;;) pause();
	if (child == 0) _exit(execl(kind == 1 ? self : "./missing", self, NULL) ? errno : 0);
	if (kind == 0) SHOW(kill(child, sig));
	while (waitpid(child, &status, 0) < 0 && errno == EINTR) {}
	SHOW(status);
}

static void other_calls(void) {
	struct sigaction a = {.sa_handler = PICK(nothing, nothing, SIG_IGN), .sa_flags = PICK(0, SA_RESTART, SA_NODEFER)};
	struct addrinfo hints = {.ai_flags = AI_ADDRCONFIG, .ai_socktype = SOCK_STREAM}, *found;
	switch (rand() % 3) {
	case 0:
		SHOW(sigaction(SIGUSR2, &a, NULL));
		SHOW(kill(getpid(), SIGUSR2));
		SHOW(sigaction(SIGUSR2, NULL, &a) ?: a.sa_flags);
		break;
	case 1:
		SHOW(prctl(PR_SET_DUMPABLE, rand() % 2));
		SHOW(prctl(PR_GET_DUMPABLE));
		SHOW(access(".", F_OK));
		prctl(PR_SET_DUMPABLE, 1); // an undumpable process may not use all of /proc/self
		break;
	case 2: SHOW(getaddrinfo("localhost", NULL, &hints, &found) ? 0 : found->ai_family); break;
	}
}

int main(int argc, char **argv) {
	char dir[] = "calls-XXXXXX";
	if (argc != 3) return 7;
	self = realpath(argv[0], NULL);
	if (chdir(getenv("TMPDIR")) || !mkdtemp(dir) || chdir(dir)) return 2;
	umask(022);
	srand(atoi(argv[1]));
	int signals[] = {SIGCHLD, SIGALRM, SIGUSR1}, here = open(".", O_RDONLY);
	for (int i = 0; i < 3; i++) {
		struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signals[i]};
		struct itimerspec period = {{0, 2000000 + 130000 * i}, {0, 1000}};
		timer_t timer;
		sigaction(signals[i], &(struct sigaction){.sa_handler = nothing}, NULL);
		if (timer_create(CLOCK_MONOTONIC, &event, &timer) || timer_settime(timer, 0, &period, NULL)) return 2;
	}
	// A signal could interrupt a write to a full pipe, so the output goes to a file first.
	int output = dup(1);
	dup2(open("../output", O_CREAT | O_TRUNC | O_RDWR, 0600), 1);
	for (int count = atoi(argv[2]); count > 0; count--) {
		int kind = rand() % 40;
		kind == 0 ? process_calls() : kind < 4 ? socket_calls() : kind < 7 ? other_calls() : file_call(here);
	}
	fflush(stdout);
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	char text[4096];
	lseek(1, 0, SEEK_SET);
	for (ssize_t n; (n = read(1, text, sizeof text)) > 0;) if (write(output, text, n) != n) return 2;
	return 0;
}
