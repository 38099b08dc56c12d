// Looks up localhost as Node does. For that, musl connects a UDP socket to a port of loopback and sends nothing.
#include <netdb.h>
#include <stdio.h>

int main(void) {
	struct addrinfo hints = {.ai_flags = AI_ADDRCONFIG, .ai_socktype = SOCK_STREAM}, *found;
	int error = getaddrinfo("localhost", NULL, &hints, &found);
	puts(error ? gai_strerror(error) : "resolved");
	return error != 0;
}
