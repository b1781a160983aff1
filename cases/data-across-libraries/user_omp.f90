module amplifier
  use constants
  implicit none
contains
  integer function times_gain(x)
    !$omp declare target
    integer, value :: x
    times_gain = gain * x
  end function

  integer function amplify(x)
    integer, value :: x
    integer :: result
    !$omp target map(from: result)
    result = times_gain(x)
    !$omp end target
    amplify = result
  end function
end module
