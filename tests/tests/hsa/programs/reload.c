/* Opens, uses and closes a plug-in 1,000 times. After rounds 100 and 1,000 it prints the process's
 * threads, descriptors, mappings and bytes of heap. */
#include <dirent.h>
#include <dlfcn.h>
#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

static int entries(const char *path) {
  int count = 0;
  DIR *folder = opendir(path);
  while (readdir(folder)) count++;
  return closedir(folder), count;
}

static int lines(const char *path) {
  int count = 0;
  FILE *file = fopen(path, "r");
  for (int c; (c = getc(file)) != EOF;) count += c == '\n';
  return fclose(file), count;
}

int main(int argc, char **argv) {
  for (int round = 1; argc == 2 && round <= 1000; round++) {
    void *plugin = dlopen(argv[1], RTLD_NOW);
    if (!plugin) return fprintf(stderr, "%s\n", dlerror()), 1;
    int (*work)(int) = dlsym(plugin, "work");
    if (work(round) || dlclose(plugin)) return fprintf(stderr, "round %d failed\n", round), 1;
    if (round != 100 && round != 1000) continue;
    usleep(100000); /* A thread that has been joined may stay listed for a moment. */
    struct mallinfo2 heap = mallinfo2();
    printf("%d %d %d %zu\n", entries("/proc/self/task"), entries("/proc/self/fd"), lines("/proc/self/maps"),
           heap.uordblks + heap.hblkhd);
  }
}
