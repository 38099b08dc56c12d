// Usage: handlers
// Interrupts each kind of blocked call once with each kind of handler, in $TMPDIR, and prints how the call ended. It
// exits with 1 if a call did not end as signal(7) says. It can be linked statically.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNT(list) (int)(sizeof list / sizeof *list)
#define IS(name, text) (strcmp(name, text) == 0)

// The process that makes a call shares this with the one that sends the signal.
static volatile struct { int pid, calling, handled, ended, error; } *state;
static const char *behaviour;
static int fd = -1, ends[2];
static char block[4096];

static void install(void (*handler)(int), int flags) {
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

static struct sockaddr_un named(const char *name) {
	struct sockaddr_un address = {AF_UNIX};
	strcpy(address.sun_path, name);
	return address;
}

static int bound(int kind, const char *name) {
	struct sockaddr_un address = named(name);
	int server = socket(AF_UNIX, kind, 0);
	unlink(name);
	if (bind(server, (void *)&address, sizeof address) || kind == SOCK_STREAM && listen(server, 0)) _exit(2);
	return server;
}

static void handler(int sig) {
	int saved = errno;
	if (IS(behaviour, "opens a file")) close(open("log", O_CREAT | O_WRONLY, 0600));
	if (IS(behaviour, "calls signal") || IS(behaviour, "runs once and calls signal")) signal(sig, handler);
	if (IS(behaviour, "restores the default")) signal(sig, SIG_DFL);
	if (IS(behaviour, "closes the descriptor")) close(fd);
	if (IS(behaviour, "restarts and replaces itself")) install(handler, 0);
	if (IS(behaviour, "logs to a socket")) {
		struct sockaddr_un address = named("syslog");
		sendto(bound(SOCK_DGRAM, "syslog"), "x", 1, 0, (void *)&address, sizeof address);
	}
	state->handled = 1;
	errno = saved;
}

// A daemon inherits its handler from a process that is gone, and has a child whose handler differs.
static void become_daemon(void) {
	for (int i = 0; i < 2; i++)
		if (fork()) _exit(0);
	if (fork() == 0) _exit((install(handler, SA_RESTART), 0));
	wait(NULL);
}

#define BLOCKED(call) (state->pid = getpid(), state->calling = 1, (call))

static long make(const char *call) {
	struct iovec data = {block, 1};
	struct mmsghdr batch = {{.msg_iov = &data, .msg_iovlen = 1}};
	struct msghdr *message = &batch.msg_hdr;
	struct sockaddr_un address = named("socket");
	struct flock lock = {.l_type = F_WRLCK};
	siginfo_t info;
	int word = 0;

	if (IS(call, "open")) return BLOCKED(open("fifo", O_RDONLY));
	if (IS(call, "futex")) return BLOCKED(syscall(SYS_futex, &word, 0, 0, NULL));
	if (IS(call, "accept")) return fd = bound(SOCK_STREAM, "socket"), BLOCKED(accept(fd, NULL, NULL));
	if (IS(call, "waitpid") || IS(call, "waitid")) {
		if (pipe(ends)) _exit(2);
		if (fork() == 0) _exit((close(ends[1]), read(ends[0], block, 1)));
		return IS(call, "waitpid") ? BLOCKED(waitpid(-1, NULL, 0)) : BLOCKED(waitid(P_ALL, 0, &info, WEXITED));
	}
	if (IS(call, "flock") || IS(call, "fcntl")) {
		int holder = open("lock", O_CREAT | O_RDWR, 0600);
		fd = open("lock", O_RDWR);
		if (unlink("lock") || flock(holder, LOCK_EX) || fcntl(holder, F_OFD_SETLK, &lock)) _exit(2);
		return IS(call, "flock") ? BLOCKED(flock(fd, LOCK_EX)) : BLOCKED(fcntl(fd, F_OFD_SETLKW, &lock));
	}
	if (IS(call, "connect")) {
		bound(SOCK_STREAM, "socket");
		while (connect(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0), (void *)&address, sizeof address) == 0) {}
		fd = socket(AF_UNIX, SOCK_STREAM, 0);
		return BLOCKED(connect(fd, (void *)&address, sizeof address));
	}
	if (IS(call, "connect by TCP")) {
		struct sockaddr_in to = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
		socklen_t size = sizeof to;
		int server = socket(AF_INET, SOCK_STREAM, 0);
		if (bind(server, (void *)&to, size) || listen(server, 0) || getsockname(server, (void *)&to, &size) ||
		    connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&to, size))
			_exit(2);
		poll(&(struct pollfd){server, POLLIN}, 1, -1); // the queue is full now
		fd = socket(AF_INET, SOCK_STREAM, 0);
		return BLOCKED(connect(fd, (void *)&to, size));
	}
	if (IS(call, "sendto") || IS(call, "sendmmsg")) {
		bound(SOCK_DGRAM, "socket");
		fd = socket(AF_UNIX, SOCK_DGRAM, 0);
		while (sendto(fd, block, 1, MSG_DONTWAIT, (void *)&address, sizeof address) == 1) {}
		message->msg_name = &address, message->msg_namelen = sizeof address;
		if (IS(call, "sendmmsg")) return BLOCKED(syscall(SYS_sendmmsg, fd, &batch, 1, 0));
		return BLOCKED(sendto(fd, block, 1, 0, (void *)&address, sizeof address));
	}
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) _exit(2);
	fd = ends[0];
	if (IS(call, "read")) return BLOCKED(read(fd, block, 1));
	if (IS(call, "readv")) return BLOCKED(readv(fd, &data, 1));
	if (IS(call, "recv")) return BLOCKED(recv(fd, block, 1, 0));
	if (IS(call, "recvmsg")) return BLOCKED(recvmsg(fd, message, 0));
	while (send(fd, block, sizeof block, MSG_DONTWAIT) > 0) {}
	if (IS(call, "write")) return BLOCKED(write(fd, block, 1));
	if (IS(call, "writev")) return BLOCKED(writev(fd, &data, 1));
	if (IS(call, "send")) return BLOCKED(send(fd, block, 1, 0));
	return BLOCKED(sendmsg(fd, message, 0));
}

static char *about(int pid, const char *name) {
	static char path[64], text[512];
	sprintf(path, "/proc/%d/%s", pid, name);
	int file = open(path, O_RDONLY), size = read(file, text, sizeof text - 1);
	close(file);
	text[size < 0 ? 0 : size] = 0;
	return text;
}

// is_blocked tells a process that sleeps in a call of its own from one that runs, or that waits for the guard.
// Some kernels do not name the place where a process sleeps. There it must have slept for many looks in a row.
static int is_blocked(int pid) {
	static int looks;
	looks = strstr(about(pid, "stat"), ") S ") ? looks + 1 : 0;
	const char *place = about(pid, "wchan");
	int blocked = strlen(place) > 1 ? looks > 0 && !strstr(place, "seccomp") : looks > 40;
	if (blocked) looks = 0;
	return blocked;
}

#define AWAIT(condition) for (int try = 0; !(condition) && try < 20000; try++) usleep(500)

static const char *outcome(const char *call) {
	int restarts = IS(behaviour, "restarts and replaces itself") || IS(behaviour, "was replaced by one that restarts");
	memset((void *)state, 0, sizeof *state);
	if (fork() == 0) {
		install(handler, IS(behaviour, "runs once and calls signal") ? SA_RESETHAND | SA_NODEFER : 0);
		if (restarts) install(handler, SA_RESTART);
		if (IS(behaviour, "is inherited by a daemon")) become_daemon();
		state->error = make(call) < 0 ? errno : 0;
		state->ended = 1;
		_exit(0);
	}
	AWAIT(state->calling && is_blocked(state->pid));
	if (!state->calling) return "WRONG: not called";
	kill(state->pid, SIGUSR1);
	AWAIT(state->handled);
	AWAIT(state->ended || restarts && is_blocked(state->pid));
	int ended = state->ended;
	if (!ended) kill(state->pid, SIGKILL);
	wait(NULL);
	if (!ended) return restarts ? "restarted" : "WRONG: hangs";
	return state->error != EINTR ? "WRONG: another result" : restarts ? "WRONG: EINTR" : "EINTR";
}

int main(void) {
	const char *calls[] = {
		"read", "readv", "recv", "recvmsg", "write", "writev", "send", "sendmsg", "sendto", "sendmmsg",
		"accept", "connect", "connect by TCP", "open", "flock", "fcntl", "futex", "waitpid", "waitid",
	};
	const char *behaviours[] = {
		"returns", "opens a file", "logs to a socket", "calls signal", "runs once and calls signal",
		"restores the default", "closes the descriptor", "is inherited by a daemon", "restarts and replaces itself",
		"was replaced by one that restarts",
	};
	char dir[] = "handlers-XXXXXX";
	if (!getenv("TMPDIR") || chdir(getenv("TMPDIR")) || !mkdtemp(dir) || chdir(dir) || mkfifo("fifo", 0600)) return 2;
	state = mmap(NULL, sizeof *state, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int wrong = 0;
	for (int b = 0; b < COUNT(behaviours); b++)
		for (int c = 0; c < COUNT(calls); c++) {
			behaviour = behaviours[b];
			const char *result = outcome(calls[c]);
			wrong += strncmp(result, "WRONG", 5) == 0;
			printf("%s, with a handler that %s: %s\n", calls[c], behaviour, result);
		}
	printf("%d wrong endings in %d\n", wrong, COUNT(behaviours) * COUNT(calls));
	return wrong > 0;
}
