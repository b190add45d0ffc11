target_sources(tenter-tests PRIVATE
  ../support/strict_provider.cpp
  apis_test.cpp
  client_test.cpp
  delta_pattern_test.cpp
  errors_test.cpp
  huge_replies_test.cpp
  providers_test.cpp
  readme_test.cpp
  streams_test.cpp
  tls_test.cpp)
