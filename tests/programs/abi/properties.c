/* ranks: 1. What the library says of its ABI agrees with its datatypes. */
#include "check.h"

static void check_size(MPI_Info info, const char *key, MPI_Datatype type) {
    char text[16];
    int room = sizeof text, found, size;
    MPI_Info_get_string(info, key, &room, text, &found);
    MPI_Type_size(type, &size);
    CHECK(found);
    CHECK_EQ(atoi(text), size);
}

int main(void) {
    MPI_Info c, fortran;
    MPI_Abi_get_info(&c);
    MPI_Abi_get_fortran_info(&fortran);
    MPI_Init(NULL, NULL);
    return_errors();
    check_size(c, "mpi_aint_size", MPI_AINT);
    check_size(c, "mpi_count_size", MPI_COUNT);
    check_size(c, "mpi_offset_size", MPI_OFFSET);
    check_size(fortran, "mpi_logical_size", MPI_LOGICAL);
    check_size(fortran, "mpi_integer_size", MPI_INTEGER);
    check_size(fortran, "mpi_real_size", MPI_REAL);
    check_size(fortran, "mpi_double_precision_size", MPI_DOUBLE_PRECISION);

    int16_t truth[2] = {-1, -1}, falsehood[2] = {-1, -1};
    int is_set = 0;
    MPI_Abi_get_fortran_booleans(2, truth, falsehood, &is_set);
    CHECK(is_set && truth[0] == 1 && falsehood[0] == 0 && truth[1] == -1 && falsehood[1] == -1);
    CHECK_ERROR(MPI_Abi_get_fortran_booleans(3, truth, falsehood, &is_set), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Abi_get_fortran_booleans(2, NULL, falsehood, &is_set), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Abi_set_fortran_booleans(2, truth, falsehood), MPI_ERR_ABI);
    CHECK_ERROR(MPI_Abi_set_fortran_info(fortran), MPI_ERR_ABI);
    MPI_Info_free(&c);
    MPI_Info_free(&fortran);
    return MPI_Finalize();
}
