program main
  use amplifier
  implicit none
  integer :: value
  value = amplify(7)
  print '(a, i0)', 'amplified ', value
end program
