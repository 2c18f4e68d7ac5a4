/* Rank R sends R + 1 messages of 1 KiB to the next, and rank 0 then keeps the others waiting. */
#include "twins.h"

static void pattern(void) {
    static char bytes[1024];
    MPI_Comm named;
    MPI_Comm_dup(WORLD, &named);
    MPI_Comm_set_name(named, "<script>alert('&')</script>");
    if (rank == 0) MPI_Send(bytes, sizeof bytes, MPI_CHAR, next, 0, named);
    for (int i = 0; i <= previous; i++) MPI_Recv(bytes, sizeof bytes, MPI_CHAR, previous, 0, named, IGNORE);
    for (int i = 0; rank != 0 && i <= rank; i++) MPI_Send(bytes, sizeof bytes, MPI_CHAR, next, 0, named);
    MPI_Comm_free(&named);
    if (rank == 0) usleep(300000);
}

int main(int argc, char **argv) { return run_case(argc, argv, (struct twins[]){CASE(pattern), {0}}); }
