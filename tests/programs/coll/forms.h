/* Calls a collective in whichever form is under test. With -DLARGE, all are the large-count forms. */
#ifndef FORMS_H
#define FORMS_H

#include "check.h"

#ifdef LARGE
typedef MPI_Count Count;
typedef MPI_Aint Displ;
#define SIZED(function) function##_c
#else
typedef int Count;
typedef int Displ;
#define SIZED(function) function
#endif

static enum { BLOCKING, NONBLOCKING, PERSISTENT, FORMS } form;
static MPI_Request request;

static inline int wait_for(int code) { return code ? code : MPI_Wait(&request, MPI_STATUS_IGNORE); }

static inline int start_once(int code) {
    if (code) return code;
    code = wait_for(MPI_Start(&request));
    MPI_Request_free(&request);
    return code;
}

/* As in RUN(Bcast, Ibcast, buffer, count, type, root, comm). Gives the error code. */
#define RUN(Name, Iname, ...)                                                  \
    (form == BLOCKING      ? SIZED(MPI_##Name)(__VA_ARGS__)                    \
     : form == NONBLOCKING ? wait_for(SIZED(MPI_##Iname)(__VA_ARGS__, &request)) \
                           : start_once(SIZED(MPI_##Name##_init)(__VA_ARGS__, MPI_INFO_NULL, &request)))

static inline int barrier(MPI_Comm comm) {
    return form == BLOCKING      ? MPI_Barrier(comm)
           : form == NONBLOCKING ? wait_for(MPI_Ibarrier(comm, &request))
                                 : start_once(MPI_Barrier_init(comm, MPI_INFO_NULL, &request));
}

#endif
