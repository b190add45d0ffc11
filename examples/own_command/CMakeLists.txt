cmake_minimum_required(VERSION 3.22)
project(own_command CXX)

find_package(tenter REQUIRED)
add_executable(our-tenter main.cpp)
target_link_libraries(our-tenter PRIVATE tenter::command)
