tenter_layer(llm USES io SOURCES
  api/api.cpp
  api/api_model.cpp
  api/encoding.cpp
  chat/call_assembler.cpp
  chat/chat_api.cpp
  chat/chat_decoder.cpp
  chat/delta_pattern.cpp
  messages/messages_api.cpp
  messages/messages_decoder.cpp
  responses/responses_api.cpp
  responses/responses_decoder.cpp
  retry/api_error.cpp
  retry/retry.cpp
  scripted/scripted_model.cpp
  stream/decoding.cpp
  stream/reply_reader.cpp)
