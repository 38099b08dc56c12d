// Prints its argument as the guest program does. A Go program takes far longer to start under an emulator.
#include <stdio.h>

int main(int argc, char **argv) { return argc != 2 || printf("[\"%s\"]\n", argv[1]) < 0; }
