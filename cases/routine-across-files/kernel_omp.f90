subroutine fill(values, n)
  use maths
  implicit none
  integer :: n, values(n), i
  !$omp target teams distribute parallel do map(from: values)
  do i = 1, n
    values(i) = square(mod(i - 1, 10))
  end do
end subroutine
