tenter_layer(io
  PRECOMPILE tenter/io/condition.hpp tenter/io/files.hpp async/clock.hpp
  SOURCES
  async/background.cpp
  async/condition.cpp
  async/detached_task.cpp
  async/frame_cache.cpp
  async/handoff.cpp
  async/idle_keeper.cpp
  async/launch.cpp
  async/off_loop.cpp
  async/semaphore.cpp
  async/single_flight.cpp
  async/sleep.cpp
  async/stall_watch.cpp
  async/task_group.cpp
  async/virtual_time.cpp
  async/watchdog.cpp
  http/address_book.cpp
  http/client.cpp
  http/connection.cpp
  http/connection_pool.cpp
  http/endpoint.cpp
  http/proxy.cpp
  http/response_parser.cpp
  http/sse.cpp
  http/tls.cpp
  http/url.cpp
  image/formats.cpp
  image/image.cpp
  image/libgd.cpp
  image/scaling.cpp
  log/log.cpp
  posix/files.cpp
  posix/path.cpp
  posix/random.cpp
  posix/regular_file.cpp
  posix/user_folders.cpp
  process/child.cpp
  process/descriptor_channel.cpp
  process/environment.cpp
  process/exit_stamp.cpp
  process/file_trap.cpp
  process/group_killer.cpp
  process/network_namespace.cpp
  process/output_capture.cpp
  process/process.cpp
  process/process_table.cpp
  process/running_programs.cpp
  process/spawn.cpp
  proxy/destination.cpp
  proxy/page_url.cpp
  proxy/peer.cpp
  proxy/proxy_request.cpp
  proxy/proxy_server.cpp
  rpc/json_rpc.cpp
  rpc/message_text.cpp
  testing/test_loop.cpp
  text/digest.cpp
  text/json_line.cpp
  text/json_text.cpp
  text/json_view.cpp
  text/nfc.cpp
  text/portable_name.cpp
  text/text.cpp
  text/time_text.cpp
  text/utf16.cpp)

target_link_libraries(tenter_io
  PUBLIC Boost::headers Boost::json Threads::Threads
  PRIVATE Boost::url OpenSSL::SSL utf8proc::utf8proc ${CMAKE_DL_LIBS})
set_source_files_properties(src/rpc/json_rpc.cpp PROPERTIES
  COMPILE_DEFINITIONS TENTER_VERSION="${PROJECT_VERSION}")
find_path(UTF8CPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
target_include_directories(tenter_io SYSTEM PRIVATE ${UTF8CPP_INCLUDE_DIR})

if(TENTER_SANITIZE)
  # The vptr check opens a pipe, and so fails falsely in a server that is out of descriptors.
  set(sanitizers -fsanitize=${TENTER_SANITIZE} -fno-sanitize=vptr -fno-sanitize-recover=all)
  target_compile_options(tenter_io PUBLIC ${sanitizers} -fno-omit-frame-pointer)
  target_link_options(tenter_io PUBLIC ${sanitizers})
  # A recycled frame would hide a use after free.
  target_compile_definitions(tenter_io PUBLIC
    BOOST_ASIO_DISABLE_AWAITABLE_FRAME_RECYCLING _GLIBCXX_ASSERTIONS)
endif()
