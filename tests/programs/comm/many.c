/* 100,000 live communicators, each with an attribute. */
#include "members.h"

enum { COUNT = 100000 };
static MPI_Comm comms[COUNT];

int main(void) {
    MPI_Init(NULL, NULL);
    int key, found;
    void *value;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    for (int i = 0; i < COUNT; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        MPI_Comm_set_attr(comms[i], key, &comms[i]);
    }
    for (int i = 0; i < COUNT; i++) {
        MPI_Comm_get_attr(comms[i], key, &value, &found);
        CHECK(found && value == &comms[i]);
        if (i % 100 == 0) use_and_free(comms[i]);
        else MPI_Comm_free(&comms[i]);
    }
    return MPI_Finalize();
}
