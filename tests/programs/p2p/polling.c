/* ranks: 2. A rank that repeats one call, which itself never has to wait, still serves the other.
 * Usage: polling FOLDER. */
#include "p2p.h"
#include <unistd.h>

static MPI_File file;

static void test_null(void) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Test(&request, &(int){0}, MPI_STATUS_IGNORE);
}
static void test_any_of_none(void) { MPI_Testany(0, NULL, &(int){0}, &(int){0}, MPI_STATUS_IGNORE); }
static void probe_found(void) { MPI_Iprobe(0, 1, WORLD, &(int){0}, MPI_STATUS_IGNORE); }
static void barrier_alone(void) { MPI_Barrier(MPI_COMM_SELF); }
static void file_size(void) { MPI_File_get_size(file, &(MPI_Offset){0}); }
static void file_position(void) { MPI_File_get_position_shared(file, &(MPI_Offset){0}); }
static void read_at(void) { MPI_File_read_at(file, 0, &(char){0}, 1, MPI_CHAR, MPI_STATUS_IGNORE); }
static void read_shared(void) { MPI_File_read_shared(file, &(char){0}, 1, MPI_CHAR, MPI_STATUS_IGNORE); }

int main(int argc, char **argv) {
    void (*const polls[])(void) = {test_null, test_any_of_none, probe_found, barrier_alone,
                                   file_size, file_position,    read_at,     read_shared};
    start();
    CHECK(chdir(argv[1]) == 0);
    CHECK(!MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 0, 1, WORLD);
    for (int i = 0; i < COUNT_OF(polls); i++) {
        MPI_Request request;
        if (rank == 0) {
            MPI_Irecv(NULL, 0, MPI_INT, 1, 0, WORLD, &request);
            while (unlink("served") != 0) polls[i]();
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        } else {
            usleep(20000);
            MPI_Ssend(NULL, 0, MPI_INT, 0, 0, WORLD);
            file_position();
            fclose(fopen("served", "w"));
        }
        MPI_Barrier(WORLD);
    }
    if (rank == 0) MPI_Recv(NULL, 0, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    return MPI_Finalize();
}
