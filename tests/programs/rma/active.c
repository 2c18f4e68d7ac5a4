/* Fences and MPI_Win_post epochs in which some rank is often late, so that the others go to sleep. */
#include "windows.h"
#include <unistd.h>

int main(int argc, char **argv) {
    MPI_Group all, others;
    MPI_Init(&argc, &argv);
    int rank = world_rank(), size = world_size();
    MPI_Comm_group(WORLD, &all);
    MPI_Group_excl(all, 1, &rank, &others);
    for (flavor = 0; flavor < FLAVORS; flavor++) {
        make_window(size, MPI_INFO_NULL);
        for (long round = 1; round <= 120; round++) {
            int is_late = round % size == rank && round % 5 < 2, delay = round % 20 == 0 ? 12000 : 900 + 2 * round;
            if (is_late && round % 3) usleep(delay);
            if (round % 2) MPI_Win_fence(0, win);
            else MPI_Win_post(others, 0, win), MPI_Win_start(others, 0, win);
            for (int target = 0; target < size; target++)
                if (target != rank) MPI_Put(&round, 1, MPI_LONG, target, at(target, rank), 1, MPI_LONG, win);
            if (is_late && round % 3 != 1) usleep(delay);
            if (round % 2) MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
            else MPI_Win_complete(win), MPI_Win_wait(win);
            for (int origin = 0; origin < size; origin++) CHECK(origin == rank || memory[origin] == round);
        }
        free_window();
    }
    return MPI_Finalize();
}
