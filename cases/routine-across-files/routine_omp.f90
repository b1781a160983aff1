module maths
  implicit none
contains
  integer function square(x)
    !$omp declare target
    integer, value :: x
    square = x * x
  end function
end module
