/* Preloaded into ScaLAPACK's test programs.
 *
 * In ScaLAPACK 2.2.1, P?LACON reads its result EST before anything has set it. Ranks then branch on what their stacks
 * held, make different calls and deadlock. These wrappers set it to zero when an estimate starts, which KASE = 0 marks.
 */
#define _GNU_SOURCE
#include <dlfcn.h>

#define VECTORS int *n, void *v, int *iv, int *jv, int *descv, void *x, int *ix, int *jx, int *descx
#define PASS_VECTORS n, v, iv, jv, descv, x, ix, jx, descx

#define WRAP(name, parameters, arguments)                                                                              \
    void name parameters {                                                                                             \
        void(*wrapped) parameters = dlsym(RTLD_NEXT, #name);                                                           \
        if (*kase == 0)                                                                                                \
            *est = 0;                                                                                                  \
        wrapped arguments;                                                                                             \
    }

WRAP(pslacon_, (VECTORS, int *isgn, float *est, int *kase), (PASS_VECTORS, isgn, est, kase))
WRAP(pdlacon_, (VECTORS, int *isgn, double *est, int *kase), (PASS_VECTORS, isgn, est, kase))
WRAP(pclacon_, (VECTORS, float *est, int *kase), (PASS_VECTORS, est, kase))
WRAP(pzlacon_, (VECTORS, double *est, int *kase), (PASS_VECTORS, est, kase))
