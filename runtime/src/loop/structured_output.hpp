#pragma once

#include <optional>
#include <string>

#include <tenter/io/json.hpp>
#include <tenter/io/task.hpp>

namespace tenter {

/// An answer, read as `RunOptions::output_schema` asks.
struct StructuredOutput {
  std::optional<json::value> value;
  /// Why there is none, worded for the model.
  std::string problem;
};

/// For the system prompt.
std::string output_instructions(const json::value& schema);

/// The JSON may stand in a code fence, as models like to write it.
Task<StructuredOutput> read_output(std::string_view answer, const json::value& schema);

}  // namespace tenter
