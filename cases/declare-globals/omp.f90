module globals
  implicit none
  integer :: table(3) = [0, 1, 2], base = 1, offset
  !$omp declare target(table, base, offset)
contains
  integer function total()
    !$omp declare target
    total = table(3) + base + offset
  end function

  subroutine set_up(value)
    integer, intent(in) :: value
    offset = value
    !$omp target update to(offset)
  end subroutine

  integer function sample()
    integer :: result
    !$omp target map(from: result)
    result = total()
    !$omp end target
    sample = result
  end function
end module
