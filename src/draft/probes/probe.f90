program probe
  integer :: value = 0
  !$omp target map(value)
  value = 1
  !$omp end target
  if (value /= 1) stop 1
end program
