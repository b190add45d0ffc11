// Catch2 3 ships its main() as a library; version 2 has it compiled here.
#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>
