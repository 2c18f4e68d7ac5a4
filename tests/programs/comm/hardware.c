/* Prints who shares each hardware resource that an argument names. "?" stands for an unguided split. */
#include "check.h"

static void show(MPI_Comm comm) {
    int first = -1, firsts[64], me = world_rank();
    if (comm != MPI_COMM_NULL) MPI_Allreduce(&me, &first, 1, MPI_INT, MPI_MIN, comm);
    MPI_Gather(&first, 1, MPI_INT, firsts, 1, MPI_INT, 0, MPI_COMM_WORLD);
    for (int rank = 0; me == 0 && rank < world_size(); rank++) putchar(firsts[rank] < 0 ? '-' : 'a' + firsts[rank]);
}

static const char *value(MPI_Info info, const char *key) {
    static char text[MPI_MAX_INFO_VAL];
    int length = sizeof text, found;
    MPI_Info_get_string(info, key, &length, text, &found);
    MPI_Info_free(&info);
    return found ? text : "none";
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm whole = MPI_COMM_WORLD, part;
    for (int i = 1; i < argc; i++) {
        MPI_Info info;
        MPI_Info_create(&info);
        if (strcmp(argv[i], "?")) {
            MPI_Info_set(info, "mpi_hw_resource_type", argv[i]);
            MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &part);
        } else {
            /* Each goes on from the one before. */
            if (whole != MPI_COMM_NULL) MPI_Comm_split_type(whole, MPI_COMM_TYPE_HW_UNGUIDED, 0, info, &whole);
            part = whole;
            MPI_Info told;
            MPI_Info_dup(info, &told);
            CHECK_EQ(!strncmp(value(told, "mpi_hw_resource_type"), "ferry://", 8), part != MPI_COMM_NULL);
        }
        MPI_Info_free(&info);
        show(part);
        if (part != MPI_COMM_NULL) {
            char name[MPI_MAX_INFO_VAL];
            MPI_Comm_get_info(part, &info);
            strcpy(name, value(info, "mpi_hw_resource_type"));
            MPI_Get_hw_resource_info(&info);
            CHECK(!strcmp(value(info, name), "true"));
            if (world_rank() == 0) printf(" %s", name);
        }
        if (world_rank() == 0) puts("");
    }
    /* A process that stays out must hold nobody up. */
    int kind = world_rank() ? MPI_COMM_TYPE_HW_UNGUIDED : MPI_UNDEFINED;
    MPI_Comm_split_type(MPI_COMM_WORLD, kind, 0, MPI_INFO_NULL, &part);
    CHECK(world_rank() || part == MPI_COMM_NULL);
    return MPI_Finalize();
}
