/* ranks: 1. Handles and statuses survive the trip to integers and back. */
#include "check.h"

#define ROUND_TRIP(Kind, handle)                                                  \
    CHECK(MPI_##Kind##_fromint(MPI_##Kind##_toint(handle)) == (handle) &&         \
          MPI_##Kind##_f2c(MPI_##Kind##_c2f(handle)) == (handle) &&               \
          MPI_##Kind##_toint(handle) == (intptr_t)(handle))

_Static_assert(sizeof(MPI_Status) == 32 && sizeof(MPI_F08_status) == 32, "the ABI's status");
_Static_assert(MPI_F_STATUS_SIZE * sizeof(MPI_Fint) == sizeof(MPI_Status), "the ABI's Fortran status");

int main(void) {
    MPI_Request request;
    int in[5], out[3] = {0}, count;
    MPI_Init(NULL, NULL);
    MPI_Irecv(in, 5, MPI_INT, 0, 42, MPI_COMM_WORLD, &request);
    ROUND_TRIP(Request, request);
    ROUND_TRIP(Comm, MPI_COMM_WORLD);
    ROUND_TRIP(Errhandler, MPI_ERRORS_RETURN);
    ROUND_TRIP(File, MPI_FILE_NULL);
    ROUND_TRIP(Group, MPI_GROUP_EMPTY);
    ROUND_TRIP(Info, MPI_INFO_ENV);
    ROUND_TRIP(Message, MPI_MESSAGE_NO_PROC);
    ROUND_TRIP(Op, MPI_SUM);
    ROUND_TRIP(Session, MPI_SESSION_NULL);
    ROUND_TRIP(Type, MPI_INT);
    ROUND_TRIP(Win, MPI_WIN_NULL);

    MPI_Status status, back[2];
    MPI_Fint f[2][MPI_F_STATUS_SIZE];
    MPI_F08_status f08[2];
    MPI_Send(out, 3, MPI_INT, 0, 42, MPI_COMM_WORLD);
    MPI_Wait(&request, &status);
    MPI_Status_c2f(&status, f[0]);
    MPI_Status_f2f08(f[0], &f08[0]);
    MPI_Status_f082c(&f08[0], &back[0]);
    MPI_Status_c2f08(&status, &f08[1]);
    MPI_Status_f082f(&f08[1], f[1]);
    MPI_Status_f2c(f[1], &back[1]);
    for (int i = 0; i < 2; i++) {
        MPI_Get_count(&back[i], MPI_INT, &count);
        CHECK(f[i][MPI_F_TAG] == 42 && f08[i].MPI_TAG == 42 && back[i].MPI_TAG == 42 && count == 3);
    }
    return MPI_Finalize();
}
