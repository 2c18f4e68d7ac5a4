/* Generalised requests: the order of their callbacks, their errors, and completion from a thread. */
#include "check.h"
#include <pthread.h>
#include <unistd.h>

static char calls[16];
static int query_result;

static int query(void *state, MPI_Status *status) {
    strcat(state, "q");
    status->MPI_SOURCE = 3;
    status->MPI_TAG = 4;
    MPI_Status_set_elements(status, MPI_INT, 5);
    MPI_Status_set_cancelled(status, strchr(state, 'c') != NULL);
    return query_result;
}

static int release(void *state) { return strcat(state, "f"), MPI_SUCCESS; }
static int cancel(void *state, int complete) { return strcat(state, complete ? "C" : "c"), MPI_SUCCESS; }

static MPI_Request start(void) {
    MPI_Request request;
    calls[0] = 0;
    MPI_Grequest_start(query, release, cancel, calls, &request);
    return request;
}

static void *complete_later(void *request) {
    usleep(50000);
    MPI_Grequest_complete(request);
    return NULL;
}

int main(void) {
    int flag, count;
    MPI_Status status;
    pthread_t thread;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &flag);
    return_errors();
    MPI_Request request = start(), copy;
    MPI_Test(&request, &flag, &status);
    CHECK(!flag && !calls[0]);
    pthread_create(&thread, NULL, complete_later, request);
    MPI_Wait(&request, &status);
    pthread_join(thread, NULL);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(!strcmp(calls, "qf") && status.MPI_SOURCE == 3 && status.MPI_TAG == 4 && count == 5);

    request = start();
    MPI_Cancel(&request);
    MPI_Grequest_complete(request);
    MPI_Cancel(&request);
    MPI_Request_get_status(request, &flag, &status);
    MPI_Test_cancelled(&status, &flag);
    MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
    CHECK(flag && !strcmp(calls, "cCqqf"));

    /* The later of freeing and completing releases it. */
    copy = request = start();
    MPI_Request_free(&request);
    CHECK(!calls[0]);
    CHECK_EQ(MPI_Grequest_complete(copy), MPI_SUCCESS);
    CHECK(!strcmp(calls, "f"));
    request = start();
    MPI_Grequest_complete(request);
    MPI_Request_free(&request);
    CHECK(!strcmp(calls, "f"));

    query_result = MPI_ERR_IO;
    request = start();
    MPI_Grequest_complete(request);
    CHECK_ERROR(MPI_Grequest_complete(request), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Wait(&request, &status), MPI_ERR_IO);
    CHECK(!strcmp(calls, "qf"));
    CHECK_ERROR(MPI_Grequest_complete(MPI_REQUEST_NULL), MPI_ERR_REQUEST);
    return MPI_Finalize();
}
