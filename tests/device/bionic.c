/* The one function of Android's C library that glibc lacks. The others make this library need theirs. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

void *const needed[] = {(void *)dlopen, (void *)pthread_create};

void __libc_init(const long *arguments, void (*unused)(void), int (*main)(void), void *const *lists) {
    const char *const *words = (const char *const *)arguments;
    if (unused || arguments[0] != 1 || words[1][0] != '/' || words[2] || lists[2])
        abort();
    exit(main());
}
