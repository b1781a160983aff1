module constants
  implicit none
  integer :: gain = 6
  !$omp declare target(gain)
end module
