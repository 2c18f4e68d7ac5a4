/* ranks: 4. What each call gives after the last rank has died holding a lock, and after a revocation.
 * Usage: interface FILE */
#include "failures.h"

enum { DEAD = 3, LONG = 1 << 20 };
static const int FAILED = MPIX_ERR_PROC_FAILED, REVOKED = MPIX_ERR_REVOKED;
static MPI_Comm comm, three, inter;
static int rank, word;
static char block[LONG];

/* Gives the rank in the world of the group's one member, or -1 if it has none. */
static int only_member(MPI_Group group) {
    MPI_Group world;
    int size, first = 0, member = -1;
    MPI_Group_size(group, &size);
    CHECK(size < 2);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_translate_ranks(group, size, &first, world, &member);
    return member;
}

static void messages_with_the_dead_fail(void) {
    MPI_Request request;
    MPI_Status status;
    MPI_Message message;
    CHECK_ERROR(MPI_Recv(&word, 1, MPI_INT, DEAD, 0, comm, &status), FAILED);
    CHECK_ERROR(MPI_Ssend(&word, 1, MPI_INT, DEAD, 0, comm), FAILED);
    CHECK_ERROR(MPI_Send(block, LONG, MPI_CHAR, DEAD, 0, comm), FAILED);
    CHECK_ERROR(MPI_Probe(DEAD, 0, comm, &status), FAILED);
    CHECK_ERROR(MPI_Mprobe(DEAD, 0, comm, &message, &status), FAILED);
    CHECK_ERROR(MPI_Sendrecv_replace(&word, 1, MPI_INT, DEAD, 0, DEAD, 0, comm, &status), FAILED);
    CHECK_ERROR(MPI_Isendrecv(block, LONG, MPI_CHAR, DEAD, 0, &word, 1, MPI_INT, DEAD, 0, comm, &request), MPI_SUCCESS);
    CHECK_ERROR(MPI_Wait(&request, &status), FAILED);
    CHECK_ERROR(MPI_Isendrecv(block, LONG, MPI_CHAR, DEAD, 0, &word, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &request), MPI_SUCCESS);
    CHECK_ERROR(MPI_Wait(&request, &status), FAILED);
    CHECK_ERROR(MPI_Irecv(&word, 1, MPI_INT, DEAD, 0, comm, &request), MPI_SUCCESS);
    CHECK_ERROR(MPI_Waitall(1, &request, &status), MPI_ERR_IN_STATUS);
    CHECK_ERROR(status.MPI_ERROR, FAILED);
    CHECK(request == MPI_REQUEST_NULL);
}

static void collectives_fail(void) {
    MPI_Request request;
    MPI_Comm copy;
    CHECK_ERROR(MPI_Barrier(comm), FAILED);
    CHECK_ERROR(MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, comm), FAILED);
    CHECK_ERROR(MPI_Ibcast(&word, 1, MPI_INT, DEAD, comm, &request), MPI_SUCCESS);
    CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), FAILED);
    CHECK_ERROR(MPI_Comm_split(comm, 0, 0, &copy), FAILED);
    CHECK(copy == MPI_COMM_NULL);
    CHECK_ERROR(MPI_Barrier(inter), FAILED);
    CHECK_ERROR(MPI_Barrier(three), MPI_SUCCESS);
}

static void wildcards_wait_for_an_acknowledgement(void) {
    MPI_Request request;
    MPI_Status status;
    MPI_Group group;
    int count = -1, flag = 7 - (1 << rank) + 8;
    CHECK_ERROR(MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 1, comm, &status), FAILED);
    CHECK_ERROR(MPI_Probe(MPI_ANY_SOURCE, 1, comm, &status), FAILED);
    MPI_Irecv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 1, comm, &request);
    CHECK_ERROR(MPI_Wait(&request, &status), MPIX_ERR_PROC_FAILED_PENDING);
    CHECK_ERROR(MPIX_Comm_agree(comm, &flag), FAILED);
    CHECK_EQ(flag, 8);

    MPIX_Comm_get_failed(comm, &group);
    CHECK_EQ(only_member(group), DEAD);
    MPIX_Comm_ack_failed(comm, 0, &count);
    MPIX_Comm_failure_get_acked(comm, &group);
    CHECK(count == 0 && only_member(group) == -1);
    rank == 0 ? MPIX_Comm_failure_ack(comm) : MPIX_Comm_ack_failed(comm, 5, &count);
    MPIX_Comm_ack_failed(comm, 0, &count);
    MPIX_Comm_failure_get_acked(comm, &group);
    CHECK(count == 1 && only_member(group) == DEAD);
    CHECK_ERROR(MPIX_Comm_ack_failed(comm, -1, &count), MPI_ERR_ARG);

    CHECK_ERROR(MPI_Send(&rank, 1, MPI_INT, (rank + 1) % 3, 1, comm), MPI_SUCCESS);
    CHECK_ERROR(MPI_Wait(&request, &status), MPI_SUCCESS);
    CHECK(word == (rank + 2) % 3 && status.MPI_SOURCE == word);
    flag = rank + 4;
    MPIX_Comm_iagree(comm, &flag, &request);
    CHECK_ERROR(MPI_Wait(&request, &status), MPI_SUCCESS);
    CHECK_EQ(flag, 4);
}

static void an_intercommunicator_shrinks(void) {
    int flag = rank < 2 ? 3 - rank : 12, remote;
    CHECK_ERROR(MPIX_Comm_agree(inter, &flag), FAILED);
    CHECK_EQ(flag, rank < 2 ? 12 : 2);
    shrink(&inter);
    MPI_Comm_remote_size(inter, &remote);
    CHECK(remote == (rank < 2 ? 1 : 2) && size_of(inter) == 3 - remote);
    CHECK_ERROR(MPI_Barrier(inter), MPI_SUCCESS);
}

static void a_revocation_ends_every_wait(void) {
    MPI_Request requests[2];
    MPI_Comm same;
    int flag;
    MPIX_Comm_is_revoked(three, &flag);
    CHECK(!flag && all_agree(three, 1));
    if (rank == 0) CHECK_ERROR(MPIX_Comm_revoke(three), MPI_SUCCESS);
    if (rank == 1) CHECK_ERROR(MPI_Ssend(block, LONG, MPI_CHAR, 2, 0, three), REVOKED);
    CHECK_ERROR(MPI_Barrier(three), REVOKED);
    CHECK_ERROR(MPI_Send(&word, 1, MPI_INT, (rank + 1) % 3, 0, three), REVOKED);
    MPIX_Comm_is_revoked(three, &flag);
    CHECK(flag);

#ifdef OMPI_MAJOR_VERSION
    /* Open MPI 5.0 does not export the nonblocking form. */
    MPIX_Comm_shrink(three, &same), requests[0] = MPI_REQUEST_NULL;
#else
    MPIX_Comm_ishrink(three, &same, &requests[0]);
#endif
    MPIX_Comm_iagree(three, &flag, &requests[1]);
    CHECK_ERROR(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
    CHECK(size_of(same) == 3 && rank_in(same) == rank);
    CHECK_ERROR(MPI_Barrier(same), MPI_SUCCESS);
}

int main(int argc, char **argv) {
    MPI_Comm half;
    MPI_Win win;
    MPI_File file;
    int *is_tolerant, found, *base;
    MPI_Init(&argc, &argv);
    return_errors();
    rank = world_rank();
#ifdef MPIX_FT
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPIX_FT, &is_tolerant, &found);
    CHECK(found && *is_tolerant == 1);
#endif
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_split(comm, rank == DEAD, 0, &three);
    MPI_Comm_split(comm, rank / 2, 0, &half);
    MPI_Intercomm_create(half, 0, comm, rank < 2 ? 2 : 0, 9, &inter);
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, comm, &base, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_File_open(comm, argv[1], MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file), MPI_SUCCESS);
    if (rank == DEAD) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Get(&word, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
        MPI_Win_flush(0, win);
    }
    all_agree(comm, 1);
    if (rank == DEAD) raise(SIGKILL);

    int code = MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    if (code == MPI_SUCCESS) code = MPI_Get(&word, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
    if (code == MPI_SUCCESS) code = MPI_Win_unlock(0, win);
    CHECK_ERROR(code, FAILED);
    MPI_Win_free(&win);
    CHECK(win == MPI_WIN_NULL);
    CHECK_ERROR(MPI_File_write_at_all(file, rank, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE), FAILED);
    CHECK_ERROR(MPI_File_write_at(file, rank, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPI_File_close(&file);
    CHECK(file == MPI_FILE_NULL);

    messages_with_the_dead_fail();
    collectives_fail();
    wildcards_wait_for_an_acknowledgement();
    an_intercommunicator_shrinks();
    a_revocation_ends_every_wait();
    if (rank == 0) puts("done");
    return MPI_Finalize();
}
