program main
  use globals
  implicit none
  integer :: value
  call set_up(5)
  value = sample()
  print '(a, i0)', 'value ', value
end program
