module globals
  implicit none
  integer :: table(3) = [0, 1, 2], base = 1, offset
  !$acc declare copyin(table, base) create(offset)
contains
  integer function total()
    !$acc routine seq
    total = table(3) + base + offset
  end function

  subroutine set_up(value)
    integer, intent(in) :: value
    offset = value
    !$acc update device(offset)
  end subroutine

  integer function sample()
    integer :: result
    !$acc parallel num_gangs(1) copyout(result)
    result = total()
    !$acc end parallel
    sample = result
  end function
end module
