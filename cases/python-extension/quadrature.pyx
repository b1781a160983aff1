cdef extern double integrate(int steps)


def pi(int steps):
    return integrate(steps)
