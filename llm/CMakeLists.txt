tenter_layer(llm USES io SOURCES
  chat/call_assembler.cpp
  chat/chat_completions_model.cpp
  chat/chat_decoder.cpp
  chat/chat_encoder.cpp
  retry/api_error.cpp
  retry/retry.cpp
  scripted/scripted_model.cpp
  stream/reply_reader.cpp)
