/* The C library, as far as llama.cpp's device code uses it. The simulator provides the functions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define assert(condition) ((void)0)
#define static_assert _Static_assert

typedef struct FILE FILE;
int snprintf(char *, size_t, const char *, ...);
void *malloc(size_t), *calloc(size_t, size_t), *memalign(size_t, size_t), free(void *);
int posix_memalign(void **, size_t, size_t), abs(int), memcmp(const void *, const void *, size_t), strcmp(const char *, const char *);
void *memcpy(void *, const void *, size_t), *memmove(void *, const void *, size_t), *memset(void *, int, size_t);
_Noreturn void abort(void);

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define M_PI 3.14159265358979323846
#define M_LOG2E 1.44269504088896340736
#define M_LN2 0.69314718055994530942
#define isnan __builtin_isnan
#define signbit __builtin_signbit
#define isinf __builtin_isinf
#define isfinite __builtin_isfinite
float expf(float), exp2f(float), logf(float), log2f(float), log1pf(float), sinf(float), cosf(float), tanhf(float), sqrtf(float),
    floorf(float), ceilf(float), roundf(float), fabsf(float), erff(float), powf(float, float), fmaxf(float, float),
    fminf(float, float), fmodf(float, float), ldexpf(float, int), frexpf(float, int *);
double floor(double), log2(double), sqrt(double);
