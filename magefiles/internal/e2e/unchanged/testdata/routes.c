// Usage: routes SEED HOME
// Reaches a directory by a random route and does one random thing to a file in it. The directory is in the given
// stand-in home, or for every fourth seed in $TMPDIR. It prints what it reads, and ignores errors.
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char own[PATH_MAX], path[PATH_MAX];

static char *join(const char *dir, const char *name) {
	char *joined;
	return asprintf(&joined, "%s/%s", dir, name) < 0 ? NULL : joined;
}

static void print(const char *file) {
	char text[64];
	printf("%.*s", (int)(read(open(file, O_RDONLY), text, sizeof text) > 0 ? 7 : 0), text);
}

static void append(const char *file) { dprintf(open(file, O_WRONLY | O_APPEND | O_CREAT, 0600), "more"); }

// rename_route replaces path with another name for the same directory.
static void rename_route(int step) {
	char name[] = {'a' + step, 0}, *link = join(own, name), *moved = join(own, name), text[PATH_MAX];
	moved[strlen(moved) - 1] = 'A' + step;
	switch (rand() % 7) {
	case 0: symlink(path, link), strcpy(path, link); break;
	case 1: symlink(path, link), rename(link, moved), strcpy(path, moved); break;
	case 2: sprintf(path, "/proc/self/fd/%d", open(path, O_PATH)); break;
	case 3: strcpy(path, join("/proc/self/root", path)); break;
	case 4: if (chdir(path) == 0) sprintf(path, "/proc/self/fd/%d", open(".", O_PATH)); break;
	case 5: if (realpath(path, text)) strcpy(path, text); break;
	case 6: strcpy(path, join(path, "../app")); break;
	}
}

int main(int argc, char **argv) {
	int seed = atoi(argv[1]);
	srand(seed);
	if (!mkdtemp(strcpy(own, join(getenv("TMPDIR"), "XXXXXX")))) return 2;
	// The test makes all but the first of these links: one out of the home, and one into the checkout.
	strcpy(path, join(argv[2], (char *[]){".config/app", "deep/er/out", ".config/inward"}[seed % 3]));
	if (seed % 4 == 0) mkdir(strcpy(path, join(own, "app")), 0700), append(join(path, "config.json"));
	for (int step = rand() % 4; step > 0; step--) rename_route(step);

	char *file = join(path, "config.json"), *mine = join(own, "mine");
	switch (rand() % 11) {
	case 0: case 1: print(file); break;
	case 2: append(file); break;
	case 3: append(join(path, "new")); break;
	case 4: truncate(file, 0); break;
	case 5: unlinkat(open(path, O_PATH), "config.json", 0); break;
	case 6: rename(file, mine); break;
	case 7: append(mine), rename(mine, file); break;
	case 8: link(file, mine) == 0 ? append(mine) : append(file); break;
	case 9: chmod(file, 0400); break;
	case 10: symlink(file, mine), print(mine); break;
	}
	return 0;
}
