#include "io/cli/cli.hpp"
#include "mpi/launch.hpp"

int main(int argc, char** argv) {
    return esr::launch([&](esr::Executor& executor) { return esr::run_cli(argc, argv, executor); });
}
