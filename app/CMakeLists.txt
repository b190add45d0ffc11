add_library(tenter_app STATIC
  src/commands/command_line.cpp
  src/commands/run.cpp
  src/settings/json_file.cpp
  src/settings/settings.cpp
  src/settings/settings_file.cpp
  src/setup/hook_setup.cpp
  src/setup/model_setup.cpp
  src/terminal/approval_prompt.cpp
  src/terminal/progress.cpp
  src/terminal/screen.cpp)
tenter_configure(tenter_app)
target_include_directories(tenter_app PUBLIC src)
target_link_libraries(tenter_app PUBLIC tenter::tenter PRIVATE CLI11::CLI11 fmt::fmt spdlog::spdlog)

tenter_program(tenter src/main.cpp)
target_link_libraries(tenter PRIVATE tenter_app)
