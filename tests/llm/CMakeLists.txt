target_sources(tenter-tests PRIVATE
  apis_test.cpp
  client_test.cpp
  streams_test.cpp
  tls_test.cpp)
