# Two packages for Debian 12: tenter, the command; and libtenter-dev, for programs of your own.
set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_PACKAGE_CONTACT "The Tenter authors" CACHE STRING "The maintainer that the packages name")
set(CPACK_STRIP_FILES ON)

set(CPACK_DEBIAN_COMMAND_PACKAGE_NAME tenter)
set(CPACK_DEBIAN_COMMAND_DESCRIPTION "The command: runs, guards, audits, undoes and hosts sessions.")
set(CPACK_DEBIAN_COMMAND_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_COMMAND_PACKAGE_DEPENDS "bubblewrap, ca-certificates, git, ripgrep")
set(CPACK_DEBIAN_COMMAND_PACKAGE_RECOMMENDS "libarchive13, libpq5")

set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libtenter-dev)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION "Headers, static libraries and a CMake package, for C++20.")
# The archives fit only the Boost that they were built with.
set(boost ${Boost_VERSION_MAJOR}.${Boost_VERSION_MINOR})
string(JOIN ", " CPACK_DEBIAN_LIBRARY_PACKAGE_DEPENDS
  libboost${boost}-dev libboost-json${boost}-dev libboost-url${boost}-dev libre2-dev libspdlog-dev
  libsqlite3-dev libssl-dev libtree-sitter-dev libyaml-cpp-dev libedit-dev prometheus-cpp-dev
  libutf8proc-dev pkg-config git ripgrep)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_RECOMMENDS "bubblewrap, clang-19, cmake, libarchive13, libpq5")
include(CPack)
