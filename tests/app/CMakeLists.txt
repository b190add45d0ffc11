file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(tenter-tests PRIVATE ${sources})
