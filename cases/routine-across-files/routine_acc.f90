module maths
  implicit none
contains
  integer function square(x)
    !$acc routine seq
    integer, value :: x
    square = x * x
  end function
end module
