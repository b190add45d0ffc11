tenter_layer(llm USES io
  PRECOMPILE api/api.hpp stream/decoding.hpp text/json_text.hpp
  SOURCES
  api/api.cpp
  api/api_model.cpp
  api/client.cpp
  api/encoding.cpp
  api/offered_tools.cpp
  api/sent_images.cpp
  chat/call_assembler.cpp
  chat/chat_api.cpp
  chat/chat_decoder.cpp
  messages/messages_api.cpp
  messages/messages_decoder.cpp
  price.cpp
  providers/quirks.cpp
  providers/stop_reasons.cpp
  responses/responses_api.cpp
  responses/responses_decoder.cpp
  retry/api_error.cpp
  retry/retry.cpp
  retry/size_errors.cpp
  scripted/scripted_model.cpp
  stream/decoding.cpp
  stream/delta_pattern.cpp
  stream/reply_decoder.cpp
  stream/reply_meter.cpp
  stream/reply_reader.cpp)

target_link_libraries(tenter_llm PRIVATE PkgConfig::TenterRe2)
