program main
  implicit none
  integer :: values(10000) = 0
  call fill(values, size(values))
  print '(a, i0)', 'sum ', sum(values)
end program
