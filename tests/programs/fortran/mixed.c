/* The C half of mixed.f. */
#include "check.h"

static int target;

void set_in_c_(const int32_t *key, MPI_Aint *address) {
    MPI_Comm_set_attr(MPI_COMM_WORLD, *key, &target);
    *address = (MPI_Aint)&target;
}

/* The values of the three keys were set by C, by MPI_ATTR_PUT and by MPI_COMM_SET_ATTR. */
void read_in_c_(const int32_t *handle, const int32_t keys[3]) {
    void *values[3];
    for (int i = 0, found; i < 3; i++) {
        MPI_Comm_get_attr(MPI_Comm_f2c(*handle), keys[i], &values[i], &found);
        CHECK(found);
    }
    CHECK(values[0] == &target);
    CHECK_EQ(*(int *)values[1], -7);
    CHECK_EQ(*(MPI_Aint *)values[2], ((MPI_Aint)1 << 40) + 9);
}

void check_statuses_(const MPI_Fint *received, const MPI_Fint *ignored, const MPI_Fint *all_ignored) {
    MPI_Status status;
    int count;
    MPI_Status_f2c(received, &status);
    MPI_Get_count(&status, MPI_INTEGER, &count);
    CHECK_EQ(count, 3);
    CHECK_EQ(status.MPI_TAG, 11);
    CHECK(ignored == MPI_F_STATUS_IGNORE && all_ignored == MPI_F_STATUSES_IGNORE);
}

static int barriers;

int MPI_Barrier(MPI_Comm comm) {
    barriers++;
    return PMPI_Barrier(comm);
}

int32_t barriers_in_c_(void) {
    return barriers;
}
