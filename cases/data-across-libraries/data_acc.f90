module constants
  implicit none
  integer :: gain = 6
  !$acc declare copyin(gain)
end module
