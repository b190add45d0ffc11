#include <tenter/command.hpp>

int main(int argc, char** argv) {
  return tenter::run_command_line(argc, argv);
}
