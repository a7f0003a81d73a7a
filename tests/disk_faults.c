/* Preloaded by test_output.py. Before call number FAULT_AT of those that change a file, it does what FAULT says:
 * "kill" or "interrupt" the process, or "fail" the call if it is one that a full disk can fail. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool fails(bool needs_space) {
  static atomic_int calls;
  if (calls++ != atoi(getenv("FAULT_AT"))) return false;
  fputs("fault injected\n", stderr);
  if (strcmp(getenv("FAULT"), "fail") != 0) raise(strcmp(getenv("FAULT"), "kill") == 0 ? SIGKILL : SIGINT);
  errno = ENOSPC;
  return needs_space && strcmp(getenv("FAULT"), "fail") == 0;
}

#define WRAP(needs_space, name, ...) \
  (fails(needs_space) ? -1 : ((__typeof__(&name))dlsym(RTLD_NEXT, #name))(__VA_ARGS__))

int fallocate(int file, int mode, off_t offset, off_t size) { return WRAP(true, fallocate, file, mode, offset, size); }
ssize_t pwrite(int file, const void* bytes, size_t size, off_t at) { return WRAP(true, pwrite, file, bytes, size, at); }
int link(const char* from, const char* to) { return WRAP(true, link, from, to); }
int linkat(int a, const char* from, int b, const char* to, int how) { return WRAP(true, linkat, a, from, b, to, how); }
int rename(const char* from, const char* to) { return WRAP(true, rename, from, to); }
int unlink(const char* path) { return WRAP(false, unlink, path); }
