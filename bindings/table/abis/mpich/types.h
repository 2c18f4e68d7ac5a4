/* A library's own header may ask for the very version that it was built with. -D can give that. */
#define MPICH 1
#ifndef MPICH_VERSION
#define MPICH_VERSION "5.0.2"
#endif
#ifndef MPICH_NUMVERSION
#define MPICH_NUMVERSION 50002300
#endif

/* C++ puts these types, and the names of these structs, into the symbols of functions. */
typedef long MPI_Aint;
typedef long long MPI_Offset;
typedef long long MPI_Count;
typedef int MPI_Fint;

typedef int MPI_Comm, MPI_Datatype, MPI_Errhandler, MPI_Group, MPI_Info, MPI_Message, MPI_Op, MPI_Request;
typedef int MPI_Session, MPI_Win;
typedef struct ADIOI_FileD *MPI_File;
typedef struct MPIR_T_cvar_handle_s *MPI_T_cvar_handle;
typedef struct MPIR_T_enum_s *MPI_T_enum;
typedef struct MPIR_T_event_instance_s *MPI_T_event_instance;
typedef struct MPIR_T_event_registration_s *MPI_T_event_registration;
typedef struct MPIR_T_pvar_handle_s *MPI_T_pvar_handle;
typedef struct MPIR_T_pvar_session_s *MPI_T_pvar_session;

typedef struct MPI_Status {
    int MPI_internal[2];
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
} MPI_Status;

typedef struct {
    MPI_Fint MPI_internal[2];
    MPI_Fint MPI_SOURCE;
    MPI_Fint MPI_TAG;
    MPI_Fint MPI_ERROR;
} MPI_F08_status;

extern MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
extern MPI_F08_status *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;
