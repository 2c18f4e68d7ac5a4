/* Each rank writes the square of its number to one dataset, and the first prints them all. */
#include <hdf5.h>
#include <stdio.h>

int main(int argc, char **argv) {
    int rank, ranks, squares[64];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    hsize_t all = ranks, place = rank, one = 1;
    int square = rank * rank;

    hid_t access = H5Pcreate(H5P_FILE_ACCESS), together = H5Pcreate(H5P_DATASET_XFER);
    H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
    H5Pset_dxpl_mpio(together, H5FD_MPIO_COLLECTIVE);
    hid_t file = H5Fcreate("squares.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access), space = H5Screate_simple(1, &all, NULL);
    hid_t set = H5Dcreate2(file, "squares", H5T_NATIVE_INT, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, &place, NULL, &one, NULL);
    if (H5Dwrite(set, H5T_NATIVE_INT, H5Screate_simple(1, &one, NULL), space, together, &square) < 0) return 1;
    if (H5Fflush(file, H5F_SCOPE_GLOBAL) < 0) return 1;
    if (H5Dread(set, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, together, squares) < 0) return 1;
    for (int i = 0; rank == 0 && i < ranks; i++) printf("%d%c", squares[i], i + 1 < ranks ? ' ' : '\n');
    H5Dclose(set);
    H5Fclose(file);
    H5Pclose(access);
    return MPI_Finalize();
}
