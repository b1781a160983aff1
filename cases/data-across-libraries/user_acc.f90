module amplifier
  use constants
  implicit none
contains
  integer function times_gain(x)
    !$acc routine seq
    integer, value :: x
    times_gain = gain * x
  end function

  integer function amplify(x)
    integer, value :: x
    integer :: result
    !$acc parallel num_gangs(1) copyout(result)
    result = times_gain(x)
    !$acc end parallel
    amplify = result
  end function
end module
