import quadrature

print(f"pi {quadrature.pi(100_000):.12f}")
