typedef intptr_t MPI_Aint;
typedef int64_t MPI_Offset;
typedef int64_t MPI_Count;
typedef int MPI_Fint;

typedef struct {
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
    int MPI_internal[5];
} MPI_Status;

typedef struct {
    MPI_Fint MPI_SOURCE;
    MPI_Fint MPI_TAG;
    MPI_Fint MPI_ERROR;
    MPI_Fint MPI_internal[5];
} MPI_F08_status;

/* Where Fortran's MPI_STATUS_IGNORE and MPI_STATUSES_IGNORE are. */
extern MPI_Fint ferry_sentinels_[];
#define MPI_F_STATUS_IGNORE ((MPI_Fint *)ferry_sentinels_)
#define MPI_F_STATUSES_IGNORE ((MPI_Fint *)(ferry_sentinels_ + 8))
#define MPI_F08_STATUS_IGNORE ((MPI_F08_status *)ferry_sentinels_)
#define MPI_F08_STATUSES_IGNORE ((MPI_F08_status *)(ferry_sentinels_ + 8))
