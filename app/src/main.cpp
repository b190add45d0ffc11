#include "command_line/command_line.hpp"

int main(int argc, char** argv) {
  return tenter::app::run_program(argc, argv);
}
