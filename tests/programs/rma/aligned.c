/* The hint for alignment holds for every kind of allocated window, far above a page. Only rank 1 gives the largest. */
#include "check.h"

enum { LEN = 5000 };
enum { ALLOCATED, APART, ADJACENT };

int main(void) {
    MPI_Init(NULL, NULL);
    int rank = world_rank(), size = world_size(), unit;
    for (uintptr_t alignment = 1 << 13; alignment <= 1 << 30; alignment <<= 8) {
        for (int kind = ALLOCATED; kind <= ADJACENT; kind++) {
            char text[32], *base, *part, *first = NULL;
            MPI_Info info;
            MPI_Win win;
            MPI_Aint len;
            sprintf(text, "%zu", rank == 1 ? alignment : alignment / 2);
            MPI_Info_create(&info);
            MPI_Info_set(info, "mpi_minimum_memory_alignment", text);
            MPI_Info_set(info, "alloc_shared_noncontig", kind == APART ? "true" : "false");
            (kind == ALLOCATED ? MPI_Win_allocate : MPI_Win_allocate_shared)(LEN, 1, info, MPI_COMM_WORLD, &base, &win);
            MPI_Win_fence(0, win);
            memset(base, rank + 1, LEN);
            MPI_Win_fence(0, win);
            for (int owner = 0; owner < size; owner++) {
                MPI_Win_shared_query(win, owner, &len, &unit, &part);
                if (owner == 0) first = part;
                CHECK(len == LEN && part[0] == owner + 1 && part[LEN - 1] == owner + 1);
                CHECK(kind == ADJACENT && owner > 0 ? part == first + owner * LEN : (uintptr_t)part % alignment == 0);
                CHECK(owner != rank || part == base);
            }
            MPI_Win_free(&win);
            MPI_Info_free(&info);
        }
    }
    return MPI_Finalize();
}
