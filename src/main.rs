fn main() -> std::process::ExitCode {
    offmatrix::main()
}
