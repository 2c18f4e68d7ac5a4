/* ranks: any. What a program can ask before, during and after MPI. Prints the library's version. */
#include "check.h"
#include <unistd.h>

static void at_any_time(int initialized, int finalized) {
    static char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int major, minor, flag, length;
    MPI_Initialized(&flag);
    CHECK_EQ(flag, initialized);
    MPI_Finalized(&flag);
    CHECK_EQ(flag, finalized);
    MPI_Get_version(&major, &minor);
    CHECK(major == MPI_VERSION && minor == MPI_SUBVERSION);
    MPI_Abi_get_version(&major, &minor);
    CHECK(major == MPI_ABI_VERSION && minor == MPI_ABI_SUBVERSION);
    MPI_Get_library_version(text, &length);
    CHECK_EQ(length, strlen(text));
    if (finalized) puts(text);
    for (int class = MPI_SUCCESS; class <= MPI_ERR_ABI; class++) {
        CHECK_ERROR(class, class);
        MPI_Error_string(class, text, &length);
        CHECK(length > 0 && length < MPI_MAX_ERROR_STRING && length == (int)strlen(text));
    }
}

static void clocks(void) {
    double before = MPI_Wtime();
    usleep(10000);
    CHECK(MPI_Wtime() - before >= 0.01);
    CHECK(MPI_Wtick() > 0 && MPI_Wtick() <= 0.01);
}

static void memory(void) {
    char *block;
    for (MPI_Aint bytes = 0; bytes < 1 << 24; bytes = 100 * bytes + 1) {
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, &block);
        CHECK((uintptr_t)block % 16 == 0);
        memset(block, 1, bytes);
        MPI_Free_mem(block);
    }
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536");
    MPI_Alloc_mem(1, info, &block);
    CHECK((uintptr_t)block % 65536 == 0);
    MPI_Free_mem(block);
    MPI_Info_free(&info);

    return_errors();
    CHECK_ERROR(MPI_Alloc_mem(INTPTR_MAX / 2, MPI_INFO_NULL, &block), MPI_ERR_NO_MEM);
    CHECK(MPI_Alloc_mem(-1, MPI_INFO_NULL, &block) != MPI_SUCCESS);
    CHECK_ERROR(MPI_Free_mem(block), MPI_ERR_BASE);
    CHECK_ERROR(MPI_Free_mem(&block), MPI_ERR_BASE);
}

int main(int argc, char **argv) {
    const int levels[] = {MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE};
    int required = levels[argc > 1 ? atoi(argv[1]) : 0], provided, flag, length;
    char name[MPI_MAX_PROCESSOR_NAME], host[MPI_MAX_PROCESSOR_NAME];
    at_any_time(0, 0);
    MPI_Init_thread(&argc, &argv, required, &provided);
    at_any_time(1, 0);
    CHECK_EQ(provided, required);
    MPI_Query_thread(&provided);
    CHECK_EQ(provided, required);
    MPI_Is_thread_main(&flag);
    CHECK(flag);
    MPI_Get_processor_name(name, &length);
    gethostname(host, sizeof host);
    CHECK(!strcmp(name, host) && length == (int)strlen(host));
    printf("rank %d of %d\n", world_rank(), world_size());
    CHECK_EQ(MPI_Pcontrol(1, "anything", 2.0), MPI_SUCCESS);
    clocks();
    memory();
    MPI_Finalize();
    at_any_time(1, 1);
    return 0;
}
