! mpif.h in fixed form, together with C: attributes in all nine
! combinations, handles, statuses and profilers.
      program mixed
      implicit none
      include 'mpif.h'
      integer keys(3), status(MPI_STATUS_SIZE), copy, i, e
      integer(MPI_ADDRESS_KIND) address, wanted(3)
      integer(4) barriers_in_c
      integer wrapped, deleted
      common /seen/ wrapped, deleted
      external forget
      wrapped = 0
      call MPI_INIT(e)
      if (MPI_SUBARRAYS_SUPPORTED) error stop 'sections'

      call MPI_COMM_CREATE_KEYVAL(MPI_COMM_DUP_FN,
     &     MPI_COMM_NULL_DELETE_FN, keys(1), 0_MPI_ADDRESS_KIND, e)
      call MPI_KEYVAL_CREATE(MPI_DUP_FN, forget, keys(2), 100, e)
      call MPI_COMM_CREATE_KEYVAL(MPI_COMM_DUP_FN,
     &     MPI_COMM_NULL_DELETE_FN, keys(3), 0_MPI_ADDRESS_KIND, e)
      call set_in_c(int(keys(1), 4), address)
      wanted = [address, -7_8, 2_8**40 + 9]
      call MPI_ATTR_PUT(MPI_COMM_WORLD, keys(2), -7, e)
      call MPI_COMM_SET_ATTR(MPI_COMM_WORLD, keys(3), wanted(3), e)
      call read_all(MPI_COMM_WORLD, keys, wanted)
      call MPI_COMM_DUP(MPI_COMM_WORLD, copy, e)
      call read_all(copy, keys, wanted)
      call MPI_COMM_FREE(copy, e)
      if (deleted .ne. 93) error stop 'delete callback'

      i = 3
      call MPI_ALLREDUCE(MPI_IN_PLACE, i, 1, MPI_INTEGER, MPI_SUM,
     &     MPI_COMM_WORLD, e)
      if (i .ne. 6) error stop 'in place'
      call MPI_SENDRECV_REPLACE(keys, 3, MPI_INTEGER, 0, 11, 0, 11,
     &     MPI_COMM_SELF, status, e)
      if (status(MPI_TAG) .ne. 11) error stop 'status'
      if (kind(e) .eq. 4) call check_statuses(status,
     &     MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE)

      call MPI_BARRIER(MPI_COMM_WORLD, e)
      call MPI_COMM_SIZE(MPI_COMM_WORLD, i, e)
      call PMPI_BARRIER(MPI_COMM_WORLD, e)
      if (barriers_in_c() .ne. 1) error stop 'C profiler'
      if (wrapped .ne. 1 .or. i .ne. 2) error stop 'Fortran profiler'
      if (MPI_WTICK() .le. 0) error stop 'tick'
      call MPI_FINALIZE(e)
      end

      subroutine read_all(comm, keys, wanted)
      implicit none
      include 'mpif.h'
      integer comm, keys(3), narrow, i, e
      integer(MPI_ADDRESS_KIND) wanted(3), wide
      logical found(2)
      call read_in_c(int(comm, 4), int(keys, 4))
      do i = 1, 3
        call MPI_ATTR_GET(comm, keys(i), narrow, found(1), e)
        call MPI_COMM_GET_ATTR(comm, keys(i), wide, found(2), e)
        if (.not. all(found)) error stop 'no attribute'
        if (wide .ne. wanted(i)) error stop 'address-sized reader'
        if (narrow .ne. int(wanted(i))) error stop 'integer reader'
      end do
      end

      subroutine forget(comm, key, val, state, e)
      implicit none
      integer comm, key, val, state, e, wrapped, deleted
      common /seen/ wrapped, deleted
      deleted = val + state
      e = merge(0, 1, comm .ne. 0 .and. key .ne. 0)
      end

      subroutine MPI_COMM_SIZE(comm, ranks, e)
      implicit none
      integer comm, ranks, e, wrapped, deleted
      common /seen/ wrapped, deleted
      wrapped = wrapped + 1
      call PMPI_COMM_SIZE(comm, ranks, e)
      end
