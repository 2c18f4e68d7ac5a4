/* Makes, uses and frees each kind of object N times and then 9 N times more, and the heap must not grow with that.
 * Usage: churn FOLDER N */
#include <malloc.h>
#include <unistd.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

/* Tables that are swept now and then may be at their emptiest when first measured. */
enum { SLACK = 48 << 10 };
static int other, serial, out, in;

static void use_and_free(MPI_Comm comm) {
    MPI_Request request;
    MPI_Sendrecv(&out, 1, MPI_INT, other, 0, &in, 1, MPI_INT, other, 0, comm, IGNORE);
    MPI_Barrier(comm);
    MPI_Iallreduce(&out, &in, 1, MPI_INT, MPI_SUM, comm, &request);
    MPI_Comm_free(&comm);
    MPI_Wait(&request, IGNORE);
}

static void named_communicator(void) {
    char name[32];
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    sprintf(name, "step %05d", serial++);
    MPI_Comm_set_name(comm, name);
    use_and_free(comm);
}

static void communicator_of_a_group(void) {
    char tag[32];
    MPI_Comm comm;
    MPI_Group group;
    MPI_Comm_group(WORLD, &group);
    sprintf(tag, "%d", serial++);
    MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    use_and_free(comm);
}

/* The request is started once its communicator and its datatype have been freed. */
static void persistent_request(void) {
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Request request;
    MPI_Comm_idup(WORLD, &comm, &request);
    MPI_Wait(&request, IGNORE);
    MPI_Type_vector(1, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    if (other) MPI_Send_init(&out, 1, type, other, 0, comm, &request);
    else MPI_Recv_init(&in, 1, type, other, 0, comm, &request);
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
    MPI_Start(&request);
    MPI_Wait(&request, IGNORE);
    MPI_Request_free(&request);
}

static void partitioned_request(void) {
    MPI_Request request;
    if (other) MPI_Psend_init(&out, 1, 1, MPI_INT, other, 0, WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(&in, 1, 1, MPI_INT, other, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (other) MPI_Pready(0, request);
    MPI_Wait(&request, IGNORE);
    MPI_Request_free(&request);
}

static void window(void) {
    MPI_Win win;
    MPI_Win_create(&in, sizeof in, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_fence(0, win);
    MPI_Put(&out, 1, MPI_INT, other, 0, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}

static void file(void) {
    MPI_File file;
    MPI_File_open(WORLD, "churn", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_write_ordered(file, &out, 1, MPI_INT, IGNORE);
    MPI_File_close(&file);
}

static long heap_after(void (*step)(void), int count) {
    for (int i = 0; i < count; i++) {
        step();
        MPI_Barrier(WORLD);
    }
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

#define CASE(name) {#name, name}

int main(int argc, char **argv) {
    const struct { const char *name; void (*step)(void); } cases[] = {
        CASE(named_communicator),  CASE(communicator_of_a_group), CASE(persistent_request),
        CASE(partitioned_request), CASE(window),                  CASE(file)};
    MPI_Init(&argc, &argv);
    CHECK(world_size() == 2 && argc == 3 && chdir(argv[1]) == 0);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    other = 1 - world_rank();
    int grew = 0;
    for (int i = 0, count = atoi(argv[2]); i < COUNT_OF(cases); i++) {
        long early = heap_after(cases[i].step, count), late = heap_after(cases[i].step, 9 * count);
        printf("%s: %ld bytes, then %ld more\n", cases[i].name, early, late - early);
        grew |= late - early > SLACK;
    }
    MPI_Finalize();
    return grew;
}
