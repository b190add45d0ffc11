file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/src src/*.cpp)
list(FILTER sources EXCLUDE REGEX "^(main.cpp|manual/)")
tenter_layer(host USES agent runtime journal tools io SOURCES ${sources})
