program main
  use iso_c_binding
  implicit none
  interface
    subroutine triple(x, n) bind(c)
      import
      real(c_double) :: x(*)
      integer(c_int), value :: n
    end subroutine
  end interface
  real(c_double) :: x(10000) = 1
  call triple(x, size(x))
  print '(a, i0)', 'sum ', nint(sum(x))
end program
