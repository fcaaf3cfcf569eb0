! expect: blas-short-array routine=dgecon argument=work | fortran_workspace.f90:13
! libs: -llapack
! The workspace has the length that most other condition estimators need.
program estimate
  implicit none
  double precision :: a(2, 2) = reshape([2, 0, 0, 2], [2, 2]), rcond
  double precision, allocatable :: work(:)
  integer :: iwork(2), info, status

  call get_environment_variable("FIXED", status=status)
  allocate(work(merge(4, 3, status == 0) * 2))

  call dgecon("1", 2, a, 2, 2d0, rcond, work, iwork, info)
  if (info /= 0 .or. rcond /= 1) stop 1
end program
